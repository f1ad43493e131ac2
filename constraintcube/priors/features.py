"""Features of a cell for the stacker: what each base model and its neighbours predict."""

from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Any

import numpy as np

from ..linear.arrays import Floats, Ints, Mask, mask_of, sums_by
from .base_models import AsinhTransform, fill_separable, fit_additive, suits_separable
from .config import CONFIG
from .design import Grouping, Layout
from .loglinear import main_effects
from .observed import Observed
from .series import Neighbours, seasonal_predictions, series_predictions

LEAST_VARIANCE = 1e-12  # so that its logarithm is finite


class Context(IntEnum):
    """What is known around a cell. Each case has its own blend, since other models suit it."""

    CROSS_SECTION = 0  # cells of its series, and of other series in its period
    NO_SERIES = 1
    BETWEEN_PERIODS = 2  # its own series alone, on both sides
    BEYOND_PERIODS = 3  # its own series alone, on one side


@dataclass(frozen=True)
class Features:
    """One row for each cell. No feature depends on the cell's own value."""

    predictions: Floats  # of its score: the most trusted, the log-linear, then others or NaN
    extras: Floats  # further scores, too rough to average: neighbours and the like
    log_spreads: Floats  # logarithms of how much scores vary around the cell
    others: Floats  # the logarithm of the cell's unit, then whatever else a tree may split on
    context: Ints

    def __getitem__(self, rows: Ints | Mask | slice) -> Features:
        return Features(*(part[rows] for part in vars(self).values()))

    @classmethod
    def joined(cls, parts: list[Features]) -> Features:
        """The rows of all the parts."""
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))


def reverse_flows(layout: Layout, scores: Floats, known: Mask) -> Ints | None:
    """The cell of the flow the other way, or -1, if two dimensions are origin and destination.

    The same labels are not enough, as any two numbered dimensions have those. What main effects
    leave must also be alike in both directions, or stand out on the diagonal.
    """
    for other in layout.swapped():
        residuals = scores - fit_additive(layout.main_terms, scores, known.astype(float), 3).fitted
        cells = np.arange(len(other))
        diagonal, pairs = known & (other == cells), known & (other > cells) & known[other]
        for sample in (residuals[diagonal], residuals[pairs] * residuals[other[pairs]]):
            # Each period repeats the same pairs of places, so the sample counts for less.
            count = len(sample) * np.prod(sorted(layout.shape)[-2:]) / np.prod(layout.shape)
            if count > 2 and abs(sample.mean()) * np.sqrt(count) > 3 * sample.std():
                return other
    return None


