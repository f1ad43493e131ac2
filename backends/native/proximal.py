"""Least squares in which some columns have no weight, by the proximal point method.

Those columns get a slight pull towards where they last were. That makes each round strictly
convex, so that Newton on the dual can solve it, and the pull fades as they settle.
"""

from __future__ import annotations

import numpy as np

from constraintcube.linear.arrays import EPS, Floats
from constraintcube.linear.polytope import Polytope
from constraintcube.solving.program import Result, Squares, Status

from .newton import dual_newton
from .normal import NormalEquations

PULLS = (1e-1, 1e-2, 1e-3, *[1e-4] * 5, *[1e-5] * 4, *[1e-6] * 8)  # of the lightest weight
FAR = 100


def proximal(
    system: NormalEquations,
    polytope: Polytope,
    distance: Squares,
    start: Result | None,
    deadline: float,
) -> Result:
    """Solve from nothing, or land exactly on the limits that a start only approaches."""
    flat = distance.weight == 0
    lightest = distance.weight[~flat].min(initial=np.inf) if not flat.all() else 1.0
    nothing = np.zeros(polytope.shape[0])
    narrowest = (polytope.upper - polytope.lower)[~flat].min(initial=np.inf)
    if start is None and polytope.magnitude() > FAR * narrowest:
        # Narrow limits on the weighted columns stall a long journey, so it is made without them.
        box = np.where(flat, polytope.lower, -np.inf), np.where(flat, polytope.upper, np.inf)
        start = proximal(system, polytope.boxed(*box), distance, None, deadline)
        if (
            start.status is not Status.OPTIMAL
            or (start.point.clip(polytope.lower, polytope.upper) == start.point).all()
        ):
            return start
    point = distance.centre.clip(polytope.lower, polytope.upper) if start is None else start.point
    duals = nothing if start is None else start.duals

    def miss(near: Squares, duals: Floats) -> float:
        wanted = near.centre + system.transposed @ duals / near.weight
        activity = polytope.matrix @ wanted.clip(polytope.lower, polytope.upper)
        return float(polytope.excess(activity).sum())

    result = Result(Status.FAILED, point, duals)
    for pull in PULLS[0 if start is None else 3 :]:
        centre = np.where(flat, point, distance.centre)
        near = Squares(centre, np.where(flat, pull * lightest, distance.weight))
        # While the columns still move far, the last duals would only push them as far again.
        duals = min(duals, nothing, key=lambda each: miss(near, each))  # noqa: B023
        result = dual_newton(system, polytope, near, duals, deadline)
        if result.status is not Status.OPTIMAL:
            return result
        point, duals = result.point, result.duals
        moved = np.abs(point - centre)[flat] - 64 * EPS * np.abs(point).max()
        residual = np.abs(point - distance.centre)[~flat].max(initial=0)
        if pull * moved.max() <= 1e-11 * min(1.0, np.abs(point).max()) + 1e-14 * residual:
            break
    return result
