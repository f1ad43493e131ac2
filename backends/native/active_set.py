"""Least squares on differences, by a primal-dual active-set method.

An objective such as Denton's arrives with an auxiliary column for each difference, and no weight
on the cells. Substituting those columns away leaves |D x - t|^2 / 2, whose Hessian D'D is
tridiagonal for each series. Each round solves that program with the limits of a working set held
as equations, then adds the limits that are broken and drops those whose multiplier has the wrong
sign (Hintermüller, Ito and Kunisch, 2002). A few rounds suffice as a rule. Where they make no
progress, a sequence of growing penalties finds the working set.
"""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import connected_components

from constraintcube.linear.arrays import (
    EPS,
    Floats,
    Ints,
    Mask,
    Matrix,
    absolute,
    dot,
    mask_of,
    scaled_rows,
    selection_matrix,
    squared,
    sums_by,
    take_columns,
    with_data,
)
from constraintcube.linear.blocks import find_blocks
from constraintcube.linear.polytope import Polytope
from constraintcube.linear.tolerances import NEWTON_RELATIVE
from constraintcube.solving.program import Result, Squares, Status

from .kkt import KktSystem
from .newton import aim

PATIENCE = 2  # rounds in which the changes to the working set may fail to grow fewer
PENALTIES = 10.0 ** np.arange(-1, 8)  # beside a Hessian whose diagonal is 1
NEWTON_STEPS = 30  # for each penalty
REFINEMENTS = 8  # rounds on one working set; each gains several digits unless the rows conflict
FEW_SERIES = 30  # in one block; up to here a factor of the whole system is cheap
FEW_PIECES = 12  # of series, in one total over time
FINE = 1e-7  # the fall in the residual that the regularisation lets one round reach
ROUGH = 1e-3  # the fall in the residual that is enough while the working set still changes
STATIONARY = 1e-9  # the gradient that may be left, relative to the values of its series
SETTLED = 1e-5  # the last step, likewise; each is a thousandth of the one before, or less
BALANCED = 1e-7  # the gradient again, relative to the largest force; the core's check allows 1e-6


def solve_differences(polytope: Polytope, distance: Squares, deadline: float) -> Result | None:
    """The optimum; or None if the objective is of another form, or the method does not converge."""
    matrix, weighted = polytope.matrix, distance.weight > 0
    auxiliary, cells = np.flatnonzero(weighted), np.flatnonzero(~weighted)
    if not 0 < len(cells) <= 2 * len(auxiliary):
        return None
    if np.isfinite(polytope.lower[auxiliary]).any() or np.isfinite(polytope.upper[auxiliary]).any():
        return None
    by_column = take_columns(matrix, auxiliary).tocsc()
    ties, factor = by_column.indices, by_column.data
    tied = mask_of(ties, polytope.shape[0])
    if (np.diff(by_column.indptr) != 1).any() or np.count_nonzero(tied) < len(ties):
        return None
    if (
        np.diff(matrix.indptr)[ties].max() > 3
        or (polytope.row_lower < polytope.row_upper)[ties].any()
    ):
        return None

    # A tie a'x + e d = b gives d = (b - a'x) / e.
    over_cells, total = polytope.columns(cells), polytope.row_lower[ties]
    links, centre = over_cells.matrix[ties], distance.centre[auxiliary]
    if 2 * np.count_nonzero(mask_of(links.indices, len(cells))) < len(cells):
        return None  # most cells are in no difference
    root = np.sqrt(distance.weight[auxiliary])
    terms, target = scaled_rows(links, -root / factor), root * (centre - total / factor)
    result = _ActiveSet(terms, target, over_cells.rows(~tied), deadline).solve()
    if result is None or result.point is None:
        return result
    point, duals = np.empty(len(weighted)), np.empty(len(tied))
    point[cells], point[auxiliary] = result.point, (total - links @ result.point) / factor
    duals[~tied], duals[ties] = result.duals, root**2 * (point[auxiliary] - centre) / factor
    return replace(result, point=point, duals=duals)


