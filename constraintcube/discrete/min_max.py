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
from .search import OutOfTime, by_blocks, choose, lexicographic, point_of, timeout_error


def require_limits(problem: Problem, engine: Engine) -> None:
    """Refuse a choice of cell for which the exact constraints give no big-M."""
    system, disjunctions = problem.system, problem.alternatives
    with suppress(Infeasible):  # a conflict is reported, or reconciled, in its turn
        soft = np.unique(system.level[system.level > 0]).tolist()
        discrete = DiscreteProblem(problem, system, disjunctions, None)
        refuse_unlimited(problem, formulate(discrete, engine, elastic=soft))


def choose_extremes(
    problem: Problem, relaxed: Callable[[Problem], Floats], engine: Engine, *, reconcile: bool
) -> Problem:
    """The ordinary problem in which one alternative of each group holds.

    ``relaxed`` gives the cells of the estimate that leaves the alternatives out.
    """
    system, disjunctions = problem.system, problem.alternatives
    plain = replace(problem, alternatives=NO_DISJUNCTIONS)
    gaps = disjunctions.shortfalls(system.values(relaxed(plain)))
    size = finite_size(disjunctions.stated, gaps).max() or 1.0
    # Ties go to the cell that is first by its labels, so that row order changes nothing.
    terms = system.parts[disjunctions.figures - system.cells]
    keys = problem.variables.ranks.astype(float)
    order = np.lexsort((abs(terms[:, : system.cells]) @ (keys + 1), disjunctions.group))
    rank = inverse(order) - np.searchsorted(disjunctions.group, disjunctions.group)
    costs = (
        np.round(gaps / size, 7) * 1e4
        + 1e-3 * rank / np.bincount(disjunctions.group)[disjunctions.group]
    )

    def search(formulation: Formulation, engine: Engine) -> Floats:
        cost = np.zeros(len(formulation.space.integer))
        cost[formulation.waived] = -costs

        def solve(part: Part, engine: Engine) -> Floats:
            space, _, columns = part
            levels = [each[columns] for each in formulation.elastic]
            indicators = np.flatnonzero(space.indicator)
            if not levels:  # the cheapest of every group is the optimum, if it is possible
                cheapest = _cheapest(formulation, costs, disjunctions.group)[columns[indicators]]
                result = lexicographic(
                    space.limited(indicators, cheapest, cheapest), [cost[columns]], engine
                )
                if result.point is not None:
                    return result.point
            return point_of(lexicographic(space, [*levels, cost[columns]], engine))

        return by_blocks(formulation, solve, engine)

    try:
        discrete = DiscreteProblem(problem, system, disjunctions, None)
        formulation, point = choose(discrete, search, engine, reconcile=reconcile)
    except OutOfTime:
        raise timeout_error("choice of cells for the extremes") from None
    return replace(plain, system=disjunctions[point[formulation.waived] < 0.5].imposed(system))


def _cheapest(formulation: Formulation, costs: Floats, group: Ints) -> Floats:
    """A value for each column: 0 for the cheapest alternative that each group has left."""
    out = formulation.space.polytope.lower[formulation.waived] > 0
    order = np.lexsort((costs, out, group))
    cheapest = np.ones(len(formulation.space.integer))
    cheapest[formulation.waived[order[np.diff(group[order], prepend=-1) > 0]]] = 0
    return cheapest
