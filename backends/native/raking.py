"""Iterative proportional fitting (IPF, or raking), for as long as it converges quickly."""

from itertools import pairwise

import numpy as np
from scipy import sparse

from constraintcube.linear.arrays import Floats, all_ones
from constraintcube.linear.polytope import Polytope
from constraintcube.solving.program import Result, Status

from .newton import aim

NEWTON_COSTS = 30  # sweeps; raking goes on while, at its present rate, it needs fewer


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
        cells = matrix.indices[start : start + width]
        rows = sparse.csr_array((matrix.data[:width], cells, pointers), (last - first, width))
        row_of = np.full(width, -1, dtype=np.intp)
        row_of[cells] = np.repeat(np.arange(last - first, dtype=np.int32), np.diff(pointers))
        if row_of.min() < 0 or not np.diff(pointers).all():
            return None
        margins.append((slice(first, last), rows, row_of))

    point, duals, spare = prior.copy(), np.zeros(len(totals)), np.empty(width)
    allowed, before = aim(totals), np.inf
    while True:
        worst = 0.0
        for span, rows, row_of in margins:
            sums = rows @ point
            if not (sums > 1e-200).all():
                return Result(Status.FAILED, point, np.zeros(len(totals)))
            off = (np.abs(sums - totals[span]) / allowed[span]).max()
            if off > 1:
                ratios = totals[span] / sums
                duals[span] += np.log(ratios)
                point *= ratios.take(row_of, out=spare, mode="clip")
            worst = max(worst, off)
        if worst <= 1 or min(worst / before, 1.0) ** NEWTON_COSTS * worst > 1:
            return Result(Status.OPTIMAL if worst <= 1 else Status.FAILED, point, duals)
        before = worst
