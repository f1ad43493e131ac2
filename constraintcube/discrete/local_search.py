"""Meet totals exactly with many records of different sizes, by moving a few between cells.

Exact sums make this a subset-sum problem, on which branch and bound is hopeless once many labels
are in doubt. But doubt also means many solutions. So, from an assignment that nearly meets the
totals, a small integer program says what each cell should gain or lose, and a search among the
cheapest moves makes up each of those amounts exactly.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..linear.arrays import Floats, Ints, Mask, mask_of, matrix_of, sums_by
from ..solving.engine import Engine
from .milp import solve_once
from .mixed_integer import MixedIntegerSet
from .records import RecordClasses
from .search import share

ROUNDS = 40
COARSE = 16  # steps in the narrowest total, where none is exact
EXHAUSTIVE = 12  # the cheapest moves, which are tried in every combination
IN_PAIRS = 250  # further moves, of which two at most join them
SPARSE = 2  # failures, after which a cell counts as having too few records
MOST_SPARSE = 12  # with more such cells the records are too few for this method
OPEN = 40  # moves of such a cell that the integer program may make
TRIES = 6  # to make up one cell's amount
DISTURBANCE = 1.0  # the cost of a move into or out of a cell that was right, in log odds


@dataclass(frozen=True, eq=False)
class MoveSet:
    """A block's options that have a known measure, with lots and cells numbered afresh.

    A cell counts once for each pattern, so that the cells of one pattern trade only among
    themselves.
    """

    columns: Ints  # in the block
    owner: Ints  # rising
    cell: Ints
    value: Floats
    cost: Floats
    rows: Ints  # of each cell: the block's row that adds up its records
    pattern: Ints  # of each cell


def move_set(
    classes: RecordClasses, candidates: Ints, columns: Ints, cost: Floats, rows: Ints
) -> MoveSet:
    """``rows`` is, for each option, the block's row that adds up its cell."""
    owner, height = classes.owner[candidates], rows.max() + 1
    distinct, cell = np.unique(classes.pattern[owner] * height + rows, return_inverse=True)
    renumbered, pattern = (
        np.unique(a, return_inverse=True)[1] for a in (owner, distinct // height)
    )
    return MoveSet(
        columns, renumbered, cell, classes.lower[owner], cost, distinct % height, pattern
    )


def swap_until_met(
    space: MixedIntegerSet,
    moves: MoveSet,
    counts: Floats,
    totals: Ints,
    width: float,
    engine: Engine,
) -> Floats | None:
    """Counts for the options with which the totals can be met, or None if none were found.

    ``totals`` are the block's columns for the totals that are not exact, and ``room`` is the
    width of the narrowest total.
    """
    aim, step = space, _common_step(moves.value)
    lower, upper = space.polytope.lower[totals], space.polytope.upper[totals]
    if (ranged := np.isfinite(upper - lower)).any() and width > COARSE * step:
        # Coarse amounts take fewer moves to make up. Their rounding is left room on each side.
        margin = (upper - lower)[ranged].clip(max=width) / 4
        aim = space.limited(totals[ranged], lower[ranged] + margin, upper[ranged] - margin)
        step = float(margin.min()) * 4 / COARSE
    if not step:
        return None
    state = _Placement(replace(moves, value=np.rint(moves.value / step)), counts)
    weight = step / np.abs(moves.value).mean() / state.flexibility()
    failures, nothing = np.zeros(len(moves.rows)), np.zeros(len(space.integer))
    for _ in range(ROUNDS):
        counts = state.counts()
        if engine.time_left <= 0:
            break
        settled = solve_once(space.limited(moves.columns, counts, counts), nothing, engine)
        if settled.point is not None:
            return counts
        # A cell that keeps failing has too few records for most amounts to be made of them. The
        # integer program then moves its records itself.
        sparse, prices = failures >= SPARSE, weight * 4.0**failures
        found = None
        if np.count_nonzero(sparse) > MOST_SPARSE:
            break
        if sparse.any():
            movable = aim.limited(moves.columns, *state.move_limits(sparse))
            found = _changes(movable, moves, step, np.where(sparse, np.inf, prices), engine)
        if found is None:
            sparse, failures = np.zeros_like(sparse), failures * ~sparse
            found = _changes(
                aim.limited(moves.columns, counts, counts), moves, step, prices, engine
            )
        if found is None:
            break
        state.place(found[0])
        failures += state.repair(found[1], ~sparse, np.lexsort((-weight, -failures)), engine)
    return None


def _common_step(values: Floats) -> float:
    """The largest short decimal of which every value is a multiple; 0 if there is none."""
    for digits in range(5):
        scaled = values * 10.0**digits
        integer = np.rint(scaled)
        if np.abs(integer).max() < 2.0**40 and np.allclose(scaled, integer, rtol=1e-12, atol=0):
            return float(np.gcd.reduce(integer.astype(np.int64)) / 10.0**digits)
    return 0.0


def _changes(
    space: MixedIntegerSet, moves: MoveSet, step: float, prices: Floats, engine: Engine
) -> tuple[Floats, Floats] | None:
    """Counts, and the cheapest steps for each cell to gain so that the totals hold.

    The cells of a pattern gain nothing in all. The steps nearly always come out whole; what
    rounding leaves is the next round's to mend.
    """
    (height, width), cells = space.polytope.shape, len(moves.rows)
    signs, owner = np.repeat([1.0, -1.0], cells), np.tile(np.arange(cells), 2)
    steps, patterns = np.arange(2 * cells), int(moves.pattern.max()) + 1
    gains = matrix_of(moves.rows[owner], steps, step * signs, (height, 2 * cells))
    sums = matrix_of(moves.pattern[owner], width + steps, signs, (patterns, width + 2 * cells))
    allowed = np.isfinite(prices[owner])
    polytope = space.polytope.with_columns(gains, 0 * signs, np.where(allowed, np.inf, 0.0))
    polytope = polytope.with_rows(sums, np.zeros(patterns), np.zeros(patterns))
    integer, indicator = (np.append(mask, signs == 0) for mask in (space.integer, space.indicator))
    cost = np.append(np.zeros(width), np.where(allowed, prices[owner], 0.0))
    cost[moves.columns] = moves.cost
    trading = MixedIntegerSet(polytope, integer, indicator, space.links)
    if (point := solve_once(trading, cost, share(engine, 0.1)).point) is None:
        return None
    counts, gained = point[moves.columns], point[width:]
    if np.abs(gained - np.rint(gained)).max() > 1e-4:
        stepping = np.append(space.indicator, signs != 0)
        exact = MixedIntegerSet(polytope, integer | stepping, stepping, space.links)
        exact = exact.limited(moves.columns, counts, counts)
        if (point := solve_once(exact, cost, share(engine, 0.03)).point) is not None:
            gained = point[width:]
    return counts, np.rint(gained[:cells] - gained[cells:])


class _Placement:
    """The option that each record has, and the moves that would change it."""

    def __init__(self, moves: MoveSet, counts: Floats) -> None:
        self.moves = moves
        self.place(counts)
        # Every record with each option of its lot, grouped both by cell and by record.
        starts = np.searchsorted(moves.owner, np.arange(moves.owner[-1] + 2))
        owner = moves.owner[self.candidate]
        sizes = np.diff(starts)[owner]
        self._first, self._sizes = starts[owner], sizes
        self._record, self._other = self._choices(np.arange(len(owner)))
        order = np.argsort(moves.cell[self._other], kind="stable")
        cuts = np.searchsorted(moves.cell[self._other[order]], np.arange(1, len(moves.rows)))
        self._by_cell = np.split(order, cuts)

    def place(self, counts: Floats) -> None:
        """Give the options to the records of each lot in turn."""
        self.candidate = np.repeat(np.arange(len(counts)), counts.astype(int))

    def counts(self) -> Floats:
        """How many records have each option."""
        return np.bincount(self.candidate, minlength=len(self.moves.owner)).astype(float)

    def move_limits(self, cells: Mask) -> tuple[Floats, Floats]:
        """The least and the most of each option, if the cheapest moves of some cells are open."""
        lower, upper, nobody = self.counts(), self.counts(), np.zeros(len(cells), dtype=bool)
        for cell in np.flatnonzero(cells).tolist():
            records, candidates, gains, _ = self._moves(cell, nobody, (~cells).astype(float))
            kept = _varied(gains)[:OPEN]
            np.subtract.at(lower, self.candidate[records[kept]], 1)
            np.add.at(upper, candidates[kept], 1)
        return lower.clip(0), upper

    def flexibility(self) -> Floats:
        """For each cell, about how many records could come or go without much loss."""
        moves, here = self.moves, self.candidate[self._record]
        ease = np.exp(-np.abs(moves.cost[self._other] - moves.cost[here])) * (self._other != here)
        each = [sums_by(moves.cell[end], ease, len(moves.rows)) for end in (self._other, here)]
        return each[0] + each[1] + 1e-2

    def repair(self, change: Floats, trading: Mask, order: Ints, engine: Engine) -> Mask:
        """Settle the cells in turn, each with those still to come. Gives the ones that failed.

        The last of a pattern is left with what the others missed, which is no fault of its own.
        """
        moves, deficit, settled = self.moves, change.copy(), ~trading
        order = order[trading[order]]
        last = order[::-1][np.unique(moves.pattern[order[::-1]], return_index=True)[1]]
        for cell in order:
            settled[cell] = True
            for _ in range(TRIES):
                if not deficit[cell] or engine.time_left <= 0:
                    break
                records, candidates, gains, costs = self._moves(cell, settled, deficit)
                if not len(chosen := _nearest_sum(gains, costs, deficit[cell])):
                    break
                records, candidates = records[chosen], candidates[chosen]
                np.add.at(deficit, moves.cell[self.candidate[records]], moves.value[candidates])
                np.add.at(deficit, moves.cell[candidates], -moves.value[candidates])
                self.candidate[records] = candidates
        return (deficit != 0) & ~mask_of(last, len(deficit))  # type: ignore[no-any-return]

    def _choices(self, records: Ints) -> tuple[Ints, Ints]:
        sizes = self._sizes[records]
        offsets = np.repeat(self._first[records] - (np.cumsum(sizes) - sizes), sizes)
        return np.repeat(records, sizes), offsets + np.arange(sizes.sum())

    def _moves(
        self, cell: int, settled: Mask, deficit: Floats
    ) -> tuple[Ints, Ints, Floats, Floats]:
        """Each record's cheapest move between a cell and an unsettled one, the cheapest first."""
        moves = self.moves
        records, candidates = self._record[self._by_cell[cell]], self._other[self._by_cell[cell]]
        inside = moves.cell[self.candidate[records]] == cell
        leavers, targets = self._choices(records[inside])
        sign = np.repeat([1.0, -1.0], [int(np.sum(~inside)), len(leavers)])
        records, candidates = (
            np.append(records[~inside], leavers),
            np.append(candidates[~inside], targets),
        )
        partner = moves.cell[np.where(sign > 0, self.candidate[records], candidates)]
        costs = moves.cost[candidates] - moves.cost[self.candidate[records]]
        costs += DISTURBANCE * (deficit[partner] == 0)
        order = np.flatnonzero(
            ~settled[partner] & (partner != cell) & (moves.value[candidates] != 0)
        )
        order = order[np.argsort(costs[order], kind="stable")]
        order = order[np.sort(np.unique(records[order], return_index=True)[1])]
        return (
            records[order],
            candidates[order],
            (sign * moves.value[candidates])[order],
            costs[order],
        )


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
