"""Choose the cell that reaches each extreme: the nearest to it in the relaxed estimate."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..linear.arrays import Floats, Ints, finite_size, inverse
from ..linear.propagation import Infeasible
from ..modeling.disjunctions import NO_DISJUNCTIONS
from ..modeling.problem import Problem
from ..solving.engine import Engine
from .formulation import DiscreteProblem, Formulation, formulate, refuse_unlimited
from .mixed_integer import Part
from .search import OutOfTime, by_blocks, decide, in_turn, point_of, timeout_error


def require_limits(problem: Problem, engine: Engine) -> None:
    """Refuse a choice of cell for which the exact constraints give no big-M."""
    system, every = problem.system, problem.alternatives
    with suppress(Infeasible):  # a conflict is reported, or reconciled, in its turn
        soft = np.unique(system.level[system.level > 0]).tolist()
        question = DiscreteProblem(problem, system, every, None)
        refuse_unlimited(problem, formulate(question, engine, bending=soft))


def choose_extremes(
    problem: Problem, relaxed: Callable[[Problem], Floats], engine: Engine, *, reconcile: bool
) -> Problem:
    """The ordinary problem in which one alternative of each group holds.

    ``relaxed`` gives the cells of the estimate that leaves the alternatives out.
    """
    system, every = problem.system, problem.alternatives
    plain = replace(problem, alternatives=NO_DISJUNCTIONS)
    gaps = every.shortfalls(system.values(relaxed(plain)))
    size = finite_size(every.stated, gaps).max() or 1.0
    # Ties go to the cell that is first by its labels, so that row order changes nothing.
    terms = system.parts[every.figures - system.cells]
    keys = problem.variables.ranks.astype(float)
    order = np.lexsort((abs(terms[:, : system.cells]) @ (keys + 1), every.group))
    rank = inverse(order) - np.searchsorted(every.group, every.group)
    costs = np.round(gaps / size, 7) * 1e4 + 1e-3 * rank / np.bincount(every.group)[every.group]

    def strategy(formulation: Formulation, engine: Engine) -> Floats:
        cost = np.zeros(len(formulation.space.whole))
        cost[formulation.excused] = -costs

        def solve(part: Part, engine: Engine) -> Floats:
            space, _, columns = part
            levels = [each[columns] for each in formulation.bending]
            switches = np.flatnonzero(space.switch)
            if not levels:  # the cheapest of every group is the optimum, if it is possible
                wish = _cheapest(formulation, costs, every.group)[columns[switches]]
                outcome = in_turn(space.limited(switches, wish, wish), [cost[columns]], engine)
                if outcome.point is not None:
                    return outcome.point
            return point_of(in_turn(space, [*levels, cost[columns]], engine))

        return by_blocks(formulation, solve, engine)

    try:
        question = DiscreteProblem(problem, system, every, None)
        formulation, point = decide(question, strategy, engine, reconcile=reconcile)
    except OutOfTime:
        raise timeout_error("choice of cells for the extremes") from None
    return replace(plain, system=every[point[formulation.excused] < 0.5].imposed(system))


def _cheapest(formulation: Formulation, costs: Floats, group: Ints) -> Floats:
    """A value for each column: 0 for the cheapest alternative that each group has left."""
    out = formulation.space.polytope.lower[formulation.excused] > 0
    order = np.lexsort((costs, out, group))
    wish = np.ones(len(formulation.space.whole))
    wish[formulation.excused[order[np.diff(group[order], prepend=-1) > 0]]] = 0
    return wish