class BaseModels:
    """Several simple models of the known cells, from which any other cell's features are read."""

    def __init__(
        self, table: Observed, scale: AsinhTransform, reverse: Ints | None, unseen: Ints
    ) -> None:
        """Fit to the table's examples but those that are ``unseen``."""
        layout, known = table.layout, table.examples
        known[unseen] = False
        self._layout, self._scale, self._missing = layout, scale, table.hidden
        self._known, self._reverse = known, reverse
        self._period_lost = _in_lost_period(layout, known & ~table.hidden)
        self._values = np.where(known, table.values, 0.0)
        self._scores = scores = scale.forward(self._values)
        self._limits = scores[known].min() - 2, scores[known].max() + 2
        self._neighbours = [Neighbours(fibres, known) for fibres in layout.fibres]
        # Other series say little of a period in which no cell is known, so rough fits serve.
        self.rough = rough = bool(
            _in_lost_period(layout, ~table.hidden)[np.isnan(table.values)].all()
        )
        self._loglinear = main_effects(
            layout, np.where(known, table.values, np.nan), table.exposure, 12
        )
        terms = layout.main_terms
        if reverse is not None:
            terms = [*terms, Grouping.by([1 * (reverse == np.arange(layout.cells))], layout.cells)]
        main = fit_additive(terms, scores, known.astype(float), 1 if rough else 6)
        self._main = self._across_gaps(main.fitted).clip(*self._limits)
        # Large cells are the less noisy on this scale, and matter more.
        weights = np.where(known, np.sqrt(scale.slope(scores)), 0.0)
        self.additive = fit_additive(
            terms + layout.interactions, scores, weights, 2 if rough else 8
        )
        self._best = self._effects = self._across_gaps(self.additive.fitted)
        self._variance, self._residual = None, scores - self._best
        if not rough and suits_separable(layout, int((~table.hidden).sum())):
            steadiness = np.cosh(self._main) ** 0.25  # evens out the noise of small and large
            residuals = (scores - self._main) * steadiness
            filled, variance, left_out = fill_separable(layout, residuals, known)
            self._best = self._main + filled / steadiness
            self._variance, self._residual = variance / steadiness**2, left_out / steadiness

    def features(self, wanted: Ints) -> Features:
        """The features of some cells that are not known."""
        layout, scale = self._layout, self._scale[wanted]
        found = _Columns(
            [self._best[wanted], scale.forward(self._loglinear[wanted]), self._main[wanted]],
            [],
            [self.additive.variance(wanted)],
            [np.log(scale.unit)],
        )
        if self._variance is not None:
            found.predictions.append(self._effects[wanted])
            found.variances.append(self._variance[wanted])
        for at, size in enumerate(layout.shape):
            if self.rough and at != layout.time:
                continue
            self._read_fibres(found, at, wanted)
            if size > 2:
                self._read_neighbours(found, at, wanted)
        if self._reverse is not None:
            other = self._reverse[wanted]
            usable = np.where((other >= 0) & self._known[other], 1.0, np.nan)
            found.predictions.append(self._best[wanted] + usable * self._residual[other])
            found.predictions.append(usable * self._scores[other])
            found.others.append(other == wanted)
        context = np.zeros(len(wanted), dtype=np.intp)
        if layout.time is not None:
            context = self._read_series(found, self._neighbours[layout.time], wanted)
        return Features(
            np.column_stack(found.predictions).clip(*self._limits),
            np.column_stack(found.extras),
            np.log(np.column_stack(found.variances) + LEAST_VARIANCE) / 2,
            np.column_stack([*found.others, context]),
            context,
        )

    def simple_priors(self, wanted: Ints) -> Floats:
        """Rows of values: main effects, each series' own mean, and its interpolation."""
        loglinear = self._loglinear[wanted]
        if (at := self._layout.time) is None:
            return np.array([loglinear] * 3)
        priors = self._neighbours[at].simple_priors(self._values, wanted)
        return np.array([loglinear, *np.where(np.isnan(priors), loglinear, priors)])

    def compared_predictions(self, wanted: Ints) -> Floats:
        """Rows of scores: from main effects, all effects, similar slices, and each long series."""
        best = self._best[wanted]
        rows = [self._scale[wanted].forward(self._loglinear[wanted]), self._effects[wanted], best]
        for size, neighbours in zip(self._layout.shape, self._neighbours, strict=True):
            if size >= CONFIG.long_series:
                rows.append(best + np.nan_to_num(neighbours.interpolate(self._residual, wanted)[0]))
        return np.array(rows)

    def _across_gaps(self, fitted: Floats) -> Floats:
        """Give each period that has no known cell a level between those of its neighbours."""
        if (
            (at := self._layout.time) is None
            or self._period_lost.all()
            or not self._period_lost.any()
        ):
            return fitted
        periods, count = self._layout.codes[at], self._layout.shape[at]
        levels = sums_by(periods, fitted, count) / sums_by(periods, None, count).clip(1)
        seen = np.flatnonzero(sums_by(periods, ~self._period_lost, count))
        shifts: Floats = np.interp(np.arange(count), seen, levels[seen]) - levels
        return fitted + shifts[periods]

    def _read_fibres(self, found: _Columns, at: int, wanted: Ints) -> None:
        """Summaries of the cells that differ from each wanted one in one dimension alone."""
        fibres, known = self._layout.fibres[at].groups, self._known
        own = fibres.of_cell[wanted]

        def total(values: Floats | Mask | None) -> Floats:
            return fibres.sums(values)[own]

        count = total(known)
        usable = np.where(count > 0, 1.0, np.nan)
        # The fibre's known total, shared out as main effects would share it.
        factor = total(self._values) / (usable * total(np.abs(self._loglinear) * known))
        shared_out = factor * np.abs(self._loglinear[wanted])
        found.predictions.append(self._scale[wanted].forward(shared_out))
        found.extras.append(total(self._scores) / (usable * count))
        errors = np.abs(self._residual) * known
        found.variances.append(((total(errors) + errors[known].mean() / 4) / (count + 0.25)) ** 2)
        found.others += [
            self._layout.codes[at][wanted],
            count,
            total(known & (self._values == 0)) / (usable * count),
            # Where small cells are withheld, a cell among hidden ones is likely small too.
            (total(self._missing) - self._missing[wanted]) / np.maximum(total(None) - 1, 1),
        ]

    def _read_neighbours(self, found: _Columns, at: int, wanted: Ints) -> None:
        """Interpolate what the models leave, between the nearest known cells on either side."""
        four, usable, distances, weights = self._neighbours[at].around(wanted)
        level, trend = self._neighbours[at].interpolate(self._scores - self._main, wanted)
        sides, present, level = four[1:3], usable[1:3], level + self._main[wanted]
        residuals, between = self._residual[sides], present.all(axis=0)
        # Past the last known cell there are two predictions: its level holds, or its trend goes on.
        found.predictions.append(np.where(between, level, np.nan))
        found.predictions += [np.where(between, np.nan, each) for each in (level, level + trend)]
        found.predictions.append(self._best[wanted] + (weights * residuals).sum(axis=0))
        found.extras += list(np.where(present, self._scores[sides], np.nan))
        found.others += list(np.where(present, distances[1:3], np.nan))
        found.others.append((weights * np.abs(residuals)).sum(axis=0))

    def _read_series(self, found: _Columns, along: Neighbours, wanted: Ints) -> Ints:
        """Predict from the cell's own series alone, and say what is known around it."""
        layout, scores = self._layout, self._scores
        predictions = series_predictions(along, scores, wanted)
        # Where a series has zeros, means of values differ much from means of their logarithms.
        plain = [*along.simple_priors(self._values, wanted), *along.means(self._values, wanted, 3)]
        predictions += list(self._scale[wanted].forward(np.array(plain)))
        if layout.seasonal_fibres is not None and layout.seasons is not None:
            in_season = Neighbours(layout.seasonal_fibres, self._known)
            period = int(layout.seasons.max()) + 1
            predictions += seasonal_predictions(along, in_season, period, scores, wanted)
            found.others.append(layout.seasons[wanted])
        _, usable, distances, _ = along.around(wanted)
        sides, gap = usable[1:3].sum(axis=0), np.where(usable, distances, np.inf).min(axis=0)
        context = np.select(
            [sides == 0, ~self._period_lost[wanted], sides == 2],
            [Context.NO_SERIES, Context.CROSS_SECTION, Context.BETWEEN_PERIODS],
            Context.BEYOND_PERIODS,
        )
        found.predictions += [found.predictions[0], *predictions]
        alone = context >= Context.BETWEEN_PERIODS
        found.predictions[0] = np.where(alone, predictions[0], found.predictions[0])
        roughness = along.roughness(scores, wanted, 12)
        found.variances += [np.where(sides > 0, each, 1.0) for each in (roughness**2 + 1e-8, gap)]
        return context


def _in_lost_period(layout: Layout, printed: Mask) -> Mask:
    """Which cells lie in a period that has no printed cell."""
    if (at := layout.time) is None:
        return np.zeros(layout.cells, dtype=bool)
    return ~mask_of(layout.codes[at][printed], layout.shape[at])[layout.codes[at]]


@dataclass
class _Columns:
    """Features while they are being gathered, column by column."""

    predictions: list[Any]
    extras: list[Any]
    variances: list[Any]
    others: list[Any]
