"""Bounds that hold whatever the solver's tolerances were.

For any multipliers y, g'x = y'(Ax) + (g - A'y)'x. Bounding the first term by the rows' limits
and the second by the columns' gives a lower bound on g'x. A solver's duals make it tight, but
nothing rests on their being right.
"""

from __future__ import annotations

import numpy as np

from ..linear.arrays import (
    EPS,
    Floats,
    Matrix,
    absolute,
    entry_rows,
    finite_size,
    mask_of,
    scaled_rows,
    sums_by,
    with_data,
)
from ..linear.exactness import add_down, divide_down, enclose, fractional, fractional_rows
from ..linear.polytope import Polytope

DENOMINATOR = 2520.0  # divisible by 1 to 10, which covers the duals of most tables
FAR = 1e3  # times the largest limit: as far as a vertex is taken to lie along an endless column


def certify(polytope: Polytope, goals: Matrix, duals: Matrix) -> Floats:
    """A lower bound for each row of ``goals``, from the same row of ``duals``."""
    wide, count = polytope.widened(), goals.shape[0]
    duals, factor = _snapped(duals)
    limit = np.where(duals.data > 0, wide.row_lower[duals.indices], wide.row_upper[duals.indices])
    duals = with_data(duals, np.where(np.isfinite(limit), duals.data, 0.0)).copy()
    duals.eliminate_zeros()
    goals = scaled_rows(goals, factor)
    from_rows = enclose(duals, wide.row_lower, wide.row_upper)[0]

    # The sizes ride along as an imaginary part, so that they share the entries' pattern.
    sizes = absolute(goals) + absolute(duals) @ wide.sizes
    both = (goals - duals @ wide.matrix + 1j * sizes).tocsr()
    reduced, goal = both.data.real.copy(), entry_rows(both)
    inexact = fractional_rows(goals) | fractional_rows(duals) | fractional(wide.matrix.data).any()
    terms = np.bincount(wide.matrix.indices, minlength=wide.shape[1])[both.indices]
    error = np.where(inexact[goal], (terms + 2) * EPS * both.data.imag, 0.0)
    low, high = wide.lower[both.indices], wide.upper[both.indices]
    end = np.where(reduced > 0, low, high)
    # A reduced cost that should be zero may be dust of either sign. On an endless column it is
    # charged at a far but finite distance, since an optimum lies at a vertex.
    dust = (np.abs(reduced) <= error) | (
        np.isinf(end) & (np.abs(reduced) <= 1e-11 * both.data.imag)
    )
    far = FAR * max(finite_size(wide.lower, wide.upper).max(initial=1), wide.magnitude())
    reach = np.where(dust, np.maximum(np.abs(low), np.abs(high)), np.abs(end))
    charge = (error + np.abs(reduced) * dust) * np.where(np.isinf(reach), far, reach)
    live = with_data(both, np.where(dust, 0.0, reduced)).copy()
    live.eliminate_zeros()
    from_columns = enclose(live, wide.lower, wide.upper)[0]

    total = add_down(add_down(from_rows, from_columns), -sums_by(goal, charge, count))
    return divide_down(total, factor)


def _snapped(duals: Matrix) -> tuple[Matrix, Floats]:
    """Each row in whole numbers where a small factor makes it so, and that factor."""
    row, count = entry_rows(duals), duals.shape[0]

    def whole_after(factor: float) -> np.ndarray:
        steps = duals.data * factor
        return ~mask_of(row[np.abs(steps - np.rint(steps)) > 1e-9 * factor], count)

    plain, scaled = whole_after(1.0), whole_after(DENOMINATOR)
    factor = np.where(scaled & ~plain, DENOMINATOR, 1.0)
    data = duals.data * factor[row]
    return with_data(duals, np.where((plain | scaled)[row], np.rint(data), data)), factor
