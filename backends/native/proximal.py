"""Least squares in which some columns have no weight, by the proximal point method.

Those columns get a slight pull towards where they last were. That makes each round strictly
convex, so that Newton on the dual can solve it, and the pull fades as they settle.
"""

from dataclasses import replace

import numpy as np

from constraintcube.linear.arrays import EPS, Floats
from constraintcube.linear.polytope import Polytope
from constraintcube.solving.program import Result, Squares, Status

from .newton import dual_newton
from .normal import NormalEquations

ROUNDS = 60
FAR = 100  # times the narrowest limits on a weighted column


def proximal(
    system: NormalEquations,
    polytope: Polytope,
    distance: Squares,
    start: Result | None,
    deadline: float,
) -> Result:
    """Solve from nothing, or land exactly on the limits that a start only approaches."""
    if start is not None:
        return _settle(system, polytope, distance, start, 1e-3, 0.0, deadline)
    flat = distance.weight == 0
    point = distance.centre.clip(polytope.lower, polytope.upper)
    start = Result(Status.FAILED, point, np.zeros(polytope.shape[0]))
    narrowest = (polytope.upper - polytope.lower)[~flat].min(initial=np.inf)
    if polytope.magnitude() <= FAR * narrowest:
        return _settle(system, polytope, distance, start, 0.1, 0.0, deadline)
    # Narrow limits on the weighted columns stall a long journey, so it is made without them.
    box = np.where(flat, polytope.lower, -np.inf), np.where(flat, polytope.upper, np.inf)
    start = _settle(system, polytope.with_bounds(*box), distance, start, 0.1, narrowest, deadline)
    if start.status is Status.TIME_LIMIT:
        return start
    return _settle(system, polytope, distance, start, 1e-2, 0.0, deadline)


def _settle(
    system: NormalEquations,
    polytope: Polytope,
    distance: Squares,
    last: Result,
    pull: float,
    enough: float,
    deadline: float,
) -> Result:
    """Go on until no column moves more than ``enough``, or than matters.

    The pull is a share of the lightest weight. A weak one needs few rounds but makes them hard.
    """
    flat, nothing = distance.weight == 0, np.zeros(polytope.shape[0])
    lightest = 1.0 if flat.all() else distance.weight[~flat].min()
    weakest, failures, sizes = 1e-6, 0, 0.0
    for turn in range(ROUNDS):
        centre = np.where(flat, last.point, distance.centre)
        near = Squares(centre, np.where(flat, pull * lightest, distance.weight))
        # While the columns still move far, the last duals would only push them as far again.
        warm = _miss(system, polytope, near, last.duals) < _miss(system, polytope, near, nothing)
        result = dual_newton(
            system, polytope, near, last.duals if warm else nothing, deadline, 1e-6
        )
        if result.status is Status.TIME_LIMIT:
            return result
        if result.status is Status.FAILED:
            if (failures := failures + 1) > 2 or pull >= 0.1:
                return result
            pull = weakest = 10 * pull
            continue
        # Where every column tends to zero, its size on the way there is what counts.
        last, sizes = result, max(np.abs(result.point).max(), sizes)
        moved = np.abs(last.point - centre)[flat].max() - 64 * EPS * sizes
        residual = np.abs(last.point - distance.centre)[~flat].max(initial=0)
        if moved <= enough or pull * moved <= 1e-11 * min(1.0, sizes) + 1e-14 * residual:
            return last
        if pull > 2e-4 or turn % 4 == 3:
            pull = max(pull / 10, weakest)
    return replace(last, status=Status.FAILED)


def _miss(system: NormalEquations, polytope: Polytope, near: Squares, duals: Floats) -> float:
    wanted = near.centre + system.transposed @ duals / near.weight
    activity = polytope.matrix @ wanted.clip(polytope.lower, polytope.upper)
    return float(polytope.excess(activity).sum())
