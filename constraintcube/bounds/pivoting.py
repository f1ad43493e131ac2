"""The inner loop of the primal simplex method, compiled by Numba.

The variables are the columns and then one slack for each row, with A x + s = 0. A nonbasic
variable may rest anywhere within its limits, so any feasible point goes with any basis.
"""

from typing import NamedTuple

import numpy as np

from ..linear.arrays import Floats, Ints
from ..linear.compiled import compiled, inner
from ..linear.exactness import EXACT_BELOW
from ..linear.tolerances import SIMPLEX_COST, SIMPLEX_PIVOT, SIMPLEX_ZERO
from .basis import (
    Etas,
    Sparse,
    Vector,
    add,
    append,
    backward,
    clear,
    forward,
    invert,
    load,
    room_left,
    signed,
)

REACHED, OPTIMAL, UNBOUNDED, STALLED, FULL = range(5)
UPDATES_LEFT, STEPS, TOUCHED = range(3)
STALLING = 50  # steps of no length after which variables enter by chance


class State(NamedTuple):
    """A feasible point and a basis, with the least and the most that each variable has been."""

    columns: Sparse
    rows: Sparse
    lower: Floats
    upper: Floats
    point: Floats
    least: Floats
    most: Floats
    slack_limits: Floats  # both ends of each slack, once phase one is over
    basic: Ints  # the variable of each row
    row_of: Ints  # the row of each basic variable, else -1
    etas: Etas
    sums: Floats
    costs: Vector  # the reduced costs; a slack's is the negative of its row's dual
    move: Vector
    duals: Vector
    counts: Ints  # pivots until the next inversion; steps taken; basic variables that they touched
    whole: bool  # whether the limits are on the grid, and the coefficients whole


@compiled
def minimise_each(
    state: State,
    objectives: Sparse,
    enough: Floats,
    first: int,
    last: int,
    work: int,
    status: Ints,
    values: Floats,
    bounds: Floats,
    duals: Sparse,
) -> int:
    """Minimise objectives from ``first`` on, each until it is down to ``enough`` or optimal.

    An optimum gets a bound where the data and the duals are whole, and else a row of
    ``duals``. Returns the first objective not done after touching ``work`` variables.
    """
    height, width = len(state.basic), len(state.point) - len(state.basic)
    written, stop, costs = 0, state.counts[TOUCHED] + work, state.costs
    for at in range(first, last):
        if state.counts[TOUCHED] > stop or written + height > len(duals.places):
            return at
        status[at], values[at] = _minimise(state, objectives, at, enough[at])
        lead = objectives.places[objectives.starts[at]]
        if status[at] == FULL:
            return at
        if lead >= width:  # phase one keeps what it has gained
            state.lower[lead] = min(state.point[lead], state.slack_limits[0, lead - width])
            state.upper[lead] = max(state.point[lead], state.slack_limits[1, lead - width])
        elif status[at] == OPTIMAL:
            bounds[at] = _exact_bound(state, objectives, at)
            for k in range(costs.used[0] if bounds[at] == -np.inf else 0):
                j = costs.places[k]
                if j >= width and abs(costs.values[j]) > SIMPLEX_ZERO:
                    duals.places[written], duals.values[written] = j - width, -costs.values[j]
                    written += 1
        duals.starts[at - first + 1] = written
    return last


@inner
def _exact_bound(state: State, objectives: Sparse, at: int) -> float:
    """The bound that the reduced costs prove, if all its arithmetic is exact; else -inf."""
    bound, size, whole = 0.0, 0.0, state.whole
    for k in range(objectives.starts[at], objectives.starts[at + 1]):
        whole &= objectives.values[k] == np.rint(objectives.values[k])
    for k in range(state.costs.used[0]):
        j = state.costs.places[k]
        cost = state.costs.values[j]
        if cost:
            term = cost * (state.lower[j] if cost > 0 else state.upper[j])
            bound, size, whole = bound + term, size + abs(term), whole and cost == np.rint(cost)
    return bound if whole and size < EXACT_BELOW else -np.inf


