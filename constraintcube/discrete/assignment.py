"""Assign one block's records: exactly if they are few, and else likely cells first."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..linear.arrays import Floats, Ints, Mask, mask_of, matrix_of
from ..solving.engine import Engine
from .local_search import move_set, swap_until_met
from .milp import MilpResult, solve_milp, solve_once
from .mixed_integer import MixedIntegerSet
from .records import RecordClasses
from .search import with_cost_limit, lexicographic, point_of, share

SMALL = 200  # options; up to here the whole program is solved at once
LIKELY = 1e-2  # the odds against a lot's likeliest option down to which others are tried first
GROWTH = 4  # of the options in play, from one try to the next
ALLOWANCE = 0.03  # by how much more than the relaxation a second try may miss the totals
SPLIT = 40  # options that the LP splits, from which an integer program is seldom quick
UNCERTAINTY = 3.0  # labels expected to be wrong for each cell, likewise


@dataclass(frozen=True, eq=False)
class AssignmentCosts:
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
    candidates: Ints
    rows: Ints
    totals: Ints
    width: float
    classes: RecordClasses
    probabilities: Floats
    tilted: Floats
    covered: Mask

    def odds(self, probabilities: Floats) -> Floats:
        """Each of the block's options against the best of its lot."""
        return (probabilities / self.classes.best(probabilities))[self.candidates].clip(1e-300)


def assign(
    space: MixedIntegerSet, costs: AssignmentCosts, levels: list[Floats], engine: Engine
) -> Floats:
    """A point of the block. ``levels`` are the costs of residuals, which come before likelihood."""
    cost = np.zeros(len(space.integer))
    cost[costs.columns] = -np.log(costs.odds(costs.probabilities))
    objectives = [*levels, cost]
    if len(costs.columns) <= SMALL:
        return point_of(lexicographic(space, objectives, engine))

    # No assignment misses the totals by less than the relaxation does, so aim for that first.
    levels, found = [level for level in levels if level.any()], []
    for allowance in (0.0, ALLOWANCE) if levels else (0.0,):
        aimed = space
        for level in levels:
            if (least := solve_once(_relaxed(aimed), level, engine).point) is not None:
                aimed = with_cost_limit(aimed, level, float(level @ least) * (1 + allowance))
        point, rounded = _likely_first(aimed, costs, cost, share(engine, 0.2 if levels else 0.8))
        if point is not None and not allowance:
            return point
        counts = rounded if point is None else point[costs.columns]
        if levels and counts is not None:
            found.append(
                lexicographic(
                    space.limited(costs.columns, counts, counts), objectives, engine
                ).point
            )
    points = [point for point in found if point is not None]
    last = lexicographic(space, objectives, share(engine, 0.1) if points else engine)
    if last.point is not None or not points:
        points.append(point_of(last))
    return min(points, key=lambda point: [round(float(cost @ point), 6) for cost in objectives])


def _likely_first(
    space: MixedIntegerSet, costs: AssignmentCosts, cost: Floats, engine: Engine
) -> tuple[Floats | None, Floats | None]:
    """A point, if ever wider sets of options soon give one, and the last LP's counts rounded."""
    rounded, swapped = None, bool((costs.rows < 0).all())
    for narrow in _narrowed(space, costs):
        relaxed = solve_once(_relaxed(narrow), cost, engine).point
        if relaxed is None:
            continue
        counts = relaxed[costs.columns]
        rounded = _rounded(counts, costs)
        result = solve_milp(space.limited(costs.columns, rounded, rounded), cost, engine)
        if result.point is None and not swapped and _is_subset_sum(costs, counts):
            result, swapped = _swapped(space, costs, rounded, cost, engine), True
        if result.point is None:
            result = solve_milp(narrow, cost, share(engine, 0.05))
        if result.point is None and not swapped and not result.finished:
            result, swapped = _swapped(space, costs, rounded, cost, engine), True
        if result.point is not None:
            return result.point, rounded
    return None, rounded


