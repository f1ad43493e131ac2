"""Reductions that make a polytope smaller, each with the way back."""

from dataclasses import dataclass

import numpy as np

from .arrays import Floats, Ints, Mask, Matrix, entries_of, finite_size, matrix_of, selection_matrix
from .exactness import off_grid
from .polytope import Polytope
from .propagation import Infeasible
from .tolerances import ROUNDOFF_FACTOR


@dataclass(frozen=True)
class Pinned:
    """What is left of a polytope once the columns with one possible value are taken out."""

    polytope: Polytope
    rows: Ints
    columns: Ints
    values: Floats  # of the original columns; meaningful for those taken out

    def restore(self, point: Floats) -> Floats:
        """A point of the original polytope from one of the smaller."""
        if len(point) == len(self.values):
            return point
        values = self.values.copy()
        values[self.columns] = point
        return values


def pin(polytope: Polytope) -> Pinned:
    """Take out the columns that a row forces, and turn rows of one column into limits.

    This is far cheaper than propagation, and is what an estimate needs: entropy reaches a cell
    that is forced to zero only in the limit.
    """
    rows, columns = np.arange(polytope.shape[0]), np.arange(polytope.shape[1])
    values = np.zeros(len(columns))
    while True:
        if polytope.breaks_empty_row():
            raise Infeasible
        counts = np.diff(polytope.matrix.indptr)
        lower, upper, idle = _forced(polytope)
        # A single column takes its row as a limit, unless roundoff has left that uncertain.
        scale = finite_size(polytope.row_lower, polytope.row_upper)
        single = (counts == 1) & ((polytope.error <= 1e-11 * scale) | (scale <= polytope.error))
        if single.any():
            lower, upper = _as_limits(polytope, np.flatnonzero(single), lower, upper)
        fixed, kept = lower == upper, (counts > 0) & ~single & ~idle
        if kept.all() and not fixed.any():
            return Pinned(polytope, rows, columns, values)
        values[columns[fixed]] = lower[fixed]
        roundoff = np.zeros(len(columns))
        if polytope.error.any():  # a pinned value is only as sure as the row that pinned it
            entry = polytope.matrix.indptr[:-1][single]
            at, factor = polytope.matrix.indices[entry], np.abs(polytope.matrix.data[entry])
            np.maximum.at(roundoff, at, polytope.error[single] / factor)
        rest = polytope.with_bounds(lower, upper).rows(kept)
        error = rest.error + rest.sizes @ roundoff if roundoff.any() else rest.error
        rest = Polytope(rest.matrix, rest.row_lower, rest.row_upper, lower, upper, error)
        polytope, rows, columns = rest.fixing(fixed, lower), rows[kept], columns[~fixed]


def _forced(polytope: Polytope) -> tuple[Floats, Floats, Mask]:
    """The limits, closed up for the columns of rows that hold only at their very least or most,
    and the rows that the limits keep anyway."""
    matrix, lower, upper = polytope.matrix, polytope.lower, polytope.upper
    if polytope.sizes is matrix:
        least = matrix @ lower if lower.any() else np.zeros(matrix.shape[0])
        most = matrix @ upper if np.isfinite(upper).any() else np.full(matrix.shape[0], np.inf)
    else:
        rising = matrix.multiply(matrix > 0).tocsr()
        falling = matrix - rising
        least, most = rising @ lower + falling @ upper, rising @ upper + falling @ lower
    if (least > polytope.row_upper + polytope.error + 1e-13 * np.abs(least)).any():
        raise Infeasible
    if (most < polytope.row_lower - polytope.error - 1e-13 * np.abs(most)).any():
        raise Infeasible
    low, high = lower, upper
    for side, stuck in ((1, least >= polytope.row_upper), (-1, most <= polytope.row_lower)):
        # A row with much roundoff says only that its columns are small; others may tell more.
        stuck &= polytope.error <= 1e-6
        if stuck.any():
            entries, _ = entries_of(matrix, np.flatnonzero(stuck))
            columns, factors = matrix.indices[entries], side * matrix.data[entries]
            down, up = columns[factors > 0], columns[factors < 0]
            low, high = low.copy(), high.copy()
            high[down] = low[down]
            low[up] = high[up]
    return low, high, (least >= polytope.row_lower) & (most <= polytope.row_upper)


def _as_limits(
    polytope: Polytope, single: Ints, lower: Floats, upper: Floats
) -> tuple[Floats, Floats]:
    entry = polytope.matrix.indptr[single]
    column, factor = polytope.matrix.indices[entry], polytope.matrix.data[entry]
    ends = polytope.row_lower[single] / factor, polytope.row_upper[single] / factor
    low, high = lower.copy(), upper.copy()
    np.maximum.at(low, column, np.minimum(*ends))
    np.minimum.at(high, column, np.maximum(*ends))
    crossed = np.flatnonzero(low > high)
    if len(crossed):
        roundoff = 1e-15 * finite_size(low, high)
        np.add.at(roundoff, column, polytope.error[single] / np.abs(factor))
        if (low[crossed] - high[crossed] > roundoff[crossed]).any():
            raise Infeasible
        low[crossed] = high[crossed] = low[crossed].clip(lower[crossed], upper[crossed])
    return low, high


