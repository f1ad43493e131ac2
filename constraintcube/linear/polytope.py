"""A set of points given by linear constraints."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from .arrays import (
    Floats,
    Ints,
    Mask,
    Matrix,
    absolute,
    finite_size,
    stacked,
    take_columns,
    with_data,
)
from .exactness import off_grid, product_error


@dataclass(frozen=True)
class Polytope:
    """``row_lower <= matrix @ x <= row_upper`` and ``lower <= x <= upper``.

    A row's ``error`` is the floating-point error of its limits. Estimates aim at the limits as
    they stand; ranges and conflicts use them widened by the error.
    """

    matrix: Matrix
    row_lower: Floats
    row_upper: Floats
    lower: Floats
    upper: Floats
    error: Floats

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        return len(self.row_lower), len(self.lower)

    @cached_property
    def sizes(self) -> Matrix:
        """The sizes of the coefficients."""
        return absolute(self.matrix)

    def with_roundoff(self) -> Polytope:
        """The set that surely holds the truth: errors are moved into the rows' limits."""
        low, high = self.row_lower - self.error, self.row_upper + self.error
        return Polytope(self.matrix, low, high, self.lower, self.upper, np.zeros(len(low)))

    def with_bounds(self, lower: Floats, upper: Floats) -> Polytope:
        """The same rows with other limits on the columns."""
        return Polytope(self.matrix, self.row_lower, self.row_upper, lower, upper, self.error)

    def through_point(self, point: Floats) -> Polytope:
        """The rows moved just enough to hold at a point that meets them but for rounding."""
        activity = self.matrix @ point.clip(self.lower, self.upper)
        equal = self.row_lower == self.row_upper
        low = np.where(equal, activity, np.minimum(self.row_lower, activity))
        high = np.where(equal, activity, np.maximum(self.row_upper, activity))
        return Polytope(self.matrix, low, high, self.lower, self.upper, self.error)

    def shifted(self, origin: Floats) -> Polytope:
        """The same set in terms of ``x - origin``."""
        lower, upper = self.lower - origin, self.upper - origin
        if not origin.any():
            return self.with_bounds(lower, upper)
        activity = self.matrix @ origin
        limits = finite_size(self.row_lower, self.row_upper)
        odd = off_grid(self.row_lower) | off_grid(self.row_upper)
        error = product_error(self.matrix, origin, np.where(odd, limits + 2.0**-20, limits))
        low, high = self.row_lower - activity, self.row_upper - activity
        return Polytope(self.matrix, low, high, lower, upper, self.error + error)

    def fixing(self, fixed: Mask, values: Floats) -> Polytope:
        """The set of the other columns, once those in ``fixed`` take their ``values``."""
        if not fixed.any():
            return self
        return self.shifted(np.where(fixed, values, 0.0)).columns(np.flatnonzero(~fixed))

    def substitute(self, fixed: Mask, values: Floats) -> Polytope:
        """As ``fixing``, but the columns only leave the rows, and keep their places and limits."""
        matrix = with_data(self.matrix, self.matrix.data * ~fixed[self.matrix.indices]).copy()
        matrix.eliminate_zeros()
        moved = self.shifted(np.where(fixed, values, 0.0))
        return replace(moved, matrix=matrix, lower=self.lower, upper=self.upper)

    def rows(self, kept: Ints | Mask | slice) -> Polytope:
        """Only some of the rows."""
        if isinstance(kept, np.ndarray) and kept.dtype == bool:
            kept = np.flatnonzero(kept)  # once, rather than for each array
        low, high, error = self.row_lower[kept], self.row_upper[kept], self.error[kept]
        return Polytope(self.matrix[kept], low, high, self.lower, self.upper, error)

    def columns(self, kept: Ints | slice) -> Polytope:
        """Only some of the columns, none of them twice; the others count as zero."""
        matrix = (
            self.matrix[:, kept] if isinstance(kept, slice) else take_columns(self.matrix, kept)
        )
        lower, upper = self.lower[kept], self.upper[kept]
        return Polytope(matrix, self.row_lower, self.row_upper, lower, upper, self.error)

    def with_columns(self, matrix: Matrix, lower: Floats, upper: Floats) -> Polytope:
        """Further columns on the right."""
        return Polytope(
            sparse.hstack([self.matrix, matrix], format="csr"),
            self.row_lower,
            self.row_upper,
            np.append(self.lower, lower),
            np.append(self.upper, upper),
            self.error,
        )

    def with_rows(self, matrix: Matrix, lower: Floats, upper: Floats) -> Polytope:
        """Further rows below, with no error."""
        return Polytope(
            stacked([self.matrix, matrix], self.shape[1]),
            np.append(self.row_lower, lower),
            np.append(self.row_upper, upper),
            self.lower,
            self.upper,
            np.append(self.error, np.zeros(len(lower))),
        )

    def excess(self, activity: Floats) -> Floats:
        """How far each row's value lies outside its limits, beyond its error."""
        outside = np.maximum(self.row_lower - activity, activity - self.row_upper)
        return np.maximum(outside - self.error, 0.0)

    def empty_excess(self) -> Floats:
        """The excess of each row that has no column left, and zero for the others."""
        return np.where(np.diff(self.matrix.indptr) == 0, self.excess(np.zeros(self.shape[0])), 0.0)

    def breaks_empty_row(self) -> bool:
        """Whether a row that has no column left is violated."""
        return bool(self.empty_excess().any())

    def magnitude(self) -> float:
        """The size of the values that the limits force; failing that, of any limit."""
        starts = np.concatenate([self.row_lower, self.lower, -self.row_upper, -self.upper])
        return float(starts.max(initial=0) or finite_size(starts).max(initial=0))
