"""Cross entropy keeps the sign of each cell's prior, so a fitted prior needs workable signs."""

import numpy as np

from ..linear.arrays import Floats, mask_of, with_data
from .evidence import Evidence

SIZES = 1e-150, 1e150  # squares of these are still finite and not zero


def signed(values: Floats, evidence: Evidence) -> Floats:
    """The values, never zero, with the other sign where the limits or a total rule theirs out."""
    system, sizes = evidence.system, np.abs(values).clip(*SIZES)
    may_fall = system.lower[: len(values)] < 0
    if not may_fall.any():
        return sizes
    lower, upper = evidence.ranges()
    settled = (lower >= 0) | (upper <= 0)
    signs = np.where(np.where(settled, lower < 0, values < 0), -1.0, 1.0)

    # A total that all its terms lead away from turns those that are free to turn.
    view = system.cell_form()
    open_cells = ~settled[view.columns]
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
