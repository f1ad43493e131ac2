"""Every group of cells that a table could have a subtotal for, each made of smaller groups."""

import math
from itertools import pairwise, product

import numpy as np
import pandas as pd
from scipy import sparse

from ..linear.arrays import Floats, Ints, Matrix, matrix_of, pad_columns, stacked
from .config import CONFIG
from .design import Grouping, Layout


class Nesting:
    """A *term* takes each dimension at one depth, from 0 (all its labels) to its single labels.

    The cells that agree on a term form a group, and the cells themselves are the first groups. A
    group that has only one part is that part, so it may belong to several terms.

    Attributes:
        depths: For each term, finest first, its depth in each dimension.
        groups: For each term, its groups.
        members: Cells by groups: 1 where the cell is in the group.
        counts: How many cells each group has.
    """

    def __init__(self, layout: Layout, cells: Ints) -> None:
        columns = [[column[cells] for column in each] for each in _thinned(layout.columns)]
        every = product(*(range(len(each) + 1) for each in columns))
        self.depths = sorted(every, key=sum, reverse=True)
        self._cells = count = len(cells)
        # For each term: its groups, and one cell of each, from which to read its labels.
        terms = {self.depths[0]: (np.arange(count), np.arange(count))}
        wholes, parts, levels = [], [], {}
        for term in self.depths[1:]:
            finer = [(*term[:at], depth + 1, *term[at + 1 :]) for at, depth in enumerate(term)]
            below, samples = min((terms[f] for f in finer if f in terms), key=lambda t: len(t[0]))
            labels = [c[samples] for each, d in zip(columns, term, strict=True) for c in each[:d]]
            above = pd.factorize(Grouping.by(labels, len(below)).of_cell)[0]
            _, first, sizes = np.unique(above, return_index=True, return_counts=True)
            new = sizes > 1
            groups = np.where(new, count + np.cumsum(new) - 1, below[first])
            wholes.append(groups[above[new[above]]])
            parts.append(below[new[above]])
            terms[term], count = (groups, samples[first]), count + int(new.sum())
            levels[sum(term)] = count
        self.groups: list[Ints] = [groups for groups, _ in terms.values()]

        # No group is part of another of the same total depth, so each depth is one product. That
        # takes several times fewer additions than a product with ``members``.
        links = matrix_of(np.concatenate(wholes), np.concatenate(parts), 1.0, (count, count))
        spans = [slice(*ends) for ends in pairwise([0, self._cells, *levels.values()])]
        back = links.T.tocsr()
        self._upward = [(span, links[span]) for span in spans[1:]]
        self._downward = [(span, back[span]) for span in spans[-2::-1]]
        members = sparse.eye_array(self._cells, format="csr")
        for span, level in self._upward:
            members = stacked([members, pad_columns(level, span.start) @ members], self._cells)
        self.members: Matrix = members.T.tocsr()
        self.counts = self.over_cells(np.ones(self._cells))

    def over_cells(self, values: Floats) -> Floats:
        """For each group, the sum of its cells' values."""
        sums = np.empty(self.members.shape[1])
        sums[: self._cells] = values
        for span, level in self._upward:
            sums[span] = level @ sums
        return sums

    def over_groups(self, values: Floats) -> Floats:
        """For each cell, the sum of its groups' values."""
        sums = values.copy()
        for span, level in self._downward:
            sums[span] += level @ sums
        return sums[: self._cells]


def _thinned(columns: list[list[Ints]]) -> list[list[Ints]]:
    """Each dimension's levels, less the coarsest of the deepest while there are too many terms."""
    kept = [list(each) for each in columns]
    while math.prod(len(each) + 1 for each in kept) > CONFIG.most_nested_terms:
        if len(deepest := max(kept, key=len)) == 1:
            break
        del deepest[0]
    return kept
