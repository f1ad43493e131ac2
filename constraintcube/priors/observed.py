"""The table as the learned prior sees it."""

from dataclasses import dataclass

import numpy as np

from ..cube.data import CubeData
from ..linear.arrays import Floats, Mask, finite_size
from ..linear.system import System
from .design import Layout
from .loglinear import cell_ranges, exposure_of


@dataclass(frozen=True)
class Observed:
    """Finest cells with all that is known of them.

    Attributes:
        values: NaN where unknown. A cell that the totals pin counts as known.
        hidden: Which cells the table does not print, pinned or not.
        limits: Those of a hidden cell that has none of its own.
    """

    layout: Layout
    values: Floats
    hidden: Mask
    exposure: Floats | None
    system: System
    limits: tuple[float, float]

    @classmethod
    def of(cls, cube: CubeData, system: System) -> Observed:
        """A cube's cells, under the totals of its system."""
        values, hidden = cube.figures.intervals.printed[: cube.cell_count].copy(), cube.missing
        lower, upper = cell_ranges(system)
        pinned = hidden & pinned_within(lower, upper)
        values[pinned] = lower[pinned].clip(0) + upper[pinned].clip(max=0)
        system = system.limited(np.flatnonzero(pinned), lower[pinned], upper[pinned])
        return cls(Layout.of(cube), values, hidden, exposure_of(cube), system, cube.limits)


def pinned_within(lower: Floats, upper: Floats) -> Mask:
    """Which ranges are one value, but for floating-point error."""
    sizes = finite_size(lower, upper)
    typical = np.median(sizes[sizes > 0]) if sizes.any() else 0.0
    return upper - lower <= 1e-7 * sizes + 1e-10 * typical
