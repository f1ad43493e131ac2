"""Effects of labels, levels and their interactions, each shrunk as far as the data suggests."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..linear.arrays import Floats, Ints, Matrix, matrix_of
from .layout import Grouping

TINY = 1e-12
SLIGHT = 0.02  # a share of a cell's variance that is not worth tracing to its group


@dataclass(frozen=True)
class Additive:
    """A fitted value for each cell, and the variance left in each group's effect, term by term."""

    terms: list[Grouping]
    fitted: Floats
    doubts: list[Floats]
    noise: float

    def variance(self, cells: Ints) -> Floats:
        """The variance of a new value in each of some cells."""
        total = np.full(len(cells), self.noise)
        for term, doubts in zip(self.terms, self.doubts, strict=True):
            total += doubts[term.of_cell[cells]]
        return total

    def split(self, cells: Ints, spread: Floats) -> tuple[Floats, Matrix]:
        """Split each cell's error into its own part and the parts that it shares with its groups.

        A group's part is the same for all its cells, so that a slice of which little is known
        can move a long way and keep its shape.
        """
        total, blocks = self.variance(cells), [matrix_of([], [], 1.0, (len(cells), 0))]
        own, excess = np.ones(len(cells)), np.log(spread**2 / total)
        for term, doubts in zip(self.terms, self.doubts, strict=True):
            shares = doubts[term.of_cell[cells]] / total
            kept = np.flatnonzero(shares > SLIGHT)
            used, groups = np.unique(term.of_cell[cells[kept]], return_inverse=True)
            factors = np.exp(np.bincount(groups, excess[kept]) / np.bincount(groups))
            parts = np.sqrt(doubts[used] * factors)[groups]
            blocks.append(matrix_of(kept, groups, parts, (len(cells), len(used))))
            own[kept] -= shares[kept]
        return spread * np.sqrt(own.clip(1e-9)), sparse.hstack(blocks, format="csr")


def fit_additive(terms: list[Grouping], values: Floats, weights: Floats, sweeps: int) -> Additive:
    """Fit ``value = mean + one random effect for each term + noise`` to the cells with weight.

    Backfitting: a group's effect is its residual sum over its weight plus noise / variance, and
    the variances follow MacKay's update, squared effects over their degrees of freedom.
    """
    used = np.flatnonzero(weights)
    weight = weights[used] / weights[used].mean()
    mean = weight @ values[used] / len(used)
    residual = values[used] - mean
    groups = [term.of_cell[used] for term in terms]
    masses = [np.bincount(g, weight, term.count) for g, term in zip(groups, terms, strict=True)]
    effects = [np.zeros(term.count) for term in terms]
    noise = weight @ residual**2 / len(used) + TINY
    variances = np.full(len(terms), noise)
    for _ in range(sweeps):
        spent = 0.0
        for at, (group, mass) in enumerate(zip(groups, masses, strict=True)):
            damped = mass + noise / variances[at]
            effect = (
                np.bincount(group, weight * residual, len(mass)) + mass * effects[at]
            ) / damped
            residual -= (effect - effects[at])[group]
            effects[at], freedom = effect, (mass / damped).sum()
            variances[at] = (effect @ effect + noise) / (freedom + 1)
            spent += freedom
        noise = weight @ residual**2 / max(len(used) - spent, len(used) / 3) + TINY
    fitted = np.full(len(values), mean)
    for term, effect in zip(terms, effects, strict=True):
        fitted += effect[term.of_cell]
    doubts = [1 / (m / noise + 1 / v) for m, v in zip(masses, variances, strict=True)]
    return Additive(terms, fitted, doubts, float(noise))
