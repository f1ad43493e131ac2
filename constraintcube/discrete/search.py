"""Find the cheapest choice that meets the totals, or that violates them least, level by level."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy import sparse

from ..errors import SolverError
from ..linear.arrays import Floats, mask_of
from ..linear.propagation import Infeasible
from ..linear.system import EXACT, REQUIRED
from ..linear.tolerances import MILP_GAP
from ..solving.engine import Engine
from .conflicts import integer_conflict_error
from .formulation import DiscreteProblem, Formulation
from .milp import MilpResult, solve_milp, unit_of
from .mixed_integer import IntegerInfeasible, MixedIntegerSet, Part

TIME_LIMIT = 60.0  # seconds, unless the user gives another
TRIAL_M = 16  # the first big-M for an amount that has none, as a multiple of the largest figure
BATCH = 100  # columns; below this a MILP's overhead outweighs its work

# Solves one block of a formulation, given the block's penalties for each elastic level.
type BlockSolver = Callable[[Formulation, Part, list[Floats], Engine], MilpResult]


def choose(
    discrete: DiscreteProblem, solve: BlockSolver, engine: Engine, what: str, *, reconcile: bool
) -> tuple[Formulation, Floats]:
    """A point that meets every constraint if there is one, and else violates those that may be.

    ``what`` names the choice in the error for a search that runs out of time.
    """
    system, engine = discrete.system, engine.within(TIME_LIMIT)
    levels = system.level[
        system.has_limits() | mask_of(discrete.alternatives.figures, system.count)
    ]
    elastic = np.unique(levels[levels > (REQUIRED if reconcile else EXACT)]).tolist()
    if elastic:
        with suppress(Infeasible, IntegerInfeasible, TimeoutError):
            return _attempt(discrete, solve, engine.share(0.4), [])
    try:
        return _attempt(discrete, solve, engine.share(0.9), elastic)
    except IntegerInfeasible:
        firm = discrete.freed(np.flatnonzero(np.isin(system.level, elastic)))
        raise integer_conflict_error(firm, engine) from None
    except TimeoutError:
        raise SolverError(
            f"No {what} that meets the totals was found in time, though there may be one. Allow a "
            "longer time_limit, give the totals a tolerance, or pass reconcile=True."
        ) from None


def lexicographic(space: MixedIntegerSet, costs: list[Floats], engine: Engine) -> MilpResult:
    """Minimise each cost among the optima of those before it. At the deadline, the last stands."""
    best, costs = MilpResult(), [cost for cost in costs[:-1] if cost.any()] + costs[-1:]
    for at, cost in enumerate(costs):
        result = solve_milp(space, cost, engine.share(1 / min(len(costs) - at, 2)))
        if result.point is None:
            return best if at else result
        best, space = result, with_cost_limit(space, cost, result.value)
    return best


def with_cost_limit(space: MixedIntegerSet, cost: Floats, value: float) -> MixedIntegerSet:
    """The points whose cost is at most an optimal value, give or take the solver's gap."""
    most = value + MILP_GAP * unit_of(space) * np.abs(cost).max(initial=0)
    row = sparse.csr_array(cost[None, :]), np.array([-np.inf]), np.array([most])
    return replace(space, polytope=space.polytope.with_rows(*row))


def _attempt(
    discrete: DiscreteProblem, solve: BlockSolver, engine: Engine, elastic: list[int]
) -> tuple[Formulation, Floats]:
    """An estimate needs only some point, so amounts with no big-M get a trial one at first."""
    capped = Formulation(discrete, engine, elastic=elastic, cap=TRIAL_M)
    try:
        return capped, _by_blocks(capped, solve, engine)
    except IntegerInfeasible:
        exact = Formulation(discrete, engine, elastic=elastic)
        if np.array_equal(*(each.space.polytope.matrix.indptr for each in (capped, exact))):
            raise
    return exact, _by_blocks(exact, solve, engine)


def _by_blocks(milp: Formulation, solve: BlockSolver, engine: Engine) -> Floats:
    point, parts = milp.space.polytope.lower.copy(), milp.space.blocks(milp.first_row, BATCH)
    for done, part in enumerate(parts):
        penalties = [each[part.columns] for each in milp.penalties]
        result = solve(milp, part, penalties, engine.share(1 / min(len(parts) - done, 2)))
        if result.point is None:
            raise IntegerInfeasible if result.finished else TimeoutError
        point[part.columns] = result.point
    return point
