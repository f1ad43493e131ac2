"""Let some figures leave the intervals wanted for them, by as little as a norm allows."""

from dataclasses import dataclass

import numpy as np

from ..linear.arrays import EPS, Floats, Ints, Mask, mask_of, selection_matrix
from ..linear.system import EXACT, System
from ..solving.engine import Engine
from ..solving.minimise import Optimum, minimise
from ..solving.program import Kind, Program, Squares
from .iis import is_feasible

PUSHED = 1e-6  # a reduced cost this far below the largest is rounding


@dataclass(frozen=True)
class Targets:
    """Figures, the interval wanted for each, and what it costs to leave it."""

    figures: Ints
    lower: Floats
    upper: Floats
    weight: Floats

    def granted(self, system: System) -> System:
        """The system in which the wish holds in full."""
        return system.limited(self.figures, self.lower, self.upper)


@dataclass(frozen=True)
class Relaxation:
    """The best compromises, as a system, and one value for every figure that meets it."""

    system: System
    witness: Floats | None = None


def minimise_violation(
    start: Relaxation, wish: Targets, engine: Engine, *, squares: bool
) -> Relaxation:
    """Narrow a system to the points that come closest to a wish.

    Each wished figure is split into a part within the wanted interval and a residual d, and the
    weighted sum of d^2, or of |d| = d+ + d-, is minimised. By complementary slackness the best
    points are those in which every column with a reduced cost stays at its limit, so they are
    described by intervals again, and no later stage can trade against this one.
    """
    system, figures, count = start.system, wish.figures, start.system.count
    base = wish.granted(system).sparse_form(repeats=False).polytope
    down, up = _room(system.lower[figures], wish.lower), _room(system.upper[figures], wish.upper)
    if squares:
        owner, low, high = figures, down, up
        zeros = np.zeros(count + len(figures))
        objective = {"distance": Squares(zeros, np.append(np.zeros(count), wish.weight))}
    else:
        owner = np.tile(figures, 2)
        low, high = np.append(0 * wish.weight, down), np.append(up, 0 * wish.weight)
        objective = {"cost": np.concatenate([np.zeros(count), wish.weight, -wish.weight])}  # type: ignore[dict-item]
    polytope = base.with_columns(base.matrix @ selection_matrix(owner, count).T, low, high)
    program = Program(polytope, **objective)  # type: ignore[arg-type]

    witness = start.witness
    if witness is not None:
        inside = witness.clip(base.lower, base.upper)
        witness = np.append(inside, (witness - inside)[owner].clip(low, high))
    optimum = minimise(program, engine.for_side(Kind.SQUARES if squares else Kind.LINEAR), witness)

    def per_figure(columns: Floats) -> Floats:
        return columns[:count] + np.bincount(owner, columns[count:], count)

    cells = per_figure(optimum.point)[: system.cells]
    values = system.values(cells.clip(system.lower[: system.cells], system.upper[: system.cells]))
    residuals = optimum.point[count:]
    bent = np.abs(residuals) > (noise_in(values) + system.roundoff)[owner]
    narrowed = wish.granted(system)
    # The roundoff of a large total may have been passed on to a small one.
    slight = np.abs(residuals).max() <= 64 * (EPS * np.abs(values) + system.roundoff).max()
    if bent.any() and slight and start.witness is None and is_feasible(narrowed, engine):
        return Relaxation(narrowed)
    if bent.any():
        to_lower, to_upper = _held(program, optimum)
        lower, upper = np.append(narrowed.lower, low), np.append(narrowed.upper, high)
        if squares:  # the residuals are the same at every best point
            lower[count:] = upper[count:] = np.where(bent, residuals, 0.0)
            to_lower[count:] = to_upper[count:] = False
            to_lower[owner[bent]], to_upper[owner[bent]] = residuals[bent] < 0, residuals[bent] > 0
        lower, upper = _closed(lower, upper, to_lower, to_upper, optimum)
        narrowed = system.limited(np.arange(count), per_figure(lower), per_figure(upper))
    cells = values[: system.cells]
    values = system.values(cells.clip(narrowed.lower[: len(cells)], narrowed.upper[: len(cells)]))
    return Relaxation(narrowed.admitting(values), values)


def noise_in(values: Floats) -> Floats:
    """How much of a residual that should be zero a solver may leave."""
    sizes = np.abs(values)
    return np.maximum(np.minimum(1e-8 * sizes, 1e-6), 64 * EPS * sizes) + 1e-9 * min(
        1.0, sizes.max(initial=0) or 1.0
    )


def violated_figures(original: System, settled: System, values: Floats) -> Mask:
    """Which figures were let out of their intervals, and did leave them."""
    gap = np.maximum(original.lower - values, values - original.upper)
    let_out = (settled.lower < original.lower) | (settled.upper > original.upper)
    # A soft total that was met in real numbers may still be missed in whole ones.
    let_out |= (original.level > EXACT) & (gap > 1e-6 * np.abs(values))
    return let_out & (gap > noise_in(values) + original.roundoff)


def _room(limit: Floats, wanted: Floats) -> Floats:
    """How far a figure may go past one end of the interval wanted; nowhere, past no end."""
    return np.subtract(limit, wanted, out=np.zeros(len(limit)), where=np.isfinite(wanted))


def _held(program: Program, optimum: Optimum) -> tuple[Mask, Mask]:
    """The columns that their reduced cost holds down, and those that it holds up."""
    small, columns = optimum.pinned.polytope, optimum.pinned.columns
    cost = np.zeros(len(columns)) if program.cost is None else program.cost[columns]
    reduced = cost - small.matrix.T @ optimum.duals
    sizes = np.abs(cost) + small.sizes.T @ np.abs(optimum.duals)
    floor = 0.0 if program.cost is not None else PUSHED * sizes.max(initial=0)
    pushed = np.abs(reduced) > PUSHED * sizes + floor
    point, width = optimum.point[columns], len(optimum.point)
    near = 1e-7 * np.maximum(np.abs(point), min(1.0, np.abs(point).max(initial=0)))
    down = pushed & (reduced > 0) & (point - small.lower <= near)
    up = pushed & (reduced < 0) & (small.upper - point <= near)
    return mask_of(columns[down], width), mask_of(columns[up], width)


def _closed(
    lower: Floats, upper: Floats, down: Mask, up: Mask, optimum: Optimum
) -> tuple[Floats, Floats]:
    """The limits, with held columns fixed at the limit that presolve left them."""
    small, columns = optimum.pinned.polytope, optimum.pinned.columns
    least, most = optimum.point.copy(), optimum.point.copy()
    least[columns], most[columns] = small.lower, small.upper
    value = np.where(down, least, most).clip(lower, upper)
    held = (down | up) & np.isfinite(value)
    return np.where(held, value, lower), np.where(held, value, upper)
