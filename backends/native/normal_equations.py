"""Solve (A D A' + diag(damping)) y = r, the linear system of every Newton step."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from constraintcube.linear.arrays import (
    Floats,
    Ints,
    Mask,
    Matrix,
    dot,
    entry_rows,
    scaled_rows,
    squared,
)

ITERATIONS = 100  # of conjugate gradients, on a small table
FACTOR_AT_ONCE = 150  # rows; a factor this small is cheap however much it fills in
DENSE_ROWS = 6_000  # past this, a factor that fills in would take minutes
DENSE_COLUMN = 100  # entries
REGULARISATION = 1e-13  # of the diagonal: totals repeat each other, so A D A' is singular


class NormalEquations:
    """Conjugate gradients while they converge, and a sparse LDL' from then on.

    Tables that are well connected make the factor dense but the iteration quick; trees and
    sparse tables do the opposite. A column in very many rows would make A D A' dense, so it
    borders the matrix instead: [[A D A', a], [a', -1]] is quasi-definite, and factors as well.
    """

    def __init__(self, matrix: Matrix) -> None:
        self._by_row, self.transposed = matrix, matrix.T.tocsr()
        self.squared_transposed = squared(self.transposed)
        # Columns have nearly one length and rows do not, so products by column run twice as fast.
        self.matrix, self.squared = self.transposed.T, self.squared_transposed.T
        self.direct = matrix.shape[0] <= FACTOR_AT_ONCE or _is_tree_like(matrix, self.transposed)
        self._dense = np.diff(self.transposed.indptr) > DENSE_COLUMN
        if np.count_nonzero(self._dense) > matrix.shape[0] / DENSE_COLUMN:
            self._dense[:] = False
        self.direct |= bool(self._dense.any() and np.median(np.diff(matrix.indptr)) <= 3)
        self._factor: Any = None

    def prepare(self, curvature: Floats, damping: Floats) -> None:
        """Set D and the damping. A row with infinite damping does not move."""
        diagonal = self.squared @ curvature
        self._curvature, self._fresh = curvature, False
        self._damping = (
            np.minimum(damping, 1e30 * diagonal + 1e30) + REGULARISATION * diagonal + 1e-300
        )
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
        right = np.append(residual, np.zeros(np.count_nonzero(self._dense)))
        return self._factor.solve(right)[: len(residual)]  # type: ignore[no-any-return]

    @cached_property
    def _gradients(self) -> ConjugateGradients:
        return ConjugateGradients(self._by_row, self.transposed)

    def _factorise(self) -> None:
        import qdldl

        upper, assemble, diagonal = self._pattern
        upper.data = assemble @ self._curvature[~self._dense]
        upper.data[diagonal] = self._diagonal
        if self._dense.any():
            roots = np.sqrt(self._curvature[self._dense])
            upper.data[diagonal] = self._damping + self.squared @ (self._curvature * ~self._dense)
            border = scaled_rows(self.transposed[self._dense], roots).T
            corner = -sparse.eye_array(len(roots))
            upper = sparse.csc_matrix(sparse.block_array([[upper, border], [None, corner]]))
        if self._factor is None:
            self._factor = qdldl.Solver(upper, upper=True)
        else:
            self._factor.update(upper, upper=True)
        self._fresh = True

    @cached_property
    def _pattern(self) -> tuple[Any, Matrix, Ints]:
        """The upper triangle of A D A', the map from D to its entries, and its diagonal."""
        by_column = self.transposed[~self._dense] if self._dense.any() else self.transposed
        width, height = by_column.shape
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


class ConjugateGradients:
    """Preconditioned conjugate gradients on the Schur complement of one margin.

    Rows that share no column, as those of one margin do, form a diagonal block. Eliminating it
    costs no more per step, and nearly halves the steps. ``by_column`` is the transpose of the
    matrix, with sorted indices.
    """

    def __init__(self, matrix: Matrix, by_column: Matrix, budget: int = 0) -> None:
        apart = _disjoint_rows(matrix, by_column)
        self._inner, self._outer = np.flatnonzero(apart), np.flatnonzero(~apart)
        margin, rest = matrix[self._inner], matrix[self._outer].T.tocsr()
        self._margin, self._rest_by_column = margin.tocsc(), rest
        self._rest, self._rest_squared = rest.T, squared(rest).T
        # The margin's transpose has at most one entry in a row: its place and its value.
        self._row_of, self._entry = np.zeros(matrix.shape[1], np.intp), np.zeros(matrix.shape[1])
        self._row_of[margin.indices], self._entry[margin.indices] = entry_rows(margin), margin.data
        # The larger and denser a factor would be, the more iterations are worth trying.
        height = matrix.shape[0]
        self._budget = budget or ITERATIONS * max(
            1 + 2 * (height > 1000), matrix.nnz // (20 * height)
        )

    def solve(
        self,
        curvature: Floats,
        damping: Floats,
        diagonal: Floats,
        residual: Floats,
        scales: Floats,
        accuracy: float,
    ) -> tuple[Floats, float]:
        """The step, and the factor by which the rows' errors over their scales fell."""
        inner, outer, margin, rest = self._inner, self._outer, self._margin, self._rest
        # How far each column moves for a unit of residual in its row of the margin.
        share = curvature * self._entry / diagonal[inner].take(self._row_of)
        absorbed = self._rest_squared @ (curvature * share * self._entry)
        jacobi = 1 / np.maximum(diagonal[outer] - absorbed, 1e-13 * diagonal[outer])
        damping, weights = damping[outer], 1 / (scales[outer] * _norm(residual / scales))

        left = residual[outer] - rest @ (share * residual[inner].take(self._row_of))
        found, direction, energy = np.zeros(len(outer)), np.zeros(len(outer)), 1.0
        for count in range(self._budget + 1):
            if count % 2 == 0 and (reached := _norm(left * weights)) <= accuracy:
                break
            preconditioned = left * jacobi
            energy, before = dot(left, preconditioned), energy
            if energy <= 0:
                reached = 0.0
                break
            direction *= energy / before
            direction += preconditioned
            moves = self._rest_by_column @ direction
            moves *= curvature
            moves -= share * (margin @ moves).take(self._row_of)
            image = rest @ moves
            image += damping * direction
            length = energy / max(dot(direction, image), 1e-300)
            found += length * direction
            left -= length * image

        step = np.empty(len(residual))
        taken = margin @ (curvature * (self._rest_by_column @ found))
        step[outer], step[inner] = found, (residual[inner] - taken) / diagonal[inner]
        return step, reached


def _norm(values: Floats) -> float:
    return math.sqrt(dot(values, values))


def _disjoint_rows(matrix: Matrix, by_column: Matrix) -> Mask:
    """The rows that come first in all their columns, or those that come last if they are more."""
    lengths, used = np.diff(matrix.indptr), np.flatnonzero(np.diff(by_column.indptr))
    ends = by_column.indptr[used], by_column.indptr[used + 1] - 1
    won = (np.bincount(by_column.indices[end], minlength=len(lengths)) == lengths for end in ends)
    rows: Mask = max(won, key=np.count_nonzero)
    return rows
