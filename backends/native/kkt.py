"""Solve the KKT system of a quadratic program on its working set.

    (H + P) step - A' change = dual residual
          A step + R  change = primal residual

H is positive semidefinite with a unit diagonal, the rows of A have unit length, and P and R are
diagonal. Totals repeat each other and a series' level may be free, so the system is regularised,
and the caller refines the step by calling again.
"""

import time
from typing import Any

import numpy as np
from scipy import sparse

from constraintcube.linear.arrays import Floats, Ints, Mask, Matrix, dot, stacked

from .normal_equations import NormalEquations

# An LDL' without pivoting loses about as many digits as the regularisation has.
REGULARISATION = 1e-9
SAFE_REGULARISATION = 1e-6  # its square is far above roundoff, so no pivot cancels to zero
LONG = 100  # periods
EXCLUDED = 1e30  # on the diagonal, this takes a row or a column out of the system
DIRECTIONS = 400  # of conjugate gradients; about what a factor of all the rows would cost


class KktSystem:
    """A sparse LDL' without the ``coupling`` rows, and conjugate gradients on their multipliers.

    Series that are solved apart have a factor with no fill to speak of, and totals across many
    series would fill it in. With B for those rows, their Schur complement is B K B', where K is the
    inverse of H under the other rows. It is preconditioned by (B B')^-1 B H B' (B B')^-1, as in
    FETI methods. That is exact if all series have one shape, so iterations are few at any size.

    ``lengths`` has the length of each column's series.
    """

    _factor: Any
    _normal: NormalEquations

    def __init__(
        self, hessian: Matrix, matrix: Matrix, coupling: Mask, lengths: Ints, deadline: float
    ) -> None:
        self._hessian, self._matrix, self._deadline = hessian, matrix, deadline
        self._diagonal, self._floor = hessian.diagonal(), REGULARISATION
        # A series' least eigenvalue falls with its length, and the regularisation must stay below.
        self._fading = (LONG / lengths).clip(max=1)
        self._split(coupling)

    def prepare(self, penalty: Floats, damping: Floats) -> None:
        """Set P and R, and factorise. Where one is infinite, the column or the dual stays."""
        self._free, self._active = penalty < np.inf, damping < np.inf
        self._penalty = penalty.clip(max=EXCLUDED)
        self._damping = damping.clip(REGULARISATION, EXCLUDED)
        self._factorise()
        if len(self._coupling):
            self._share = 1 / (1 + self._penalty)
            self._normal.prepare(self._share, self._damping[self._coupling])
            self._directions = self._images = np.empty((0, len(self._coupling)))

    def solve(
        self, dual: Floats, primal: Floats, allowed: Floats, reduction: float
    ) -> tuple[Floats, Floats]:
        """The step and the change in the duals.

        Iteration stops once the primal residual is ``allowed``, or has fallen by ``reduction``.
        """
        change, rows, width = np.zeros(len(primal)), self._coupling, len(dual)
        right = np.append(dual, primal[self._local])
        solution = self._factor.solve(right)
        if len(rows):
            residual = (primal[rows] - self._normal.matrix @ solution[:width]) * self._active[rows]
            if (found := self._iterate(residual, allowed[rows], reduction)) is None:
                self._split(np.zeros(len(primal), dtype=bool))
                self._factorise()
                return self.solve(dual, primal, allowed, reduction)
            change[rows] = found
            right[:width] += self._normal.transposed @ found
            solution = self._factor.solve(right)
        change[self._local] = -solution[width:]
        return solution[:width] * self._free, change * self._active

    def _iterate(self, residual: Floats, allowed: Floats, reduction: float) -> Floats | None:
        """The coupling rows' multipliers, or None if they take too long.

        A series with no total of its own gives the complement a huge eigenvalue, at which plain
        conjugate gradients lose their orthogonality. So each direction is made conjugate to all
        the earlier ones, which also start the next solve on this working set.
        """
        matrix, width, active = self._normal.matrix, len(self._free), self._active[self._coupling]
        forces, enough = np.zeros(self._upper.shape[0]), dot(residual, residual) * reduction**2
        found, damping = np.zeros(len(residual)), self._damping[self._coupling]
        while len(self._directions) < DIRECTIONS:
            lengths = self._directions @ residual
            found += lengths @ self._directions
            residual = residual - lengths @ self._images
            met = dot(residual, residual) <= enough or (np.abs(residual) <= allowed).all()
            if met or len(lengths) >= np.count_nonzero(active) or time.monotonic() > self._deadline:
                return found
            direction = self._precondition(residual) * active
            for _ in range(2):
                direction -= self._images @ direction @ self._directions
            forces[:width] = self._normal.transposed @ direction
            response = self._factor.solve(forces)[:width]
            image = (matrix @ response + damping * direction) * active
            if not (energy := dot(direction, image)) > 0:
                return found
            self._directions = np.vstack([self._directions, direction / energy**0.5])
            self._images = np.vstack([self._images, image / energy**0.5])
        return None

    def _precondition(self, residual: Floats) -> Floats:
        normal = self._normal
        multipliers = normal.solve(residual, residual, 0.0)
        move = normal.transposed @ multipliers
        move *= self._share
        force = self._hessian @ move
        force += self._penalty * move
        force *= self._share
        rows = normal.matrix @ force + self._damping[self._coupling] * multipliers
        return normal.solve(rows, rows, 0.0)

    def _factorise(self) -> None:
        import qdldl

        upper, diagonal = self._upper, self._diagonal + self._penalty + self._floor * self._fading
        damping = self._damping[self._local].clip(self._floor)
        upper.data[upper.indptr[1:] - 1] = np.append(diagonal, -damping)
        if self._factor is not None:
            self._factor.update(upper, upper=True)
            return
        try:
            self._factor = qdldl.Solver(upper, upper=True)
        except RuntimeError:  # a pivot of zero, from a repeated total on a series with a free level
            if self._floor == SAFE_REGULARISATION:
                raise
            self._floor = SAFE_REGULARISATION
            self._factorise()

    def _split(self, coupling: Mask) -> None:
        """Lay out the upper triangle, without the coupling rows."""
        self._coupling, self._local = np.flatnonzero(coupling), np.flatnonzero(~coupling)
        size = self._matrix.shape[1] + len(self._local)
        rows = [sparse.tril(self._hessian, -1, "csr"), self._matrix[self._local]]
        lower = (stacked(rows, size) + sparse.eye_array(size, format="csr")).sorted_indices()
        self._upper = sparse.csc_matrix(lower.T)
        self._factor = None
        if len(self._coupling):
            self._normal = NormalEquations(self._matrix[self._coupling])
            self._normal.direct = True
