"""Minimise over a mixed-integer set, accepting no point that is feasible only by tolerance.

One call of the MILP solver nearly always suffices. But an indicator of 1e-7 lets a large amount
through, and an amount with no big-M has no row to stop it. A point that fails once its
indicators are rounded is therefore cut off by branching, and the branches are solved in turn.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..linear.arrays import Floats, Ints, finite_size, with_data
from ..linear.exactness import power_of_two
from ..linear.propagation import Infeasible
from ..linear.tolerances import MILP_GAP, MILP_UNSEEN, TIGHT_ABSOLUTE
from ..solving.engine import Engine
from ..solving.feasibility import feasible_point, is_witness
from ..solving.program import Program, Result, Status
from .mixed_integer import MixedIntegerSet

LARGEST_STEP = 2.0**10  # the most that one indicator moves a row, in the solver's units
LARGEST_INTEGER = 2.0**30  # amounts past this are treated as continuous


@dataclass(frozen=True)
class MilpResult:
    """The best point found, if any, and its value. ``finished`` says that none is better."""

    point: Floats | None = None
    value: float = np.inf
    finished: bool = False

    @property
    def infeasible(self) -> bool:
        """Whether there is proved to be no point."""
        return self.finished and self.point is None


def unit_of(space: MixedIntegerSet) -> float:
    """The scale of the columns that are not indicators: what 1 stands for in the solver."""
    polytope = space.polytope
    step = polytope.sizes.data[space.indicator[polytope.matrix.indices]].max(initial=0)
    size = max(step, finite_size(polytope.row_lower, polytope.row_upper).max(initial=0) / 2**20)
    if (space.integer & ~space.indicator).any() and size <= LARGEST_INTEGER:
        return 1.0
    # The rows that count indicators have entries of 1, and say nothing of the amounts' size.
    amounts = finite_size(polytope.lower, polytope.upper)[~space.indicator].max(initial=0)
    return float(power_of_two(amounts if 0 < amounts < 1 else max(size / LARGEST_STEP, 1.0)))


def solve_milp(space: MixedIntegerSet, cost: Floats | None, engine: Engine) -> MilpResult:
    """Minimise a cost, or find any point, in the engine's time. The value is -inf if unbounded."""
    cost = np.zeros(space.width) if cost is None else cost
    best, value, finished = None, np.inf, True
    gap = MILP_GAP / 2 * np.abs(cost).max(initial=0)
    branches: list[tuple[float, Iterator[MixedIntegerSet]]] = [(-np.inf, iter([space]))]
    while branches:
        bound, nodes = branches[-1]
        if bound >= value - gap or (node := next(nodes, None)) is None:
            branches.pop()
            continue
        if engine.time_left <= 0:
            return MilpResult(best, value, False)
        result = solve_once(node, cost, engine)
        if result.status in (Status.UNBOUNDED, Status.FAILED):
            links, widths = node.open_links(), node.polytope.upper - node.polytope.lower
            if len(links := links[np.isinf(widths[links[:, 1]])]):
                branches.append((bound, _either(node, links[0])))
                continue
            some = solve_milp(node, None, engine) if cost.any() else MilpResult()
            # If there is a point at all, the relaxation's rays are the problem's own.
            if some.point is not None and (
                solve_once(node.relaxed(), cost, engine).status is Status.UNBOUNDED
            ):
                return MilpResult(some.point, -np.inf, True)
            finished &= some.infeasible
            continue
        finished &= result.status in (Status.OPTIMAL, Status.INFEASIBLE)
        if result.point is None or (reached := float(cost @ result.point)) >= value:
            continue
        if (further := _branches(node, result.point)) is not None:
            branches.append((reached, further))
        elif (point := _verified(node, result.point, engine)) is not None:
            best, value = point, reached
    return MilpResult(best, value, finished)


