"""Decide how to turn forecasts into a prior, by trying each way on cells whose values are known.

The ways are compared after meeting the totals. A forecast can be far better than main effects and
still lose there, if the totals carry all that it learned and it adds noise to what they leave open.
"""

from contextlib import suppress

import numpy as np
import pandas as pd
from scipy import sparse

from ..linear.arrays import Floats, Ints, Mask, finite_size, mask_of
from ..linear.polytope import Polytope
from ..linear.propagation import Infeasible, propagate
from ..linear.system import System
from .conditioning import condition, rake
from .hiding import giveaways
from .training import Forecast

WAYS = 3  # main effects, raked; the forecast, raked; the forecast, conditioned
FEWEST_OPEN = 8  # known cells that the totals must leave open for a trial with totals to count
RARE = 0.05  # the share of known cells under which negative values count as exceptions
RESAMPLES = 50


class Rehearsal:
    """``values`` has the known cells, NaN for the others; ``limits`` are those of a hidden cell."""

    def __init__(self, system: System, values: Floats, limits: tuple[float, float]) -> None:
        self._system, self._values, self._limits = system, values, limits
        self._known = ~np.isnan(values)
        self._rarely_negative = bool(np.mean(values[self._known] < 0) < RARE)

    def weigh(self, trials: list[Forecast], odds: Floats) -> Floats:
        """The weight of each way, from forecasts that cover some known cells."""
        if not trials:
            return np.eye(WAYS, dtype=float)[0, :]
        trial = Forecast.joined(trials)
        truth, judged = self._values[trial.cells], self._known[trial.cells]
        polytope = _side_by_side([self._totals_over(each.cells) for each in trials])
        free = np.ones(len(truth), dtype=bool)
        with suppress(Infeasible):
            lower, upper, _ = propagate(polytope)
            free = ~pinned_within(lower, upper)
            polytope = polytope.fixing(~free, np.where(judged, truth, lower))
        if np.count_nonzero(judged & free) >= FEWEST_OPEN:
            ways = [self._estimate(way, trial[free], polytope)[judged[free]] for way in range(WAYS)]
            judged &= free
        else:
            learned = trial.learned.scale.value(trial.learned.centre)
            ways = [trial.loglinear[judged], learned[judged], learned[judged]]
        cells = trial.cells[judged]
        return _best_mix(np.array(ways) - truth[judged], odds[cells], cells)

    def perform(self, forecast: Forecast, weights: Floats) -> Floats:
        """The mix of the ways for the missing cells. Each meets the totals, so the mix does too."""
        polytope, ways = self._totals_over(forecast.cells), np.flatnonzero(weights > 0.03)
        estimates = [self._estimate(way, forecast, polytope) for way in ways.tolist()]
        return np.average(estimates, axis=0, weights=weights[ways])

    def _estimate(self, way: int, forecast: Forecast, polytope: Polytope) -> Floats:
        if way == 0:
            loglinear = forecast.loglinear
            return rake(np.where(polytope.lower >= 0, np.abs(loglinear), loglinear), polytope)
        belief = forecast.learned.within(polytope.lower, polytope.upper)
        if way == 2:
            return condition(belief, polytope, rarely_negative=self._rarely_negative)
        centre, least = belief.scale.value(belief.centre), 0.1 * belief.scale.unit * belief.spread
        negative = (centre < -least) & (polytope.lower < 0)
        return rake(np.where(negative, centre, np.maximum(centre, least)), polytope)

    def _totals_over(self, cells: Ints) -> Polytope:
        """What the totals would say of some cells, if the known ones among them were hidden too."""
        system, values, held = self._system, self._values, cells[self._known[cells]]
        if len(held):
            system = system.freed(giveaways(system, ~self._known, mask_of(held, len(values))))
            low, high = self._limits
            system = system.limited(held, values[held].clip(max=low), values[held].clip(high))
        view = system.cell_form(
            constant=(system.lower == system.upper) & ~mask_of(cells, system.count)
        )
        others = ~mask_of(cells, len(values))[view.columns]
        polytope = view.polytope.fixing(others, values[view.columns])
        return polytope.columns(np.searchsorted(view.columns[~others], cells))


def pinned_within(lower: Floats, upper: Floats) -> Mask:
    """Which ranges are one value, but for floating-point error."""
    sizes = finite_size(lower, upper)
    typical = np.median(sizes[sizes > 0]) if sizes.any() else 0.0
    return upper - lower <= 1e-7 * sizes + 1e-10 * typical


def _best_mix(errors: Floats, odds: Floats, cells: Ints) -> Floats:
    """The weights that make a mix of the rows of errors smallest, averaged over resamplings.

    The average hedges: the less clearly one way wins, the more the others keep.
    """
    grid = np.array([(8 - b - c, b, c) for c in range(9) for b in range(9 - c)]) / 8
    size = np.abs(errors).sum(axis=0)
    # Between absolute and relative error, so that a few large cells do not decide.
    losses = np.abs(grid @ errors) * odds / np.sqrt(size + size.mean() + 1e-300)
    which, distinct = pd.factorize(cells)  # a cell tried twice is drawn as one
    draws = np.random.default_rng(0).exponential(size=(len(distinct), RESAMPLES))[which]
    weights: Floats = grid[np.argmin(losses @ draws, axis=0)].mean(axis=0)
    return weights


def _side_by_side(polytopes: list[Polytope]) -> Polytope:
    """Independent problems as one, which is quicker to solve than each in turn."""
    limits = [(p.row_lower, p.row_upper, p.lower, p.upper, p.error) for p in polytopes]
    matrix = sparse.block_diag([polytope.matrix for polytope in polytopes], format="csr")
    return Polytope(matrix, *(np.concatenate(part) for part in zip(*limits, strict=True)))
