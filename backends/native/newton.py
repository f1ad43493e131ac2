"""Newton's method on the dual of a separable, strictly convex program.

Given duals y, each column's best value has a closed form in z = A'y: ``centre * exp(z)`` for
entropy and ``centre + z / weight`` for squares, clipped to its limits. It remains to find the y
at which the rows hold, and the dual's Hessian is A D A' with D = dx/dz.
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np

from constraintcube.linear.arrays import EPS, Floats, dot
from constraintcube.linear.polytope import Polytope
from constraintcube.linear.tolerances import NEWTON_ABSOLUTE, NEWTON_RELATIVE
from constraintcube.solving.program import Entropy, Result, Squares, Status

from .normal_equations import NormalEquations

STEPS = 200
PATIENCE = 12  # steps without real progress before giving up
SMALL = 20_000  # entries below which steps are so cheap that more patience costs nothing
TINY = 1_000  # entries below which one step past the target is taken


def aim(scales: Floats, absolute: float = NEWTON_ABSOLUTE) -> Floats:
    """The target residual of rows of these sizes, as far as floating point can show it."""
    return np.maximum(np.minimum(0.1 * NEWTON_RELATIVE * scales, absolute), 16 * EPS * scales)


def dual_newton(
    system: NormalEquations,
    polytope: Polytope,
    distance: Entropy | Squares,
    duals: Floats,
    deadline: float,
    steps: int = STEPS,
    absolute: float = NEWTON_ABSOLUTE,
) -> Result:
    """Solve from the given duals. The result has a point and duals even when it failed."""
    matrix, low, high = system.matrix, polytope.row_lower, polytope.row_upper
    lower, upper, entropic = polytope.lower, polytope.upper, isinstance(distance, Entropy)
    ranged = np.flatnonzero(low < high)
    capped, plain = upper.min(initial=np.inf) < np.inf, polytope.sizes is polytope.matrix
    plain &= entropic or bool(lower.min(initial=0) >= 0)  # no term of any row is negative
    duals = np.where(np.isfinite(np.where(duals > 0, low, high)), duals, 0.0)
    # The state is x before clipping, or log(x / centre). It is updated rather than computed from
    # the duals, which may be large and cancel.
    state = system.transposed @ duals
    if isinstance(distance, Squares):
        rate = 1 / distance.weight
        state, diagonal = distance.centre + rate * state, system.squared @ rate + 1e-300

    def at(state: Floats) -> tuple[Floats, Floats]:
        """The columns before and after they are clipped to their limits."""
        free = distance.centre * np.exp(state.clip(-300, 300)) if entropic else state
        point = np.maximum(free, lower)
        return free, np.minimum(point, upper, out=point) if capped else point

    def overshoot(state: Floats, point: Floats, moves: Floats, dz: Floats, length: float) -> float:
        return dot(at(state + length * moves)[1] - point, dz)

    marquardt, smoothing, stalled = 0.1 if entropic else 0.01, 0.1, 0
    best, kept = np.inf, Result(Status.FAILED, at(state)[1], duals)
    best_mean = kept_worst = np.inf
    for _ in range(steps):
        free, point = at(state)
        activity, target = matrix @ point, low
        if len(ranged):
            # A row with a dual is held to the limit on the dual's side; any other, to the nearest.
            target = np.where(duals > 0, low, np.where(duals < 0, high, activity.clip(low, high)))
        residual = target - activity
        scales = np.maximum(activity if plain else polytope.sizes @ np.abs(point), np.abs(target))
        # Cells that are forced to zero only tend there, so rows of them need a least scale.
        scales = np.maximum(scales, 1e-3 * min(1.0, scales.max(initial=0)) + 1e-300)
        sizes = np.abs(residual)
        misses, shares = sizes / (aim(scales, absolute) + polytope.error / 4), sizes / scales
        worst, mean = misses.max(initial=0), np.log1p(misses).sum()
        acceptable = (sizes <= NEWTON_RELATIVE * scales + polytope.error).all()
        if worst <= 1:
            # One more step is cheap on a small table, and turns 66.4999999996 into 66.5.
            if best <= 1 or worst < 1e-5 or matrix.nnz > TINY:
                return Result(Status.OPTIMAL, point, duals)
        elif best <= 1:
            break
        stalled = 0 if worst < 0.7 * best or mean < 0.97 * best_mean else stalled + 1
        if (acceptable, -worst) > (kept.status is Status.OPTIMAL, -kept_worst):
            kept_worst = worst
            kept = Result(Status.OPTIMAL if acceptable else Status.FAILED, point, duals)
        best, best_mean = min(best, worst), min(best_mean, mean)
        if stalled >= (2 if acceptable else PATIENCE * (4 if matrix.nnz < SMALL else 1)):
            break
        if time.monotonic() > deadline:
            return Result(Status.TIME_LIMIT)

        if entropic:
            diagonal = np.maximum(system.squared @ point, np.abs(target))
            curvature = np.where(free == point, point, 0.0)
        else:
            # A column just past its limit will be back after a step, so it keeps some curvature.
            stride = rate * (system.squared_transposed @ (smoothing * sizes / diagonal)) + 1e-300
            curvature = rate * (stride / (stride + np.abs(free - point)))
        # Levenberg and Marquardt's damping, row by row: it bounds the step of a row that is far
        # off, whatever its size, and vanishes with the residual.
        damping = (marquardt * shares + 1e-14) * diagonal
        if len(ranged):
            held = duals[ranged]
            side = np.sign(np.where(held != 0, held, residual[ranged]))
            damping[ranged[side == 0]] = np.inf
        # In a stall, a large row that is met but for roundoff is left out, or it hands that
        # roundoff on to the small rows.
        if (
            stalled > 4
            and (failing := sizes > (slack := aim(scales, absolute) + polytope.error)).any()
        ):
            damping[~failing & (slack > 4 * sizes[failing].max())] = np.inf
        system.prepare(curvature, damping)
        step = system.solve(residual, scales, max(min(0.1, 10 * shares.max()), 0.3 / worst))
        if len(ranged):
            step[ranged] = np.where((held + step[ranged]) * side <= 0, -held, step[ranged])

        dz = system.transposed @ step
        moves, gain = dz if entropic else rate * dz, dot(step, residual)
        # Totals that repeat each other disagree by their roundoff, which no step can mend.
        futile = dot(np.abs(step), EPS * scales + polytope.error / 4)
        gain = max(gain - futile, min(gain, dot(curvature * dz, dz)))
        # Only entropy gains from a longer step, and it must not take a range's dual across zero.
        crossing = len(ranged) and (step[ranged] * side < 0).any()
        longest = 8.0 if entropic and not crossing else 1.0
        length = _step_length(partial(overshoot, state, point, moves, dz), gain, longest)
        # Both safeguards fade while whole steps succeed.
        marquardt = max(marquardt / 4, 1e-15) if length >= 1 else min(marquardt * 4, 1e4)
        smoothing = smoothing / 2 if length >= 1 else min(smoothing * 2, 0.3)
        duals, state = duals + length * step, state + length * moves
    return kept


def _step_length(overshoot: Callable[[float], float], gain: float, longest: float) -> float:
    """A length near which the dual stops rising: its slope is ``gain - overshoot``."""
    if not gain > 0:
        return 0.0
    short, long = 0.0, 1.0
    at_short, at_long = 0.0, overshoot(1.0)
    if at_long <= 1.5 * gain:
        # A cell that is forced to zero shrinks only by a factor of e in each whole step.
        while at_long < 0.7 * gain and long < longest and overshoot(2 * long) < gain:
            long *= 2
        return long
    for _ in range(30):
        share = min(max((gain - at_short) / (at_long - at_short), 0.2), 0.8)
        length = short + share * (long - short)
        at_length = overshoot(length)
        if abs(at_length - gain) <= 0.3 * gain:
            return length
        if at_length < gain:
            short, at_short = length, at_length
        else:
            long, at_long = length, at_length
    return short
