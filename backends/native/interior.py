"""A primal-dual interior-point method, with Mehrotra's predictor and corrector.

It costs more than Newton on the dual where few limits are reached, but is indifferent to how many
are.
"""

from __future__ import annotations

import time
from typing import NamedTuple

import numpy as np

from constraintcube.linear.arrays import Floats, matrix_of, sums_by
from constraintcube.linear.polytope import Polytope
from constraintcube.solving.program import Entropy, Result, Squares, Status

from .normal import NormalEquations

STEPS = 150
PATIENCE = 12


class Step(NamedTuple):
    """A change in each part of the iterate, and how much of it keeps the iterate inside."""

    point: Floats
    duals: Floats
    gap: Floats
    price: Floats
    length: float


@np.errstate(all="ignore")  # on a program with no solution the iterates run off to infinity
def interior_point(polytope: Polytope, distance: Entropy | Squares, deadline: float) -> Result:
    """Solve from a cold start. The result has a point and duals even when it failed."""
    path, width = _Path(polytope, distance), polytope.shape[1]
    best, lowest, idle = np.inf, np.inf, 0
    kept = Result(Status.FAILED, path.point[:width], path.duals)
    for _ in range(STEPS):
        miss, mean = path.measure(), _mean(path.gap * path.price)
        if not np.isfinite(miss + mean):
            break
        if miss <= best:
            kept = Result(
                Status.OPTIMAL if miss < 1e-7 else Status.FAILED, path.point[:width], path.duals
            )
        idle = 0 if miss < 0.9 * best or (best > 1e-5 and 1e-30 < mean < 0.9 * lowest) else idle + 1
        best, lowest = min(best, miss), min(lowest, mean)
        if miss < 1e-10 or idle > (3 if best < 1e-5 else PATIENCE):
            break
        if time.monotonic() > deadline:
            return Result(Status.TIME_LIMIT)
        path.advance(mean)
    return kept


def _mean(products: Floats) -> float:
    return float(products.sum()) / max(len(products), 1)


class _Path:
    """The iterate. Each finite limit has a gap, sign * (x - limit), and a price, both positive."""

    def __init__(self, polytope: Polytope, distance: Entropy | Squares) -> None:
        # A row with two different limits gets a slack column, so that every row is an equation.
        height, self._width = polytope.shape
        is_ranged = polytope.row_lower < polytope.row_upper
        ranged = np.flatnonzero(is_ranged)
        slacks = matrix_of(ranged, np.arange(len(ranged)), -1.0, (height, len(ranged)))
        whole = polytope.with_columns(
            slacks, polytope.row_lower[ranged], polytope.row_upper[ranged]
        )
        self._whole, self._distance = whole, distance
        self._totals = np.where(is_ranged, 0.0, polytope.row_lower)
        self._system = NormalEquations(whole.matrix)
        self._system.direct = True
        below, above = (np.flatnonzero(np.isfinite(end)) for end in (whole.lower, whole.upper))
        self._column = column = np.append(below, above)
        self._sign = np.repeat([1.0, -1.0], [len(below), len(above)])

        # A column's scale is its share of what its rows lack at the centre.
        centre = distance.centre.clip(polytope.lower, polytope.upper)
        point = np.append(centre, (polytope.matrix @ centre)[ranged]).clip(whole.lower, whole.upper)
        lack = np.abs(self._totals - whole.matrix @ point) / whole.sizes.sum(axis=1).clip(1e-300)
        scale = whole.sizes.T @ lack + np.abs(point)
        self._unit = min(1.0, scale.max()) or 1.0
        margin = np.minimum(scale + self._unit, (whole.upper - whole.lower) / 2)
        self.point = point.clip(whole.lower + margin, whole.upper - margin)
        limit = np.append(whole.lower[below], whole.upper[above])
        self.gap = np.maximum(self._sign * (self.point[column] - limit), 1e-14 * margin[column])
        self.duals = np.zeros(height)
        gradient, hessian = self._derivatives()
        force = np.abs(gradient) + hessian * margin
        self._least_force = force[force > 0].min() if force.any() else 1.0
        self.price = (force * margin).max(initial=self._least_force * self._unit) / self.gap
        # Columns with neither curvature nor limits would make the system singular.
        self._stiffness = 1e-9 * (hessian[hessian > 0].min() if hessian.any() else 1.0)

    def measure(self) -> float:
        """Find the residuals, and return the worst in relative terms."""
        whole, column = self._whole, self._column
        gradient, self._hessian = self._derivatives()
        self._primal = self._totals - whole.matrix @ self.point
        pushes = self._system.transposed @ self.duals + self._on_columns(self._sign * self.price)
        self._dual = gradient - pushes
        sizes = np.abs(self.point)
        self._scales = np.maximum(whole.sizes @ sizes, self._unit)
        forces = np.abs(gradient) + whole.sizes.T @ np.abs(self.duals) + min(self._least_force, 1)
        apart = np.minimum(
            self.gap / np.maximum(sizes[column], self._unit), self.price / forces[column]
        )
        return float(
            max(
                ((np.abs(self._primal) - whole.error) / self._scales).max(initial=0),
                np.abs(self._dual / forces).max(),
                apart.max(initial=0),
            )
        )

    def advance(self, mean: float) -> None:
        """Take one step, from the residuals last measured."""
        barrier = self._on_columns(self.price / self.gap)
        self._curvature = 1 / (self._hessian + barrier + self._stiffness)
        self._system.prepare(self._curvature, np.zeros(len(self.duals)))
        trial = self._towards(np.zeros(len(self.gap)), refine=False)
        gap, price = self.gap + trial.length * trial.gap, self.price + trial.length * trial.price
        centring = max((_mean(gap * price) / mean) ** 3, 1e-3) if mean > 0 else 0.0
        wanted = centring * mean - trial.length * trial.gap * trial.price
        step = self._towards(wanted, refine=True)
        self.point = self.point + step.length * step.point
        self.duals = self.duals + step.length * step.duals
        self.gap = self.gap + step.length * step.gap
        self.price = self.price + step.length * step.price

    def _towards(self, wanted: Floats, *, refine: bool) -> Step:
        """The Newton step towards ``gap * price = wanted``."""
        system, gap, price = self._system, self.gap, self.price
        push = self._on_columns(self._sign * (wanted / gap - price)) - self._dual
        move, duals = self._curvature * push, np.zeros(len(self.duals))
        for _ in range(1 + refine):
            more = system.solve(self._primal - system.matrix @ move, self._scales, 0.0)
            duals, move = duals + more, move + self._curvature * (system.transposed @ more)
        widen = self._sign * move[self._column]
        rise = (wanted - price * widen) / gap - price
        fastest = max(-(widen / gap).min(initial=0), -(rise / price).min(initial=0))
        return Step(move, duals, widen, rise, min(1.0, 0.99 / max(fastest, 1e-300)))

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
