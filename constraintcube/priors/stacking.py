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

    def __getitem__(self, rows: Mask) -> Examples:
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

    mix: Floats
    first: Spread  # of the first prediction, which is the unit that the others are weighed in
    spread: Spread

    @classmethod
    def fit(cls, examples: Examples) -> Blend:
        """Least absolute deviations by reweighting, damped towards the first prediction."""
        features, scores = examples.features, examples.scores
        first = Spread.fit(features, features.predictions[:, 0], scores)
        unit = first(features, features.predictions[:, 0])
        offsets, target = _offsets(features, unit), (scores - features.predictions[:, 0]) / unit
        weights = examples.sample_weight * examples.error_scale**0.4
        weights = weights / weights.mean()
        mix = np.zeros(offsets.shape[1])
        penalty = CONFIG.blend_ridge * np.mean(weights**2)
        ridge = penalty * np.diag(0.4 + np.mean(offsets**2, axis=0))
        for _ in range(8):
            weighted = offsets.T * (weights / (np.abs(target - offsets @ mix) + 0.3))
            mix = np.linalg.solve(weighted @ offsets + ridge, weighted @ target)
        centre = features.predictions[:, 0] + unit * (offsets @ mix)
        return cls(mix, first, Spread.fit(features, centre, scores))

    def __call__(self, features: Features) -> tuple[Floats, Floats]:
        """Each cell's score, and its expected absolute error."""
        unit = self.first(features, features.predictions[:, 0])
        centre = features.predictions[:, 0] + unit * (_offsets(features, unit) @ self.mix)
        return centre, self.spread(features, centre)


def _offsets(features: Features, unit: Floats) -> Floats:
    """A constant, and the other predictions less the first, in units of its error."""
    offsets = np.nan_to_num(features.predictions - features.predictions[:, :1]) / unit[:, None]
    offsets[:, 0] = 1.0
    return offsets.clip(-20, 20)


def _spread_design(features: Features, centre: Floats) -> Floats:
    """A constant, the cell's size, how far the predictions disagree, and the models' spreads."""
    gaps = np.log(np.abs(features.predictions[:, 1:] - centre[:, None]) + 1e-4)
    columns = [np.abs(centre), features.context[:, 0], np.nanmean(gaps, axis=1)]
    return np.column_stack([np.ones(len(centre)), *columns, features.log_spreads])


@dataclass(frozen=True)
class Stacker:
    """The trees work in units of the blend's own error: they shift it, and stretch that error."""

    blend: Blend
    shifts: tuple[Any, ...] = ()
    stretch: Any = None

    @classmethod
    def linear(cls, examples: Examples) -> Stacker:
        """The blend alone."""
        return cls(Blend.fit(examples))

    @classmethod
    def boosted(cls, examples: Examples, check: Mask) -> Stacker:
        """The blend and trees. The ``check`` examples only stop them before they fit noise."""
        blend = Blend.fit(examples[~check])
        centre, spread = blend(examples.features)
        rows = _features(examples.features, centre, spread)
        residuals, shifts = (examples.scores - centre) / spread, []
        weights = examples.sample_weight * np.sqrt(examples.error_scale * spread)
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
    rows: Floats = np.column_stack([*columns, features.context])
    rows[np.isnan(rows)] = -1e12  # below all else; a column of nothing but NaN cannot be binned
    return rows
