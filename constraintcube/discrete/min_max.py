"""Choose the cell that attains each extreme: the nearest to it in the relaxed estimate."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..linear.arrays import Floats, finite_size, inverse
from ..linear.propagation import Infeasible
from ..modeling.disjunctions import NO_DISJUNCTIONS
from ..modeling.problem import Problem
from ..solving.engine import Engine
from .formulation import DiscreteProblem, Formulation
from .milp import MilpResult
from .mixed_integer import Part
from .search import choose, lexicographic


def require_limits(problem: Problem, engine: Engine) -> None:
    """Refuse a disjunction for which the exact constraints give no big-M."""
    system = problem.system
    with suppress(Infeasible):  # a conflict is reported, or reconciled, later
        discrete = DiscreteProblem(problem, system, problem.alternatives)
        soft = np.unique(system.level[system.level > 0]).tolist()
        Formulation(discrete, engine, elastic=soft).require_big_m()


def choose_extremes(problem: Problem, cells: Floats, engine: Engine, *, reconcile: bool) -> Problem:
    """The continuous problem in which one alternative of each disjunction holds.

    ``cells`` is the estimate that leaves the disjunctions out.
    """
    system, either, group = problem.system, problem.alternatives, problem.alternatives.group
    gaps = (either.stated - either.sign * system.values(cells)[either.figures]).clip(0)
    size = finite_size(either.stated, gaps).max() or 1.0
    # Ties go to the cell that is first by its labels, so that row order changes nothing.
    terms = abs(system.parts[either.figures - system.cells][:, : system.cells])
    order = np.lexsort((terms @ (problem.variables.ranks + 1.0), group))
    rank = inverse(order) - np.searchsorted(group, group)
    costs = np.round(gaps / size, 7) * 1e4 + 1e-3 * rank / np.bincount(group)[group]

    def solve(milp: Formulation, part: Part, penalties: list[Floats], engine: Engine) -> MilpResult:
        space, here = part.space, np.flatnonzero(part.space.indicator)
        which, cost = np.searchsorted(milp.waived, part.columns[here]), np.zeros(space.width)
        cost[here] = -costs[which]
        if not penalties:  # the cheapest alternative of each is the optimum, if that is feasible
            order = np.lexsort((costs[which], group[which]))
            waived = np.diff(group[which[order]], prepend=-1) == 0
            greedy = lexicographic(space.fixed(here[order], 1.0 * waived), [cost], engine)
            if greedy.point is not None:
                return greedy
        return lexicographic(space, [*penalties, cost], engine)

    discrete, what = DiscreteProblem(problem, system, either), "choice of cells for the extremes"
    milp, point = choose(discrete, solve, engine, what, reconcile=reconcile)
    system = either[point[milp.waived] < 0.5].imposed(system)
    return replace(problem, system=system, alternatives=NO_DISJUNCTIONS)