def solve_once(space: MixedIntegerSet, cost: Floats, engine: Engine) -> Result:
    """The solver's own answer, with no branching and no check."""
    free, columns = space.unfixed()
    polytope, point = free.polytope, space.polytope.lower.copy()
    if polytope.breaks_empty_row() or (polytope.lower > polytope.upper).any():
        return Result(Status.INFEASIBLE)
    if not len(columns):
        return Result(Status.OPTIMAL, point)
    unit = unit_of(free)
    integer = free.integer & (free.indicator | (unit == 1))
    scales = np.where(free.indicator, 1.0, unit)
    # Errors that the solver cannot see would only turn its equations into narrow ranges.
    polytope = replace(polytope, error=polytope.error * (polytope.error > MILP_UNSEEN * unit))
    polytope = polytope.with_roundoff().rows(np.diff(polytope.matrix.indptr) > 0)
    matrix = with_data(polytope.matrix, polytope.matrix.data * scales[polytope.matrix.indices])
    polytope = replace(polytope, matrix=matrix)  # the engine scales the rows
    polytope = polytope.with_bounds(polytope.lower / scales, polytope.upper / scales)
    program = Program(polytope, cost[columns] * scales, integer=integer if integer.any() else None)
    result = engine.for_side(program.kind).open(program).attempt(time_limit=engine.time_left)
    if result.point is None or (result.status is not Status.OPTIMAL and not integer.any()):
        return Result(result.status)
    point[columns] = result.point * scales
    return Result(result.status, point)


def _misses(node: MixedIntegerSet, point: Floats) -> bool:
    """Whether a row is missed by an amount that could be a cent, however large its terms."""
    return bool((node.polytope.excess(node.polytope.matrix @ point) > TIGHT_ABSOLUTE).any())


def _verified(node: MixedIntegerSet, point: Floats, engine: Engine) -> Floats | None:
    """The point, or one found at full precision if scaling hid a miss; None if there is none."""
    if not _misses(node, point):
        return point
    # One step of iterative refinement: the residuals, taken in extended precision, are small.
    polytope, fixed = node.polytope, node.polytope.lower == node.polytope.upper
    activity = polytope.matrix @ point.astype(np.longdouble)
    low, high = (np.array([polytope.row_lower, polytope.row_upper]) - activity).astype(float)
    steps = replace(polytope, row_lower=low, row_upper=high)
    steps = steps.with_bounds(polytope.lower - point, polytope.upper - point)
    try:
        return point + feasible_point(steps.substitute(fixed, 0 * point), engine)
    except Infeasible:
        return None


def _branches(node: MixedIntegerSet, point: Floats) -> Iterator[MixedIntegerSet] | None:
    """Branches that cut off a false point and nothing else; None if no branching is needed."""
    polytope, links = node.polytope, node.open_links()
    if not (node.indicator & (polytope.lower < polytope.upper)).any():
        return None
    leak = np.abs(point[links[:, 1]]) * (point[links[:, 0]] == 0)
    if leak.max(initial=0) > MILP_GAP * unit_of(node):
        return _either(node, links[np.argmax(leak)])
    closed = point.copy()
    closed[links[leak > 0, 1]] = 0
    feasible = is_witness(polytope, closed) and not (_misses(node, closed) or _misses(node, point))
    return None if feasible else branch_on_point(node, point)


def _either(node: MixedIntegerSet, link: Ints) -> Iterator[MixedIntegerSet]:
    yield node.limited(link[0], lower=1)
    yield node.limited(link[0], upper=0)


def branch_on_point(node: MixedIntegerSet, point: Floats) -> Iterator[MixedIntegerSet]:
    """The point's own indicators fixed, then each choice that has less of some indicator."""
    free = np.flatnonzero(node.indicator & (node.polytope.lower < node.polytope.upper))
    yield node.fixed(free, point[free])
    for column in free[point[free] > node.polytope.lower[free]]:
        yield node.limited(column, upper=point[column] - 1)
        node = node.limited(column, lower=point[column])
