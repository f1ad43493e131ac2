"""Verify a solver's answer against the KKT conditions, and refine one that falls short.

General solvers stop at a tolerance relative to the whole objective, which leaves small cells
inexact. The remedy is iterative refinement: a Newton step, posed to the same solver as a
least-squares problem in which every number is small.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..linear.arrays import EPS, Floats, with_data
from ..linear.polytope import Polytope
from ..linear.tolerances import ACTIVE_DUAL, ACTIVE_SLACK, FEASIBLE, OPTIMAL
from .program import Entropy, Program, Result, Squares, Status

TRUST_RADIUS = 30  # of a refinement step, in multiples of the error that shows


def row_scales(polytope: Polytope, point: Floats, activity: Floats) -> Floats:
    """The size of each row's terms. Rows far below 1 are judged as if they were near it."""
    plain = polytope.sizes is polytope.matrix and point.min(initial=0) >= 0
    sizes = activity if plain else polytope.sizes @ np.abs(point)
    return np.maximum(sizes, min(1.0, sizes.max(initial=0) or 1.0))


def relative_excess(polytope: Polytope, point: Floats) -> float:
    """The worst violation of a row, relative to its terms."""
    activity = polytope.matrix @ point
    return float((polytope.excess(activity) / row_scales(polytope, point, activity)).max(initial=0))


def find_fault(program: Program, result: Result) -> str | None:
    """What is wrong with a point that lies within the columns' limits, or None."""
    polytope, point = program.polytope, result.point
    if not np.isfinite(point).all():
        return "its answer is not finite"
    activity = polytope.matrix @ point
    scales = row_scales(polytope, point, activity)
    if (worst := (polytope.excess(activity) / scales).max(initial=0)) > FEASIBLE:
        return f"its answer misses a constraint by {worst:.1e} of its size"
    if program.integer is not None:
        return None
    if result.duals is None or not np.isfinite(result.duals).all():
        return "it gave no duals by which to check its answer"

    # Complementary slackness: only a row at its limit may have a dual. Stationarity: each column
    # minimises its own term of the Lagrangian, given the gradient A'y.
    slack = np.where(result.duals > 0, activity - polytope.row_lower, polytope.row_upper - activity)
    duals = np.where(slack <= OPTIMAL * scales + polytope.error, result.duals, 0.0)
    gradient = polytope.matrix.T @ duals
    least = min(1.0, scales.max(initial=1.0))
    allowed = np.abs(point)  # worked on in place: there may be ten million columns
    np.maximum(allowed, least, out=allowed)
    allowed *= OPTIMAL
    if isinstance(distance := program.distance, Entropy):
        wanted = np.exp(np.minimum(gradient, 300, out=gradient), out=gradient)
        wanted *= distance.centre
    else:
        terms = polytope.sizes.T @ np.abs(duals)
        if isinstance(distance, Squares):
            curved = distance.weight > 0
            weight = np.where(curved, distance.weight, np.inf)
            wanted = distance.centre + gradient / weight
            allowed += 64 * EPS * (terms / weight + np.abs(distance.centre))
            noise = OPTIMAL * least * weight.min() + 64 * EPS * scales.max(initial=0) * weight.min()
        else:
            curved, wanted, noise = np.zeros(len(point), dtype=bool), point, 0.0
            gradient = gradient - (0.0 if program.cost is None else program.cost)
        # A column with no curvature lies at a limit, unless its reduced cost is zero.
        priced = np.abs(gradient) > 0.1 * OPTIMAL * terms.max(initial=0) + noise + 1e-12
        wanted = np.where(curved, wanted, np.where(priced, np.copysign(np.inf, gradient), point))
    off = wanted.clip(polytope.lower, polytope.upper, out=wanted)
    off = np.abs(np.subtract(off, point, out=off), out=off)
    if (off > allowed).any():
        return f"its answer is not optimal: a value is off by {off[np.argmax(off / allowed)]:.1e}"
    return None


def refine(program: Program, rough: Result, solve: Callable[[Program], Result]) -> Result | None:
    """A rough answer after one Newton step; None unless the objective is strictly convex."""
    distance, polytope = program.distance, program.polytope
    if distance is None or (isinstance(distance, Squares) and not distance.weight.all()):
        return None
    if rough.duals is None:
        return None
    step = polytope.shifted(rough.point)
    # Active rows are held at their limits, and their part of the gradient moves into the centre.
    limit = np.where(rough.duals > 0, step.row_lower, step.row_upper)
    sizes = polytope.sizes @ np.abs(rough.point)
    active = (np.abs(rough.duals) > ACTIVE_DUAL) & (np.abs(limit) <= ACTIVE_SLACK * sizes)
    held = (step.row_lower == step.row_upper) | active
    # What is left of an equation that holds is roundoff, on which repeated totals disagree.
    if relative_excess(polytope, rough.point) <= FEASIBLE:
        limit[np.abs(limit) <= FEASIBLE * sizes.clip(1)] = 0
    low, high = np.where(held, limit, step.row_lower), np.where(held, limit, step.row_upper)
    duals = np.where(held, rough.duals, 0.0)
    gradient = polytope.matrix.T @ duals
    if isinstance(distance, Entropy):
        wanted = distance.centre * np.exp(gradient.clip(-300, 300))
        unit = np.sqrt(np.maximum(wanted.clip(max=polytope.upper), rough.point).clip(1e-8))
    else:
        wanted, unit = distance.centre + gradient / distance.weight, distance.weight**-0.5

    centre, lower, upper = (wanted - rough.point) / unit, step.lower / unit, step.upper / unit
    matrix = with_data(step.matrix, step.matrix.data * unit[step.matrix.indices])
    spans = (step.sizes @ unit).clip(1e-300)
    reach = (
        TRUST_RADIUS
        * np.abs(np.append(centre.clip(lower, upper), np.clip(0, low, high) / spans)).max()
    )
    if not 0 < reach < 1e100:  # a solver that diverged leaves nothing to correct
        return None
    small = replace(
        step,
        matrix=matrix,
        row_lower=np.where(low < -reach * spans, -np.inf, low),
        row_upper=np.where(high > reach * spans, np.inf, high),
        lower=lower.clip(-TRUST_RADIUS * reach),
        upper=upper.clip(max=TRUST_RADIUS * reach),
    )
    squares = Squares(centre.clip(-reach, reach), np.ones(len(unit)))
    found = solve(Program(small, distance=squares))
    if found.point is None or found.duals is None:
        return None
    point = (rough.point + found.point * unit).clip(polytope.lower, polytope.upper)
    return Result(Status.OPTIMAL, point, duals + found.duals)
