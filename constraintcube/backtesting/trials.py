"""Copies of a problem in which further cells are hidden, the way that the real ones are."""

from dataclasses import dataclass

import numpy as np

from ..linear.arrays import Floats, Ints
from ..modeling.problem import Problem, compile_problem
from ..modeling.variables import Variables
from ..priors.design import Layout
from ..priors.holdout import (
    disclosing_subtotals,
    draw_cells,
    find_edge,
    find_shapes,
    odds_of_hiding,
)

RANGES_TRIED = 30  # missing cells whose limits a newly hidden cell may borrow


@dataclass(frozen=True)
class Trial:
    """A problem with further figures hidden: finest cells, then subtotals."""

    problem: Problem
    figures: Ints
    truth: Floats


class Hider:
    """Draws trials from a problem, given an estimate of its missing cells."""

    def __init__(self, problem: Problem, estimate: Floats, seed: int) -> None:
        self._problem, self._rng = problem, np.random.default_rng(seed)
        cube = problem.cube
        layout = Layout.of(cube)
        self._shapes, self.edge = find_shapes(layout, cube.missing), find_edge(layout, cube.missing)
        sizes, known = np.abs(estimate), ~cube.missing
        # An estimate is never quite zero, but would rank above every true zero.
        sizes[sizes < sizes[known & (sizes > 0)].min(initial=np.inf) / 2] = 0.0
        self._odds = known.astype(float)
        if cube.missing.any():
            self._odds[known] = odds_of_hiding(sizes[known], sizes[cube.missing], sizes[known])

    def draw(self, count: int) -> Trial:
        """A trial with about ``count`` further cells hidden, or with the edge moved back."""
        cube, system = self._problem.cube, self._problem.system
        if self.edge:
            cells = np.flatnonzero(self.edge.window(0)[0] & ~cube.missing)
        else:
            cells = draw_cells(self._shapes, self._odds, count, self._rng)
        subtotals = disclosing_subtotals(system, cube.missing, cells)
        subtotals = np.unique(np.append(subtotals, self._subtotals(len(cells))))
        figures, unbounded = np.append(cells, subtotals), np.full(len(subtotals), np.inf)
        lower, upper = self._limits(cells)
        hidden = cube.with_hidden(
            figures, np.append(lower, -unbounded), np.append(upper, unbounded)
        )
        problem = compile_problem(Variables((hidden,)), self._problem.given)
        return Trial(problem, figures, cube.figures.intervals.printed[figures])

    def _subtotals(self, cells: int) -> Ints:
        """Published subtotals: the same share of them as of the cells, if any is really hidden."""
        cube = self._problem.cube
        listed = np.unique(cube.figures.of_row[cube.figures.of_row >= cube.cell_count])
        printed = cube.figures.intervals.printed[listed]
        if self.edge or not np.isnan(printed).any():
            return listed[:0]
        shown = listed[np.abs(printed) > 0]
        count = min(len(shown) * cells // np.count_nonzero(~cube.missing), np.isnan(printed).sum())
        return self._rng.choice(shown, count, replace=False)

    def _limits(self, cells: Ints) -> tuple[Floats, Floats]:
        """The limits of a missing cell, such as a size class, that would hold each of these."""
        cube = self._problem.cube
        table, missing = cube.figures.intervals, np.flatnonzero(cube.missing)
        own = table[cells]
        lower, upper = np.minimum(cube.limits[0], own.lower), np.maximum(cube.limits[1], own.upper)
        for _ in range(RANGES_TRIED if len(missing) else 0):
            other = table[self._rng.choice(missing, len(cells))]
            fits = (other.lower <= own.lower) & (own.upper <= other.upper)
            lower[fits], upper[fits] = other.lower[fits], other.upper[fits]
        return lower, upper