class _Limits:
    """Some intervals, and the ``side`` at which each is held: -1, 1, or 0 for neither."""

    def __init__(self, lower: Floats, upper: Floats) -> None:
        self.lower, self.upper, self.equal = lower, upper, lower == upper
        self.side = -self.equal.astype(np.int8)

    def imposed(self, values: Floats) -> Floats:
        """The values, with the held ones at their limits."""
        return np.where(self.side < 0, self.lower, np.where(self.side > 0, self.upper, values))

    def broken(self, values: Floats, tolerance: Floats | float = 0.0) -> Ints:
        """The side on which each value leaves its interval. An equation is always held."""
        above = (values > self.upper + tolerance) & ~self.equal
        side: Ints = above.astype(np.int8) - ((values < self.lower - tolerance) | self.equal)
        return side

    def update(self, values: Floats, tolerance: Floats, pulling: Mask) -> int:
        """Hold the broken limits and release the ``pulling`` ones. Returns how many changed."""
        kept = self.side * (self.equal | ~pulling)
        return self.hold(np.where(self.side == 0, self.broken(values, tolerance), kept))

    def hold(self, side: Ints) -> int:
        """Hold other limits. Returns how many changed."""
        changes, self.side = int(np.count_nonzero(side != self.side)), side
        return changes


