"""Meet totals exactly with many records of different sizes, by moving a few between cells.

Exact sums make this a subset-sum problem, on which branch and bound is hopeless once many labels
are in doubt. But doubt also means many solutions. So, from an assignment that nearly meets the
totals, a small integer program says what each cell should gain or lose, and a search among the
cheapest moves makes up each of those amounts exactly.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..language.lots import Lots
from ..linear.arrays import Floats, Ints, Mask, matrix_of, picker, sums_by
from ..linear.blocks import find_blocks
from ..linear.switched import Switched
from ..solving.branching import solve_once
from ..solving.engine import Engine

ROUNDS = 40
ALL_WAYS = 12  # the cheapest moves, which are tried in every combination
IN_PAIRS = 250  # further moves, of which two at most join them
TRIES = 6  # to make up one cell's amount
UPSET = 1.0  # the cost of a move into or out of a cell that was right, in log odds


@dataclass(frozen=True, eq=False)
class Market:
    """A block's options, with known measures. Lots and cells are numbered within the block."""

    columns: Ints  # in the block
    lot: Ints  # rising
    cell: Ints
    value: Floats
    cost: Floats
    rows: Ints  # of each cell: the block's row that adds up its records


def market_of(lots: Lots, options: Ints, columns: Ints, cost: Floats, rows: Ints) -> Market:
    """``rows`` is, for each option, the block's row that adds up its cell."""
    distinct, cell = np.unique(rows, return_inverse=True)
    lot = np.unique(lots.lot[options], return_inverse=True)[1]
    return Market(columns, lot, cell, lots.lower[lots.lot[options]], cost, distinct)


def swap_until_met(
    space: Switched, market: Market, counts: Floats, engine: Engine
) -> Floats | None:
    """Counts for the options with which the totals can be met, or None if none were found."""
    if not (step := _common_step(market.value)):
        return None
    state = _Placement(replace(market, value=np.rint(market.value / step)), counts)
    weight, stubborn = 1 / state.flexibility(), np.zeros(len(market.rows))
    for _ in range(ROUNDS):
        if engine.time_left <= 0:
            return None
        counts = state.counts()
        change = _changes(space, market, counts, step, weight * 10.0**stubborn, engine)
        if change is None or not change.any():
            return None if change is None else counts
        stubborn += state.make_up(change, np.lexsort((-weight, -stubborn)), engine)
    return None


def _common_step(values: Floats) -> float:
    """The largest decimal of which every value is a multiple.

    If there is none, a step fine enough to meet totals that have a tolerance.
    """
    for digits in range(5):
        scaled = values * 10.0**digits
        whole = np.rint(scaled)
        if np.abs(whole).max() < 2.0**40 and np.allclose(scaled, whole, rtol=1e-12, atol=0):
            return float(np.gcd.reduce(whole.astype(np.int64))) / 10.0**digits
    return float(np.abs(values).mean()) / 1e5


def _changes(
    space: Switched, market: Market, counts: Floats, step: float, weight: Floats, engine: Engine
) -> Floats | None:
    """The cheapest whole steps for each cell to gain so that the totals hold.

    Cells that can trade records gain nothing in all.
    """
    fixed, cells = space.limited(market.columns, counts, counts), len(market.rows)
    height, width = fixed.polytope.shape
    gains = matrix_of(market.rows, np.arange(cells), step, (height, cells))
    polytope = fixed.polytope
    for sign in (1, -1):
        polytope = polytope.with_columns(sign * gains, np.zeros(cells), np.full(cells, np.inf))
    trades = matrix_of(market.lot, market.cell, 1.0, (market.lot[-1] + 1, cells))
    count, _, circle = find_blocks(trades)
    signs = np.repeat([1.0, -1.0], cells)
    sums = picker(np.tile(circle, 2), count, signs).T.tocsr() @ picker(
        width + np.arange(2 * cells), width + 2 * cells
    )
    polytope = polytope.with_rows(sums, np.zeros(count), np.zeros(count))
    whole, switch = (np.append(mask, signs != 0) for mask in (space.whole, space.switch))
    cost = np.concatenate([np.zeros(width), weight, weight])
    point = solve_once(Switched(polytope, whole, switch, space.links), cost, engine).point
    return None if point is None else point[width : width + cells] - point[width + cells :]


