"""Solve (A D A' + diag(damping)) y = r, the linear system of every Newton step."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from constraintcube.linear.arrays import Floats, Ints, Matrix, squared

from .gradients import ConjugateGradients

FACTOR_AT_ONCE = 150  # rows; a factor this small is cheap however much it fills in
DENSE_ROWS = 6_000  # past this, a factor that fills in would take minutes
STABILITY = 1e-13  # of the diagonal: totals repeat each other, so A D A' is singular


class NormalEquations:
    """Conjugate gradients while they converge, and a sparse LDL' from then on.

    Tables that are well connected make the factor dense but the iteration quick; trees and
    sparse tables do the opposite.
    """

    def __init__(self, matrix: Matrix) -> None:
        self._by_row, self.transposed = matrix, matrix.T.tocsr()
        self.squared_transposed = squared(self.transposed)
        # Columns have nearly one length and rows do not, so products by column run twice as fast.
        self.matrix, self.squared = self.transposed.T, self.squared_transposed.T
        self.direct = matrix.shape[0] <= FACTOR_AT_ONCE or _is_tree_like(matrix, self.transposed)
        self._factor: Any = None

    def prepare(self, curvature: Floats, damping: Floats) -> None:
        """Set D and the damping. A row with infinite damping does not move."""
        diagonal = self.squared @ curvature
        self._curvature, self._fresh = curvature, False
        self._damping = np.minimum(damping, 1e30 * diagonal + 1e30) + STABILITY * diagonal + 1e-300
        self._diagonal = diagonal + self._damping

    def solve(self, residual: Floats, scales: Floats, accuracy: float) -> Floats:
        """The step; iteration stops once the relative errors fall by ``accuracy``."""
        if not self.direct:
            step, reached = self._gradients.solve(
                self._curvature, self._damping, self._diagonal, residual, scales, accuracy
            )
            if reached <= max(accuracy, 0.05) or len(residual) > DENSE_ROWS:
                return step
            self.direct = True
        if not self._fresh:
            self._factorise()
        return self._factor.solve(residual)  # type: ignore[no-any-return]

    @cached_property
    def _gradients(self) -> ConjugateGradients:
        return ConjugateGradients(self._by_row, self.transposed)

    def _factorise(self) -> None:
        import qdldl

        upper, assemble, diagonal = self._pattern
        upper.data = assemble @ self._curvature
        upper.data[diagonal] = self._diagonal
        if self._factor is None:
            self._factor = qdldl.Solver(upper, upper=True)
        else:
            self._factor.update(upper, upper=True)
        self._fresh = True

    @cached_property
    def _pattern(self) -> tuple[Any, Matrix, Ints]:
        """The upper triangle of A D A', the map from D to its entries, and its diagonal."""
        by_column, (height, width) = self.transposed, self.matrix.shape
        # Each entry pairs with those before it in its column of A, which are in earlier rows.
        owner = np.repeat(np.arange(width), np.diff(by_column.indptr))
        counts = np.arange(by_column.nnz) - by_column.indptr[owner]
        later = np.repeat(np.arange(by_column.nnz), counts)
        earlier = (
            later - 1 - (np.arange(len(later)) - np.repeat(np.cumsum(counts) - counts, counts))
        )
        keys = by_column.indices[later].astype(np.int64) * height + by_column.indices[earlier]
        keys, entry = np.unique(
            np.append(keys, np.arange(height) * (height + 1)), return_inverse=True
        )
        column, row = np.divmod(keys, height)
        pointers = np.searchsorted(column, np.arange(height + 1))
        upper = sparse.csc_matrix((np.ones(len(keys)), row, pointers), shape=(height, height))
        products = by_column.data[later] * by_column.data[earlier]
        lengths = np.diff(by_column.indptr)
        places = entry[: len(later)], np.append(0, np.cumsum(lengths * (lengths - 1) // 2))
        return upper, sparse.csc_array((products, *places), (len(keys), width)), pointers[1:] - 1


def _is_tree_like(matrix: Matrix, by_column: Matrix) -> bool:
    """Whether the rows are short, and are not the margins of a cube, which put most columns in
    the same three or more rows."""
    counts = np.bincount(np.diff(by_column.indptr), minlength=4)
    margins = counts[3:].max() > 0.75 * counts[2:].sum()
    return bool(matrix.nnz < 12 * matrix.shape[0] < 12 * 100_000 and not margins)
