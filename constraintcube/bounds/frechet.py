"""Fréchet bounds: the ranges of a complete table of which only the one-way totals are known.

If a table of cells that are not negative has k sets of totals that each come to N, a cell with
the totals t_1, ..., t_k takes every value from max(0, t_1 + ... + t_k - (k - 1) N) to min(t_i).
With whole totals, tables of whole numbers reach both ends. A period that is lost for every store
and product is such a table, and would otherwise need one LP for each cell.
"""

import numpy as np

from ..linear.arrays import Ints, Mask, entry_rows, sums_by
from ..linear.keys import group_ids
from ..linear.polytope import Polytope
from .precision import Precision

MOST_MARGINS = 6
FEWEST_CELLS = 1_000  # in a block; LPs settle a smaller one at once


def frechet_blocks(
    polytope: Polytope, row_block: Ints, block: Ints, count: int
) -> tuple[Mask, Mask]:
    """Which blocks are such tables, and so have a point: the product of their shares times N.

    Also which lower limits of the columns, then which upper ones, are such ends.
    """
    matrix, (height, width) = polytope.matrix, polytope.shape
    nothing, cells = np.zeros(2 * width, dtype=bool), np.bincount(block, minlength=count)
    if not (suits := cells >= FEWEST_CELLS).any():
        return suits, nothing
    by_column = matrix.T.tocsr()
    by_column.sort_indices()
    degree, column, row = np.diff(by_column.indptr), entry_rows(by_column), by_column.indices
    # Each set of totals is a run of rows, so a column's j-th row belongs to the j-th set.
    place = np.arange(len(row)) - by_column.indptr[column]
    margin, ways, sign = np.zeros(height, dtype=int), np.zeros(count, dtype=int), np.ones(height)
    margin[row], ways[block], sign[row] = place, degree, np.sign(by_column.data)
    suits &= (ways > 1) & (ways <= MOST_MARGINS)
    suits[block[degree != ways[block]]] = False
    suits[row_block[row[(margin[row] != place) | (by_column.data != sign[row])]]] = False
    suits[row_block[polytope.row_lower != polytope.row_upper]] = False
    if not suits.any():
        return suits, nothing

    def by_margin(values: np.ndarray) -> np.ndarray:
        slot = row_block * MOST_MARGINS + margin.clip(max=MOST_MARGINS - 1)
        return sums_by(slot, values, count * MOST_MARGINS).reshape(count, -1)

    sizes = by_margin(np.ones(height))
    suits &= sizes.clip(1).prod(axis=1) == cells
    if not suits.any():
        return suits, nothing
    kept = suits[block[column]]
    rows = np.zeros((int(ways[suits].max()), width), dtype=int)
    rows[place[kept], column[kept]] = row[kept] + 1
    combination, _ = group_ids(list(rows), width)
    suits[block[np.bincount(combination)[combination] > 1]] = False

    totals = np.where(suits[row_block], sign * polytope.row_lower, 0.0)
    suits[row_block[totals < 0]] = False
    sums, errors = by_margin(totals), by_margin(polytope.error)
    unequal = np.abs(sums - sums[:, :1]) > errors + errors[:, :1]
    suits &= ~(unequal & (sizes > 0)).any(axis=1)
    upper = np.append(np.inf, totals)[rows].min(axis=0)
    lower = (np.append(0.0, totals)[rows].sum(axis=0) - ((ways - 1) * sums[:, 0])[block]).clip(0)
    # The columns' own limits must say that no cell is negative, and nothing more.
    slack = Precision(polytope).columns
    idle = (polytope.lower >= 0) & (polytope.lower <= lower + slack)
    suits[block[~(idle & (polytope.upper >= upper - slack))]] = False
    reached = polytope.lower >= lower - slack, polytope.upper <= upper + slack
    return suits, np.concatenate(reached) & np.tile(suits[block], 2)
