"""The part of a table that the learned prior works on: the holes and their neighbourhood."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..cube.data import CubeData
from ..linear.arrays import Floats, Ints, Mask, finite_size, matrix_of, pad_columns, take_columns
from ..linear.system import System
from .config import CONFIG
from .design import Layout
from .loglinear import cell_ranges, exposure_of


@dataclass(frozen=True)
class Observed:
    """Finest cells with all that is known of them.

    Attributes:
        cells: The cube's number for each. Absent zeros may follow, which have none.
        values: NaN where unknown. A cell that the totals pin counts as known.
        hidden: Which cells the table does not print, pinned or not.
        system: The totals over these cells alone.
        limits: Those of a hidden cell that has none of its own.
    """

    cells: Ints
    layout: Layout
    values: Floats
    hidden: Mask
    exposure: Floats | None
    system: System
    limits: tuple[float, float]

    @classmethod
    def of(cls, cube: CubeData, system: System) -> Observed:
        """The cells near a cube's missing ones, under the totals of its system."""
        layout, exposure = Layout.of(cube), exposure_of(cube)
        cells, layout = layout.around(cube.missing)
        values = cube.figures.intervals.printed[cells]
        if exposure is None:
            layout = with_absent_zeros(layout, np.isnan(values))
            values = np.append(values, np.zeros(layout.cells - len(cells)))
        else:
            exposure = exposure[cells]
        if len(cells) < system.cells or len(cells) < layout.cells:
            system = _restricted(system, cells, layout.cells - len(cells))
        lower, upper = cell_ranges(system)
        pinned = (hidden := np.isnan(values)) & pinned_within(lower, upper)
        values[pinned] = lower[pinned].clip(0) + upper[pinned].clip(max=0)
        system = system.limited(np.flatnonzero(pinned), lower[pinned], upper[pinned])
        return cls(cells, layout, values, hidden, exposure, system, cube.limits)

    @property
    def examples(self) -> Mask:
        """The cells to learn from. Those that a total of zero pins would be a biased sample."""
        return np.asarray(~np.isnan(self.values) & ~(self.hidden & (self.values == 0)))


def pinned_within(lower: Floats, upper: Floats) -> Mask:
    """Which ranges are one value, but for floating-point error."""
    sizes = finite_size(lower, upper)
    typical = np.median(sizes[sizes > 0]) if sizes.any() else 0.0
    return upper - lower <= 1e-7 * sizes + 1e-10 * typical


def with_absent_zeros(layout: Layout, missing: Mask) -> Layout:
    """The layout with the absent cells of its series, if a missing cell may well be like them.

    A publisher lists a withheld cell because it is not zero, and its series is then as full as
    any. A lost day is listed for every series, so the series of its cells are emptier.
    """
    if (at := layout.time) is None or layout.cells == math.prod(layout.shape):
        return layout
    fibres, periods = layout.fibres[at], layout.shape[at]
    series = fibres.groups.of_cell
    known, others = (
        fibres.groups.sums(~missing)[series],
        periods - fibres.groups.sums(missing)[series],
    )
    # A series that is mostly lost says nothing of how full it is.
    lost, kept = missing & (others > periods / 2), ~missing & (others > 1)
    if not lost.any() or not kept.any():
        return layout
    fullness = np.mean((known[kept] - 1) / (others[kept] - 1))
    _, first, row = np.unique(series, return_index=True, return_inverse=True)
    crowded = len(first) * periods > CONFIG.sparsest_grid * max(layout.cells, CONFIG.neighbourhood)
    if crowded or np.mean(known[lost] / others[lost]) > CONFIG.much_better * fullness:
        return layout
    rows, when = np.nonzero(matrix_of(row, fibres.codes, 1, (len(first), periods)).toarray() == 0)
    codes = [np.append(c, when if d == at else c[first[rows]]) for d, c in enumerate(layout.codes)]
    return replace(layout, cells=layout.cells + len(rows), codes=codes)


def _restricted(system: System, cells: Ints, zeros: int) -> System:
    """The system over some cells, then so many that are zero. The others must be known."""
    gone = np.ones(system.cells)
    gone[cells] = 0.0
    lower, upper = (
        np.where(gone, end[: system.cells], 0.0) for end in (system.lower, system.upper)
    )
    shift, slack = system.values((lower + upper) / 2), np.zeros(system.count)
    if (lower < upper).any():
        slack[system.cells :] = system.sizes(upper - lower) / 2
    kept = np.append(cells, np.arange(system.cells, system.count))
    # Any cell stands in for the zeros at first; they are in no total.
    figures = np.insert(kept, len(cells), np.full(zeros, cells[0]))
    is_zero = np.insert(np.zeros(len(kept), dtype=bool), len(cells), np.ones(zeros, dtype=bool))
    spread_out = matrix_of(
        np.arange(len(kept)), np.flatnonzero(~is_zero), 1, (len(kept), len(figures))
    )

    def moved(limits: Floats, side: float) -> Floats:
        return np.where(is_zero, 0.0, limits[figures] - shift[figures] + side * slack[figures])

    return replace(
        system,
        cells=len(cells) + zeros,
        parts=take_columns(system.parts, kept) @ spread_out,
        repeats=take_columns(pad_columns(system.repeats, system.count), kept) @ spread_out,
        repeat_of=system.repeat_of + len(figures) - system.count,
        lower=moved(system.lower, -1),
        upper=moved(system.upper, 1),
        stated_lower=moved(system.stated_lower, 0),
        stated_upper=moved(system.stated_upper, 0),
        level=system.level[figures],
        weight=system.weight[figures],
    )
