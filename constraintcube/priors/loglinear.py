"""The two priors of the summary-constraints paper, and signs that suit cross entropy."""

import math
from contextlib import suppress

import numpy as np

from ..cube.data import CubeData
from ..linear.arrays import Floats, Ints, Mask, mask_of, sums_by, with_data
from ..linear.propagation import Infeasible, propagate
from ..linear.system import System
from .design import Layout

TOLERANCE = 1e-6  # the relative change in an effect at which fitting stops
SIZES = 1e-150, 1e150  # squares of these are still finite and not zero


def known_mean(cube: CubeData) -> float:
    """The mean of the known finest cells, absent zeros included; 0 when none is known."""
    known = cube.figures.intervals.printed[: cube.cell_count][~cube.missing]
    count = len(known) + cube.grid.finest - cube.cell_count
    return float(known.sum() / count) if count else 0.0


def exposure_of(cube: CubeData) -> Floats | None:
    """The size of each finest cell, made positive, or None if the cube has no usable sizes."""
    if cube.size is None or isinstance(cube.size, CubeData):  # another measure is yet to be filled
        return None
    size = np.abs(cube.per_cell(cube.size, "The size"))
    positive = size[size > 0]
    if not len(positive):
        return None
    # A size of 0 may be a rounded average, so it makes a cell small without ruling it out.
    size[np.isnan(size)] = np.median(positive)
    return size.clip(positive.min() / 10)


def main_effects(
    layout: Layout, values: Floats, exposure: Floats | None, sweeps: int = 50
) -> Floats:
    """Each finest cell under the model ``size * a[i] * b[j] * ...``.

    This is Poisson maximum likelihood on the known cells, by IPF: each effect in
    turn becomes the known total of its label over the total that the other effects expect there.
    ``values`` has one for each finest cell, NaN where it is not known.
    """
    count, missing = layout.cells, np.isnan(values)
    base = np.ones(count) if exposure is None else exposure.copy()
    known = np.flatnonzero(~missing)
    values, negative = np.abs(values[known]), values[known].sum() < 0
    if not values.any():
        return base
    codes, sizes, grid = layout.codes, layout.shape, math.prod(layout.shape)
    totals = [sums_by(code[known], values, size) for code, size in zip(codes, sizes, strict=True)]

    # Absent zeros are known cells too, unless sizes explain them. They are never listed: the
    # known cells are the whole grid, whose sums factorise, less the missing cells.
    by_complement = exposure is None and (count < grid or 2 * len(known) > count)
    listed = np.flatnonzero(missing) if by_complement else known
    labels: list[Ints] = [code[listed].astype(np.intp) for code in codes]
    seen = [
        np.bincount(label, minlength=size) != (grid // size if by_complement else 0)
        for label, size in zip(labels, sizes, strict=True)
    ]
    effects, fitted = [np.ones(size) for size in sizes], base[listed]
    least = values[values > 0].min() / 2
    for _ in range(sweeps):
        change = 0.0
        for at, (label, effect) in enumerate(zip(labels, effects, strict=True)):
            expected = sums_by(label, fitted, len(effect))
            if by_complement:
                whole = effect * np.prod([e.sum() for e in effects[:at] + effects[at + 1 :]])
                expected = np.maximum(whole - expected, 1e-14 * whole)
            step = _rescaled(effect, totals[at], expected, seen[at], least) / effect
            effect *= step
            fitted *= step[label]
            change = max(change, np.abs(step - 1).max())
        if change < TOLERANCE:
            break
    for code, effect in zip(codes, effects, strict=True):
        base *= effect[code]
    return -base if negative else base


def _rescaled(effect: Floats, total: Floats, expected: Floats, seen: Mask, least: float) -> Floats:
    """One dimension's effects after a step of iterative scaling."""
    scaled = effect * np.maximum(total, least) / np.where(seen, expected, 1.0)
    typical = scaled[total > 0].mean()
    # A label whose known cells are all zero counts as having half the smallest value in them.
    return np.where(total > 0, scaled, np.where(seen, np.minimum(scaled, typical), typical))


def cell_ranges(system: System) -> tuple[Floats, Floats]:
    """Bounds on each finest cell by propagation. A conflict is left for the solver to report."""
    lower, upper = system.lower, system.upper
    with suppress(Infeasible):
        view = system.sparse_form() if system.subtotals else system.cell_form()
        lower, upper = lower.copy(), upper.copy()
        lower[view.columns], upper[view.columns], _ = propagate(view.polytope)
    return lower[: system.cells], upper[: system.cells]


def signed(values: Floats, system: System) -> Floats:
    """The values, never zero, with the other sign where the limits or a total rule theirs out."""
    sizes = np.abs(values).clip(*SIZES)
    may_fall = system.lower[: len(values)] < 0
    if not may_fall.any():
        return sizes
    lower, upper = cell_ranges(system)
    decided = (lower >= 0) | (upper <= 0)
    signs = np.where(np.where(decided, lower < 0, values < 0), -1.0, 1.0)

    # A total that all its terms lead away from turns those that are free to turn.
    view = system.cell_form()
    open_cells = ~decided[view.columns]
    ends = lower[view.columns], upper[view.columns]
    nearest = np.where(open_cells, 0.0, np.clip(0.0, *ends))
    polytope = view.polytope.shifted(nearest)
    movable = ends[1] - ends[0] > 1e-7 * np.abs(nearest)
    turned = np.zeros(len(nearest), dtype=bool)
    for _ in range(5):
        matrix = polytope.matrix
        leads = np.sign(matrix.data) * (signs[view.columns] * movable)[matrix.indices]
        up, down = (with_data(matrix, (side * leads).clip(0)).sum(axis=1) for side in (1, -1))
        rising, falling = polytope.row_lower > polytope.error, polytope.row_upper < -polytope.error
        stuck = rising & (up == 0) | falling & (down == 0)
        turn = mask_of(matrix[stuck].indices, len(nearest)) & open_cells & ~turned
        if not turn.any():
            break
        signs[view.columns[turn]] *= -1
        turned |= turn
    return np.where(may_fall & (signs < 0), -sizes, sizes)
