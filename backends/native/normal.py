"""Solve (A D A' + diag(damping)) y = r, the linear system of every Newton step."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from constraintcube.linear.arrays import Floats, Matrix, with_data

FACTOR_AT_ONCE = 400  # rows; a factor this small is cheap however much it fills in
ITERATIONS = 150
STABILITY = 1e-13  # of the diagonal: totals repeat each other, so A D A' is singular


class NormalEquations:
    """Conjugate gradients while they converge, and a sparse LDL' from then on.

    Tables that are well connected make the factor dense but the iteration quick; trees and
    sparse tables do the opposite.
    """

    def __init__(self, matrix: Matrix) -> None:
        self.matrix, self.transposed = matrix, matrix.T.tocsr()
        unit = (np.abs(matrix.data) == 1).all() and matrix.data.min(initial=1) > 0
        self.squared = matrix if unit else with_data(matrix, matrix.data**2)
        self.direct = matrix.shape[0] <= FACTOR_AT_ONCE
        self._factor: Any = None
        self._entries = -1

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
            if reached <= max(accuracy, 0.05):
                return step
            self.direct = True
        if not self._fresh:
            self._factorise()
        return self._roots * self._factor.solve(self._roots * residual)  # type: ignore[no-any-return]

    def _iterate(self, residual: Floats, scales: Floats, accuracy: float) -> tuple[Floats, float]:
        step, left = np.zeros(len(residual)), residual.copy()
        direction = left / self._diagonal
        energy, first = left @ direction, np.abs(left / scales).max()
        reached = 1.0
        # The more entries a row has, the denser the factor would be, and the longer we persist.
        budget = ITERATIONS * max(1, self.matrix.nnz // (20 * len(residual)))
        for count in range(budget):
            if energy <= 0:
                return step, 0.0
            image = self.matrix @ (self._curvature * (self.transposed @ direction))
            image += self._damping * direction
            length = energy / (direction @ image)
            step += length * direction
            left -= length * image
            if count % 3 == 2 and (reached := np.abs(left / scales).max() / first) <= accuracy:
                break
            smoothed = left / self._diagonal
            energy, before = left @ smoothed, energy
            direction = smoothed + energy / before * direction
        return step, reached

    def _factorise(self) -> None:
        import qdldl

        # Scaled to a unit diagonal. No entry may underflow, or the pattern would change.
        self._roots = 1 / np.sqrt(self._diagonal)
        curvature = np.maximum(self._curvature, 1e-150)
        weighted = with_data(self.matrix, self.matrix.data * curvature[self.matrix.indices])
        product = weighted @ self.transposed + sparse.eye_array(len(self._roots), format="csr")
        column = np.repeat(np.arange(len(self._roots)), np.diff(product.indptr))
        kept = product.indices <= column
        row, column = product.indices[kept], column[kept]
        data = np.where(
            row == column, 1.0, product.data[kept] * self._roots[row] * self._roots[column]
        )
        pointers = np.append(0, np.cumsum(np.bincount(column, minlength=len(self._roots))))
        upper = sparse.csc_matrix((data, row, pointers), shape=product.shape)
        upper.sort_indices()
        if np.array_equal(upper.indices, self._entries):
            self._factor.update(upper, upper=True)
        else:
            self._factor, self._entries = qdldl.Solver(upper, upper=True), upper.indices
        self._fresh = True
