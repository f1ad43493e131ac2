"""The base models of the known cells, and the scale on which they work.

The additive model has random effects of labels, levels and their interactions. The separable one
is Gaussian, with one learned covariance for each dimension. That of the whole table is their
Kronecker product, and so is its inverse, so a product with it takes one small matrix product for
each dimension and conjugate gradients find the conditional mean of the unknown cells cheaply.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from ..linear.arrays import Floats, Ints, Mask, Matrix, matrix_of
from .config import CONFIG, check_time
from .design import Grouping, Layout

TINY = 1e-12


@dataclass(frozen=True)
class Additive:
    """A fitted value for each cell, and the variance left in each group's effect, term by term."""

    terms: list[Grouping]
    fitted: Floats
    variances_left: list[Floats]
    noise: float

    def variance(self, cells: Ints) -> Floats:
        """The variance of a new value in each of some cells."""
        total = np.full(len(cells), self.noise)
        for term, variances_left in zip(self.terms, self.variances_left, strict=True):
            total += variances_left[term.of_cell[cells]]
        return total

    def split(self, cells: Ints, spread: Floats) -> tuple[Floats, Matrix]:
        """Split each cell's error into its own part and the parts that it shares with its groups.

        A group's part is the same for all its cells, so that a slice of which little is known
        can move a long way and keep its shape.
        """
        total, blocks = self.variance(cells), [matrix_of([], [], 1.0, (len(cells), 0))]
        own, excess = np.ones(len(cells)), np.log(spread**2 / total)
        for term, variances_left in zip(self.terms, self.variances_left, strict=True):
            shares = variances_left[term.of_cell[cells]] / total
            kept = np.flatnonzero(shares > CONFIG.least_shared)
            used, groups = np.unique(term.of_cell[cells[kept]], return_inverse=True)
            factors = np.exp(np.bincount(groups, excess[kept]) / np.bincount(groups))
            # A cell that is all but certain, such as a structural zero, does not follow its group.
            parts = np.minimum(np.sqrt(variances_left[used] * factors)[groups], 3 * spread[kept])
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
        check_time()
        spent = 0.0
        for at, (group, mass) in enumerate(zip(groups, masses, strict=True)):
            damped = mass + noise / variances[at]
            sums = np.bincount(group, weight * residual, len(mass))
            effect = (sums + mass * effects[at]) / damped
            residual -= (effect - effects[at])[group]
            effects[at], freedom = effect, (mass / damped).sum()
            variances[at] = (effect @ effect + noise) / (freedom + 1)
            spent += freedom
        noise = weight @ residual**2 / max(len(used) - spent, len(used) / 3) + TINY
    fitted = np.full(len(values), mean)
    for term, effect in zip(terms, effects, strict=True):
        fitted += effect[term.of_cell]
    variances_left = [1 / (m / noise + 1 / v) for m, v in zip(masses, variances, strict=True)]
    return Additive(terms, fitted, variances_left, float(noise))


type Precisions = dict[int, Floats]


def suits_separable(layout: Layout, known: int) -> bool:
    """Whether the model applies: enough of the grid is known, and it has a dimension to learn."""
    dense = math.prod(layout.shape) <= CONFIG.sparsest_grid * known
    return dense and len(layout.shape) > 1 and min(layout.shape) <= CONFIG.most_labels


def fill_separable(layout: Layout, residuals: Floats, known: Mask) -> tuple[Floats, Floats, Floats]:
    """Predict zero-mean residuals from the known ones, by expectation-maximisation.

    Returns the predictions; each cell's variance given all the others; and for the known cells,
    how far each lies from what all the others predict.
    """
    places = np.ravel_multi_index(layout.codes, layout.shape)
    table, unknown = np.zeros(layout.shape), np.ones(layout.shape)
    unit = np.sqrt(np.mean(residuals[known] ** 2)) + 1e-12
    table.flat[places[known]], unknown.flat[places[known]] = residuals[known] / unit, 0.0
    learned = [int(at) for at in np.argsort(layout.shape) if layout.shape[at] <= CONFIG.most_labels]
    shares = {at: _unfolded(unknown, at).mean(axis=1) for at in learned}
    precisions: Precisions = {}
    for _ in range(CONFIG.em_rounds):
        for at in learned:
            precisions[at] = _precision(table, precisions, at, shares[at])
        diagonal = np.ones(())
        for at, size in enumerate(layout.shape):
            own = np.diag(precisions[at]) if at in precisions else np.ones(size)
            diagonal = np.multiply.outer(diagonal, own)
        _impute(table, precisions, np.flatnonzero(unknown), diagonal.ravel())
    loo_residual = _times(precisions, table) / diagonal
    filled, variance = table.ravel()[places], 1 / diagonal.ravel()[places]
    return unit * filled, unit**2 * variance, unit * loo_residual.ravel()[places]


