"""Bounds that hold whatever the solver's tolerances were.

For any multipliers y, g'x = y'(Ax) + (g - A'y)'x. Bounding the first term by the rows' limits
and the second by the columns' gives a lower bound on g'x. A solver's duals make it tight, but
nothing rests on their being right.
"""

import numpy as np

from ..linear.arrays import (
    EPS,
    Floats,
    Ints,
    Mask,
    Matrix,
    absolute,
    entry_rows,
    finite_size,
    mask_of,
    scaled_rows,
    sums_by,
    with_data,
)
from ..linear.exactness import add_down, divide_down, fractional, fractional_rows, least, sums_down
from ..linear.polytope import Polytope
from ..linear.tolerances import LP_COST_ZERO, LP_DUAL_WHOLE, ROUNDOFF_FACTOR, TIGHT_RELATIVE
from .precision import Precision

DENOMINATORS = 1, 2, 12, 2520  # the last is divisible by 1 to 10; smaller ones keep more sums exact
FAR = 1e3  # times the largest limit: as far as a vertex is taken to lie along an unbounded column


def certify(precision: Precision, objectives: Matrix, duals: Matrix) -> tuple[Floats, Floats]:
    """A lower bound for each objective from the same row of ``duals``, and the tolerance of the
    sum that gives it: how near a point must come for the bound to be tight."""
    polytope, weights = precision.polytope, absolute(duals)
    size = weights @ precision.row_size + absolute(objectives) @ precision.column_size
    tolerance = precision.of(size, weights @ polytope.error)
    wide, count, owner = polytope.with_roundoff(), objectives.shape[0], entry_rows(duals)
    multipliers, factor = _snapped(duals.data, owner, count)
    limit = np.where(multipliers > 0, wide.row_lower[duals.indices], wide.row_upper[duals.indices])
    multipliers[np.isinf(limit)] = 0
    from_rows = sums_down(owner, multipliers, limit, count)

    duals = with_data(duals, multipliers)
    objectives = objectives if (factor == 1).all() else scaled_rows(objectives, factor)
    reduced = objectives - duals @ wide.matrix
    inexact = (
        fractional_rows(objectives) | fractional_rows(duals) | fractional(wide.matrix.data).any()
    )
    if inexact.any():
        sizes = absolute(objectives) + absolute(duals) @ wide.sizes
        from_columns = _least_with_roundoff(wide, reduced, sizes, inexact)
        if not precision.exact:
            tolerance += ROUNDOFF_FACTOR * EPS * size
        tolerance += TIGHT_RELATIVE * size * fractional_rows(objectives)
    else:
        from_columns = least(reduced, wide.lower, wide.upper)
    return divide_down(add_down(from_rows, from_columns), factor), tolerance


def _least_with_roundoff(polytope: Polytope, costs: Matrix, sizes: Matrix, inexact: Mask) -> Floats:
    """As ``least``, for costs that were rounded in adding up terms of the given total sizes."""
    both = (costs + 1j * sizes).tocsr()  # as one matrix, so that they share their pattern
    cost, size, owner, count = both.data.real, both.data.imag, entry_rows(both), len(inexact)
    terms = np.bincount(polytope.matrix.indices, minlength=polytope.shape[1])[both.indices]
    error = np.where(inexact[owner], (terms + 2) * EPS * size, 0.0)
    low, high = polytope.lower[both.indices], polytope.upper[both.indices]
    end = np.where(cost > 0, low, high)
    # A cost that should be zero may be roundoff of either sign. On an unbounded column it is
    # charged at a far but finite distance, since an optimum lies at a vertex.
    negligible = (np.abs(cost) <= error) | (np.isinf(end) & (np.abs(cost) <= LP_COST_ZERO * size))
    far = FAR * max(
        finite_size(polytope.lower, polytope.upper).max(initial=1), polytope.magnitude()
    )
    reach = np.where(negligible, np.maximum(np.abs(low), np.abs(high)), np.abs(end))
    charge = (error + np.abs(cost) * negligible) * np.where(np.isinf(reach), far, reach)
    return add_down(
        sums_down(owner, cost * ~negligible, end, count), -sums_by(owner, charge, count)
    )


def _snapped(duals: Floats, owner: Ints, count: int) -> tuple[Floats, Floats]:
    """Each row of duals in whole numbers where a small factor makes it so, and that factor."""
    factor = np.zeros(count)
    for denominator in DENOMINATORS:
        steps = duals * denominator
        odd = np.abs(steps - np.rint(steps)) > LP_DUAL_WHOLE * denominator
        factor[(factor == 0) & ~mask_of(owner[odd], count)] = denominator
        if factor.all():
            break
    return np.where(factor[owner] > 0, np.rint(duals * factor[owner]), duals), factor.clip(1)
