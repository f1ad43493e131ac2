"""The chance of each label once the totals are taken into account.

Each total is taken on its own: it limits what the records bring to its cells, given the least
and the most that those cells hold besides. The chances are then raked: moved as little as
possible, in cross entropy, until the totals hold on average. That is what Bayes's rule tends to
as the records grow many.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..language.lots import Lots
from ..language.problem import Problem
from ..linear.arrays import Floats, Matrix, picker, stacked, with_data
from ..linear.exactness import enclose

SLACK = 1e-3  # the variance, in records squared, with which raking meets a total
STEPS = 150


@dataclass(frozen=True)
class Demands:
    """``lower <= matrix @ counts <= upper``, where ``counts`` has one value for each option."""

    matrix: Matrix
    lower: Floats
    upper: Floats
    room: float  # the width of the narrowest total behind them

    def admitting(self, counts: Floats) -> Demands:
        """The demands widened as far as an assignment needs, for totals that were bent."""
        reached = self.matrix @ counts
        doubt = 1e-9 * (abs(self.matrix) @ counts)
        if ((self.lower <= reached + doubt) & (reached - doubt <= self.upper)).all():
            return self
        return replace(self, lower=self.lower.clip(max=reached), upper=self.upper.clip(reached))


def find_demands(problem: Problem, lots: Lots) -> Demands:
    """What the totals ask of the records, leaving out those that any assignment meets alike."""
    system, unlabeled = problem.system, problem.cube.unlabeled
    assert unlabeled is not None
    totals = np.arange(system.cells, problem.starts[len(problem.given)])
    totals = totals[system.has_limits(totals)]
    under = system.cells_under(totals)
    least, most = enclose(under, *unlabeled.base)
    lower = system.lower[totals] - system.doubt[totals] - most
    upper = system.upper[totals] + system.doubt[totals] - least
    factors = (under @ picker(lots.cell, system.cells).T).tocsr()
    low, high = lots.lower[lots.lot[factors.indices]], lots.upper[lots.lot[factors.indices]]
    ends = factors.data * low, factors.data * high
    small, large = np.minimum(*ends), np.maximum(*ends)
    if (small == large).all():
        parts = [(with_data(factors, small), lower, upper)]
    else:  # the least that the records bring must fit under the total, and the most reach it
        endless = np.full(len(totals), np.inf)
        parts = [
            (-_capped(with_data(factors, -small), -upper), -endless, upper),
            (_capped(with_data(factors, large), lower), lower, endless),
        ]
    widths = np.tile(system.upper[totals] - system.lower[totals], len(parts))
    if unlabeled.alone:
        ones = np.ones(len(unlabeled.cells))
        parts.append((picker(lots.cell, system.cells).T.tocsr()[unlabeled.cells], 0 * ones, ones))
    matrices, lowers, uppers = zip(*parts, strict=True)
    matrix = stacked(list(matrices), len(lots.cell))
    lower, upper = np.concatenate(lowers), np.concatenate(uppers)
    even = 1 / lots.total(np.ones(len(lots.cell)))
    varies = _variance(matrix, lots, even) > 1e-9 * (
        matrix.power(2) @ (even * lots.count[lots.lot])
    )
    kept = varies & (np.isfinite(lower) | np.isfinite(upper))
    room = float(widths[kept[: len(widths)]].min(initial=np.inf))
    return Demands(matrix[kept], lower[kept], upper[kept], room)


def rake(chances: Floats, lots: Lots, demands: Demands) -> Floats:
    """The chances nearest to the given ones under which the demands hold on average.

    They are ``chances * exp(matrix.T @ y)``, normalised, for the y that minimises the dual. A
    slight penalty on y keeps it finite where the demands are barely possible, or not at all.
    """
    if not demands.matrix.shape[0]:
        return chances
    from scipy import optimize  # slow to import

    size = abs(demands.matrix).max(axis=1).toarray()
    unit = np.sqrt(_variance(demands.matrix, lots, chances) + size**2)
    # A demand with two limits has a multiplier for each, and an equation has one of either sign.
    equal = demands.upper - demands.lower <= 1e-6 * size
    below, above = np.isfinite(demands.lower), np.isfinite(demands.upper) & ~equal
    rows = np.append(np.flatnonzero(below), np.flatnonzero(above))
    factor = np.repeat([1.0, -1.0], [below.sum(), above.sum()]) / unit[rows]
    matrix = (picker(rows, len(unit), factor) @ demands.matrix).tocsr()
    wanted = np.append(demands.lower[below], demands.upper[above]) * factor
    penalty, logs, count = SLACK * (size[rows] * factor) ** 2, np.log(chances), lots.count[lots.lot]

    def tilted(multipliers: Floats) -> tuple[Floats, float]:
        scores = logs + matrix.T @ multipliers
        top = lots.best(scores)
        weights = np.exp(scores - top)
        sums = np.add.reduceat(weights, lots.starts)
        return weights / sums[lots.lot], float(lots.count @ (np.log(sums) + top[lots.starts]))

    def dual(multipliers: Floats) -> tuple[float, Floats]:
        moved, normaliser = tilted(multipliers)
        value = normaliser + multipliers @ (penalty * multipliers / 2 - wanted)
        return value, matrix @ (moved * count) - wanted + penalty * multipliers

    limits = optimize.Bounds(np.where(equal[rows], -np.inf, 0.0), np.inf)
    settings = {"maxiter": STEPS, "maxfun": 2 * STEPS, "gtol": 1e-3, "ftol": 1e-12}
    found = optimize.minimize(
        dual, np.zeros(len(rows)), jac=True, method="L-BFGS-B", bounds=limits, options=settings
    )
    return tilted(found.x)[0]


def _capped(matrix: Matrix, needed: Floats) -> Matrix:
    """Endless entries cut to what is enough for a row to reach its lower limit on its own."""
    deficit = -(with_data(matrix, matrix.data.clip(max=0)) @ np.ones(matrix.shape[1]))
    enough = np.where(np.isfinite(needed), needed, 0.0).clip(0) + deficit
    return with_data(matrix, matrix.data.clip(max=np.repeat(enough, np.diff(matrix.indptr))))


def _variance(matrix: Matrix, lots: Lots, chances: Floats) -> Floats:
    """The variance of each row, if every record draws its option by these chances."""
    means = matrix @ picker(lots.lot, len(lots.count), chances)
    spread = matrix.power(2) @ (chances * lots.count[lots.lot]) - means.power(2) @ lots.count
    return spread.clip(0)  # type: ignore[no-any-return]
