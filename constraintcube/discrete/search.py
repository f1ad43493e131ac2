"""Make the cheapest choice that meets the totals, or else misses them least, level by level."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..errors import SolverError
from ..linear.arrays import Floats, matrix_of
from ..linear.propagation import Infeasible
from ..linear.system import EXACT, REQUIRED
from ..solving.engine import Engine
from .conflicts import integer_conflict_error
from .formulation import DiscreteProblem, Formulation, IntegerInfeasible, formulate
from .milp import TOLERANCE, MilpResult, solve_milp, unit_of
from .mixed_integer import MixedIntegerSet, Part

TIME_LIMIT = 60.0  # seconds, unless the user gives another
TRIAL_M = 16  # times the largest figure
BATCH = 100  # columns; below this an integer program's overhead outweighs its work

# Given a formulation, a strategy gives a point of it, or raises IntegerInfeasible or OutOfTime.
type Search = Callable[[Formulation, Engine], Floats]


class OutOfTime(Exception):
    """No choice was found in the time allowed, though there may be one."""


def choose(
    discrete: DiscreteProblem, search: Search, engine: Engine, *, reconcile: bool
) -> tuple[Formulation, Floats]:
    """A point that meets every constraint if there is one, and else bends those that may."""
    system, engine = discrete.system, engine.within(TIME_LIMIT)
    used = system.has_limits()
    used[discrete.alternatives.figures] = True
    levels = np.unique(system.level[used])
    elastic = levels[levels > (REQUIRED if reconcile else EXACT)].tolist()
    with suppress(*(Infeasible, IntegerInfeasible, OutOfTime) if elastic else (IntegerInfeasible,)):
        return _attempt(discrete, search, share(engine, 0.4 if elastic else 0.9), [])
    if elastic:
        with suppress(IntegerInfeasible):
            return _attempt(discrete, search, share(engine, 0.9), elastic)
    raise integer_conflict_error(
        discrete.freed(np.flatnonzero(np.isin(system.level, elastic))), engine
    )


def share(engine: Engine, part: float) -> Engine:
    """An engine with a part of the time that is left."""
    return replace(engine, deadline=time.time() + part * engine.time_left)


def timeout_error(what: str) -> SolverError:
    """The error for a search that neither found a choice nor ruled one out."""
    return SolverError(
        f"No {what} that meets the totals was found in time, though there may be one. Allow a "
        "longer time_limit, give the totals a tolerance, or pass reconcile=True for the nearest."
    )


def _attempt(
    discrete: DiscreteProblem, search: Search, engine: Engine, elastic: list[int]
) -> tuple[Formulation, Floats]:
    """An estimate needs only some point, so amounts with no limit get a generous one at first."""
    cap = TRIAL_M * discrete.size
    capped = formulate(discrete, engine, elastic=elastic, cap=cap)
    try:
        return capped, search(capped, engine)
    except IntegerInfeasible:
        exact = formulate(discrete, engine, elastic=elastic)
        if np.array_equal(*(each.space.polytope.matrix.indptr for each in (capped, exact))):
            raise
    return exact, search(exact, engine)


def by_blocks(
    formulation: Formulation, solve: Callable[[Part, Engine], Floats], engine: Engine
) -> Floats:
    """A point of a formulation from one of each block."""
    point = formulation.space.polytope.lower.copy()
    blocks = formulation.blocks(BATCH)
    for done, part in enumerate(blocks):
        point[part.columns] = solve(part, share(engine, 1 / min(len(blocks) - done, 2)))
    return point


def lexicographic(space: MixedIntegerSet, costs: list[Floats], engine: Engine) -> MilpResult:
    """Minimise each cost among the points that are best for those before it.

    Once time runs out the last point found stands.
    """
    best = MilpResult(None, np.inf, False)
    wanted = [cost for cost in costs[:-1] if cost.any()] + costs[-1:]
    for at, cost in enumerate(wanted):
        result = solve_milp(space, cost, share(engine, 1 / min(len(wanted) - at, 2)))
        if result.point is None:
            return best if at else result
        best, space = result, with_cost_limit(space, cost, result.value)
    return best


def with_cost_limit(space: MixedIntegerSet, cost: Floats, value: float) -> MixedIntegerSet:
    """The points whose cost is no more than a solver found it could be."""
    columns = np.flatnonzero(cost)
    row = matrix_of(0 * columns, columns, cost[columns], (1, len(cost)))
    most = value + TOLERANCE * unit_of(space) * np.abs(cost).max(initial=0)
    polytope = space.polytope.with_rows(row, np.array([-np.inf]), np.array([most]))
    return replace(space, polytope=polytope)


def point_of(result: MilpResult) -> Floats:
    """The outcome's point, or the reason that it has none."""
    if result.point is None:
        raise IntegerInfeasible if result.finished else OutOfTime
    return result.point
