"""Least squares in which some columns have no weight, by the proximal point method.

Those columns get a small weight ``rho``, centred where they last were. That makes each round
strictly convex, so that Newton on the dual can solve it, and the term vanishes as they converge.
"""

from dataclasses import replace

import numpy as np

from constraintcube.linear.arrays import EPS, Floats
from constraintcube.linear.polytope import Polytope
from constraintcube.solving.program import Result, Squares, Status

from .newton import STEPS, dual_newton
from .normal_equations import NormalEquations

ROUNDS = 60
ROUGH = 1e-6  # the absolute residual of a round: the estimate is polished later
FAR = 100  # times the narrowest limits on a weighted column


def proximal(
    system: NormalEquations,
    polytope: Polytope,
    distance: Squares,
    start: Result | None,
    deadline: float,
    steps: int = STEPS,
) -> Result:
    """Solve from nothing, or land exactly on the limits that a start only approaches."""
    if start is not None:
        return _iterate(system, polytope, distance, start, 1e-3, 0.0, deadline, steps)
    flat = distance.weight == 0
    point = distance.centre.clip(polytope.lower, polytope.upper)
    start = Result(Status.FAILED, point, np.zeros(polytope.shape[0]))
    narrowest = (polytope.upper - polytope.lower)[~flat].min(initial=np.inf)
    if polytope.magnitude() <= FAR * narrowest:
        return _iterate(system, polytope, distance, start, 0.1, 0.0, deadline, steps)
    # Narrow limits on the weighted columns stall long moves, so those are made without them.
    box = np.where(flat, polytope.lower, -np.inf), np.where(flat, polytope.upper, np.inf)
    start = _iterate(
        system, polytope.with_bounds(*box), distance, start, 0.1, narrowest, deadline, steps
    )
    if start.status is Status.TIME_LIMIT:
        return start
    return _iterate(system, polytope, distance, start, 1e-2, 0.0, deadline, steps)


def _iterate(
    system: NormalEquations,
    polytope: Polytope,
    distance: Squares,
    last: Result,
    rho: float,
    enough: float,
    deadline: float,
    steps: int = STEPS,
) -> Result:
    """Go on until no column moves more than ``enough``, or than matters.

    ``rho`` is a share of the lightest weight. A small one needs few rounds but makes them hard.
    """
    flat, nothing = distance.weight == 0, np.zeros(polytope.shape[0])
    lightest = 1.0 if flat.all() else distance.weight[~flat].min()
    least_rho, failures, sizes = 1e-6, 0, 0.0
    for turn in range(ROUNDS):
        centre = np.where(flat, last.point, distance.centre)
        near = Squares(centre, np.where(flat, rho * lightest, distance.weight))
        # While the columns still move far, the last duals would only move them as far again.
        warm = _miss(system, polytope, near, last.duals) < _miss(system, polytope, near, nothing)
        result = dual_newton(
            system, polytope, near, last.duals if warm else nothing, deadline, steps, ROUGH
        )
        if result.status is Status.TIME_LIMIT:
            return result
        if result.status is Status.FAILED:
            if (failures := failures + 1) > 2 or rho >= 0.1:
                return result
            rho = least_rho = 10 * rho
            continue
        # Where every column tends to zero, its size on the way there is what counts.
        last, sizes = result, max(np.abs(result.point).max(), sizes)
        moved = np.abs(last.point - centre)[flat].max() - 64 * EPS * sizes
        residual = np.abs(last.point - distance.centre)[~flat].max(initial=0)
        if moved <= enough or rho * moved <= 1e-11 * min(1.0, sizes) + 1e-14 * residual:
            return last
        if rho > 2e-4 or turn % 4 == 3:
            rho = max(rho / 10, least_rho)
    return replace(last, status=Status.FAILED)


def _miss(system: NormalEquations, polytope: Polytope, near: Squares, duals: Floats) -> float:
    wanted = near.centre + system.transposed @ duals / near.weight
    activity = polytope.matrix @ wanted.clip(polytope.lower, polytope.upper)
    return float(polytope.excess(activity).sum())