class _Placement:
    """The option that each record has, and the moves that would change it."""

    def __init__(self, market: Market, counts: Floats) -> None:
        self.market = market
        self.option = np.repeat(np.arange(len(counts)), counts.astype(int))
        # Every record with each option of its lot, grouped both by cell and by record.
        starts = np.searchsorted(market.lot, np.arange(market.lot[-1] + 2))
        lot = market.lot[self.option]
        sizes = np.diff(starts)[lot]
        self._first, self._sizes = starts[lot], sizes
        self._record, self._other = self._choices(np.arange(len(lot)))
        order = np.argsort(market.cell[self._other], kind="stable")
        cuts = np.searchsorted(market.cell[self._other[order]], np.arange(1, len(market.rows)))
        self._by_cell = np.split(order, cuts)

    def counts(self) -> Floats:
        """How many records have each option."""
        return np.bincount(self.option, minlength=len(self.market.lot)).astype(float)

    def flexibility(self) -> Floats:
        """For each cell, about how many records could come or go without much loss."""
        market, here = self.market, self.option[self._record]
        ease = np.exp(-np.abs(market.cost[self._other] - market.cost[here])) * (self._other != here)
        each = [sums_by(market.cell[end], ease, len(market.rows)) for end in (self._other, here)]
        return each[0] + each[1] + 1e-2

    def make_up(self, change: Floats, order: Ints, engine: Engine) -> Mask:
        """Settle the cells in turn, each with those still to come. Gives the ones that failed."""
        market, owed = self.market, change.copy()
        settled = np.zeros(len(owed), dtype=bool)
        for cell in order:
            settled[cell] = True
            for _ in range(TRIES):
                if not owed[cell] or engine.time_left <= 0:
                    break
                records, options, gains, costs = self._moves(cell, settled, owed)
                if not len(chosen := _nearest_sum(gains, costs, owed[cell])):
                    break
                records, options = records[chosen], options[chosen]
                np.add.at(owed, market.cell[self.option[records]], market.value[options])
                np.add.at(owed, market.cell[options], -market.value[options])
                self.option[records] = options
        return owed != 0  # type: ignore[no-any-return]

    def _choices(self, records: Ints) -> tuple[Ints, Ints]:
        sizes = self._sizes[records]
        offsets = np.repeat(self._first[records] - (np.cumsum(sizes) - sizes), sizes)
        return np.repeat(records, sizes), offsets + np.arange(sizes.sum())

    def _moves(self, cell: int, settled: Mask, owed: Floats) -> tuple[Ints, Ints, Floats, Floats]:
        """Each record's cheapest move between a cell and an unsettled one, the cheapest first."""
        market = self.market
        records, options = self._record[self._by_cell[cell]], self._other[self._by_cell[cell]]
        inside = market.cell[self.option[records]] == cell
        leavers, targets = self._choices(records[inside])
        sign = np.repeat([1.0, -1.0], [int(np.sum(~inside)), len(leavers)])
        records, options = (
            np.append(records[~inside], leavers),
            np.append(options[~inside], targets),
        )
        partner = market.cell[np.where(sign > 0, self.option[records], options)]
        costs = market.cost[options] - market.cost[self.option[records]]
        costs += UPSET * (owed[partner] == 0)
        order = np.flatnonzero(~settled[partner] & (market.value[options] != 0))
        order = order[np.argsort(costs[order], kind="stable")]
        order = order[np.sort(np.unique(records[order], return_index=True)[1])]
        return records[order], options[order], (sign * market.value[options])[order], costs[order]


def _nearest_sum(gains: Floats, costs: Floats, wanted: float) -> Ints:
    """The cheapest of the sets of moves that come nearest to an amount, meeting in the middle."""
    few = min(ALL_WAYS, len(gains))
    subsets = (np.arange(2**few)[:, None] >> np.arange(few) & 1).astype(float)
    sums, prices = subsets @ gains[:few], subsets @ costs[:few]
    order = np.lexsort((prices, sums))
    order = order[np.diff(sums[order], prepend=-np.inf) > 0]  # the cheapest for each sum
    # Of the further moves, two with the same gain are as many as a pair can use.
    by_gain = few + np.argsort(gains[few:], kind="stable")
    repeated = np.append([False, False], gains[by_gain[2:]] == gains[by_gain[:-2]])
    rest = np.append([-1, -1], np.sort(by_gain[~repeated[: len(by_gain)]])[:IN_PAIRS])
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