def _narrowed(space: MixedIntegerSet, costs: AssignmentCosts) -> Iterator[MixedIntegerSet]:
    """The block with only each record's likeliest cell, then with more and more options."""
    own = costs.odds(costs.probabilities)
    yield space.limited(costs.columns[own < 1], upper=0)
    odds = np.maximum(own, costs.odds(costs.tilted))
    order, likeliest = np.argsort(-odds, kind="stable"), int(np.sum(odds == 1))
    count = int(np.count_nonzero(odds >= LIKELY))
    if (steered := _near_expected(space, costs)) is not space:
        yield steered.limited(costs.columns[order[count:]], upper=0)
    while True:
        yield space.limited(costs.columns[order[count:]], upper=0)
        if count >= len(odds):
            return
        count = likeliest + GROWTH * max(count - likeliest, SMALL // 2)


def _near_expected(space: MixedIntegerSet, costs: AssignmentCosts) -> MixedIntegerSet:
    """The block with the cells that are in much doubt held near their expected values.

    The likeliest assignment is not a typical one: where a label has 60% it gives that label to
    every record, and lets the cells take up the error as far as the totals allow.
    """
    classes, owner = costs.classes, costs.classes.owner[costs.candidates]
    value = np.where(classes.lower == classes.upper, classes.lower, 0.0)[owner]
    cell = np.unique(classes.cell[costs.candidates], return_inverse=True)[1]
    probability, count = costs.tilted[costs.candidates], classes.count[owner]
    typical = np.average(np.abs(value), weights=count)
    uncertain = np.bincount(cell, count * value**2 * probability * (1 - probability)) > typical**2
    uncertain &= mask_of(cell[costs.covered[costs.candidates]], len(uncertain))
    if not uncertain.any():
        return space
    intake = matrix_of(cell, costs.columns, value, (len(uncertain), len(space.integer)))[uncertain]
    expected = np.bincount(cell, count * value * probability)[uncertain]
    rows = intake, expected - typical, expected + typical
    return replace(space, polytope=space.polytope.with_rows(*rows))


def _relaxed(space: MixedIntegerSet) -> MixedIntegerSet:
    return replace(space, integer=np.zeros(len(space.integer), dtype=bool))


def _is_subset_sum(costs: AssignmentCosts, counts: Floats) -> bool:
    """Whether an integer program is likely to be slow, given its LP's counts.

    It is not if all the records have one measure, as in a count: that LP is nearly whole. Nor
    is it if every total has room for much of a record.
    """
    classes, probability = costs.classes, costs.tilted[costs.candidates]
    owner = classes.owner[costs.candidates]
    if costs.width > np.abs(classes.lower[owner[costs.rows >= 0]]).mean() / 2:
        return False
    split = np.count_nonzero(np.abs(counts - np.rint(counts)) > 1e-6)
    uncertainty = (
        classes.count[owner]
        @ (probability * (1 - probability))
        / len(np.unique(classes.cell[costs.candidates]))
    )
    return bool(
        (classes.lower[owner] != classes.lower[owner[0]]).any()
        and (split > SPLIT or uncertainty > UNCERTAINTY)
    )


def _rounded(counts: Floats, costs: AssignmentCosts) -> Floats:
    """Whole counts with the same sum for each lot: the largest remainders go up."""
    owner = costs.classes.owner[costs.candidates]
    floor = np.floor(counts + 1e-9)
    spare = np.rint(np.bincount(owner, counts - floor))[owner]
    rank = np.argsort(np.lexsort((floor - counts, owner))) - np.searchsorted(owner, owner)
    return floor + (rank < spare)


def _swapped(
    space: MixedIntegerSet, costs: AssignmentCosts, rounded: Floats, cost: Floats, engine: Engine
) -> MilpResult:
    free, prices = costs.rows >= 0, -np.log(costs.odds(costs.tilted)).clip(-50)
    moves = move_set(
        costs.classes, costs.candidates[free], costs.columns[free], prices[free], costs.rows[free]
    )
    space = space.limited(costs.columns[~free], rounded[~free], rounded[~free])
    counts = swap_until_met(
        space, moves, rounded[free], costs.totals, costs.width, share(engine, 0.7)
    )
    if counts is None:
        return MilpResult(None, np.inf, False)
    return solve_milp(space.limited(moves.columns, counts, counts), cost, engine)
