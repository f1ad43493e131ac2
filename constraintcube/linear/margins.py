"""Find sets of totals that cover the same cells and yet add up differently.

This is the commonest conflict in a cube with several margins, and the hardest for an LP, which
has to work through every cell. Here it takes one pass over the entries for each pair of margins.
"""

from itertools import combinations, pairwise

import numpy as np
from scipy.sparse.csgraph import connected_components

from .arrays import Ints, Matrix, entry_rows, matrix_of, stacked
from .exactness import least
from .polytope import Polytope

MOST = 10  # margins that are compared


def unequal_margins(polytope: Polytope) -> Matrix:
    """One row for each finding: +1 on totals that come to more than those with -1 can."""
    matrix, (height, width) = polytope.matrix, polytope.shape
    row = entry_rows(matrix)
    plain = np.bincount(row[matrix.data != 1], minlength=height) == 0
    margins = []
    for first, last in pairwise(_runs(matrix, row)):
        span = slice(matrix.indptr[first], matrix.indptr[last])
        row_of = np.full(width, height, dtype=np.int32)  # one further node stands for no row
        row_of[matrix.indices[span]] = np.where(plain[row[span]], row[span], height)
        margins.append((np.arange(first, last)[plain[first:last]], row_of))

    wide, found = polytope.with_roundoff(), []
    for (ours, our_row), (theirs, their_row) in combinations(margins, 2):
        links = matrix_of(our_row, their_row, 1.0, (height + 1,) * 2)
        count, group = connected_components(links, directed=False)
        rows, signs = np.append(ours, theirs), np.repeat([1.0, -1.0], [len(ours), len(theirs)])
        closed = (group[rows] != group[height]) & (np.diff(matrix.indptr)[rows] > 0)
        sums = matrix_of(group[rows[closed]], rows[closed], signs[closed], (count, height))
        found += [
            signed[least(signed, wide.row_lower, wide.row_upper) > 0] for signed in (sums, -sums)
        ]
    return stacked(found, height)


def _runs(matrix: Matrix, row: Ints) -> list[int]:
    """Where each of the first few runs of rows that share no column begins, and the last ends."""
    cuts, height = [0], matrix.shape[0]
    while cuts[-1] < height and len(cuts) <= MOST:
        start = matrix.indptr[cuts[-1]]
        span = slice(start, start + matrix.shape[1] + 1)
        columns, places = matrix.indices[span], np.arange(len(row[span]))
        earliest = np.full(matrix.shape[1], len(places))
        np.minimum.at(earliest, columns, places)
        again = earliest[columns] < places
        cuts.append(int(row[span][np.argmax(again)]) if again.any() else height)
    return cuts
