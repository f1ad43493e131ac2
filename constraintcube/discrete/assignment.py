"""Assign one block's records: exactly if they are few, and else likely cells first."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..linear.arrays import Floats, Ints, Mask, mask_of, matrix_of
from ..solving.engine import Engine
from .local_search import market_of, swap_until_met
from .milp import MilpResult, solve_milp, solve_once
from .mixed_integer import MixedIntegerSet
from .records import RecordClasses
from .search import held_to, in_turn, point_of, share

SMALL = 200  # options; up to here the whole program is solved at once
LIKELY = 1e-2  # the odds against a lot's likeliest option down to which others are tried first
GROWTH = 4  # of the options in play, from one try to the next
ALLOWANCE = 0.03  # by how much more than the relaxation a second try may miss the totals
SPLIT = 40  # options that the LP splits, from which an integer program is seldom quick
DOUBT = 3.0  # labels expected to be wrong for each cell, likewise


@dataclass(frozen=True, eq=False)
class Preferences:
    """A block's columns that count records, and what is known of their options.

    Attributes:
        columns, options: The block's columns, and the option of each.
        rows: For each, the block's row that adds up its cell; -1 if the lot cannot be swapped
            freely, for a measure that is not known or a cell that cares how many it holds.
        totals: The block's columns for totals.
        room: The width of the narrowest total that the records bear on.
        chances, raked: Of all options, before and after the totals are taken into account.
        covered: Of all options, those that matter to some total.
    """

    columns: Ints
    options: Ints
    rows: Ints
    totals: Ints
    room: float
    lots: RecordClasses
    chances: Floats
    raked: Floats
    covered: Mask

    def odds(self, chances: Floats) -> Floats:
        """Each of the block's options against the best of its lot."""
        return (chances / self.lots.best(chances))[self.options].clip(1e-300)


def assign(
    space: MixedIntegerSet, wanted: Preferences, levels: list[Floats], engine: Engine
) -> Floats:
    """A point of the block. ``levels`` are the costs of residuals, which come before likelihood."""
    cost = np.zeros(len(space.whole))
    cost[wanted.columns] = -np.log(wanted.odds(wanted.chances))
    costs = [*levels, cost]
    if len(wanted.columns) <= SMALL:
        return point_of(in_turn(space, costs, engine))

    # No assignment misses the totals by less than the relaxation does, so aim for that first.
    levels, found = [level for level in levels if level.any()], []
    for allowance in (0.0, ALLOWANCE) if levels else (0.0,):
        aimed = space
        for level in levels:
            if (least := solve_once(_relaxed(aimed), level, engine).point) is not None:
                aimed = held_to(aimed, level, float(level @ least) * (1 + allowance))
        point, rounded = _likely_first(aimed, wanted, cost, share(engine, 0.2 if levels else 0.8))
        if point is not None and not allowance:
            return point
        counts = rounded if point is None else point[wanted.columns]
        if levels and counts is not None:
            found.append(
                in_turn(space.limited(wanted.columns, counts, counts), costs, engine).point
            )
    points = [point for point in found if point is not None]
    last = in_turn(space, costs, share(engine, 0.1) if points else engine)
    if last.point is not None or not points:
        points.append(point_of(last))
    return min(points, key=lambda point: [round(float(cost @ point), 6) for cost in costs])


def _likely_first(
    space: MixedIntegerSet, wanted: Preferences, cost: Floats, engine: Engine
) -> tuple[Floats | None, Floats | None]:
    """A point, if ever wider sets of options soon give one, and the last LP's counts rounded."""
    rounded, swapped = None, bool((wanted.rows < 0).all())
    for narrow in _narrowed(space, wanted):
        relaxed = solve_once(_relaxed(narrow), cost, engine).point
        if relaxed is None:
            continue
        counts = relaxed[wanted.columns]
        rounded = _rounded(counts, wanted)
        outcome = solve_milp(space.limited(wanted.columns, rounded, rounded), cost, engine)
        if outcome.point is None and not swapped and _tangled(wanted, counts):
            outcome, swapped = _swapped(space, wanted, rounded, cost, engine), True
        if outcome.point is None:
            outcome = solve_milp(narrow, cost, share(engine, 0.05))
        if outcome.point is None and not swapped and not outcome.finished:
            outcome, swapped = _swapped(space, wanted, rounded, cost, engine), True
        if outcome.point is not None:
            return outcome.point, rounded
    return None, rounded


