"""The table as the learned prior sees it: cells and totals in the order of their labels.

Iterations that stop early magnify rounding errors, so every sum is taken in this one order.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..cube.data import CubeData
from ..linear.arrays import Floats, Ints, Mask, finite_size, inverse, take_columns
from ..linear.system import System
from .design import Layout
from .loglinear import cell_ranges, exposure_of


@dataclass(frozen=True)
class Observed:
    """Finest cells with all that is known of them.

    Attributes:
        cells: The cube's number for each.
        values: NaN where unknown. A cell that the totals pin counts as known.
        hidden: Which cells the table does not print, pinned or not.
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
        """A cube's cells, under the totals of its system."""
        keys, count = cube.figures.sums.keys, cube.cell_count
        cells, subtotals = np.argsort(keys[:count]), count + np.argsort(keys[count:])
        order = np.concatenate([cells, subtotals, np.arange(len(keys), system.count)])
        system, exposure = _reordered(system, order), exposure_of(cube)
        values, hidden = cube.figures.intervals.printed[cells], cube.missing[cells]
        lower, upper = cell_ranges(system)
        pinned = hidden & pinned_within(lower, upper)
        values[pinned] = lower[pinned].clip(0) + upper[pinned].clip(max=0)
        exposure = None if exposure is None else exposure[cells]
        return cls(cells, Layout.of(cube, cells), values, hidden, exposure, system, cube.limits)


def pinned_within(lower: Floats, upper: Floats) -> Mask:
    """Which ranges are one value, but for floating-point error."""
    sizes = finite_size(lower, upper)
    typical = np.median(sizes[sizes > 0]) if sizes.any() else 0.0
    return upper - lower <= 1e-7 * sizes + 1e-10 * typical


def _reordered(system: System, order: Ints) -> System:
    """The system with its figures in another order, cells still first."""
    totals, repeat_of = order[system.cells :] - system.cells, inverse(order)[system.repeat_of]
    repeats = np.argsort(repeat_of, kind="stable")
    arrays = {
        name: array[order if len(array) == system.count else totals]
        for name, array in vars(system).items()
        if isinstance(array, np.ndarray) and name != "repeat_of"
    }
    return replace(
        system,
        parts=take_columns(system.parts[totals], order).sorted_indices(),
        repeats=take_columns(system.repeats[repeats], order[: system.repeats.shape[1]]),
        repeat_of=repeat_of[repeats],
        **arrays,  # type: ignore[arg-type]
    )
