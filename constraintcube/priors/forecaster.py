"""Turn clues into a score: a linear blend, then boosted trees where there is data for them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..linear.arrays import Floats, Mask
from .blend import Blend, Examples
from .clues import Clues

TREES_FROM = 2000  # examples; with fewer, trees add little, and take long to import
STAGES = (100, 60)  # the most trees in each
OUTLIER = 2.5  # a miss counts as this many typical errors at most


@dataclass(frozen=True)
class Forecaster:
    """The trees work in units of the blend's own error: they shift it, and stretch that error."""

    blend: Blend
    shifts: tuple[Any, ...] = ()
    stretch: Any = None

    @classmethod
    def linear(cls, examples: Examples) -> Forecaster:
        """The blend alone."""
        return cls(Blend.fit(examples))

    @classmethod
    def boosted(cls, examples: Examples, check: Mask) -> Forecaster:
        """The blend and trees. The ``check`` examples only stop them before they fit noise."""
        blend = Blend.fit(examples[~check])
        centre, spread = blend(examples.clues)
        rows = _features(examples.clues, centre, spread)
        misses, shifts = (examples.scores - centre) / spread, []
        weights = examples.odds * np.sqrt(examples.stakes * spread)
        # Squares of clipped misses, refitted: near Huber's loss, at the speed of least squares.
        for rounds in STAGES:
            target = misses.clip(-OUTLIER, OUTLIER)
            shifts.append(_boost(rows, target, weights, check, rounds, "squared_error"))
            misses = misses - _predict(shifts[-1], rows)
        stretch = _boost(rows, np.abs(misses).clip(0.01, 20), examples.odds, check, 40, "gamma")
        return cls(blend, tuple(shifts), stretch)

    def __call__(self, clues: Clues) -> tuple[Floats, Floats]:
        """Each cell's score, and its expected absolute error."""
        centre, spread = self.blend(clues)
        if not self.shifts:
            return centre, spread
        rows = _features(clues, centre, spread)
        shift = sum(_predict(trees, rows) for trees in self.shifts)
        return centre + spread * shift, spread * _predict(self.stretch, rows)


def _boost(
    rows: Floats, target: Floats, weights: Floats, check: Mask, rounds: int, loss: str
) -> Any:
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
    with _one_thread():
        return trees.fit(rows[~check], target[~check], weights[~check], **held)


def _predict(trees: Any, rows: Floats) -> Floats:
    with _one_thread():
        return np.asarray(trees.predict(rows))


def _one_thread() -> Any:
    """Threads gain little on so few rows, and spin for seconds when the cores are busy."""
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1, user_api="openmp")


def _features(clues: Clues, centre: Floats, spread: Floats) -> Floats:
    scores = np.hstack([clues.guesses, clues.hints])
    relative = (scores - centre[:, None]) / spread[:, None]
    columns = [centre, spread, centre / spread, relative, clues.doubts - np.log(spread)[:, None]]
    rows: Floats = np.column_stack([*columns, clues.context])
    rows[np.isnan(rows)] = -1e12  # below all else; a column of nothing but NaN cannot be binned
    return rows
