"""Solve (A D A' + diag(damping)) y = r, the linear system of every Newton step."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from constraintcube.linear.arrays import Floats, Ints, Matrix, dot, with_data

FACTOR_AT_ONCE = 150  # rows; a factor this small is cheap however much it fills in
DENSE_ROWS = 6_000  # past this, a factor that fills in would take minutes
ITERATIONS = 150
STABILITY = 1e-13  # of the diagonal: totals repeat each other, so A D A' is singular


class NormalEquations:
    """Conjugate gradients while they converge, and a sparse LDL' from then on.

    Tables that are well connected make the factor dense but the iteration quick; trees and
    sparse tables do the opposite.
    """

    def __init__(self, matrix: Matrix) -> None:
        self.matrix, self.transposed = matrix, matrix.T.tocsr()
        unit = matrix.data.min(initial=1) == matrix.data.max(initial=1) == 1
        self.squared = matrix if unit else with_data(matrix, matrix.data**2)
        self.squared_transposed = self.transposed if unit else self.squared.T
        self.direct = matrix.shape[0] <= FACTOR_AT_ONCE or _is_tree_like(matrix, self.transposed)
        self._factor: Any = None

    def prepare(self, curvature: Floats, damping: Floats) -> None:
        """Set D and the damping. A row with infinite damping does not move."""
        diagonal = self.squared @ curvature
        self._curvature, self._fresh = curvature, False
        self._damping = np.minimum(damping, 1e30 * diagonal + 1e30) + STABILITY * diagonal + 1e-300
        self._diagonal = diagonal + self._damping

    def solve(self, residual: Floats, scales: Floats, accuracy: float) -> Floats:
        """The step; iteration stops once each row's error over its scale falls by ``accuracy``."""
        if not self.direct:
            step, reached = self._iterate(residual, scales, accuracy)
            if reached <= max(accuracy, 0.05) or len(residual) > DENSE_ROWS:
                return step
            self.direct = True
        if not self._fresh:
            self._factorise()
        return self._roots * self._factor.solve(self._roots * residual)  # type: ignore[no-any-return]

    def _iterate(self, residual: Floats, scales: Floats, accuracy: float) -> tuple[Floats, float]:
        step, left = np.zeros(len(residual)), residual.copy()
        direction = left / self._diagonal
        energy, first = dot(left, direction), np.abs(left / scales).max()
        reached = 1.0
        # The larger and denser the factor would be, the longer we persist.
        budget = ITERATIONS * max(1 + 2 * (len(step) > 1000), self.matrix.nnz // (20 * len(step)))
        for count in range(budget):
            if energy <= 0:
                return step, 0.0
            image = self.matrix @ (self._curvature * (self.transposed @ direction))
            image += self._damping * direction
            length = energy / max(dot(direction, image), 1e-300)
            step += length * direction
            left -= length * image
            if count % 3 == 2 and (reached := np.abs(left / scales).max() / first) <= accuracy:
                break
            smoothed = left / self._diagonal
            energy, before = dot(left, smoothed), energy
            direction = smoothed + energy / before * direction
        return step, reached

    def _factorise(self) -> None:
        import qdldl

        upper, column, assemble = self._pattern
        self._roots = 1 / np.sqrt(self._diagonal)  # scaled to a unit diagonal
        upper.data[:] = (
            (assemble @ self._curvature) * self._roots[upper.indices] * self._roots[column]
        )
        upper.data[upper.indptr[1:] - 1] = 1.0
        if self._factor is None:
            self._factor = qdldl.Solver(upper, upper=True)
        else:
            self._factor.update(upper, upper=True)
        self._fresh = True

    @cached_property
    def _pattern(self) -> tuple[Any, Ints, Matrix]:
        """The upper triangle of A D A', each entry's column, and the map from D to the entries."""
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
        places = entry[: len(later)], owner[later]
        return upper, column, sparse.csr_array((products, places), shape=(len(keys), width))


def _is_tree_like(matrix: Matrix, by_column: Matrix) -> bool:
    """Whether the rows are short, and are not the margins of a cube, which put most columns in
    the same three or more rows."""
    counts = np.bincount(np.diff(by_column.indptr), minlength=4)
    margins = counts[3:].max() > 0.75 * counts[2:].sum()
    return bool(matrix.nnz < 12 * matrix.shape[0] < 12 * 100_000 and not margins)