@inner
def _minimise(state: State, objectives: Sparse, at: int, enough: float) -> tuple[int, float]:
    """The status and the value of one objective."""
    costs, move, counts, etas = state.costs, state.move, state.counts, state.etas
    basic, row_of = state.basic, state.row_of
    start = objectives.starts[at]
    if objectives.starts[at + 1] - start == 1:  # an earlier point may have gone far enough
        j, factor = objectives.places[start], objectives.values[start]
        value = min(factor * state.least[j], factor * state.most[j])
        if value <= enough and j < len(row_of) - len(basic):
            return REACHED, value
    value, limit = _value(state.point, objectives, at), counts[STEPS] + 10 * len(row_of) + 1000
    stale, exact, degenerate, place, gain = True, False, 0, 0, np.inf
    while counts[STEPS] < limit:
        if value <= enough:
            value = _value(state.point, objectives, at)
            if value <= enough:
                return REACHED, value
        if counts[UPDATES_LEFT] <= 0 or room_left(etas) < len(basic):
            done = invert(etas, state.columns, state.rows, basic, row_of, move)
            if not done or 2 * room_left(etas) < len(etas.owner):
                return FULL, value
            counts[UPDATES_LEFT] = len(etas.row) - len(basic)
        if stale:
            _price(state, objectives, at)
            stale, exact, gain = False, True, np.inf

        # While the costs stay as they are, go on down the list with any gain of like size.
        while place < costs.used[0] and _gain(state, costs.places[place]) < gain / 4:
            place += 1
        if place < costs.used[0] and gain < np.inf:
            entering = signed(costs.places[place])
        else:
            entering, gain = _best(state, degenerate > STALLING)
            place = 0
        if entering < 0:
            if exact:
                return OPTIMAL, _value(state.point, objectives, at)
            stale = True
            continue

        cost = costs.values[entering]
        load(move, state.columns, entering)
        forward(etas, move)
        row, step = _step(state, entering, -1.0 if cost > 0 else 1.0)
        if step == np.inf:
            return UNBOUNDED, -np.inf
        value, degenerate = value - abs(cost) * step, 0 if step else degenerate + 1
        counts[STEPS] += 1
        counts[TOUCHED] += move.used[0]
        if row >= 0:
            clear(state.duals)
            add(state.duals, row, cost / move.values[row])
            _charge(state)
            append(etas, move, row)
            row_of[basic[row]], row_of[entering], basic[row] = -1, row, entering
            costs.values[entering], gain, place = 0.0, np.inf, len(row_of)
            exact = exact and abs(move.values[row]) == 1 and cost % 1 == 0 and state.whole
            counts[UPDATES_LEFT] -= 1
    return STALLED, _value(state.point, objectives, at)


@inner
def _gain(state: State, j: int) -> float:
    """How much the objective would fall if only its own limit held a variable back."""
    cost = state.costs.values[j]
    if abs(cost) <= SIMPLEX_COST or state.row_of[j] >= 0:
        return 0.0
    return cost * (state.point[j] - (state.lower[j] if cost > 0 else state.upper[j]))  # type: ignore[no-any-return]


@inner
def _best(state: State, shaken: bool) -> tuple[int, float]:
    """The variable of greatest gain, or -1, and that gain. ``shaken`` breaks a cycle by chance."""
    costs, kept, entering, best = state.costs, 0, -1, 0.0
    for at in range(costs.used[0]):
        j = costs.places[at]
        costs.places[kept], costs.listed[j] = j, costs.values[j] != 0
        if costs.listed[j]:
            kept += 1
            gain = _gain(state, j)
            if shaken and gain > 0:
                gain = 1.0 + (j * (state.counts[STEPS] % 1009 + 1) * 40503) % 65521
            if gain > best:
                entering, best = signed(j), gain
    costs.used[0] = kept
    return entering, np.inf if shaken else best


@inner
def _step(state: State, entering: int, sign: float) -> tuple[int, float]:
    """Move as far as the limits allow: the row that blocks, or -1, and the length of the step.

    Of those that block together the narrowest leaves the basis, as it would block again soonest.
    """
    point, lower, upper, move = state.point, state.lower, state.upper, state.move
    end = upper[entering] if sign > 0 else lower[entering]
    step, row, merit = abs(end - point[entering]), -1, np.inf
    for at in range(move.used[0]):
        rate = -sign * move.values[move.places[at]]
        if abs(rate) > SIMPLEX_PIVOT:
            j = state.basic[move.places[at]]
            ratio = ((upper[j] if rate > 0 else lower[j]) - point[j]) / rate
            if ratio <= step:
                own = abs(rate) / (upper[j] - lower[j] + 1e-300)
                if ratio < step or own > merit:
                    step, row, merit = ratio, signed(move.places[at]), own
    if 0 < step < np.inf:
        _set(state, entering, end if row < 0 else point[entering] + sign * step)
        for at in range(move.used[0]):
            i = move.places[at]
            if abs(move.values[i]) > SIMPLEX_ZERO:
                change = sign * move.values[i] * (np.inf if i == row else step)
                _set(state, state.basic[i], point[state.basic[i]] - change)
    return row, step


@inner
def _set(state: State, j: int, value: float) -> None:
    state.point[j] = value = min(max(value, state.lower[j]), state.upper[j])
    state.least[j], state.most[j] = min(state.least[j], value), max(state.most[j], value)


@inner
def _value(point: Floats, objectives: Sparse, at: int) -> float:
    total = 0.0
    for k in range(objectives.starts[at], objectives.starts[at + 1]):
        total += objectives.values[k] * point[objectives.places[k]]
    return total


@inner
def _price(state: State, objectives: Sparse, at: int) -> None:
    """Compute the reduced costs anew."""
    load(state.costs, objectives, at)
    clear(state.duals)
    for k in range(objectives.starts[at], objectives.starts[at + 1]):
        row = state.row_of[objectives.places[k]]
        if row >= 0:
            add(state.duals, row, objectives.values[k])
    _charge(state)


@inner
def _charge(state: State) -> None:
    """Turn costs of basic variables into duals, and take what those charge off every cost."""
    duals, rows = state.duals, state.rows
    backward(state.etas, duals, state.sums)
    for k in range(duals.used[0]):
        row = duals.places[k]
        dual = duals.values[row]
        if abs(dual) > SIMPLEX_ZERO:
            for at in range(rows.starts[row], rows.starts[row + 1]):
                add(state.costs, rows.places[at], -dual * rows.values[at])