def _precision(table: Floats, precisions: Precisions, at: int, unknown: Floats) -> Floats:
    """The inverse covariance between one dimension's labels, with the others' taken out."""
    size = table.shape[at]
    samples = table.size / size
    others = {other: matrix for other, matrix in precisions.items() if other != at}
    covariance = _unfolded(table, at) @ _unfolded(_times(others, table), at).T / samples
    # Filled cells vary less than real ones, by their conditional variance.
    typical = np.trace(covariance) / size + 1e-12
    lost = 1 / np.diag(precisions[at]) if at in precisions else typical
    covariance += np.diag(unknown * lost + 1e-6 * typical)
    spread = np.sqrt(np.diag(covariance))
    correlation = covariance / np.outer(spread, spread)
    # Shrink towards correlations that depend on distance alone. Along time these hold the
    # persistence and the seasons; for labels in no order they are all about the same.
    distance = np.abs(np.subtract.outer(np.arange(size), np.arange(size)))
    by_distance = np.bincount(distance.ravel(), correlation.ravel()) / size
    by_distance[1:] /= 2
    prior_samples = CONFIG.correlation_shrinkage * size
    shrinkage = prior_samples / (prior_samples + samples * (1 - unknown.mean()))
    correlation += shrinkage * (by_distance[distance] + 1e-3 * np.eye(size) - correlation)
    evenness = 1 / (1 + samples * (1 - unknown) / CONFIG.variance_shrinkage)
    spread *= (np.exp(np.log(spread).mean()) / spread) ** evenness
    precision: Floats = np.linalg.inv(correlation) / np.outer(spread, spread)
    return (precision + precision.T) / 2


def _impute(table: Floats, precisions: Precisions, unknown: Ints, diagonal: Floats) -> None:
    """Move the unknown cells towards their conditional mean, where the gradient P x is zero."""
    scale, step = diagonal[unknown] ** -0.5, np.zeros(table.shape)

    def times(scaled: Floats) -> Floats:
        step.ravel()[unknown] = scale * scaled
        return scale * _times(precisions, step).take(unknown)

    matrix = LinearOperator((len(unknown),) * 2, times, dtype=float)
    gradient = scale * _times(precisions, table).take(unknown)
    table.ravel()[unknown] -= scale * cg(matrix, gradient, maxiter=CONFIG.em_steps)[0]


def _times(precisions: Precisions, table: Floats) -> Floats:
    check_time()
    shape = table.shape
    for at, matrix in precisions.items():
        if at == len(shape) - 1:
            table = table.reshape(-1, shape[at]) @ matrix
        else:
            table = matrix @ table.reshape(math.prod(shape[:at]), shape[at], -1)
    return table.reshape(shape)


def _unfolded(table: Floats, at: int) -> Floats:
    return np.moveaxis(table, at, 0).reshape(table.shape[at], -1)


@dataclass(frozen=True)
class AsinhTransform:
    """A value y has the score asinh(y / unit): linear within a unit of 0, logarithmic beyond."""

    unit: Floats  # one for each cell

    @classmethod
    def fit(cls, layout: Layout, values: Floats, exposure: Floats | None) -> AsinhTransform:
        """Choose the unit from the known values, of which some are not zero."""
        some = np.abs(values) > 0
        size = np.ones(layout.cells)
        if exposure is not None:
            size = exposure ** _elasticity(layout, values, exposure, some)
        rates = np.abs(values[some]) / size[some]
        # Zeros should lie just below the small values. Without them, nothing need be linear.
        return cls(size * np.quantile(rates, 0.1) / (1 if (values <= 0).any() else 100))

    def __getitem__(self, cells: Ints | Mask | slice) -> AsinhTransform:
        return AsinhTransform(self.unit[cells])

    def forward(self, values: Floats) -> Floats:
        """The scores of values; the last axis runs over the cells."""
        return np.arcsinh(values / self.unit)

    def inverse(self, scores: Floats) -> Floats:
        """The values of scores."""
        return self.unit * np.sinh(scores)

    def slope(self, scores: Floats) -> Floats:
        """How much a value changes with its score."""
        return self.unit * np.cosh(scores)


def _elasticity(layout: Layout, values: Floats, exposure: Floats, some: Mask) -> float:
    """The power of the size that the measure follows, labels being equal; 1 by default."""
    logs = np.log(exposure), np.log(np.where(some, np.abs(values), 1.0) / exposure)
    size, rate = (
        (log - fit_additive(layout.main_terms, log, some.astype(float), 4).fitted)[some]
        for log in logs
    )
    return float(np.clip(1 + size @ rate / (size @ size + 10 * rate.var() + 1e-9), 0.0, 1.25))
