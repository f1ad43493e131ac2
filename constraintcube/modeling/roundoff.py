"""How far each total may be off because it and its terms are floating-point numbers."""

from dataclasses import replace

import numpy as np

from ..cube.data import CubeData
from ..linear.arrays import Floats, sums_by, with_data
from ..linear.exactness import fractional, fractional_rows, off_grid
from ..linear.system import EXACT, System
from .variables import Variables


def roundoff_of(system: System, variables: Variables, of_totals: Floats, offsets: Floats) -> Floats:
    """The error of each total, given the precision of its figure and its expression's constant.

    Where the data are whole numbers that their types hold exactly, sums are exact. Otherwise a
    sum of n terms may be off by n + 1 units of precision, relative to the sizes of the terms.
    """
    cells, printed = system.cells, variables.limits.printed
    by_row = any(cube.summed is not None or cube.unlabeled is not None for cube in variables.cubes)
    low, high = system.lower[cells:], system.upper[cells:]
    said = system.stated_lower[cells:] == system.stated_upper[cells:]
    sizes = np.abs(offsets) + np.fmax(*(np.where(np.isinf(e), 0, np.abs(e)) for e in (low, high)))
    odd = fractional_rows(system.parts) | off_grid(system.divisor)
    sums = said & ~odd & (system.divisor == 1) & (system.level[cells:] <= EXACT)
    inexact = odd | off_grid(low) | off_grid(high) | off_grid(offsets) | (sizes * of_totals >= 2)
    precision = of_totals
    for cube in variables.cubes:
        uses: np.ndarray = np.ones(len(low), dtype=bool)
        if len(variables.cubes) > 1:
            own = variables.gather(lambda each, cube=cube: np.full(each.cell_count, each is cube))  # type: ignore[misc]
            uses = system.sizes(own.astype(float)) > 0
        precision = np.maximum(precision, uses * cube.precision)
        if not _is_integer(cube) or fractional(system.stated_lower[cells:][sums & uses]).any():
            inexact |= uses
    inexact &= np.isfinite(low) | np.isfinite(high)
    if not inexact.any():
        return system.error
    terms = np.diff(system.parts.indptr).astype(float)
    if system.subtotals:
        terms[: system.subtotals] = system.sizes(np.ones(cells))[: system.subtotals]
    if by_row:  # each row of a cell is a term of its own
        pattern = replace(system, parts=with_data(system.parts, np.ones(system.parts.nnz)))
        counts = variables.gather(lambda cube: _per_cell(cube, np.ones(len(cube.printed))))
        terms += pattern.sizes((counts - 1).clip(0))
        amounts = variables.gather(lambda cube: _per_cell(cube, np.fmax(np.abs(cube.printed), 0)))
    else:
        amounts = np.fmax(np.abs(printed[:cells]), 0.0)
    if amounts.any():
        sizes = np.maximum(sizes, system.sizes(amounts))
    return np.where(inexact, (terms + 1) * precision * sizes, 0.0)


def _is_integer(cube: CubeData) -> bool:
    """Whether all that is printed are whole numbers that their type holds exactly."""
    printed = cube.figures.intervals.printed
    if cube.summed is not None or cube.unlabeled is not None:
        printed = np.append(printed, cube.printed)
    known = np.abs(printed.compress(~np.isnan(printed)))
    return not (known.max(initial=0) * cube.precision >= 2 or fractional(known).any())


def _per_cell(cube: CubeData, values: Floats) -> Floats:
    """The sum of a value over the rows that each cell has or could have."""
    of_row, count, unlabeled = cube.figures.of_row, cube.cell_count, cube.unlabeled
    finest = (of_row >= 0) & (of_row < count)
    more = 0.0 if unlabeled is None else unlabeled.within_reach(values[unlabeled.rows])
    return sums_by(of_row[finest], values[finest], count) + more
