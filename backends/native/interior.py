"""A primal-dual interior-point method, with Mehrotra's predictor and corrector.

It costs more than Newton on the dual where few limits are reached, but is indifferent to how many
are. Each block that shares no row with the others follows its own central path, or all would move
at the pace of whichever is hardest just then.
"""

import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from constraintcube.linear.arrays import Floats, absolute, dot, mask_of, matrix_of, sums_by
from constraintcube.linear.blocks import find_blocks
from constraintcube.linear.polytope import Polytope
from constraintcube.solving.program import Entropy, Result, Squares, Status

from .newton import STEPS
from .normal_equations import NormalEquations

PATIENCE = 30  # steps without progress; from a prior that is far off, the first are all short
ROUGH = 1e-3


class Step(NamedTuple):
    """A change in each part of the iterate, and how much of it keeps each block inside."""

    point: Floats
    duals: Floats
    slack: Floats
    multiplier: Floats
    length: Floats


def interior_point(
    system: NormalEquations,
    polytope: Polytope,
    distance: Entropy | Squares,
    deadline: float,
    steps: int = STEPS,
) -> Iterator[Result]:
    """Solve from a cold start: first a rough answer, and then the best that can be had.

    The last digits come slowly where a cell only just reaches its limit, so the rough answer is
    often the better start for another method. A result has a point and duals even when it failed.
    """
    iterate, width = _Iterate(system, polytope, distance), polytope.shape[1]
    best, lowest, stalled = np.inf, np.inf, 0
    kept = Result(Status.FAILED, iterate.point[:width], iterate.duals)
    for _ in range(steps):
        miss, mean = iterate.measure()
        if not np.isfinite(miss + mean):
            break
        if miss <= best:
            status = Status.OPTIMAL if miss < 1e-7 else Status.FAILED
            kept = Result(status, iterate.point[:width], iterate.binding_duals())
        if miss < 1e-10:
            break
        if miss < ROUGH <= best:
            yield kept
        stalled = (
            0 if miss < 0.9 * best or (best > 1e-5 and 1e-30 < mean < 0.9 * lowest) else stalled + 1
        )
        best, lowest = min(best, miss), min(lowest, mean)
        if stalled > (3 if best < 1e-5 else PATIENCE):
            break
        if time.monotonic() > deadline:
            kept = Result(Status.TIME_LIMIT)
            break
        iterate.advance(refine=best < ROUGH or stalled > 0)
    yield kept


