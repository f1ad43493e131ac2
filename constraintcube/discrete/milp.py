"""Minimise over a polytope with switches, trusting no answer that is whole only by tolerance.

One integer program nearly always settles it. But a switch of 1e-7 lets a large amount through,
and an amount with no limit has no row to stop it. An answer that fails once its switches are
rounded is therefore branched away, and the branches are solved in turn.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..linear.arrays import Floats, Ints, finite_size, scaled_rows, with_data
from ..linear.exactness import power_of_two
from ..linear.polytope import Polytope
from ..solving.engine import Engine
from ..solving.feasibility import is_witness
from ..solving.program import Program, Result, Status
from .mixed_integer import MixedIntegerSet

TOLERANCE = 2e-6  # in the solver's units: twice the gap at which it calls an answer optimal
LARGEST_STEP = 2.0**10  # the most that one switch moves a row, in the solver's units
LARGEST_INTEGER = 2.0**30  # amounts past this are not kept whole


@dataclass(frozen=True)
class MilpResult:
    """The best point found, if any, and its value. ``finished`` says that none is better."""

    point: Floats | None
    value: float
    finished: bool

    @property
    def impossible(self) -> bool:
        """Whether there is proved to be no point."""
        return self.finished and self.point is None


def unit_of(space: MixedIntegerSet) -> float:
    """What 1 stands for in the solver, in the columns that are not whole."""
    polytope = space.polytope
    step = polytope.sizes.data[space.indicator[polytope.matrix.indices]].max(initial=0)
    size = max(step, finite_size(polytope.row_lower, polytope.row_upper).max(initial=0) / 2**20)
    if (space.integer & ~space.indicator).any() and size <= LARGEST_INTEGER:
        return 1.0
    # The rows that count switches have entries of 1, and say nothing of the amounts' size.
    amounts = finite_size(polytope.lower, polytope.upper)[~space.indicator].max(initial=0)
    return float(power_of_two(amounts if 0 < amounts < 1 else max(size / LARGEST_STEP, 1.0)))


def solve_milp(space: MixedIntegerSet, cost: Floats, engine: Engine) -> MilpResult:
    """The least cost, as far as the engine's time allows. Its value is -inf if it has none."""
    best, value, finished = None, np.inf, True
    slack = TOLERANCE / 2 * np.abs(cost).max(initial=0)
    branches: list[tuple[float, Iterator[MixedIntegerSet]]] = [(-np.inf, iter([space]))]
    while branches:
        bound, nodes = branches[-1]
        if bound >= value - slack or (node := next(nodes, None)) is None:
            branches.pop()
            continue
        if engine.time_left <= 0:
            return MilpResult(best, value, False)
        result = solve_once(node, cost, engine)
        if result.status is Status.INFEASIBLE:
            continue
        if result.status in (Status.UNBOUNDED, Status.FAILED):
            links, polytope = node.open_links(), node.polytope
            unbounded = np.isinf(polytope.upper - polytope.lower)[links[:, 1]]
            if unbounded.any():
                branches.append((bound, _either(node, links[unbounded][0])))
                continue
            some = (
                solve_milp(node, 0 * cost, engine)
                if cost.any()
                else MilpResult(None, np.inf, False)
            )
            relaxed = replace(node, integer=np.zeros(len(cost), dtype=bool))
            # If there is a point at all, the relaxation's rays are the problem's own.
            if some.point is not None and (
                solve_once(relaxed, cost, engine).status is Status.UNBOUNDED
            ):
                return MilpResult(some.point, -np.inf, True)
            finished &= some.impossible
            continue
        finished &= result.status is Status.OPTIMAL
        if result.point is None or (reached := float(cost @ result.point)) >= value:
            continue
        if (further := _branches(node, result.point)) is None:
            best, value = result.point, reached
        else:
            branches.append((reached, further))
    return MilpResult(best, value, finished)


def solve_once(space: MixedIntegerSet, cost: Floats, engine: Engine) -> Result:
    """A solver's own answer, with no branching and no check."""
    small, columns = space.unfixed()
    polytope, point = small.polytope, space.polytope.lower.copy()
    if polytope.breaks_empty_row() or (polytope.lower > polytope.upper).any():
        return Result(Status.INFEASIBLE)
    if not len(columns):
        return Result(Status.OPTIMAL, point)
    unit = unit_of(small)
    integer = small.integer & (small.indicator | (unit == 1))
    scales = np.where(small.indicator, 1.0, unit)
    polytope = _scaled(polytope.rows(np.diff(polytope.matrix.indptr) > 0), scales, unit)
    program = Program(polytope, cost[columns] * scales, integer=integer if integer.any() else None)
    result = engine.for_side(program.kind).open(program).attempt(time_limit=engine.time_left)
    if result.point is None or (result.status is not Status.OPTIMAL and not integer.any()):
        return Result(result.status)
    point[columns] = result.point * scales
    return Result(result.status, point)


def _scaled(polytope: Polytope, scales: Floats, unit: float) -> Polytope:
    # Errors that a solver cannot see would only turn its equations into narrow ranges.
    wide = replace(polytope, error=polytope.error * (polytope.error > 1e-8 * unit)).with_roundoff()
    if unit == 1:
        return wide
    matrix = with_data(wide.matrix, wide.matrix.data * scales[wide.matrix.indices])
    down = 1 / power_of_two(abs(matrix).max(axis=1).toarray()) if matrix.nnz else np.ones(0)
    rows = scaled_rows(matrix, down), wide.row_lower * down, wide.row_upper * down
    return Polytope(*rows, wide.lower / scales, wide.upper / scales, wide.error)


def _branches(node: MixedIntegerSet, point: Floats) -> Iterator[MixedIntegerSet] | None:
    """Parts of a node that leave out a false answer and nothing else; None if it is true."""
    polytope, links = node.polytope, node.open_links()
    free = np.flatnonzero(node.indicator & (polytope.lower < polytope.upper))
    if not len(free):
        return None
    leak = np.abs(point[links[:, 1]]) * (point[links[:, 0]] == 0)
    if leak.max(initial=0) > TOLERANCE * unit_of(node):
        return _either(node, links[np.argmax(leak)])
    closed = point.copy()
    closed[links[leak > 0, 1]] = 0
    return None if is_witness(polytope, closed) else _around(node, free, point)


def _either(node: MixedIntegerSet, link: Ints) -> Iterator[MixedIntegerSet]:
    yield node.limited(link[0], lower=1)
    yield node.limited(link[0], upper=0)


def _around(node: MixedIntegerSet, free: Ints, point: Floats) -> Iterator[MixedIntegerSet]:
    """This very choice with its switches fixed, then the choices that fall short of it."""
    yield node.limited(free, point[free], point[free])
    for column in free[point[free] > node.polytope.lower[free]]:
        yield node.limited(column, upper=point[column] - 1)
        node = node.limited(column, lower=point[column])