class _ActiveSet:
    """Minimises |terms @ x - target|^2 / 2, scaled to a unit Hessian diagonal and unit rows."""

    def __init__(self, terms: Matrix, target: Floats, polytope: Polytope, deadline: float) -> None:
        curvature = sums_by(terms.indices, terms.data**2, polytope.shape[1])
        self._unit = unit = np.where(curvature > 0, curvature, curvature.max()) ** -0.5
        self._terms, self._target = _scaled_columns(terms, unit), target
        matrix = _scaled_columns(polytope.matrix, unit)
        self._length = length = np.sqrt(squared(matrix) @ np.ones(len(unit)))
        self._matrix = scaled_rows(matrix, 1 / length)
        self._sizes, self._error = absolute(self._matrix), polytope.error / length
        self._columns = _Limits(polytope.lower / unit, polytope.upper / unit)
        self._rows = _Limits(polytope.row_lower / length, polytope.row_upper / length)
        hessian = self._terms.T.tocsr() @ self._terms
        _, self._series = connected_components(hessian, connection="strong")
        self._periods = np.bincount(self._series)
        coupling = _coupling_rows(self._matrix, self._series)
        self._system = KktSystem(
            hessian, self._matrix, coupling, self._periods[self._series], deadline
        )
        self._deadline = deadline

    def solve(self) -> Result | None:
        """The optimum, or None if no working set was found."""
        origin = np.zeros(self._matrix.shape[1]), np.zeros(self._matrix.shape[0])
        result = self._exchange(*origin)
        return result or self._exchange(*self._penalise(*origin))

    def _exchange(self, point: Floats, duals: Floats) -> Result | None:
        """Exchange limits until the point is optimal, or until the changes stop growing fewer."""
        columns, rows, matrix = self._columns, self._rows, self._matrix
        changes, fewest, idle, refinements, best = 1, np.inf, 0, 0, np.inf
        while time.monotonic() <= self._deadline:
            if changes:
                point, duals = columns.imposed(point), duals * (rows.side != 0)
                self._prepare(np.inf)
                gradient, _, sizes = self._gradient(point, duals)
                activity, refinements, best = matrix @ point, 0, np.inf
                slack = np.zeros(len(duals))
            residual, reduction = rows.imposed(activity) - activity, FINE if refinements else ROUGH
            step, change = self._system.solve(-gradient, residual, slack / 8, reduction)
            point, duals, refinements = point + step, duals + change, refinements + 1

            gradient, allowed, sizes = self._gradient(point, duals)
            activity, scales = matrix @ point, self._sizes @ np.abs(point)
            scales = np.maximum(scales, 1e-3 * np.minimum(self._sizes @ sizes, 1 / self._length))
            slack = aim(scales * self._length) / self._length + 1e-200
            missed = np.abs(rows.imposed(activity) - activity)
            worst = (missed / slack).max(initial=0)
            # Once refining gains no more, the rows are as close as their roundoff lets them be.
            stalled, best = worst > best / 2, min(worst, best)
            met = worst <= 1 or (
                stalled and (missed <= NEWTON_RELATIVE * scales + self._error).all()
            )

            # Along a long series, a small gradient can hide a large error. A small step cannot.
            settled = refinements >= REFINEMENTS or (np.abs(step) <= SETTLED * sizes).all()

            # Rows have unit length, so a dual has the units of the gradient.
            changes = columns.update(point, 1e3 * EPS * sizes, columns.side * gradient > allowed)
            changes += rows.update(activity, slack, rows.side * duals > allowed.min())
            if changes:
                idle, fewest = 0 if changes < fewest else idle + 1, min(changes, fewest)
            elif met and settled and (np.abs(gradient) <= allowed)[columns.side == 0].all():
                return Result(Status.OPTIMAL, point * self._unit, duals / self._length)
            elif stalled and not met and refinements > 2:
                equations = not columns.side.any() and rows.equal[rows.side != 0].all()
                return Result(Status.INFEASIBLE) if equations else None
            if idle > PATIENCE or refinements > REFINEMENTS:
                return None
        return Result(Status.TIME_LIMIT)

    def _penalise(self, point: Floats, duals: Floats) -> tuple[Floats, Floats]:
        """Find a working set by Newton's method on a quadratic penalty for each broken limit.

        A line search keeps this from cycling, and penalties cannot contradict each other.
        """
        from scipy.optimize import brentq

        columns, rows, matrix = self._columns, self._rows, self._matrix
        for limits in (columns, rows):
            limits.hold(-limits.equal.astype(np.int8))
        for penalty in PENALTIES:
            for turn in range(NEWTON_STEPS):
                if time.monotonic() > self._deadline:
                    break
                activity = matrix @ point
                short = rows.imposed(activity) - activity
                duals = np.where(rows.equal, duals, penalty * short)
                gradient = self._gradient(point, duals)[0]
                gradient += penalty * (point - columns.imposed(point))
                self._prepare(penalty)
                step, change = self._system.solve(-gradient, short * rows.equal, 0 * short, FINE)
                moves, length = matrix @ step, 1.0
                # A new penalty keeps the last working set for one whole step, as does the first.
                if turn:
                    slope = self._slope(point, step, duals + change, penalty)
                    if slope(0.0) < 0 < slope(1.0):
                        length = brentq(slope, 0.0, 1.0, rtol=1e-3)
                point, duals = point + length * step, duals + length * change
                changes = columns.hold(columns.broken(point))
                changes += rows.hold(rows.broken(activity + length * moves))
                if not changes and length > 0.99:
                    break
        return point, duals

    def _slope(
        self, point: Floats, step: Floats, duals: Floats, penalty: float
    ) -> Callable[[float], float]:
        """The derivative of the penalised Lagrangian along a step, by the step's length."""
        columns, rows, moves = self._columns, self._rows, self._matrix @ step
        errors, rates = self._terms @ point - self._target, self._terms @ step
        linear = dot(errors, rates) - dot(duals * rows.equal, moves)
        values = np.append(point, self._matrix @ point)
        speeds = np.append(step, moves * ~rows.equal)
        lower, upper = np.append(columns.lower, rows.lower), np.append(columns.upper, rows.upper)
        ends = values, values + speeds
        near = np.flatnonzero((np.minimum(*ends) < lower) | (np.maximum(*ends) > upper))
        values, speeds, lower, upper = values[near], speeds[near], lower[near], upper[near]
        curvature = dot(rates, rates)

        def slope(length: float) -> float:
            moved = values + length * speeds
            outside = moved - moved.clip(lower, upper)
            return linear + length * curvature + penalty * dot(outside, speeds)

        return slope

    def _prepare(self, penalty: float) -> None:
        """Factorise, with a penalty on the held limits. Equations hold in any case."""
        damping = np.where(self._rows.side != 0, ~self._rows.equal / penalty, np.inf)
        self._system.prepare(np.where(self._columns.side != 0, penalty, 0.0), damping)

    def _gradient(self, point: Floats, duals: Floats) -> tuple[Floats, Floats, Floats]:
        """The Lagrangian's gradient, how much of it counts as zero, and the size of each series."""
        errors = self._terms @ point - self._target
        gradient = self._terms.T @ errors - self._matrix.T @ duals
        forces = absolute(self._terms).T @ np.abs(errors) + self._sizes.T @ np.abs(duals)
        sizes = (np.bincount(self._series, np.abs(point)) / self._periods)[self._series]
        largest = (forces / self._unit).max() * self._unit
        allowed = np.minimum(STATIONARY * (sizes + forces), BALANCED * largest)
        return gradient, allowed + 32 * EPS * (sizes + np.abs(point)), sizes


def _scaled_columns(matrix: Matrix, factors: Floats) -> Matrix:
    return with_data(matrix, matrix.data * factors.take(matrix.indices))


def _coupling_rows(matrix: Matrix, series: Ints) -> Mask:
    """The rows that would fill in a factor: totals across series, unless the series are few.

    Known cells cut a series into pieces, so a total over time may span a few "series" too.
    """
    by_series = absolute(matrix) @ selection_matrix(series, int(series.max()) + 1)
    spanned, cells = np.diff(by_series.indptr), np.diff(matrix.indptr)
    if np.bincount(find_blocks(by_series)[2]).max() <= FEW_SERIES:
        return np.zeros(len(cells), dtype=bool)
    coupling: Mask = (spanned > FEW_PIECES) | ((spanned > 1) & (spanned == cells))
    return coupling
