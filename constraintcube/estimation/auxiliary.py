"""Leave a problem's auxiliary variables out of the objective.

A distance has a term for every column, and entropy has no weight to set to zero. But a term that
is centred on its variable's optimal value has no gradient there, and so changes nothing. That
centre is the fixed point of solving and recentring: the proximal point method, here with secant
steps.
"""

from collections.abc import Callable

import numpy as np

from ..errors import SolverError
from ..linear.arrays import Floats
from ..solving.program import Entropy
from .objectives import EstimationProblem

CONVERGED = 1e-8  # relative distance of a variable from its centre
MOST_STEPS = 100
SLOWEST_RATE = 0.9  # caps a secant step at ten plain ones

type Solved = tuple[str, EstimationProblem, Floats]  # the method, its program, and all the cells


def without_auxiliary(solve: Callable[[Floats], Solved], prior: Floats, count: int) -> Solved:
    """Solve from the prior of the cubes' cells, and ``count`` centres that have no effect."""
    if not count:
        return solve(prior)
    centres, before = np.full(count, np.nanmean(prior) or 1.0), None
    for _ in range(MOST_STEPS):
        full = np.append(prior, centres)
        _, problem, cells = solved = solve(full)
        values, distance = cells[-count:], problem.program.distance
        if isinstance(distance, Entropy) and len(problem.columns):  # shares rescale the prior
            values = values * abs(full[problem.columns[0]]) / distance.centre[0]
        values = np.where(values == 0, CONVERGED * centres, values)
        if (np.abs(values - centres) <= CONVERGED * np.abs(cells).max()).all():
            return solved
        rate = np.zeros(count)
        if before is not None:
            np.divide(values - before[1], centres - before[0], rate, where=centres != before[0])
        before = centres, values
        ahead = centres + (values - centres) / (1 - rate.clip(0, SLOWEST_RATE))
        centres = np.where(ahead * values > 0, ahead, values)
    raise SolverError("The level between a maximum and a minimum did not converge.")
