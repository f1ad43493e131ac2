"""A primal-dual interior-point method, with Mehrotra's predictor and corrector.

It is slower than Newton on the dual but indifferent to how many limits are reached, and it
handles columns with no weight, which reconciling needs.
"""

from __future__ import annotations

import time

import numpy as np

from constraintcube.linear.arrays import Floats, finite_size, matrix_of
from constraintcube.linear.polytope import Polytope
from constraintcube.solving.program import Entropy, Result, Squares, Status

from .normal import NormalEquations

STEPS = 150
PATIENCE = 10


@np.errstate(all="ignore")  # on a program with no solution the iterates run off to infinity
def interior_point(polytope: Polytope, distance: Entropy | Squares, deadline: float) -> Result:
    """Solve from a cold start. The result has a point and duals even when it failed."""
    height, width = polytope.shape
    # A row with two different limits gets a slack column, so that every row is an equation.
    ranged = np.flatnonzero(polytope.row_lower < polytope.row_upper)
    slacks = matrix_of(ranged, np.arange(len(ranged)), -1.0, (height, len(ranged)))
    whole = polytope.with_columns(slacks, polytope.row_lower[ranged], polytope.row_upper[ranged])
    totals = np.where(polytope.row_lower < polytope.row_upper, 0.0, polytope.row_lower)
    system = NormalEquations(whole.matrix)
    system.direct = True
    count = whole.shape[1]

    def derivatives(point: Floats) -> tuple[Floats, Floats]:
        gradient, hessian, x = np.zeros(count), np.zeros(count), point[:width]
        if isinstance(distance, Entropy):
            x = np.maximum(x, 1e-150)
            gradient[:width], hessian[:width] = np.log(x / distance.centre), 1 / x
        else:
            gradient[:width], hessian[:width] = (
                distance.weight * (x - distance.centre),
                distance.weight,
            )
        return gradient, hessian

    # Each finite limit has a gap, sign * (x - limit), and a price; both stay positive.
    below, above = (
        np.flatnonzero(np.isfinite(whole.lower)),
        np.flatnonzero(np.isfinite(whole.upper)),
    )
    column, sign = np.append(below, above), np.repeat([1.0, -1.0], [len(below), len(above)])
    size = max(polytope.magnitude(), finite_size(distance.centre).max(initial=0)) or 1.0
    margin = np.minimum(size, (whole.upper - whole.lower) / 2)
    point = np.append(distance.centre, np.zeros(len(ranged)))
    point = point.clip(whole.lower + margin, whole.upper - margin)
    gap = sign * (point[column] - np.append(whole.lower[below], whole.upper[above]))
    gap = np.maximum(gap, 1e-14 * size)
    gradient, hessian = derivatives(point)
    force = max(np.abs(gradient).max(), (hessian * size)[hessian > 0].min(initial=size))
    price, duals = force * size / np.maximum(gap, 1e-6 * size), np.zeros(height)
    least_curvature = 1e-10 * (hessian[hessian > 0].min() if hessian.any() else 1.0)
    unit = min(1.0, size)

    def on_columns(values: Floats) -> Floats:
        return np.bincount(column, values, count).astype(float)

    best, idle, kept = np.inf, 0, Result(Status.FAILED, point[:width], duals)
    for _ in range(STEPS):
        gradient, hessian = derivatives(point)
        primal = totals - whole.matrix @ point
        dual = gradient - system.transposed @ duals - on_columns(sign * price)
        scales = np.maximum(whole.sizes @ np.abs(point), unit)
        force_floor = 1.0 if isinstance(distance, Entropy) else unit * least_curvature * 1e10
        forces = np.abs(gradient) + whole.sizes.T @ np.abs(duals) + force_floor
        apart = np.minimum(gap / np.maximum(np.abs(point[column]), unit), price / forces[column])
        miss = max(
            ((np.abs(primal) - polytope.error) / scales).max(initial=0),
            np.abs(dual / forces).max(),
            apart.max(initial=0),
        )
        mean = gap @ price / max(len(gap), 1)
        progress = miss * (mean + 1e-300)
        if not np.isfinite(progress):
            break
        if miss < best:
            kept = Result(Status.OPTIMAL if miss < 1e-7 else Status.FAILED, point[:width], duals)
        idle = 0 if miss < 0.9 * best else idle + 1
        best = min(best, miss)
        if miss < 1e-10 or idle > (3 if best < 1e-7 else 3 * PATIENCE):
            break
        if time.monotonic() > deadline:
            return Result(Status.TIME_LIMIT)

        curvature = 1 / (hessian + on_columns(price / gap) + least_curvature * unit / size)
        system.prepare(curvature, np.zeros(height))

        def direction(wanted: Floats) -> tuple[Floats, Floats, Floats, Floats, float]:
            """The Newton step towards ``gap * price = wanted``, and how far it may be taken."""
            push = on_columns(sign * (wanted / gap - price)) - dual  # noqa: B023
            move, step = curvature * push, np.zeros(height)  # noqa: B023
            for _ in range(2):  # the second pass refines the first
                more = system.solve(primal - whole.matrix @ move, scales, 0.0)  # noqa: B023
                step, move = step + more, move + curvature * (system.transposed @ more)  # noqa: B023
            widen = sign * move[column]
            raise_by = (wanted - price * widen) / gap - price  # noqa: B023
            fastest = max((-widen / gap).max(initial=0), (-raise_by / price).max(initial=0))  # noqa: B023
            return move, step, widen, raise_by, min(1.0, 0.995 / max(fastest, 1e-300))

        _, _, widen, raise_by, length = direction(np.zeros(len(gap)))
        reached = (gap + length * widen) @ (price + length * raise_by) / max(len(gap), 1)
        centring = max((reached / mean) ** 3, 1e-3) if mean > 0 else 0.0
        wanted = centring * mean - length * widen * raise_by
        move, step, widen, raise_by, length = direction(wanted)
        point, duals = point + length * move, duals + length * step
        gap, price = gap + length * widen, price + length * raise_by
        if length < 1e-10 or not np.abs(duals).max(initial=0) < 1e100:
            break
    return kept
