"""Stack the base predictions: a linear blend, then boosted trees where there is data for them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from ..linear.arrays import Floats, Mask
from .config import CONFIG, check_time
from .features import Features


@dataclass(frozen=True)
class Examples:
    """Known cells, with features gathered as if they were hidden."""

    features: Features
    scores: Floats
    sample_weight: Floats  # weights that make the examples resemble the hidden cells
    error_scale: Floats  # what an error in the score costs in the value

    def __getitem__(self, rows: Mask | slice) -> Examples:
        return Examples(*(part[rows] for part in vars(self).values()))


@dataclass(frozen=True)
class Spread:
    """A log-linear model of a prediction's absolute error."""

    slopes: Floats
    least: float

    @classmethod
    def fit(cls, features: Features, centre: Floats, scores: Floats) -> Spread:
        """Fisher scoring for a gamma model, damped, and with outliers capped."""
        errors = np.abs(scores - centre)
        errors += 1e-3 * errors.mean() + 1e-9
        rows = _spread_design(features, centre)
        # A feature that hardly varies among the examples must not get a steep slope.
        penalty = CONFIG.spread_ridge * rows[:, 1:].var(axis=0) + len(rows) / 200
        ridge = np.diag(np.append(0.0, penalty))
        inverse = np.linalg.inv(rows.T @ rows + ridge)
        slopes = inverse @ (rows.T @ np.log(errors))
        for _ in range(10):
            excess = np.minimum(errors * np.exp(-(rows @ slopes).clip(-40, 40)), 8.0) - 1
            slopes += 0.7 * inverse @ (rows.T @ excess - ridge @ slopes)
        return cls(slopes, float(np.exp(min((rows @ slopes).min(), 0.0))))

    def __call__(self, features: Features, centre: Floats) -> Floats:
        logs = _spread_design(features, centre) @ self.slopes
        errors: Floats = np.exp(logs.clip(np.log(self.least), np.log(CONFIG.widest_spread)))
        return errors


@dataclass(frozen=True)
class Blend:
    """A linear blend of the predictions."""

    anchor: int  # the prediction that the others correct
    mix: Floats
    unit: Spread  # the anchor's error, in which the others are weighed
    spread: Spread

    @classmethod
    def fit(cls, examples: Examples) -> Blend:
        """Least absolute deviations by reweighting, damped towards the anchor."""
        features, scores = examples.features, examples.scores
        weights = examples.sample_weight * examples.error_scale**CONFIG.error_power
        weights = weights / weights.mean()
        errors = np.abs(_filled(features) - scores[:, None]).T @ weights
        anchor = int(errors.argmin()) if errors.min() < CONFIG.anchor_gain * errors[0] else 0
        start = _filled(features)[:, anchor]
        first = Spread.fit(features, start, scores)
        unit = first(features, start)
        offsets, target = _offsets(features, start, unit), (scores - start) / unit
        mix = np.zeros(offsets.shape[1])
        penalty = CONFIG.blend_ridge * np.mean(weights**2)
        ridge = penalty * np.diag(0.4 + np.mean(offsets**2, axis=0))
        for _ in range(8):
            weighted = offsets.T * (weights / (np.abs(target - offsets @ mix) + 0.3))
            mix = np.linalg.solve(weighted @ offsets + ridge, weighted @ target)
        centre = start + unit * (offsets @ mix)
        return cls(anchor, mix, first, Spread.fit(features, centre, scores))

    def __call__(self, features: Features) -> tuple[Floats, Floats]:
        """Each cell's score, and its expected absolute error."""
        start = _filled(features)[:, self.anchor]
        unit = self.unit(features, start)
        centre = start + unit * (_offsets(features, start, unit) @ self.mix)
        return centre, self.spread(features, centre)


