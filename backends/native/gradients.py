"""Conjugate gradients on A D A' + diag(damping), with one margin eliminated exactly.

Rows that share no column, as those of one margin do, form a diagonal block. Iterating on its Schur
complement costs no more per step, and needs little over half the steps.
"""

import math

import numpy as np

from constraintcube.linear.arrays import Floats, Mask, Matrix, dot, entry_rows, squared

ITERATIONS = 100


class ConjugateGradients:
    """``by_column`` is the transpose of the matrix, with sorted indices."""

    def __init__(self, matrix: Matrix, by_column: Matrix) -> None:
        apart = _disjoint_rows(matrix, by_column)
        self._inner, self._outer = np.flatnonzero(apart), np.flatnonzero(~apart)
        margin, rest = matrix[self._inner], matrix[self._outer].T.tocsr()
        self._margin, self._rest_by_column = margin.tocsc(), rest
        self._rest, self._rest_squared = rest.T, squared(rest).T
        # The margin's transpose has at most one entry in a row: its place and its value.
        self._row_of, self._entry = np.zeros(matrix.shape[1], np.intp), np.zeros(matrix.shape[1])
        self._row_of[margin.indices], self._entry[margin.indices] = entry_rows(margin), margin.data
        # The larger and denser a factor would be, the longer we persist.
        height = matrix.shape[0]
        self._budget = ITERATIONS * max(1 + 2 * (height > 1000), matrix.nnz // (20 * height))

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
        smoothing = 1 / np.maximum(diagonal[outer] - absorbed, 1e-13 * diagonal[outer])
        damping, weights = damping[outer], 1 / (scales[outer] * _norm(residual / scales))

        left = residual[outer] - rest @ (share * residual[inner].take(self._row_of))
        found, direction, energy = np.zeros(len(outer)), np.zeros(len(outer)), 1.0
        for count in range(self._budget + 1):
            if count % 2 == 0 and (reached := _norm(left * weights)) <= accuracy:
                break
            smoothed = left * smoothing
            energy, before = dot(left, smoothed), energy
            if energy <= 0:
                reached = 0.0
                break
            direction *= energy / before
            direction += smoothed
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
