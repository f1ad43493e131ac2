"""Elastic programs: minimise a norm of the amounts by which figures miss their targets."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ..linear.arrays import EPS, Floats, Ints, Mask, mask_of, selection_matrix
from ..linear.propagation import Infeasible
from ..linear.system import EXACT, MEASURED, System
from ..linear.tolerances import REDUCED_COST_ZERO, VIOLATION_ABSOLUTE, VIOLATION_RELATIVE
from ..solving.engine import Engine
from ..solving.minimise import Optimum, minimise, presolve
from ..solving.program import Program, Squares
from .iis import is_feasible


@dataclass(frozen=True)
class Targets:
    """Figures, the interval wanted for each, and what it costs to leave it."""

    figures: Ints
    lower: Floats
    upper: Floats
    weight: Floats

    def imposed(self, system: System) -> System:
        """The system with the target intervals as hard bounds."""
        return system.limited(self.figures, self.lower, self.upper)


@dataclass(frozen=True)
class Relaxation:
    """The points of least violation, as a system, and one value for every figure that meets it."""

    system: System
    witness: Floats | None = None


def minimise_violation(
    start: Relaxation, targets: Targets, engine: Engine, *, squares: bool
) -> Relaxation:
    """Narrow a system to the points that come closest to the targets.

    Each target's figure is split into a part within the wanted interval and a residual d, and the
    weighted sum of d^2, or of |d| = d+ + d-, is minimised. By complementary slackness the best
    points are those in which every column with a reduced cost stays at its limit, so they are
    described by intervals again, and no later stage can trade against this one.
    """
    system, figures, count = start.system, targets.figures, start.system.count
    base = targets.imposed(system).sparse_form(repeats=False).polytope
    down, up = (
        _room(system.lower[figures], targets.lower),
        _room(system.upper[figures], targets.upper),
    )
    cost = distance = None
    if squares:
        owner, low, high = figures, down, up
        distance = Squares(np.zeros(count + len(owner)), np.append(np.zeros(count), targets.weight))
    else:
        owner = np.tile(figures, 2)
        low, high = np.append(0 * targets.weight, down), np.append(up, 0 * targets.weight)
        cost = np.concatenate([np.zeros(count), targets.weight, -targets.weight])
    polytope = base.with_columns(base.matrix @ selection_matrix(owner, count).T, low, high)
    program = Program(polytope, cost, distance)

    witness = start.witness
    if witness is not None:
        inside = witness.clip(base.lower, base.upper)
        witness = np.append(inside, (witness - inside)[owner].clip(low, high))
    optimum = minimise(program, engine.for_side(program.kind), witness)

    def per_figure(columns: Floats) -> Floats:
        return columns[:count] + np.bincount(owner, columns[count:], count)

    cells = per_figure(optimum.point)[: system.cells]
    values = system.values(cells.clip(system.lower[: system.cells], system.upper[: system.cells]))
    residuals = optimum.point[count:]
    violated = np.abs(residuals) > (noise_in(values) + system.roundoff)[owner]
    narrowed = targets.imposed(system)
    # The roundoff of a large total may have been passed on to a small one.
    slight = np.abs(residuals).max() <= 64 * (EPS * np.abs(values) + system.roundoff).max()
    if (
        violated.any()
        and slight
        and start.witness is None
        and is_feasible(narrowed, engine.unhurried())
    ):
        with suppress(Infeasible):  # the cell form, which is solved next, has its own roundoff
            presolve(narrowed.cell_form().polytope, engine.unhurried())
            return Relaxation(narrowed)
    if violated.any():
        to_lower, to_upper = _fixed_by_duals(program, optimum)
        lower, upper = np.append(narrowed.lower, low), np.append(narrowed.upper, high)
        if squares:  # the residuals are the same at every best point
            # Every measurement moves, some by as little as noise, and the totals count on it.
            violated |= (system.level[owner] == MEASURED) & (targets.lower == targets.upper)
            lower[count:] = upper[count:] = np.where(violated, residuals, 0.0)
            to_lower[count:] = to_upper[count:] = False
            to_lower[owner[violated]], to_upper[owner[violated]] = (
                residuals[violated] < 0,
                residuals[violated] > 0,
            )
        lower, upper = _fix_columns(lower, upper, to_lower, to_upper, optimum)
        narrowed = system.limited(np.arange(count), per_figure(lower), per_figure(upper))
    cells = values[: system.cells]
    values = system.values(cells.clip(narrowed.lower[: len(cells)], narrowed.upper[: len(cells)]))
    return Relaxation(narrowed.admitting(values), values)


def noise_in(values: Floats) -> Floats:
    """How much of a residual that should be zero a solver may leave."""
    sizes = np.abs(values)
    least = VIOLATION_RELATIVE / 10 * min(1.0, sizes.max(initial=0) or 1.0)
    noise = (VIOLATION_RELATIVE * sizes).clip(max=VIOLATION_ABSOLUTE)
    return np.maximum(noise, 64 * EPS * sizes) + least  # type: ignore[no-any-return]


def violated_figures(original: System, reconciled: System, values: Floats) -> Mask:
    """Which figures were let out of their intervals, and did leave them."""
    let_out = (reconciled.lower < original.lower) | (reconciled.upper > original.upper)
    if not let_out.any() and original.level.max(initial=EXACT) <= EXACT:
        return let_out
    gap = np.maximum(original.lower - values, values - original.upper)
    # A soft total that was met in real numbers may still be missed in whole ones.
    let_out |= (original.level > EXACT) & (gap > 1e-6 * np.abs(values))
    return let_out & (gap > noise_in(values) + original.roundoff)


def _room(limit: Floats, wanted: Floats) -> Floats:
    """How far a figure may go past one end of the interval wanted; nowhere, past no end."""
    return np.subtract(limit, wanted, out=np.zeros(len(limit)), where=np.isfinite(wanted))


def _fixed_by_duals(program: Program, optimum: Optimum) -> tuple[Mask, Mask]:
    """The columns that their reduced costs fix at the lower limit, and at the upper one."""
    small, columns = optimum.pinned.polytope, optimum.pinned.columns
    cost = np.zeros(len(columns)) if program.cost is None else program.cost[columns]
    reduced = cost - small.matrix.T @ optimum.duals
    sizes = np.abs(cost) + small.sizes.T @ np.abs(optimum.duals)
    noise = 0.0 if program.cost is not None else REDUCED_COST_ZERO * sizes.max(initial=0)
    nonzero = np.abs(reduced) > REDUCED_COST_ZERO * sizes + noise
    point, width = optimum.point[columns], len(optimum.point)
    near = 1e-7 * np.maximum(np.abs(point), min(1.0, np.abs(point).max(initial=0)))
    down = nonzero & (reduced > 0) & (point - small.lower <= near)
    up = nonzero & (reduced < 0) & (small.upper - point <= near)
    return mask_of(columns[down], width), mask_of(columns[up], width)


def _fix_columns(
    lower: Floats, upper: Floats, down: Mask, up: Mask, optimum: Optimum
) -> tuple[Floats, Floats]:
    """The limits, with held columns fixed at the limit that presolve left them."""
    small, columns = optimum.pinned.polytope, optimum.pinned.columns
    least, most = optimum.point.copy(), optimum.point.copy()
    least[columns], most[columns] = small.lower, small.upper
    value = np.where(down, least, most).clip(lower, upper)
    held = (down | up) & np.isfinite(value)
    return np.where(held, value, lower), np.where(held, value, upper)
