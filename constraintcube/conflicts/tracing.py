"""Find trouble spots by propagation, and trace each back to the rows that caused it."""

import numpy as np

from ..linear.arrays import Ints
from ..linear.polytope import Polytope
from ..linear.propagation import Crossed, propagate


def traced_rows(polytope: Polytope, most: int) -> list[Ints]:
    """Sets of rows that each drove a column's limits past each other, or fail with no column."""
    excess = polytope.empty_excess()
    broken = np.argsort(-excess, kind="stable")[: min(most, np.count_nonzero(excess))]
    spots = list(broken[:, None])
    rows = np.flatnonzero(np.diff(polytope.matrix.indptr))
    reasons = np.full((2, polytope.shape[1]), -1)
    try:
        propagate(live := polytope.rows(rows), reasons)
    except Crossed as crossed:
        taken = np.zeros(len(rows) + 1, dtype=bool)
        for column in crossed.columns.tolist():
            if len(spots) < most and not taken[reasons[:, column]].any():
                taken[found := _trace(live, reasons, column)] = True
                spots.append(rows[found])
    return spots


def _trace(polytope: Polytope, reasons: Ints, column: int) -> Ints:
    """The rows behind both limits of a column, those behind the limits that they used, and on."""
    matrix, rows = polytope.matrix, set()
    waiting = [(side, column) for side in (0, 1) if reasons[side, column] >= 0]
    seen = set(waiting)
    while waiting:
        side, column = waiting.pop()
        rows.add(row := int(reasons[side, column]))
        span = slice(matrix.indptr[row], matrix.indptr[row + 1])
        others, rising = matrix.indices[span], matrix.data[span] > 0
        # An upper limit rests on the lower limits of terms of the same sign, and so on.
        sides = np.where(rising == rising[others == column], 1 - side, side)
        derived = (reasons[sides, others] >= 0) & (others != column)
        fresh = set(zip(sides[derived].tolist(), others[derived].tolist(), strict=True)) - seen
        seen |= fresh
        waiting += fresh
    return np.array(sorted(rows), dtype=int)
