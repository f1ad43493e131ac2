"""Meet totals exactly with many records of different sizes, by moving a few between cells.

Exact sums make this a subset-sum problem, on which branch and bound is hopeless once many labels
are uncertain. But then there are also many solutions. So, from an assignment that nearly meets the
totals, a small program says what each cell should gain or lose, and a meet-in-the-middle search
among the cheapest moves repairs each cell's sum exactly.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..linear.arrays import Floats, Ints, Mask, entries_of, grouping, mask_of, matrix_of, sums_by
from ..linear.decimals import common_step
from ..solving.engine import Engine
from .milp import solve_once
from .mixed_integer import MixedIntegerSet

ROUNDS = 40
COARSE = 16  # steps in the narrowest total, where none is exact
EXHAUSTIVE = 12  # the cheapest moves, which are tried in every combination
IN_PAIRS = 250  # further moves, of which two at most join them
SPARSE = 2  # failures, after which a cell counts as having too few records
MOST_SPARSE = 12  # with more such cells the records are too few for this method
OPEN = 40  # moves of such a cell that the MILP may make
TRIES = 6  # to repair one cell's sum
DISTURBANCE = 1.0  # the cost of a move into or out of a cell whose sum was right, in log odds


@dataclass(frozen=True, eq=False)
class MoveSet:
    """A block's candidates that have a known measure, with classes and cells numbered afresh.

    A cell counts once for each pattern, so that records move only within their pattern.
    """

    columns: Ints  # in the block
    owner: Ints  # the class, rising
    cell: Ints
    value: Floats
    cost: Floats
    rows: Ints  # of each cell: the block's row that adds up its records
    pattern: Ints  # of each cell

    @classmethod
    def of(
        cls, columns: Ints, owner: Ints, pattern: Ints, rows: Ints, value: Floats, cost: Floats
    ) -> MoveSet:
        """Every argument has one value for each candidate."""
        owner, pattern = (np.unique(each, return_inverse=True)[1] for each in (owner, pattern))
        (pattern, rows), cell = np.unique([pattern, rows], axis=1, return_inverse=True)
        return cls(columns, owner, cell, value, cost, rows, pattern)


def local_search(
    space: MixedIntegerSet,
    moves: MoveSet,
    counts: Floats,
    totals: Ints,
    room: float,
    engine: Engine,
) -> Floats | None:
    """Counts for the candidates with which the totals can be met, or None if none were found.

    ``totals`` are the block's columns for the totals that are not exact, and ``room`` is the
    width of the narrowest total.
    """
    aim, step = space, common_step(moves.value)
    lower, upper = space.polytope.lower[totals], space.polytope.upper[totals]
    if (ranged := np.isfinite(upper - lower)).any() and room > COARSE * step:
        # Coarse amounts take fewer moves to repair. Their rounding is left room on each side.
        margin = (upper - lower)[ranged].clip(max=room) / 4
        aim = space.limited(totals[ranged], lower[ranged] + margin, upper[ranged] - margin)
        step = float(margin.min()) * 4 / COARSE
    if not step:
        return None
    state = _Placement(replace(moves, value=np.rint(moves.value / step)), counts)
    weight = step / np.abs(moves.value).mean() / state.flexibility()
    failures, no_cost = np.zeros(len(moves.rows)), np.zeros(space.width)
    for _ in range(ROUNDS):
        counts = state.counts()
        if engine.time_left <= 0:
            break
        if solve_once(space.fixed(moves.columns, counts), no_cost, engine).point is not None:
            return counts
        # A cell that keeps failing has too few records for most amounts to be made of them. The
        # MILP then moves its records itself.
        sparse, prices, found = failures >= SPARSE, weight * 4.0**failures, None
        if np.count_nonzero(sparse) > MOST_SPARSE:
            break
        if sparse.any():
            movable = aim.limited(moves.columns, *state.count_limits(sparse))
            found = _changes(movable, moves, step, np.where(sparse, np.inf, prices), engine)
        if found is None:
            sparse, failures = np.zeros_like(sparse), failures * ~sparse
            found = _changes(aim.fixed(moves.columns, counts), moves, step, prices, engine)
        if found is None:
            break
        state.place(found[0])
        failures += state.repair(found[1], ~sparse, np.lexsort((-weight, -failures)), engine)
    return None


def _changes(
    space: MixedIntegerSet, moves: MoveSet, step: float, prices: Floats, engine: Engine
) -> tuple[Floats, Floats] | None:
    """Counts, and the cheapest steps for each cell to gain so that the totals hold.

    The cells of a pattern gain nothing in all. The steps nearly always come out as integers; the
    next round corrects what rounding leaves.
    """
    (height, width), cells = space.polytope.shape, len(moves.rows)
    signs, cell = np.repeat([1.0, -1.0], cells), np.tile(np.arange(cells), 2)
    steps, patterns = np.arange(2 * cells), int(moves.pattern.max()) + 1
    gains = matrix_of(moves.rows[cell], steps, step * signs, (height, 2 * cells))
    sums = matrix_of(moves.pattern[cell], width + steps, signs, (patterns, width + 2 * cells))
    allowed = np.isfinite(prices[cell])
    polytope = space.polytope.with_columns(gains, 0 * signs, np.where(allowed, np.inf, 0.0))
    polytope = polytope.with_rows(sums, np.zeros(patterns), np.zeros(patterns))
    cost = np.append(np.zeros(width), np.where(allowed, prices[cell], 0.0))
    cost[moves.columns] = moves.cost

    def extended(*, integer: bool) -> MixedIntegerSet:
        added = np.full(len(steps), integer)
        masks = np.append(space.integer, added), np.append(space.indicator, added)
        return MixedIntegerSet(polytope, *masks, space.links)

    if (point := solve_once(extended(integer=False), cost, engine.share(0.1)).point) is None:
        return None
    counts, gained = point[moves.columns], point[width:]
    if np.abs(gained - np.rint(gained)).max() > 1e-4:
        exact = extended(integer=True).fixed(moves.columns, counts)
        if (point := solve_once(exact, cost, engine.share(0.03)).point) is not None:
            gained = point[width:]
    return counts, np.rint(gained[:cells] - gained[cells:])


class _Placement:
    """The candidate that each record has, and the moves that would change it."""

    def __init__(self, moves: MoveSet, counts: Floats) -> None:
        self.moves = moves
        self.place(counts)
        # Every record with each candidate of its class, as records by candidates and by cell.
        self._open = grouping(moves.owner, moves.owner[-1] + 1)[moves.owner[self.chosen]]
        self._record, self._other = self._choices(np.arange(len(self.chosen)))
        self._by_cell = grouping(moves.cell[self._other], len(moves.rows))

    def place(self, counts: Floats) -> None:
        """Give the candidates to the records of each class in turn."""
        self.chosen = np.repeat(np.arange(len(counts)), counts.astype(int))

    def counts(self) -> Floats:
        """How many records have each candidate."""
        return np.bincount(self.chosen, minlength=len(self.moves.owner)).astype(float)

    def count_limits(self, cells: Mask) -> tuple[Floats, Floats]:
        """The least and the most of each count, if the cheapest moves of some cells are allowed."""
        lower, upper, none = self.counts(), self.counts(), np.zeros(len(cells), dtype=bool)
        for cell in np.flatnonzero(cells).tolist():
            records, targets, gains, _ = self._moves(cell, none, (~cells).astype(float))
            kept = _varied(gains)[:OPEN]
            np.subtract.at(lower, self.chosen[records[kept]], 1)
            np.add.at(upper, targets[kept], 1)
        return lower.clip(0), upper

    def flexibility(self) -> Floats:
        """For each cell, about how many records could come or go at little cost."""
        moves, here = self.moves, self.chosen[self._record]
        ease = np.exp(-np.abs(moves.cost[self._other] - moves.cost[here])) * (self._other != here)
        each = [sums_by(moves.cell[end], ease, len(moves.rows)) for end in (self._other, here)]
        return each[0] + each[1] + 1e-2

    def repair(self, change: Floats, active: Mask, order: Ints, engine: Engine) -> Mask:
        """Repair each cell's sum by moves to and from unprocessed cells. Returns the failures.

        The last cell of a pattern is left with what the others missed, so it is not counted.
        """
        moves, deficit, done = self.moves, change.copy(), ~active
        order = order[active[order]]
        last = order[::-1][np.unique(moves.pattern[order[::-1]], return_index=True)[1]]
        for cell in order:
            done[cell] = True
            for _ in range(TRIES):
                if not deficit[cell] or engine.time_left <= 0:
                    break
                records, targets, gains, costs = self._moves(cell, done, deficit)
                if not len(made := _nearest_sum(gains, costs, deficit[cell])):
                    break
                records, targets = records[made], targets[made]
                np.add.at(deficit, moves.cell[self.chosen[records]], moves.value[targets])
                np.add.at(deficit, moves.cell[targets], -moves.value[targets])
                self.chosen[records] = targets
        return (deficit != 0) & ~mask_of(last, len(deficit))  # type: ignore[no-any-return]

    def _choices(self, records: Ints) -> tuple[Ints, Ints]:
        entries, sizes = entries_of(self._open, records)
        return np.repeat(records, sizes), self._open.indices[entries]

    def _moves(self, cell: int, done: Mask, deficit: Floats) -> tuple[Ints, Ints, Floats, Floats]:
        """Each record's cheapest move between a cell and an unprocessed one, the cheapest first."""
        moves, pairs = self.moves, self._by_cell.indices[slice(*self._by_cell.indptr[cell:][:2])]
        records, targets = self._record[pairs], self._other[pairs]
        inside = moves.cell[self.chosen[records]] == cell
        leaving, others = self._choices(records[inside])
        sign = np.repeat([1.0, -1.0], [int(np.sum(~inside)), len(leaving)])
        records, targets = np.append(records[~inside], leaving), np.append(targets[~inside], others)
        partner = moves.cell[np.where(sign > 0, self.chosen[records], targets)]
        costs = moves.cost[targets] - moves.cost[self.chosen[records]]
        costs += DISTURBANCE * (deficit[partner] == 0)
        order = np.flatnonzero(~done[partner] & (partner != cell) & (moves.value[targets] != 0))
        order = order[np.argsort(costs[order], kind="stable")]
        order = order[np.sort(np.unique(records[order], return_index=True)[1])]
        return records[order], targets[order], (sign * moves.value[targets])[order], costs[order]


