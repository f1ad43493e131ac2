"""Share out what the totals leave over according to each cell's doubt, not its size.

Cross entropy moves every cell under a total in proportion to its size. But a cell between two
close neighbours in time is far surer than one with nothing known around it. For errors with
covariance S, the likeliest correction that meets A x = b is S A' (A S A')^-1 (b - A x). It need
not be exact, since the result is only a prior: the solver then meets the totals to the last digit.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..linear.arrays import Floats, Mask, Matrix, entry_rows, scaled_rows, sums_by, with_data
from ..linear.polytope import Polytope
from .belief import Belief, truncate
from .gradients import conjugate_gradients

ROUNDS = 10
STEPS = 100  # of conjugate gradients, in each round


def condition(belief: Belief, polytope: Polytope, *, rarely_negative: bool) -> Floats:
    """The likeliest values of the polytope's columns, near enough to meeting its rows."""
    scale, lower, upper = belief.scale, polytope.lower, polytope.upper
    # Where negative cells are rare, 0 is a wall until the last rounds, so that only cells with a
    # reason to cross it do.
    walled = rarely_negative & (lower < 0) & (upper > 0) & (belief.centre > -belief.spread)
    wall = np.where(walled, 0.0, lower)
    point, slope = scale.value(belief.centre).clip(wall, upper), scale.slope(belief.centre)
    matrix, target, noise = _observations(polytope, point, Errors.of(belief, slope))
    give = np.ones(len(point))
    for turn in range(ROUNDS):
        errors = Errors.of(belief, give * scale.slope(scale.score(point)))
        change, slack = errors.explain(matrix, noise, target - matrix @ point)
        # A cell goes at most nine tenths of the way to a limit, and then gives less readily.
        floor = wall if turn < ROUNDS - 3 else lower
        allowed = change.clip(0.9 * (floor - point), 0.9 * (upper - point))
        point, target = point + allowed, target - slack
        give[allowed != change] *= 0.3
        if np.abs(change).sum() <= 1e-4 * (slope @ belief.spread):
            break
    return point


def rake(prior: Floats, polytope: Polytope) -> Floats:
    """Roughly what cross entropy makes of a prior, at a bounded cost and without ever failing.

    Newton's step for it is the correction above, with each cell's size as its variance.
    """
    point = prior.clip(polytope.lower, polytope.upper)
    nothing = sparse.csr_array((len(point), 0))
    for _ in range(2 * ROUNDS):
        activity, size = polytope.matrix @ point, np.abs(point)
        residual = activity.clip(polytope.row_lower, polytope.row_upper) - activity
        binding = (residual != 0) | (polytope.row_lower == polytope.row_upper)
        rows = np.flatnonzero(binding & (polytope.sizes @ size > 0))
        matrix = polytope.matrix[rows]
        change, _ = Errors(size, nothing).explain(matrix, np.zeros(len(rows)), residual[rows])
        growth = np.divide(change, point, out=np.zeros(len(point)), where=size > 0)
        point = point * np.exp(growth / max(1, growth.max(initial=0) / 2)).clip(1e-3)
        point = point.clip(polytope.lower, polytope.upper)
        if np.abs(change).sum() <= 1e-4 * size.sum():
            break
    return point


def _observations(
    polytope: Polytope, point: Floats, errors: Errors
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
class Errors:
    """A covariance between cells: ``diag(own) + shared @ shared.T``."""

    own: Floats
    shared: Matrix

    @classmethod
    def of(cls, belief: Belief, slope: Floats) -> Errors:
        """The errors of scores, carried over to values."""
        return cls((slope * belief.own) ** 2, scaled_rows(belief.shared, slope))

    def of_rows(self, matrix: Matrix) -> Floats:
        """The variance of each row's sum."""
        shared = matrix @ self.shared
        variances: Floats = with_data(matrix, matrix.data**2) @ self.own
        return variances + sums_by(entry_rows(shared), shared.data**2, len(variances))

    def explain(self, matrix: Matrix, noise: Floats, residual: Floats) -> tuple[Floats, Floats]:
        """The parts of a residual that are put down to the cells, and to the rows' own noise."""
        across, back, diagonal = matrix.T, self.shared.T, self.of_rows(matrix) + noise
        damping = noise + 1e-9 * diagonal  # totals repeat one another, so A S A' is singular

        def moved(duals: Floats) -> Floats:
            pull = across @ duals
            change: Floats = self.own * pull + self.shared @ (back @ pull)
            return change

        def times(duals: Floats) -> Floats:
            image: Floats = matrix @ moved(duals) + damping * duals
            return image

        duals = conjugate_gradients(times, diagonal, residual, np.zeros(len(residual)), STEPS)
        return moved(duals), noise * duals
