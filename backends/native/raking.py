"""Iterative proportional fitting (IPF, or raking), for as long as it converges quickly."""

from itertools import pairwise

import numpy as np
from scipy import sparse

from constraintcube.linear.arrays import EPS, Floats, Ints, all_ones
from constraintcube.linear.polytope import Polytope
from constraintcube.solving.program import Result, Status

from .newton import aim

NEWTON_COSTS = 30  # sweeps; raking goes on while, at its present rate, it needs fewer


class Margin:
    """Plain sums that should cover each cell once; ``whole`` says whether they do.

    The sums over one axis of a dense array need no index, and take a quarter of the time.
    """

    def __init__(self, cells: Ints, pointers: Ints, ones: Floats) -> None:
        width, count, length = len(cells), len(pointers) - 1, int(pointers[1])
        stride = int(cells[1] - cells[0]) if length > 1 else 1
        self._shape, self.whole = None, bool(np.diff(pointers).all())
        if stride > 0 and count % stride == 0 and (np.diff(pointers) == length).all():
            shape = count // stride, length, stride
            in_order = np.arange(width, dtype=cells.dtype).reshape(shape).transpose(0, 2, 1)
            if np.array_equal(cells.reshape(in_order.shape), in_order):
                self._shape = shape
                return
        self._rows = sparse.csr_array((ones, cells, pointers), (count, width))
        self._row_of = np.full(width, -1, dtype=np.intp)
        self._row_of[cells] = np.repeat(np.arange(count, dtype=np.int32), np.diff(pointers))
        self.whole &= bool(self._row_of.min() >= 0)

    def sums(self, point: Floats) -> Floats:
        """Each row's sum."""
        if self._shape is None:
            return self._rows @ point  # type: ignore[no-any-return]
        return np.einsum("ijk->ik", point.reshape(self._shape)).ravel()  # type: ignore[no-any-return]

    def scale(self, point: Floats, ratios: Floats) -> None:
        """Multiply each row's cells by its ratio, in place."""
        if self._shape is None:
            point *= ratios.take(self._row_of, mode="clip")
        else:
            array = point.reshape(self._shape)
            array *= ratios.reshape(len(array), 1, -1)


def rake(polytope: Polytope, prior: Floats) -> Result | None:
    """Scale the prior to each margin in turn. None unless the rows are whole margins.

    Scaling a margin is an exact step of the dual in its rows, so Newton can take over anywhere.
    """
    matrix, totals, width = polytope.matrix, polytope.row_lower, len(prior)
    if not matrix.nnz or matrix.nnz % width or (totals != polytope.row_upper).any():
        return None
    edges = np.arange(0, matrix.nnz + 1, width)
    cuts = np.searchsorted(matrix.indptr, edges)
    if (matrix.indptr[cuts] != edges).any() or totals.min() <= 0 or polytope.lower.any():
        return None
    if polytope.upper.min() < np.inf or not all_ones(matrix):
        return None
    margins = []
    for (first, last), start in zip(pairwise(cuts), edges, strict=False):
        pointers = matrix.indptr[first : last + 1] - matrix.indptr[first]
        margin = Margin(matrix.indices[start : start + width], pointers, matrix.data[:width])
        if not margin.whole:
            return None
        margins.append((slice(first, last), margin))

    point, duals = prior.copy(), np.zeros(len(totals))
    allowed, before = aim(totals) + polytope.error / 4, np.inf
    # A sum of n terms has a roundoff of about sqrt(n) units, below which no sweep can go.
    allowed += EPS * totals * np.sqrt(np.diff(matrix.indptr))
    while True:
        worst = 0.0
        for span, margin in margins:
            sums = margin.sums(point)
            if not (sums > 1e-200).all():
                return Result(Status.FAILED, point, np.zeros(len(totals)))
            off = (np.abs(sums - totals[span]) / allowed[span]).max()
            if off > 1:
                ratios = totals[span] / sums
                duals[span] += np.log(ratios)
                margin.scale(point, ratios)
            worst = max(worst, off)
        if worst <= 1 or min(worst / before, 1.0) ** NEWTON_COSTS * worst > 1:
            return Result(Status.OPTIMAL if worst <= 1 else Status.FAILED, point, duals)
        before = worst