def _varied(gains: Floats) -> Ints:
    """The places of the first two moves with each gain."""
    by_gain = np.argsort(gains, kind="stable")
    repeated = np.append([False, False], gains[by_gain[2:]] == gains[by_gain[:-2]])
    chosen: Ints = np.sort(by_gain[~repeated[: len(by_gain)]])
    return chosen


def _nearest_sum(gains: Floats, costs: Floats, wanted: float) -> Ints:
    """The cheapest of the sets of moves that come nearest to an amount, meeting in the middle."""
    few = min(EXHAUSTIVE, len(gains))
    subsets = (np.arange(2**few)[:, None] >> np.arange(few) & 1).astype(float)
    sums, prices = subsets @ gains[:few], subsets @ costs[:few]
    order = np.lexsort((prices, sums))
    order = order[np.diff(sums[order], prepend=-np.inf) > 0]  # the cheapest for each sum
    rest = np.append([-1, -1], few + _varied(gains[few:])[:IN_PAIRS])  # -1 is no move
    pairs = rest[np.stack(np.triu_indices(len(rest), 1))]
    left = wanted - np.append(gains, 0)[pairs].sum(axis=0)
    above = np.searchsorted(sums[order], left).clip(max=len(order) - 1)
    higher, lower = order[above], order[(above - 1).clip(0)]
    subset = np.where(np.abs(sums[higher] - left) <= np.abs(sums[lower] - left), higher, lower)
    miss = np.abs(sums[subset] - left)
    if miss.min() >= abs(wanted):
        return np.empty(0, dtype=int)
    price = prices[subset] + np.append(costs, 0)[pairs].sum(axis=0)
    best = np.argmin(np.where(miss == miss.min(), price, np.inf))
    return np.append(np.flatnonzero(subsets[subset[best]]), pairs[pairs[:, best] >= 0, best])
