"""How much the effects of groups vary, learned from the effects that the figures call for."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..linear.arrays import Floats, Ints, sums_by
from .nesting import Nesting

FIRST_TOTAL = 1.2  # the variance of a cell's logarithm that learning starts from
FIRST_SLOPE = -0.3
LIMITS = -14.0, 0.7  # of the logarithm of a variance
# What the last round's values are worth, in effects that were measured exactly.
LEVEL_DAMPING = 0.5
SLOPE_DAMPING = 5.0


@dataclass(frozen=True)
class Variances:
    """In each term, an effect's variance is a constant times a power of its group's size.

    A large group averages over many units, so the power lies between -1 and 0. Terms share it if
    they differ only in how deep they go. There is an entry for each group of each term.
    """

    group: Ints
    term: Ints
    log_size: Floats
    family: Ints  # for each term: which slope it takes
    levels: Floats
    slopes: Floats

    @classmethod
    def first(cls, nesting: Nesting, sizes: Floats) -> Variances:
        """Variances that are the same in every term, given the size of each cell."""
        group, terms = np.concatenate(nesting.groups), len(nesting.groups)
        term = np.repeat(np.arange(terms), [len(groups) for groups in nesting.groups])
        log_size = np.log(nesting.over_cells(sizes))[group]
        log_size -= (np.bincount(term, log_size) / np.bincount(term))[term]
        depths = np.array(nesting.depths)
        split = np.delete(depths, depths[0].argmax(), axis=1) > 0
        family = pd.factorize(split @ 2 ** np.arange(split.shape[1]))[0]
        levels = np.full(terms, np.log(FIRST_TOTAL / terms))
        return cls(group, term, log_size, family, levels, np.full(terms, FIRST_SLOPE))

    def of_groups(self) -> Floats:
        """The variance of each group's effect, over all the terms that it belongs to."""
        return sums_by(self.group, self._entries(), 0)

    def updated(self, seen: Floats, expected: Floats) -> Variances:
        """One step towards the variances of greatest marginal likelihood.

        The likelihood's slope in a group's variance is half of ``seen - expected``: the squared
        pull of the figures on its effect, less what that would be if the variances were right.
        """
        entries, term = self._entries(), self.term
        seen, expected = seen[self.group] * entries, expected[self.group] * entries

        def by_term(values: Floats) -> Floats:
            return sums_by(term, values, len(self.levels))

        def by_family(values: Floats) -> Floats:
            return sums_by(self.family, by_term(values), 0)[self.family]

        ratios = (by_term(seen) + LEVEL_DAMPING) / (by_term(expected) + LEVEL_DAMPING)
        # A slope turns about the size at which most is measured, so that it leaves levels alone.
        pivots = by_term(expected * self.log_size) / by_term(expected).clip(1e-9)
        arms = self.log_size - pivots[term]
        turns = by_family((seen / ratios[term] - expected) * arms)
        slopes = (self.slopes + turns / (by_family(expected * arms**2) + SLOPE_DAMPING)).clip(-1, 0)
        levels = self.levels + np.log(ratios).clip(-2, 2) - (slopes - self.slopes) * pivots
        return replace(self, levels=levels, slopes=slopes)

    def _entries(self) -> Floats:
        logs = self.levels[self.term] + self.slopes[self.term] * self.log_size
        entries: Floats = np.exp(logs.clip(*LIMITS))
        return entries
