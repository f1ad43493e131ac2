"""Narrow each column's interval by what its rows leave for it, until nothing changes."""

import numpy as np

from .arrays import Floats, Ints, Mask, entries_of, finite_size, mask_of
from .exactness import EXACT_BELOW, fractional_rows, off_grid, sum_error
from .polytope import Polytope
from .tolerances import TIGHT_ABSOLUTE, TIGHT_RELATIVE

ROUNDS = 60  # intervals can creep for ever; whatever is left is the LP's to find


class Infeasible(Exception):
    """No point meets the constraints. The layer that knows the labels says why."""


class Crossed(Infeasible):
    """Propagation drove the limits of some columns past each other."""

    def __init__(self, columns: Ints) -> None:
        super().__init__(columns)
        self.columns = columns


def propagate(polytope: Polytope, reasons: Ints | None = None) -> tuple[Floats, Floats, Mask]:
    """Intervals that hold every point of the set, and the columns that were still narrowing.

    In a row L <= sum(a x) <= U, the term a_j x_j is at most U less the least that the other
    terms can be, and at least L less the most. Inexact sums are rounded outward.
    ``reasons`` is filled with the row that last narrowed each lower and each upper limit.
    """
    if polytope.breaks_empty_row():
        raise Infeasible
    wide = polytope.with_roundoff()
    matrix, lower, upper = wide.matrix, wide.lower.copy(), wide.upper.copy()
    by_column = matrix.T.tocsr()
    unit = bool((np.abs(matrix.data) == 1).all())
    odd_rows = fractional_rows(matrix) | off_grid(wide.row_lower) | off_grid(wide.row_upper)
    exact = unit and not odd_rows.any() and not (off_grid(lower) | off_grid(upper)).any()
    limit_sizes = finite_size(wide.row_lower, wide.row_upper)
    largest = max(limit_sizes.max(initial=0), finite_size(lower, upper).max(initial=0))
    longest = np.diff(matrix.indptr).max(initial=0) + 1

    rows = np.flatnonzero(np.diff(matrix.indptr))
    moved = np.zeros(len(lower), dtype=bool)
    for _ in range(ROUNDS):
        if not len(rows):
            break
        entries, counts = entries_of(matrix, rows)
        columns, factors = matrix.indices[entries], matrix.data[entries]
        starts, row = np.cumsum(counts) - counts, np.repeat(np.arange(len(rows)), counts)
        ends = factors * lower[columns], factors * upper[columns]
        least, most = np.minimum(*ends), np.maximum(*ends)
        moved = np.zeros(len(lower), dtype=bool)
        # With side = -1 the row is negated, so that one rule serves both of its limits.
        for side, smallest, largest_terms, limits in (
            (1.0, least, most, wide.row_upper[rows]),
            (-1.0, -most, -least, -wide.row_lower[rows]),
        ):
            unbounded = np.isinf(smallest)
            terms = np.where(unbounded, 0.0, smallest)
            slack = limits - np.add.reduceat(terms, starts)
            if not exact or largest * longest >= EXACT_BELOW:
                size = np.add.reduceat(np.abs(terms), starts) + limit_sizes[rows]
                inexact = odd_rows[rows] | np.logical_or.reduceat(off_grid(terms), starts)
                slack += sum_error(counts, size, inexact)
            caps = slack[row] + terms
            if unbounded.any():
                caps[np.add.reduceat(unbounded, starts, dtype=np.int32)[row] > unbounded] = np.inf
            gain = np.flatnonzero(caps < largest_terms)
            caps, factor, column = caps[gain], side * factors[gain], columns[gain]
            worth: Mask | slice = slice(None)
            if not exact:  # ignore gains that are only rounding, which would never end
                worth = (
                    caps + np.minimum(TIGHT_RELATIVE * np.abs(caps), TIGHT_ABSOLUTE) / 8
                    < largest_terms[gain]
                )
                caps, factor, column = caps[worth], factor[worth], column[worth]
            bounds = caps / np.abs(factor)
            if not unit:
                loose = (np.abs(factor) != 1) & (off_grid(bounds) | off_grid(factor))
                bounds[loose] += 2 * np.spacing(np.abs(bounds[loose]))
            rising = factor > 0
            np.minimum.at(upper, column[rising], bounds[rising])
            np.maximum.at(lower, column[~rising], -bounds[~rising])
            moved[column] = True
            if reasons is not None:
                won = np.where(rising, upper[column], -lower[column]) == bounds
                reasons[rising[won].astype(int), column[won]] = rows[row[gain]][worth][won]
            largest = max(largest, np.abs(bounds).max(initial=0))
        changed = np.flatnonzero(moved)
        if len(crossed := changed[lower[changed] > upper[changed]]):
            raise Crossed(crossed)
        touched = by_column.indices[entries_of(by_column, changed)[0]]
        rows = np.flatnonzero(mask_of(touched, matrix.shape[0]))
    return lower + 0.0, upper + 0.0, moved
