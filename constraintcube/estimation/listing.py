"""Exact chances of labels, by Bayes's rule, wherever the assignments are few enough to list."""

from collections.abc import Callable

import numpy as np

from ..language.lots import Lots
from ..linear.arrays import Floats, Ints, mask_of, picker
from ..linear.blocks import find_blocks
from .posterior import Demands

MOST_WAYS = 1e12  # assignments of a block, past which pruning is not even tried
HELD = 1_000_000  # numbers for one block's partial assignments
WORK = 100_000_000  # numbers for all blocks
STEP = 3_000  # what a step costs, in numbers, however small it is
CHECKS = 300  # assignments that a solver may be asked about

# Whether the constraints can hold together, given how many records take each of some options.
type Check = Callable[[Ints, Floats], bool]


def listed_chances(
    chances: Floats, raked: Floats, lots: Lots, demands: Demands, check: Check | None
) -> Floats:
    """The raked chances, with exact ones in each block of records that can be listed.

    The demands take each total alone. Where unknown amounts tie totals together, ``check`` has
    the last word on the assignments that are left, if they are few.
    """
    matrix, posterior = demands.matrix, raked.copy()
    count, row_block, block = find_blocks((abs(matrix) @ picker(lots.lot, len(lots.count))).tocsr())
    sizes = np.diff(lots.starts, append=len(lots.lot))
    if check is not None and lots.count @ np.log(sizes) <= np.log(CHECKS):
        count, row_block, block = 1, 0 * row_block, 0 * block
    logs = np.bincount(block, lots.count * np.log(sizes), count)
    limited = mask_of(row_block, count) | (check is not None and count == 1)
    few = np.flatnonzero((logs > 0) & (logs <= np.log(MOST_WAYS)) & limited)
    work, checks = 0, 0
    for at in few[np.argsort(logs[few], kind="stable")]:
        if work > WORK:
            break
        options, rows = np.flatnonzero((block == at)[lots.lot]), row_block == at
        if len(options) * (len(options) + np.count_nonzero(rows)) > HELD:
            continue
        terms = matrix[rows][:, options].toarray().T
        limits = demands.lower[rows], demands.upper[rows]
        ways, spent = _ways(terms, lots.lot[options], lots.count, *limits)
        work += spent + 10 * STEP + len(chances) // 10
        if check is not None and checks + len(ways) <= CHECKS:
            checks += len(ways)
            ways = ways[[check(options, counts) for counts in ways]]
        if len(ways):
            scores = ways @ np.log(chances[options])
            mean = np.average(ways, axis=0, weights=np.exp(scores - scores.max()))
            posterior[options] = mean / lots.count[lots.lot[options]]
    return posterior


def _ways(
    terms: Floats, lot: Ints, count: Floats, lower: Floats, upper: Floats
) -> tuple[Floats, int]:
    """Each assignment that meets the limits, as how many take each option, and the work done.

    Records are placed one by one, and a partial assignment is dropped once the rest cannot bring
    it within the limits. There is none if there were too many to hold.
    """
    starts, width = np.flatnonzero(np.diff(lot, prepend=-1)), len(lot)
    records, ends = count[lot[starts]], np.append(starts[1:], width)
    least, most = (pick.reduceat(terms, starts) for pick in (np.minimum, np.maximum))
    doubt = 1e-13 * (records @ np.maximum(np.abs(least), np.abs(most)))
    lower, upper = lower - doubt - records @ most, upper + doubt - records @ least
    moves = np.hstack([np.eye(width), terms])
    table, work = np.zeros((1, moves.shape[1])), 0
    for at in np.argsort((least - most).sum(axis=1), kind="stable"):  # the largest prune most
        options = moves[starts[at] : ends[at]]
        for many in [records[at]] if len(options) == 1 else [1.0] * int(records[at]):
            if table.size * len(options) > HELD:
                return table[:0, :width], work
            table = (table[:, None] + many * options).reshape(-1, moves.shape[1])
            lower, upper = lower + many * most[at], upper + many * least[at]
            work += table.size + STEP
            table = table[((lower <= table[:, width:]) & (table[:, width:] <= upper)).all(axis=1)]
    return table[:, :width], work
