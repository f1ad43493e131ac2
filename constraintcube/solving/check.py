"""Check an answer against the problem itself, whatever the solver said of it."""

import numpy as np

from ..linear.arrays import EPS, Floats
from ..linear.polytope import Polytope
from .program import Entropy, Program, Result, Squares

FEASIBLE = 1e-7  # how far a row may be off, relative to the sizes of its terms
OPTIMAL = 1e-5  # how far a value may be from the one that the duals imply, relative to its size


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

    # The conditions of Karush, Kuhn and Tucker: only a row at its limit may push, and each
    # column must sit where the pushes on it and its own objective balance.
    slack = np.where(result.duals > 0, activity - polytope.row_lower, polytope.row_upper - activity)
    duals = np.where(slack <= OPTIMAL * scales + polytope.error, result.duals, 0.0)
    push = polytope.matrix.T @ duals
    floor = min(1.0, scales.max(initial=1.0))
    allowed = np.abs(point)  # worked on in place: there may be ten million columns
    np.maximum(allowed, floor, out=allowed)
    allowed *= OPTIMAL
    if isinstance(distance := program.distance, Entropy):
        wanted = np.exp(np.minimum(push, 300, out=push), out=push)
        wanted *= distance.centre
    else:
        pushes = polytope.sizes.T @ np.abs(duals)
        if isinstance(distance, Squares):
            curved = distance.weight > 0
            weight = np.where(curved, distance.weight, np.inf)
            wanted = distance.centre + push / weight
            allowed += 64 * EPS * (pushes / weight + np.abs(distance.centre))
            noise = OPTIMAL * floor * weight.min() + 64 * EPS * scales.max(initial=0) * weight.min()
        else:
            curved, wanted, noise = np.zeros(len(point), dtype=bool), point, 0.0
            push = push - (0.0 if program.cost is None else program.cost)
        # A column with no curvature goes as far as it is pushed, if it is pushed at all.
        pushed = np.abs(push) > 0.1 * OPTIMAL * pushes.max(initial=0) + noise + 1e-12
        wanted = np.where(curved, wanted, np.where(pushed, np.copysign(np.inf, push), point))
    off = wanted.clip(polytope.lower, polytope.upper, out=wanted)
    off = np.abs(np.subtract(off, point, out=off), out=off)
    if (off > allowed).any():
        return f"its answer is not optimal: a value is off by {off[np.argmax(off / allowed)]:.1e}"
    return None