class _Iterate:
    """The iterate. Each finite limit has a slack, sign * (x - limit), and a multiplier."""

    def __init__(
        self, system: NormalEquations, polytope: Polytope, distance: Entropy | Squares
    ) -> None:
        # A row with two different limits gets a slack column, so that every row is an equation.
        height, self._width = polytope.shape
        is_ranged = polytope.row_lower < polytope.row_upper
        self._ranged = ranged = np.flatnonzero(is_ranged)
        slacks = matrix_of(ranged, np.arange(len(ranged)), -1.0, (height, len(ranged)))
        equations = polytope.with_columns(
            slacks, polytope.row_lower[ranged], polytope.row_upper[ranged]
        )
        self._equations, self._distance = equations, distance
        self._totals = np.where(is_ranged, 0.0, polytope.row_lower)
        self._system, system.direct = system, True
        self._transposed = equations.matrix.T.tocsr()
        self._sizes_by_column = absolute(self._transposed)
        self._matrix, self._sizes = self._transposed.T, self._sizes_by_column.T
        below, above = (
            np.flatnonzero(np.isfinite(end)) for end in (equations.lower, equations.upper)
        )
        blocks, self._row_block, self._column_block = find_blocks(equations.matrix)
        order = np.argsort(self._column_block[np.append(below, above)], kind="stable")
        self._column = column = np.append(below, above)[order]
        self._sign = np.where(order < len(below), 1.0, -1.0)
        self._limits = np.bincount(self._column_block[column], minlength=blocks)
        self._limited = np.flatnonzero(self._limits)
        self._starts = (np.cumsum(self._limits) - self._limits)[self._limited]

        # A column's scale is its share of what its rows lack at the centre.
        centre = distance.centre.clip(polytope.lower, polytope.upper)
        point = np.append(centre, (polytope.matrix @ centre)[ranged]).clip(
            equations.lower, equations.upper
        )
        lack = np.abs(self._totals - equations.matrix @ point) / equations.sizes.sum(axis=1).clip(
            1e-300
        )
        scale = equations.sizes.T @ lack + np.abs(point)
        self._unit = min(1.0, scale.max()) or 1.0
        margin = np.minimum(scale + self._unit, (equations.upper - equations.lower) / 2)
        self.point = point.clip(equations.lower + margin, equations.upper - margin)
        limit = np.append(equations.lower[below], equations.upper[above])[order]
        self.slack = np.maximum(self._sign * (self.point[column] - limit), 1e-14 * margin[column])
        self.duals = np.zeros(height)
        gradient, hessian = self._derivatives()
        gradient_size = np.abs(gradient) + hessian * margin
        self._least_gradient = (
            gradient_size[gradient_size > 0].min() if gradient_size.any() else 1.0
        )
        # A limit may have to balance the gradient of any column in its block.
        work = sums_by(self._column_block, gradient_size * margin, blocks) / np.maximum(
            self._limits, 1
        )
        self.multiplier = self._on_limits(work + self._least_gradient * self._unit) / self.slack
        # Columns with neither curvature nor limits would make the system singular.
        self._regularisation = 1e-9 * (hessian[hessian > 0].min() if hessian.any() else 1.0)

    @np.errstate(all="ignore")  # on a program with no solution the iterates run off to infinity
    def measure(self) -> tuple[float, float]:
        """Find the residuals. Returns the worst in relative terms, and the mean complementarity."""
        equations, column = self._equations, self._column
        gradient, self._hessian = self._derivatives()
        self._primal = self._totals - self._matrix @ self.point
        dual_terms = self._transposed @ self.duals + self._on_columns(self._sign * self.multiplier)
        self._dual = gradient - dual_terms
        sizes = np.abs(self.point)
        self._scales = np.maximum(self._sizes @ sizes, self._unit)
        term_sizes = np.abs(gradient) + self._sizes_by_column @ np.abs(self.duals)
        term_sizes += min(self._least_gradient, 1)
        room = self.slack / np.maximum(sizes.take(column), self._unit)
        apart = np.minimum(room, self.multiplier / term_sizes.take(column))
        self._active = apart == room
        self._converged = self._by_block(np.maximum, apart) < 1e-11
        miss = max(
            ((np.abs(self._primal) - equations.error) / self._scales).max(initial=0),
            np.abs(self._dual / term_sizes).max(),
            apart.max(initial=0),
        )
        return float(miss), dot(self.slack, self.multiplier) / max(len(self.slack), 1)

    def binding_duals(self) -> Floats:
        """The duals, with zero for the rows that are not active."""
        slacks = np.flatnonzero(self._column >= self._width)
        active = self._column[slacks[self._active[slacks]]] - self._width
        duals = self.duals.copy()
        duals[self._ranged[~mask_of(active, len(self._ranged))]] = 0.0
        return duals

    @np.errstate(all="ignore")
    def advance(self, *, refine: bool) -> None:
        """Take one step, from the residuals last measured."""
        barrier = self._on_columns(self.multiplier / self.slack)
        self._curvature = 1 / (self._hessian + barrier + self._regularisation)
        of_slacks = np.zeros(len(self.duals))
        of_slacks[self._ranged] = self._curvature[self._width :]
        self._system.prepare(self._curvature[: self._width], of_slacks)
        trial = self._newton_step(np.zeros(len(self.slack)), refine=False)
        length, mean = self._on_limits(trial.length), self._mean(self.slack * self.multiplier)
        ahead = (self.slack + length * trial.slack) * (self.multiplier + length * trial.multiplier)
        centring = (self._mean(ahead) / mean) ** 3
        # A block that has converged waits, for to go on would only spoil its equations.
        centring = np.where(self._converged, 1.0, np.fmax(centring, 1e-3))
        step = self._newton_step(
            self._on_limits(centring * mean) - length * trial.slack * trial.multiplier,
            refine=refine,
        )
        length = self._on_limits(step.length)
        self.point = self.point + step.length.take(self._column_block) * step.point
        self.duals = self.duals + step.length.take(self._row_block) * step.duals
        self.slack = self.slack + length * step.slack
        self.multiplier = self.multiplier + length * step.multiplier

    def _newton_step(self, wanted: Floats, *, refine: bool) -> Step:
        """The Newton step towards ``slack * multiplier = wanted``."""
        slack, multiplier = self.slack, self.multiplier
        right = self._on_columns(self._sign * (wanted / slack - multiplier)) - self._dual
        move, duals = self._curvature * right, np.zeros(len(self.duals))
        for _ in range(1 + refine):
            more = self._system.solve(self._primal - self._matrix @ move, self._scales, 0.0)
            duals, move = duals + more, move + self._curvature * (self._transposed @ more)
        d_slack = self._sign * move.take(self._column)
        d_multiplier = (wanted - multiplier * d_slack) / slack - multiplier
        fastest = -self._by_block(
            np.minimum, np.minimum(d_slack / slack, d_multiplier / multiplier)
        )
        return Step(move, duals, d_slack, d_multiplier, 0.99 / np.maximum(fastest, 0.99))

    def _by_block(self, combine: np.ufunc, of_limits: Floats) -> Floats:
        """One value for each block from those of its limits, or 0 if it has none."""
        combined = np.zeros(len(self._limits))
        combined[self._limited] = combine.reduceat(of_limits, self._starts)
        return combined

    def _mean(self, of_limits: Floats) -> Floats:
        return self._by_block(np.add, of_limits) / np.maximum(self._limits, 1)

    def _on_limits(self, of_blocks: Floats) -> Floats:
        return np.repeat(of_blocks, self._limits)

    def _derivatives(self) -> tuple[Floats, Floats]:
        gradient, hessian = np.zeros((2, len(self.point)))
        own, distance = slice(self._width), self._distance
        if isinstance(distance, Entropy):
            x = np.maximum(self.point[own], 1e-150)
            gradient[own], hessian[own] = np.log(x / distance.centre), 1 / x
        else:
            gradient[own] = distance.weight * (self.point[own] - distance.centre)
            hessian[own] = distance.weight
        return gradient, hessian

    def _on_columns(self, values: Floats) -> Floats:
        return sums_by(self._column, values, len(self.point))
