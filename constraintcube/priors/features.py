"""Features of a cell for the stacker: what each base model and its neighbours predict."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ..linear.arrays import Floats, Ints, Mask
from .base_models import AsinhTransform, fill_separable, fit_additive, suits_separable
from .config import CONFIG
from .loglinear import main_effects
from .observed import Observed

FLOOR = 1e-12  # under every variance, so that its logarithm is finite


@dataclass(frozen=True)
class Features:
    """One row for each cell. No feature depends on the cell's own value."""

    predictions: Floats  # at its score: the most trusted, the log-linear, then others, NaN if idle
    extras: Floats  # further scores, too rough to average: neighbours and the like
    log_spreads: Floats  # logarithms of how much scores vary around the cell
    context: Floats  # the logarithm of the cell's unit, then whatever else a tree may split on

    def __getitem__(self, rows: Ints | Mask | slice) -> Features:
        return Features(*(part[rows] for part in vars(self).values()))

    @classmethod
    def joined(cls, parts: list[Features]) -> Features:
        """The rows of all the parts."""
        return cls(*(np.vstack([getattr(p, field.name) for p in parts]) for field in fields(cls)))


class BaseModels:
    """Several simple models of the known cells, from which any other cell's features are read."""

    def __init__(self, table: Observed, scale: AsinhTransform, unseen: Ints) -> None:
        """Fit to the table's known cells but those that are ``unseen``."""
        layout, values = table.layout, table.values.copy()
        values[unseen] = np.nan
        loglinear = main_effects(layout, values, table.exposure, sweeps=12)
        self._layout, self._scale, self._missing = layout, scale, table.hidden
        self._known = known = ~np.isnan(values)
        self._values, self.loglinear = np.where(known, values, 0.0), loglinear
        self._scores = scores = scale.forward(self._values)
        self._limits = scores[known].min() - 2, scores[known].max() + 2
        main = fit_additive(layout.main_terms, scores, known.astype(float), 6)
        self._main = main.fitted.clip(*self._limits)
        # Large cells are the less noisy on this scale, and matter more.
        weights = known * np.sqrt(scale.slope(scores))
        self.additive = fit_additive(layout.main_terms + layout.interactions, scores, weights, 8)
        self._best, self._variance = self.additive.fitted, None
        self._residual = scores - self._best
        if suits_separable(layout, int((~table.hidden).sum())):
            steadiness = np.cosh(self._main) ** 0.25  # evens out the noise of small and large
            residuals = (scores - self._main) * steadiness
            filled, variance, loo_residual = fill_separable(layout, residuals, known)
            self._best = self._main + filled / steadiness
            self._variance, self._residual = variance / steadiness**2, loo_residual / steadiness

    def features(self, wanted: Ints) -> Features:
        """The features to some cells that are not known."""
        scale = self._scale[wanted]
        found = _Columns(
            [self._best[wanted], scale.forward(self.loglinear[wanted]), self._main[wanted]],
            [],
            [self.additive.variance(wanted)],
            [np.log(scale.unit)],
        )
        if self._variance is not None:
            found.predictions.append(self.additive.fitted[wanted])
            found.log_spreads.append(self._variance[wanted])
        for at, size in enumerate(self._layout.shape):
            self._read_fibres(found, at, wanted)
            if size > 2:
                self._read_neighbours(found, at, wanted)
        if self._layout.reverse_flow is not None:
            other = self._layout.reverse_flow[wanted]
            usable = np.where((other >= 0) & self._known[other], 1.0, np.nan)
            found.predictions.append(self._best[wanted] + usable * self._residual[other])
            found.predictions.append(usable * self._scores[other])
            found.context.append(other == wanted)
        return Features(
            np.column_stack(found.predictions).clip(*self._limits),
            np.column_stack(found.extras),
            np.log(np.column_stack(found.log_spreads) + FLOOR) / 2,
            np.column_stack(found.context),
        )

    def compared_predictions(self, wanted: Ints) -> Floats:
        """Rows of scores: from main effects, all effects, similar slices, and each long series."""
        best, loglinear = self._best[wanted], self._scale[wanted].forward(self.loglinear[wanted])
        rows = [loglinear, self.additive.fitted[wanted], best]
        for at in np.flatnonzero(np.array(self._layout.shape) >= CONFIG.long_series).tolist():
            four, _, _, weights = self._neighbours(at, wanted)
            rows.append(best + np.nansum(weights * self._residual[four[1:3]], axis=0))
        return np.array(rows)

    def _read_fibres(self, found: _Columns, at: int, wanted: Ints) -> None:
        """Summaries of the cells that differ from each wanted one in one dimension alone."""
        fibres, known = self._layout.fibres[at], self._known

        def total(values: Floats | Mask | None) -> Floats:
            return fibres.sums(values)[fibres.of_cell[wanted]]

        count = total(known)
        usable = np.where(count > 0, 1.0, np.nan)
        # The fibre's known total, shared out as main effects would share it.
        factor = total(self._values) / (usable * total(np.abs(self.loglinear) * known))
        shared_out = factor * np.abs(self.loglinear[wanted])
        found.predictions.append(self._scale[wanted].forward(shared_out))
        found.extras.append(total(self._scores) / (usable * count))
        errors = np.abs(self._residual) * known
        found.log_spreads.append(((total(errors) + errors[known].mean() / 4) / (count + 0.25)) ** 2)
        found.context += [
            self._layout.codes[at][wanted],
            count,
            total(known & (self._values == 0)) / (usable * count),
            # Where small cells are withheld, a cell among hidden ones is likely small too.
            (total(self._missing) - self._missing[wanted]) / np.maximum(total(None) - 1, 1),
        ]

    def _read_neighbours(self, found: _Columns, at: int, wanted: Ints) -> None:
        """Interpolate between the nearest known cells on either side, as along time."""
        four, usable, distances, weights = self._neighbours(at, wanted)
        residuals = self._scores[four] - self._main[four]
        sides, present, gaps = four[1:3], usable[1:3], distances[1:3]
        loo_residuals = self._residual[sides]
        level = self._main[wanted] + (weights * residuals[1:3]).sum(axis=0)
        # Past the last known cell there are two predictions: its level holds, or its trend goes on.
        steps = np.where(usable[[0, 3]], distances[[0, 3]] - gaps, np.inf)
        trend = (weights * gaps * (residuals[1:3] - residuals[[0, 3]]) / steps).sum(axis=0)
        between = present.all(axis=0)
        found.predictions.append(np.where(between, level, np.nan))
        found.predictions += [np.where(between, np.nan, guess) for guess in (level, level + trend)]
        found.predictions.append(self._best[wanted] + (weights * loo_residuals).sum(axis=0))
        found.extras += list(np.where(present, self._scores[sides], np.nan))
        found.context += list(np.where(present, gaps, np.nan))
        found.context.append((weights * np.abs(loo_residuals)).sum(axis=0))

    def _neighbours(self, at: int, wanted: Ints) -> tuple[Ints, Mask, Ints, Floats]:
        """Two known cells on either side in a dimension, whether each exists, and its distance.

        Last come the weights that interpolate between the nearer two; NaN if there is neither.
        """
        layout, known = self._layout, self._known
        walk, fibre, codes = layout.fibre_order[at], layout.fibres[at].of_cell, layout.codes[at]
        passed = np.empty(layout.cells, dtype=np.intp)
        passed[walk] = np.cumsum(known[walk])
        stops = np.concatenate([[-1, -1], walk[known[walk]], [-1, -1]])
        four = stops[passed[wanted] + np.arange(4)[:, None]]
        usable = (four >= 0) & (fibre[four] == fibre[wanted])
        distances = np.maximum(np.abs(codes[four] - codes[wanted]), 1)
        weights = usable[1:3] / distances[1:3]
        weights /= np.where(usable[1:3].any(axis=0), weights.sum(axis=0), np.nan)
        return four, usable, distances, weights


@dataclass
class _Columns:
    """Features while they are being gathered, column by column."""

    predictions: list[Any]
    extras: list[Any]
    log_spreads: list[Any]
    context: list[Any]
