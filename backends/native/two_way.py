"""The normal equations of a full two-way table, whose A D A' is small and dense."""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from constraintcube.linear.arrays import Floats, Ints, Matrix, sums_by

from .normal_equations import FACTOR_AT_ONCE, ConjugateGradients, NormalEquations

MOST_ROWS = 3_000  # 72 MB for the factor
LEAST_DENSITY = 0.05  # columns for each entry of A D A'; a full square table has 0.25
# A Cholesky factor of n rows costs about as much as n^3 / (200 entries) iterations.
ITERATION_COST = 200


def equations_for(matrix: Matrix) -> NormalEquations:
    """The solver of Newton's linear system that suits a matrix."""
    height, width = matrix.shape
    dense = FACTOR_AT_ONCE < height <= MOST_ROWS and width >= LEAST_DENSITY * height**2
    if dense and np.bincount(matrix.indices).max() <= 2:
        return TwoWayEquations(matrix)
    return NormalEquations(matrix)


class TwoWayEquations(NormalEquations):
    """Conjugate gradients until they cost more than a dense Cholesky factor, and that from then on.

    Weights of like size need a few iterations. Variances that differ widely, and blank cells among
    measured ones, need hundreds. No column has more than two entries.
    """

    def solve(self, residual: Floats, scales: Floats, accuracy: float) -> Floats:
        """The step; iteration stops once the relative errors fall by ``accuracy``."""
        if not self.direct:
            step, reached = self._gradients.solve(
                self._curvature, self._damping, self._diagonal, residual, scales, accuracy
            )
            if reached <= accuracy:
                return step
            self.direct = True
        if not self._fresh:
            places, products = self._pairs
            entries = sums_by(places, products * self._curvature, len(residual) ** 2)
            entries[:: len(residual) + 1] = self._diagonal
            square = entries.reshape(len(residual), -1, order="F")
            self._cholesky, failed = lapack.dpotrf(square, clean=False, overwrite_a=True)
            if failed:  # roundoff made a pivot negative, which a sparse LDL' allows
                self._cholesky = None
            self._fresh = not failed
        if self._cholesky is None:
            return super().solve(residual, scales, accuracy)
        return lapack.dpotrs(self._cholesky, residual)[0]  # type: ignore[no-any-return]

    @cached_property
    def _gradients(self) -> ConjugateGradients:
        budget = 4 + self.matrix.shape[0] ** 3 // (ITERATION_COST * self.matrix.nnz)
        return ConjugateGradients(self._by_row, self.transposed, 2 * (budget // 2))

    @cached_property
    def _pairs(self) -> tuple[Ints, Floats]:
        """For each column, its place in the upper triangle and the product of its two entries."""
        by_column, height = self.transposed, self.matrix.shape[0]
        paired = np.diff(by_column.indptr) == 2
        first = by_column.indptr[:-1] * paired
        places = by_column.indices[first] + height * by_column.indices[first + 1]
        return places, by_column.data[first] * by_column.data[first + 1] * paired
