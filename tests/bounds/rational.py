"""Linear programs in exact fractions. This shares no code with the product."""

from fractions import Fraction
from math import inf


class ExactLP:
    """``low <= row @ x <= high`` for each of ``rows``, with x not negative unless ``free``.

    A dense tableau under Bland's rule. ``feasible`` says whether there is a point.
    """

    def __init__(self, rows, width, *, free=False):
        self.signs, limits = (1, -1) if free else (1,), []
        for row, low, high in rows:
            limits += [(row, high)] if high < inf else []
            limits += [([-a for a in row], -low)] if low > -inf else []
        # Each line reads basic = last + sum(coefficient * nonbasic). Variable -1 is artificial.
        self.lines = [
            [*(-Fraction(a) for a in self._split(row)), Fraction(1), Fraction(limit)]
            for row, limit in limits
        ]
        count = width * len(self.signs)
        self.nonbasic, self.basic = [*range(count), -1], [count + at for at in range(len(limits))]
        if self.lines and min(line[-1] for line in self.lines) < 0:
            self._pivot(min(range(len(limits)), key=lambda at: self.lines[at][-1]), count)
        self.feasible = self._least({-1: 1}) == 0
        if self.feasible and -1 in self.basic:
            at = self.basic.index(-1)
            self._pivot(at, next(j for j, a in enumerate(self.lines[at][:-1]) if a))
        if self.feasible:
            for line in self.lines:
                line[self.nonbasic.index(-1)] = 0

    def range(self, cost):
        """The least and the most of ``cost @ x``."""
        least, negated = (
            self._least(dict(enumerate(self._split([sign * a for a in cost])))) for sign in (1, -1)
        )
        return least, -negated

    def _split(self, row):
        return [sign * a for sign in self.signs for a in row]

    def _least(self, cost):
        reduced = [Fraction(cost.get(variable, 0)) for variable in [*self.nonbasic, None]]
        for variable, line in zip(self.basic, self.lines, strict=True):
            if factor := cost.get(variable):
                reduced = [a + factor * b for a, b in zip(reduced, line, strict=True)]
        while entering := [(v, j) for j, v in enumerate(self.nonbasic) if reduced[j] < 0]:
            column = min(entering)[1]
            ratios = [
                (-line[-1] / line[column], self.basic[at], at)
                for at, line in enumerate(self.lines)
                if line[column] < 0
            ]
            if not ratios:
                return -inf
            self._pivot(min(ratios)[2], column, reduced)
        return reduced[-1]

    def _pivot(self, at, column, *others):
        lead = self.lines[at][column]
        solved = [-a / lead for a in self.lines[at]]
        solved[column] = 1 / lead
        for line in (*self.lines, *others):
            if factor := line[column]:
                line[column] = 0
                line[:] = [a + factor * b if b else a for a, b in zip(line, solved, strict=True)]
        self.lines[at] = solved
        self.basic[at], self.nonbasic[column] = self.nonbasic[column], self.basic[at]