def _narrowed(space: MixedIntegerSet, wanted: Preferences) -> Iterator[MixedIntegerSet]:
    """The block with only each record's likeliest cell, then with more and more options."""
    own = wanted.odds(wanted.chances)
    yield space.limited(wanted.columns[own < 1], upper=0)
    odds = np.maximum(own, wanted.odds(wanted.raked))
    order, favourites = np.argsort(-odds, kind="stable"), int(np.sum(odds == 1))
    count = int(np.count_nonzero(odds >= LIKELY))
    if (steered := _near_expected(space, wanted)) is not space:
        yield steered.limited(wanted.columns[order[count:]], upper=0)
    while True:
        yield space.limited(wanted.columns[order[count:]], upper=0)
        if count >= len(odds):
            return
        count = favourites + GROWTH * max(count - favourites, SMALL // 2)


def _near_expected(space: MixedIntegerSet, wanted: Preferences) -> MixedIntegerSet:
    """The block with the cells that are in much doubt held near their expected values.

    The likeliest assignment is not a typical one: where a label has 60% it gives that label to
    every record, and lets the cells take up the error as far as the totals allow.
    """
    lots, lot = wanted.lots, wanted.lots.lot[wanted.options]
    value = np.where(lots.lower == lots.upper, lots.lower, 0.0)[lot]
    cell = np.unique(lots.cell[wanted.options], return_inverse=True)[1]
    chance, count = wanted.raked[wanted.options], lots.count[lot]
    typical = np.average(np.abs(value), weights=count)
    doubtful = np.bincount(cell, count * value**2 * chance * (1 - chance)) > typical**2
    doubtful &= mask_of(cell[wanted.covered[wanted.options]], len(doubtful))
    if not doubtful.any():
        return space
    intake = matrix_of(cell, wanted.columns, value, (len(doubtful), len(space.whole)))[doubtful]
    expected = np.bincount(cell, count * value * chance)[doubtful]
    rows = intake, expected - typical, expected + typical
    return replace(space, polytope=space.polytope.with_rows(*rows))


def _relaxed(space: MixedIntegerSet) -> MixedIntegerSet:
    return replace(space, whole=np.zeros(len(space.whole), dtype=bool))


def _tangled(wanted: Preferences, counts: Floats) -> bool:
    """Whether an integer program is likely to be slow, given its LP's counts.

    It is not if all the records have one measure, as in a count: that LP is nearly whole. Nor
    is it if every total has room for much of a record.
    """
    lots, chance = wanted.lots, wanted.raked[wanted.options]
    lot = lots.lot[wanted.options]
    if wanted.room > np.abs(lots.lower[lot[wanted.rows >= 0]]).mean() / 2:
        return False
    split = np.count_nonzero(np.abs(counts - np.rint(counts)) > 1e-6)
    doubt = lots.count[lot] @ (chance * (1 - chance)) / len(np.unique(lots.cell[wanted.options]))
    return bool((lots.lower[lot] != lots.lower[lot[0]]).any() and (split > SPLIT or doubt > DOUBT))


def _rounded(counts: Floats, wanted: Preferences) -> Floats:
    """Whole counts with the same sum for each lot: the largest remainders go up."""
    lot = wanted.lots.lot[wanted.options]
    floor = np.floor(counts + 1e-9)
    spare = np.rint(np.bincount(lot, counts - floor))[lot]
    rank = np.argsort(np.lexsort((floor - counts, lot))) - np.searchsorted(lot, lot)
    return floor + (rank < spare)


def _swapped(
    space: MixedIntegerSet, wanted: Preferences, rounded: Floats, cost: Floats, engine: Engine
) -> MilpResult:
    free, prices = wanted.rows >= 0, -np.log(wanted.odds(wanted.raked)).clip(-50)
    market = market_of(
        wanted.lots, wanted.options[free], wanted.columns[free], prices[free], wanted.rows[free]
    )
    space = space.limited(wanted.columns[~free], rounded[~free], rounded[~free])
    counts = swap_until_met(
        space, market, rounded[free], wanted.totals, wanted.room, share(engine, 0.7)
    )
    if counts is None:
        return MilpResult(None, np.inf, False)
    return solve_milp(space.limited(market.columns, counts, counts), cost, engine)
