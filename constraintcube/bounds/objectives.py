"""Linear objectives to minimise, and what is known of their minima so far."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..linear.arrays import Floats, Ints, Mask, Matrix, entry_rows, mask_of
from ..linear.exactness import sums_down


@dataclass(frozen=True)
class Objectives:
    """Rows to minimise, each within one block of a batch, with a valid lower bound for each."""

    matrix: Matrix
    block: Ints
    bound: Floats

    def __len__(self) -> int:
        return len(self.bound)

    def __getitem__(self, chosen: Ints) -> Objectives:
        return Objectives(self.matrix[chosen], self.block[chosen], self.bound[chosen])


class BoundResult(NamedTuple):
    """Each objective's bound, whether it is tight, and whether the batch was shown feasible."""

    bound: Floats
    tight: Mask
    feasible: bool


@dataclass(frozen=True)
class SplitObjectives:
    """One row of ``matrix`` for each objective and each block that it touches.

    Blocks are independent, so the minimum of an objective is the sum of its pieces' minima.
    """

    matrix: Matrix
    owner: Ints
    block: Ints
    count: int

    @classmethod
    def of(cls, matrix: Matrix, block_of: Ints) -> SplitObjectives:
        """The pieces of each row of a matrix, given the block of each column."""
        rows, blocks = entry_rows(matrix), block_of[matrix.indices]
        order = np.lexsort((blocks, rows))
        rows, blocks = rows[order], blocks[order]
        firsts = np.flatnonzero(np.diff(rows, prepend=-1) | np.diff(blocks, prepend=-1))
        entries = matrix.data[order], matrix.indices[order], np.append(firsts, len(order))
        pieces = sparse.csr_array(entries, shape=(len(firsts), len(block_of)))
        return cls(pieces, rows[firsts], blocks[firsts], matrix.shape[0])

    def joined(self, bound: Floats, tight: Mask) -> tuple[Floats, Mask]:
        """Each objective's bound and whether it is tight, from those of its pieces."""
        total = sums_down(self.owner, np.ones(len(bound)), bound, self.count)
        return total, ~mask_of(self.owner[~tight], self.count)