@dataclass(frozen=True)
class Substitution:
    """Each original column is ``sign * x[column] + offset``, or the offset if its sign is 0."""

    column: Ints
    sign: Floats
    offset: Floats

    @classmethod
    def dropping(cls, fixed: Mask, values: Floats) -> Substitution:
        """Some columns take their values, and the others close ranks."""
        return cls(
            (np.cumsum(~fixed) - 1).clip(0), (~fixed).astype(float), np.where(fixed, values, 0.0)
        )

    def __getitem__(self, columns: Ints) -> Substitution:
        return Substitution(self.column[columns], self.sign[columns], self.offset[columns])

    def matrix(self, width: int) -> Matrix:
        """The linear part, from ``width`` new columns to the original ones."""
        live = np.flatnonzero(self.sign)
        return matrix_of(live, self.column[live], self.sign[live], (len(self.sign), width))

    def then(self, inner: Substitution) -> Substitution:
        """This substitution, followed by one on its result."""
        if not len(inner.sign):
            return self
        return Substitution(
            inner.column[self.column],
            self.sign * inner.sign[self.column],
            self.offset + self.sign * inner.offset[self.column],
        )

    def intervals(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """The intervals of the original columns, given those of the new ones."""
        low, high = self.offset.copy(), self.offset.copy()
        live = np.flatnonzero(self.sign)
        ends = [self.sign[live] * end[self.column[live]] for end in (lower, upper)]
        for result, end, outward in ((low, np.minimum(*ends), -1), (high, np.maximum(*ends), 1)):
            total = end + self.offset[live]
            inexact = (self.offset[live] != 0) & off_grid(end)
            result[live] = np.where(inexact, np.nextafter(total, outward * np.inf), total)
        return low, high


def merge_pairs(polytope: Polytope, usable_rows: Mask) -> tuple[Polytope, Substitution] | None:
    """Substitute away each column that an exact row ties to one other: x = +-y + c.

    Single-child chains and totals with two hidden parts are of this kind. Rows keep their places.
    """
    matrix, width = polytope.matrix, polytope.shape[1]
    tied = (np.diff(matrix.indptr) == 2) & (polytope.row_lower == polytope.row_upper)
    rows = np.flatnonzero(
        tied & usable_rows & (polytope.error == 0) & ~off_grid(polytope.row_lower)
    )
    entry = matrix.indptr[rows][:, None] + np.arange(2)
    entry = np.where((np.diff(matrix.indices[entry]) > 0), entry, entry[:, ::-1])
    pair, factors = matrix.indices[entry], matrix.data[entry]
    odd = off_grid(polytope.lower) | off_grid(polytope.upper)
    usable = ((np.abs(factors) == 1) & ~odd[pair]).all(axis=1)
    if not usable.any():
        return None
    pair, factors, totals = pair[usable], factors[usable], polytope.row_lower[rows[usable]]
    # The later column points to the earlier, so there is no loop; then pointers jump to roots.
    root, sign, offset = np.arange(width), np.ones(width), np.zeros(width)
    later, first = np.unique(pair[:, 1], return_index=True)
    root[later] = pair[first, 0]
    sign[later] = -factors[first, 0] * factors[first, 1]
    offset[later] = totals[first] * factors[first, 1]
    while (root[root] != root).any():
        root, sign, offset = root[root], sign * sign[root], offset + sign * offset[root]
    is_root = root == np.arange(width)
    back = Substitution((np.cumsum(is_root) - 1)[root], sign, offset)

    moved = polytope.shifted(offset)
    ends = sign * moved.lower, sign * moved.upper
    lower, upper = moved.lower[is_root], moved.upper[is_root]
    np.maximum.at(lower, back.column, np.minimum(*ends))
    np.minimum.at(upper, back.column, np.maximum(*ends))
    if (lower > upper).any():
        raise Infeasible
    merged = matrix @ selection_matrix(back.column, len(lower), sign)
    return Polytope(merged, moved.row_lower, moved.row_upper, lower, upper, moved.error), back


def distinct_rows(polytope: Polytope) -> Mask:
    """The rows that are not empty and do not repeat an earlier one, limits and all, unless they
    have much less floating-point error."""
    matrix = polytope.matrix
    # Rows that agree on two random whole projections are the same, but for a chance of 1e-18.
    probes = np.random.default_rng(0).integers(1, 2**31, (matrix.shape[1], 2)).astype(float)
    first, second = (matrix @ probes).T
    flip = np.where(first < 0, -1.0, 1.0)
    ends = flip * polytope.row_lower, flip * polytope.row_upper
    keys = np.stack([flip * first, flip * second, np.minimum(*ends), np.maximum(*ends)])
    order = np.argsort(keys[0], kind="stable")
    kept = np.diff(matrix.indptr) > 0
    same = (keys[:, order[1:]] == keys[:, order[:-1]]).all(axis=0)
    finer = ROUNDOFF_FACTOR * polytope.error[order[1:]] < polytope.error[order[:-1]]
    kept[order[1:][same & ~finer]] = False
    return kept  # type: ignore[no-any-return]
