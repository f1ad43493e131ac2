"""What the ways of narrowing ranges have in common."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..linear.arrays import Floats, Ints, Mask, Matrix, entry_rows, mask_of
from ..linear.exactness import sums_down


@dataclass(frozen=True)
class Objectives:
    """Rows to minimise, each within one block of a pack, with a valid *floor* for each."""

    matrix: Matrix
    block: Ints
    floor: Floats

    def __getitem__(self, chosen: Ints) -> Objectives:
        return Objectives(self.matrix[chosen], self.block[chosen], self.floor[chosen])


class BoundResult(NamedTuple):
    """Each goal's floor, whether it is tight, and whether the pack was shown to have a point."""

    floor: Floats
    tight: Mask
    feasible: bool


# Goals cut up by block. Blocks are independent, so the least of a sum is the sum of theirs.


@dataclass(frozen=True)
class SplitObjectives:
    """One row of ``matrix`` for each goal and each block that it touches."""

    matrix: Matrix
    goal: Ints
    block: Ints
    goals: int

    @classmethod
    def of(cls, goals: Matrix, block_of: Ints) -> SplitObjectives:
        """The pieces of each row of a matrix, given the block of each column."""
        rows, blocks = entry_rows(goals), block_of[goals.indices]
        order = np.lexsort((blocks, rows))
        rows, blocks = rows[order], blocks[order]
        firsts = np.flatnonzero(np.diff(rows, prepend=-1) | np.diff(blocks, prepend=-1))
        entries = goals.data[order], goals.indices[order], np.append(firsts, len(order))
        matrix = sparse.csr_array(entries, shape=(len(firsts), len(block_of)))
        return cls(matrix, rows[firsts], blocks[firsts], goals.shape[0])

    def joined(self, floor: Floats, tight: Mask) -> tuple[Floats, Mask]:
        """Each goal's floor and whether it is tight, from those of its pieces."""
        total = sums_down(self.goal, np.ones(len(floor)), floor, self.goals)
        return total, ~mask_of(self.goal[~tight], self.goals)
