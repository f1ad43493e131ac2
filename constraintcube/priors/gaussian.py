"""The predictive distribution of the missing cells, and its conditioning on the totals.

Cross entropy moves every cell under a total in proportion to its size. But a cell between two
close neighbours in time is far surer than one with nothing known around it. For errors with
covariance S, the likeliest correction that meets A x = b is S A' (A S A')^-1 (b - A x). It need
not be exact, since the result is only a prior: the solver then meets the totals to the last digit.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, minres

from ..linear.arrays import Floats, Ints, Mask, Matrix, scaled_rows, squared
from ..linear.polytope import Polytope
from .base_models import AsinhTransform
from .config import CONFIG, check_time


@dataclass(frozen=True)
class PredictiveDistribution:
    """Each cell's median score and typical error, and how that error is made up."""

    scale: AsinhTransform
    centre: Floats
    spread: Floats
    own: Floats  # the part of the spread that no other cell shares
    shared: Matrix  # cells by groups: the parts that all the cells of a group share

    def __getitem__(self, cells: Ints | Mask) -> PredictiveDistribution:
        unit, centre, spread = self.scale[cells], self.centre[cells], self.spread[cells]
        return PredictiveDistribution(unit, centre, spread, self.own[cells], self.shared[cells])

    @classmethod
    def joined(cls, parts: list[PredictiveDistribution]) -> PredictiveDistribution:
        """The cells of several distributions, which share no errors with one another."""
        columns = [(b.scale.unit, b.centre, b.spread, b.own) for b in parts]
        unit, centre, spread, own = np.hstack(columns)
        shared = sparse.block_diag([predicted.shared for predicted in parts], format="csr")
        return cls(AsinhTransform(unit), centre, spread, own, shared)

    def within(self, lower: Floats, upper: Floats) -> PredictiveDistribution:
        """The distribution once each cell is known to lie in a range.

        A lower limit of 0 cuts nothing off: the scores beneath it stand for a true zero.
        """
        low = np.where(lower == 0, -np.inf, self.scale.forward(lower))
        centre, kept = truncate(self.centre, self.spread, low, self.scale.forward(upper))
        kept = kept.clip(1e-3, 1)
        shared = scaled_rows(self.shared, kept)
        spread, own = self.spread * kept, self.own * kept
        return PredictiveDistribution(self.scale, centre, spread, own, shared)


def truncate(centre: Floats, spread: Floats, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """The median of a bell curve cut to an interval, and the share of its width that is left.

    The curve is Student's with two degrees of freedom, whose tails are heavy enough for a range
    far from the centre and whose quantiles have a closed form: u = t / sqrt(1 + t^2) is uniform.
    """
    low, high = (np.clip((end - centre) / spread, -1e5, 1e5) for end in (lower, upper))
    low, high = low / np.hypot(1, low), high / np.hypot(1, high)
    shares = low + (high - low) * np.array([[0.25], [0.5], [0.75]])
    first, median, third = shares / np.sqrt(1 - shares**2)
    return np.clip(centre + spread * median, lower, upper), (third - first) * np.sqrt(3) / 2


def condition(
    predicted: PredictiveDistribution, polytope: Polytope, *, rarely_negative: bool
) -> Floats:
    """The likeliest values of the polytope's columns, near enough to meeting its rows."""
    scale, lower, upper = predicted.scale, polytope.lower, polytope.upper
    # Where negative cells are rare, 0 is a limit until the last rounds, so that only cells with a
    # reason to cross it do.
    positive = rarely_negative & (lower < 0) & (upper > 0) & (predicted.centre > -predicted.spread)
    first_lower = np.where(positive, 0.0, lower)
    point = scale.inverse(predicted.centre).clip(first_lower, upper)
    slope = scale.slope(predicted.centre)
    matrix, target, noise = _observations(polytope, point, Covariance.of(predicted, slope))
    mobility = np.ones(len(point))
    for turn in range(CONFIG.conditioning_rounds):
        errors = Covariance.of(predicted, mobility * scale.slope(scale.forward(point)))
        change, slack = errors.explain(matrix, noise, target - matrix @ point)
        # A cell goes at most nine tenths of the way to a limit, and then its variance shrinks.
        lowest = first_lower if turn < CONFIG.conditioning_rounds - 3 else lower
        allowed = change.clip(0.9 * (lowest - point), 0.9 * (upper - point))
        point, target = point + allowed, target - slack
        mobility[allowed != change] *= 0.3
        if np.abs(change).sum() <= 1e-4 * (slope @ predicted.spread):
            break
    return point


def _observations(
    polytope: Polytope, point: Floats, errors: Covariance
) -> tuple[Matrix, Floats, Floats]:
    """The rows that say something, each as a noisy measurement: its matrix, value and variance.

    A row with a range becomes the measurement that would narrow its sum as the range does.
    """
    polytope = polytope.rows(polytope.sizes @ errors.own > 0)
    matrix, expected = polytope.matrix, polytope.matrix @ point
    variance = errors.of_rows(matrix)
    median, kept = truncate(expected, np.sqrt(variance), polytope.row_lower, polytope.row_upper)
    broken = polytope.excess(expected) > 0
    useful: Mask = (kept < 0.9) | broken
    left = np.minimum(kept, np.where(broken, 0.3, 0.9)) ** 2
    target = expected + (median - expected) / (1 - left)
    return matrix[useful], target[useful], (variance * left / (1 - left))[useful]


@dataclass(frozen=True)
class Covariance:
    """A covariance between cells: ``diag(own) + shared @ shared.T``."""

    own: Floats
    shared: Matrix

    @classmethod
    def of(cls, predicted: PredictiveDistribution, slope: Floats) -> Covariance:
        """The errors of scores, carried over to values."""
        return cls((slope * predicted.own) ** 2, scaled_rows(predicted.shared, slope))

    def of_rows(self, matrix: Matrix) -> Floats:
        """The variance of each row's sum."""
        return np.asarray(squared(matrix) @ self.own + squared(matrix @ self.shared).sum(axis=1))

    def explain(self, matrix: Matrix, noise: Floats, residual: Floats) -> tuple[Floats, Floats]:
        """The parts of a residual that are put down to the cells, and to the rows' own noise."""
        across, back, diagonal = matrix.T, self.shared.T, self.of_rows(matrix) + noise
        damping = noise + 1e-9 * diagonal  # totals repeat one another, so A S A' is singular

        def moved(duals: Floats) -> Floats:
            gradient = across @ duals
            return np.asarray(self.own * gradient + self.shared @ (back @ gradient))

        def times(duals: Floats) -> Floats:
            return np.asarray(matrix @ moved(duals) + damping * duals)

        duals = solve_roughly(times, diagonal, residual, 0 * residual, CONFIG.conditioning_steps)
        return moved(duals), noise * duals


def solve_roughly(
    times: Callable[[Floats], Floats], diagonal: Floats, target: Floats, start: Floats, steps: int
) -> Floats:
    """About the y with ``times(y) == target``, for a positive definite matrix with that diagonal.

    MINRES, whose residual falls at every step, so that it may stop anywhere.
    """
    scale = diagonal**-0.5
    if not (unit := np.linalg.norm(scale * target)):
        return np.zeros(len(target))

    def scaled(vector: Floats) -> Floats:
        check_time()
        return scale * times(scale * vector)

    matrix = LinearOperator((len(scale),) * 2, scaled, dtype=float)
    found, _ = minres(matrix, scale * target / unit, start / scale / unit, rtol=3e-8, maxiter=steps)
    return np.asarray(found * scale * unit)
