"""Split a polytope into blocks that share no row, and batch small blocks together."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .arrays import Ints, Matrix
from .polytope import Polytope


@dataclass(frozen=True)
class BlockBatch:
    """Some whole blocks of a polytope. Blocks are numbered from 0 within the batch."""

    polytope: Polytope
    rows: Ints
    columns: Ints
    row_block: Ints
    column_block: Ints

    @property
    def blocks(self) -> int:
        """How many blocks the batch holds."""
        return int(self.column_block[-1]) + 1


def find_blocks(matrix: Matrix) -> tuple[int, Ints, Ints]:
    """The number of blocks, and the block of each row and of each column."""
    height, width = matrix.shape
    pointers = np.append(matrix.indptr, np.full(width, matrix.nnz, dtype=matrix.indptr.dtype))
    graph = sparse.csr_array(
        (matrix.data, matrix.indices + height, pointers), (height + width,) * 2
    )
    count, block = connected_components(graph, directed=False)
    return count, block[:height], block[height:]


def batch_blocks(
    polytope: Polytope, row_block: Ints, column_block: Ints, size: int
) -> list[BlockBatch]:
    """Batches of about ``size`` columns, the largest first, with blocks of like size together.

    Columns whose block is negative are left out, and so are rows whose block has no column.
    """
    count = max(row_block.max(initial=-1), column_block.max(initial=-1)) + 1
    widths = np.bincount(column_block[column_block >= 0], minlength=count)
    order = np.argsort(-widths, kind="stable")[: np.count_nonzero(widths)]
    rank = np.full(count + 1, len(order))
    rank[order] = np.arange(len(order))
    starts = np.cumsum(widths[order]) - widths[order]
    cuts = np.append(np.flatnonzero(np.diff(starts // size, prepend=-1)), len(order))
    rows, columns = (np.argsort(rank[block], kind="stable") for block in (row_block, column_block))
    row_rank, column_rank = rank[row_block[rows]], rank[column_block[columns]]
    ordered = polytope.rows(rows).columns(columns)
    batches = []
    for first, last in pairwise(cuts):
        down = slice(*np.searchsorted(row_rank, [first, last]))
        across = slice(*np.searchsorted(column_rank, [first, last]))
        blocks = row_rank[down] - first, column_rank[across] - first
        batches.append(
            BlockBatch(ordered.rows(down).columns(across), rows[down], columns[across], *blocks)
        )
    return batches
