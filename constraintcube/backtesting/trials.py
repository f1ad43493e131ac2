"""Copies of a model in which further cells are hidden, the way that the real ones are."""

import copy
from dataclasses import dataclass, replace

import numpy as np

from ..cube.data import CubeData
from ..cube.limits import CellLimits
from ..linear.arrays import Floats, Ints, mask_of
from ..model import Model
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
    """A model with further figures hidden: finest cells, then subtotals."""

    model: Model
    figures: Ints
    truth: Floats


class Hider:
    """Draws trials from a model, given an estimate of its missing cells."""

    def __init__(self, model: Model, estimate: Floats, seed: int) -> None:
        self._model, self._rng = model, np.random.default_rng(seed)
        cube = model._data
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
        cube, system = self._model._data, self._model.problem.system
        if self.edge:
            cells = np.flatnonzero(self.edge.window(0)[0] & ~cube.missing)
        else:
            cells = draw_cells(self._shapes, self._odds, count, self._rng)
        subtotals = disclosing_subtotals(system, cube.missing, mask_of(cells, cube.cell_count))
        subtotals = np.unique(np.append(subtotals, self._subtotals(len(cells))))
        figures, endless = np.append(cells, subtotals), np.full(len(subtotals), np.inf)
        lower, upper = self._limits(cells)
        model = copy.copy(self._model)
        model._data = hiding(cube, figures, np.append(lower, -endless), np.append(upper, endless))
        return Trial(model, figures, cube.figures.intervals.printed[figures])

    def _subtotals(self, cells: int) -> Ints:
        """Published subtotals: the same share of them as of the cells, if any is really hidden."""
        cube = self._model._data
        listed = np.unique(cube.figures.of_row[cube.figures.of_row >= cube.cell_count])
        printed = cube.figures.intervals.printed[listed]
        if self.edge or not np.isnan(printed).any():
            return listed[:0]
        shown = listed[np.abs(printed) > 0]
        count = min(len(shown) * cells // np.count_nonzero(~cube.missing), np.isnan(printed).sum())
        return self._rng.choice(shown, count, replace=False)

    def _limits(self, cells: Ints) -> tuple[Floats, Floats]:
        """The limits of a missing cell, such as a size class, that would hold each of these."""
        cube = self._model._data
        table, missing = cube.figures.intervals, np.flatnonzero(cube.missing)
        own = table[cells]
        lower, upper = np.minimum(cube.limits[0], own.lower), np.maximum(cube.limits[1], own.upper)
        for _ in range(RANGES_TRIED if len(missing) else 0):
            other = table[self._rng.choice(missing, len(cells))]
            fits = (other.lower <= own.lower) & (own.upper <= other.upper)
            lower[fits], upper[fits] = other.lower[fits], other.upper[fits]
        return lower, upper


def hiding(cube: CubeData, figures: Ints, lower: Floats, upper: Floats) -> CubeData:
    """A copy of the cube in which some printed figures are known only to lie within limits.

    Its estimates are not rounded: that would take longer, and hide which cells are pinned.
    """
    table, hidden = cube.figures.intervals, copy.copy(cube)
    printed, low, high = table.printed.copy(), table.lower.copy(), table.upper.copy()
    printed[figures], low[figures], high[figures] = np.nan, lower, upper
    hidden.figures = replace(cube.figures, intervals=CellLimits(printed, low, high))
    hidden.printed = np.where(np.isin(cube.figures.of_row, figures), np.nan, cube.printed)
    hidden.unit = 0.0
    vars(hidden).pop("missing", None)
    return hidden