@dataclass(frozen=True)
class Blends:
    """A blend for each context. One with few examples keeps its most trusted prediction."""

    by_context: dict[int, Blend]
    spread: Spread  # of that prediction

    @classmethod
    def fit(cls, examples: Examples) -> Blends:
        """Fit each blend to the examples of its context."""
        examples = examples[:: -(-len(examples.scores) // CONFIG.blend_examples)]
        features = examples.features
        common = np.flatnonzero(np.bincount(features.context) >= CONFIG.fewest_open).tolist()
        blends = {context: Blend.fit(examples[features.context == context]) for context in common}
        return cls(blends, Spread.fit(features, features.predictions[:, 0], examples.scores))

    def __call__(self, features: Features) -> tuple[Floats, Floats]:
        """Each cell's score, and its expected absolute error."""
        centre, spread = features.predictions[:, 0].copy(), np.empty(len(features.context))
        for context in np.unique(features.context).tolist():
            rows = features.context == context
            part = features if rows.all() else features[rows]
            if context in self.by_context:
                centre[rows], spread[rows] = self.by_context[context](part)
            else:
                spread[rows] = self.spread(part, centre[rows])
        return centre, spread


def _filled(features: Features) -> Floats:
    """The predictions, with the most trusted in the place of any that does not apply."""
    predictions = features.predictions
    return np.where(np.isnan(predictions), predictions[:, :1], predictions)


def _offsets(features: Features, anchor: Floats, unit: Floats) -> Floats:
    """A constant, and the predictions less the anchor, in units of its error."""
    offsets = np.nan_to_num(features.predictions - anchor[:, None]) / unit[:, None]
    return np.column_stack([np.ones(len(unit)), offsets.clip(-20, 20)])


def _spread_design(features: Features, centre: Floats) -> Floats:
    """A constant, the cell's size, how far the predictions disagree, and the models' spreads."""
    gaps = np.log(np.abs(features.predictions[:, 1:] - centre[:, None]) + 1e-4)
    columns = [np.abs(centre), features.others[:, 0], np.nanmean(gaps, axis=1)]
    return np.column_stack([np.ones(len(centre)), *columns, features.log_spreads])


@dataclass(frozen=True)
class Stacker:
    """The trees work in units of the blend's own error: they shift it, and stretch that error."""

    blend: Blends
    shifts: tuple[Any, ...] = ()
    stretch: Any = None

    @classmethod
    def linear(cls, examples: Examples) -> Stacker:
        """The blend alone."""
        return cls(Blends.fit(examples))

    @classmethod
    def boosted(cls, examples: Examples, check: Mask, *, optional: bool) -> Stacker:
        """The blend and trees. The ``check`` examples only stop them before they fit noise.

        ``optional`` trees are left out unless a single feature shows that they have work to do.
        """
        blend = Blends.fit(examples[~check])
        centre, spread = blend(examples.features)
        rows = _features(examples.features, centre, spread)
        residuals, shifts = (examples.scores - centre) / spread, []
        weights = examples.sample_weight * np.sqrt(examples.error_scale * spread)
        if optional and _stump_gain(rows, residuals, weights, check) < CONFIG.stump_gain:
            return cls.linear(examples)
        # Squares of clipped residuals, refitted: near Huber's loss, at the speed of least squares.
        for rounds in CONFIG.tree_stages:
            target = residuals.clip(-CONFIG.outlier, CONFIG.outlier)
            shifts.append(_boost(rows, target, weights, check, rounds, "squared_error"))
            residuals = residuals - _predict(shifts[-1], rows)
        sizes = np.abs(residuals).clip(0.01, 20)
        stretch = _boost(rows, sizes, examples.sample_weight, check, 40, "gamma")
        return cls(blend, tuple(shifts), stretch)

    def __call__(self, features: Features) -> tuple[Floats, Floats]:
        """Each cell's score, and its expected absolute error."""
        centre, spread = self.blend(features)
        if not self.shifts:
            return centre, spread
        rows = _features(features, centre, spread)
        shift = sum(_predict(trees, rows) for trees in self.shifts)
        return centre + spread * shift, spread * _predict(self.stretch, rows)


def _stump_gain(rows: Floats, residuals: Floats, weights: Floats, check: Mask) -> float:
    """The largest share of the ``check`` residuals' variance that bins of one feature explain."""
    target, gains = residuals.clip(-CONFIG.outlier, CONFIG.outlier), []
    for part in (check, ~check):
        target[part] -= np.average(target[part], weights=weights[part])
    fitted = weights * ~check
    for column in np.ascontiguousarray(rows.T):
        bins = np.searchsorted(np.quantile(column[::10], np.linspace(0, 1, 9)[1:-1]), column)
        means = np.bincount(bins, fitted * target) / (
            np.bincount(bins, fitted) + 30 * weights.mean()
        )
        gains.append(weights[check] @ (target**2 - (target - means[bins]) ** 2)[check])
    return float(max(gains) / (weights[check] @ target[check] ** 2 + 1e-300))


def _boost(
    rows: Floats, target: Floats, weights: Floats, check: Mask, rounds: int, loss: str
) -> Any:
    check_time(CONFIG.tree_seconds)
    from sklearn.ensemble import HistGradientBoostingRegressor

    trees = HistGradientBoostingRegressor(
        loss,
        max_iter=rounds,
        learning_rate=0.1,
        max_leaf_nodes=31,
        min_samples_leaf=30,
        max_features=0.3,
        l2_regularization=10.0,
        max_bins=63,
        early_stopping=True,
        n_iter_no_change=8,
        random_state=0,
    )
    weights = weights / weights.mean()
    held = {"X_val": rows[check], "y_val": target[check], "sample_weight_val": weights[check]}
    with threadpool_limits(1):  # again, as the import may have loaded OpenMP
        return trees.fit(rows[~check], target[~check], weights[~check], **held)


def _predict(trees: Any, rows: Floats) -> Floats:
    check_time()
    with threadpool_limits(1):
        return np.asarray(trees.predict(rows))


def _features(features: Features, centre: Floats, spread: Floats) -> Floats:
    scores = np.hstack([features.predictions, features.extras])
    relative = (scores - centre[:, None]) / spread[:, None]
    columns = [
        centre,
        spread,
        centre / spread,
        relative,
        features.log_spreads - np.log(spread)[:, None],
    ]
    rows: Floats = np.column_stack([*columns, features.others])
    rows[np.isnan(rows)] = -1e12  # below all else; a column of nothing but NaN cannot be binned
    return rows
