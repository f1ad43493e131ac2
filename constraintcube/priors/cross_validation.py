"""Hold out known cells fold by fold, and learn to predict them from the rest."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..linear.arrays import Floats, Ints, Mask
from .base_models import AsinhTransform
from .config import CONFIG
from .features import BaseModels, Context, Features, reverse_flows
from .gaussian import PredictiveDistribution
from .holdout import deal_folds, find_edge, find_shapes, odds_of_hiding
from .observed import Observed
from .stacking import Examples, Stacker


@dataclass(frozen=True)
class Forecast:
    """What the stacker and the simple priors make of cells that they were not shown."""

    cells: Ints
    learned: PredictiveDistribution
    simple: Floats  # rows: main effects, own mean, interpolation

    def __getitem__(self, kept: Ints | Mask) -> Forecast:
        return Forecast(self.cells[kept], self.learned[kept], self.simple[:, kept])

    @classmethod
    def joined(cls, parts: list[Forecast]) -> Forecast:
        """The cells of all the parts, one part after the other."""
        learned = PredictiveDistribution.joined([part.learned for part in parts])
        simple = np.hstack([part.simple for part in parts])
        return cls(np.concatenate([part.cells for part in parts]), learned, simple)


@dataclass(frozen=True)
class CrossValidationResult:
    """The forecast of the missing cells, and trial forecasts of held-out cells."""

    forecast: Forecast
    trials: list[Forecast]
    sample_weight: Floats  # for each cell; 0 if it is not an example


@dataclass(frozen=True)
class Fold:
    """Known cells to predict, and those to withhold meanwhile, which include them."""

    cells: Ints
    unseen: Ints


class CrossValidation:
    """Trains the stacker on held-out known cells, and forecasts the unknown ones."""

    def __init__(self, table: Observed) -> None:
        self._table, self._layout, self._values = table, table.layout, table.values
        self._unknown, self._missing = np.flatnonzero(np.isnan(table.values)), ~table.examples
        self._scale = AsinhTransform.fit(table.layout, table.values, table.exposure)
        scores = self._scale.forward(np.nan_to_num(table.values))
        self._reverse = reverse_flows(table.layout, scores, table.examples)
        self._rng = np.random.default_rng(0)
        self._folds = self._held_out()

    def favours_effects(self) -> bool:
        """Whether the table has more than main effects, and effects are about the best model of it.

        The second is judged in the shapes of the missing cells, and without zeros, which similar
        slices excel at and publishers seldom withhold. The first is judged on single cells too,
        since a series that is held out whole hides its own effect, which subtotals can reveal.
        """
        errors, truth = self._base_errors(self._folds)
        _, effects, *others = errors @ (truth != 0)
        if min(others) < CONFIG.much_better * effects:
            return False
        known = np.random.default_rng(0).permutation(np.flatnonzero(~self._missing))
        parts = np.array_split(known, CONFIG.folds)
        singles = [Fold(part[: CONFIG.most_examples], part) for part in parts]
        totals = np.array([errors.sum(axis=1), self._base_errors(singles)[0].sum(axis=1)])
        return bool((totals[:, 1:] < CONFIG.better * totals[:, :1]).any())

    def run(self) -> CrossValidationResult:
        """Learn, and forecast."""
        folds = self._folds
        cells = np.concatenate([fold.cells for fold in folds])
        blind: list[tuple[BaseModels, Features]] = []
        parts, unseen = [], None
        enough = _enough(folds, CONFIG.trial_cells)
        for fold in folds:
            if fold.unseen is not unseen:
                models, unseen = self._base_models(fold.unseen), fold.unseen
            parts.append(models.features(fold.cells))
            # The cells of one period err together, so several periods are tried however large.
            if len(blind) < min(max(enough, CONFIG.trial_periods * models.rough), len(folds) - 1):
                blind.append((models, parts[-1]))
        if folds[0].unseen is not unseen or len(folds) == 1:
            models = self._base_models(cells[:0])
        batches = np.array_split(self._unknown, -(-len(self._unknown) // CONFIG.batch))
        some = np.sort(self._rng.permutation(self._unknown)[: CONFIG.batch])
        first = models.features(some)
        examples = self._examples(cells, Features.joined(parts), some, first)

        check = np.isin(cells, np.concatenate([fold.cells for fold in folds[: min(enough, 2)]]))
        if len(cells) >= CONFIG.trees_from and check.mean() < 0.6:
            stacker = Stacker.boosted(examples, check, optional=models.rough)
        else:
            stacker = Stacker.linear(examples)
        if boosted := bool(stacker.shifts):
            del blind[min(enough, 2) :]  # trees are fitted once, and have seen the other folds
        trials = []
        for fold, (fitted, features) in zip(folds, blind, strict=False):
            rule = stacker if boosted else Stacker.linear(examples[~np.isin(cells, fold.cells)])
            trials.append(self._forecast(fold.cells, fitted, rule(features)))
        found = [stacker(first if len(batches) == 1 else models.features(b)) for b in batches]
        forecast = self._forecast(self._unknown, models, np.hstack(found))
        sample_weight = np.zeros(len(self._values))
        sample_weight[cells] = examples.sample_weight
        return CrossValidationResult(forecast, trials, sample_weight)

    def _held_out(self) -> list[Fold]:
        """Known cells to hold out, in the shapes that the missing cells have."""
        known = ~self._missing
        count = int(known.sum())
        if edge := find_edge(self._layout, self._missing):
            windows = [edge.window(at) for at in range(CONFIG.folds)]
            masks = [(held & known, passed & known) for held, passed in windows]
            masks = [(h, u) for h, u in masks if h.any() and u.sum() <= 0.7 * count]
        if not edge or len(masks) < 2:
            shapes = find_shapes(self._layout, self._missing)
            if count > CONFIG.one_fit_from:
                # So small a sample is not missed, and one fit can serve for everything.
                deal = deal_folds(shapes, known, 3 * count // CONFIG.most_examples, self._rng)
                unseen = np.flatnonzero((deal >= 0) & (deal < 3))
                parts = [self._sample(deal == at) for at in range(min(int(deal.max()) + 1, 3))]
                if len(unseen) < count / 10:
                    return [Fold(part, unseen) for part in parts]
            # A small table is dealt out several times over, for more examples.
            deals = min(-(-CONFIG.fewest_examples // count), 3)
            dealt = [deal_folds(shapes, known, CONFIG.folds, self._rng) for _ in range(deals)]
            masks = [(deal == at,) * 2 for deal in dealt for at in range(deal.max() + 1)]
        folds = [Fold(self._sample(held), np.flatnonzero(passed)) for held, passed in masks]
        return folds[: _enough(folds, CONFIG.most_examples)]

    def _base_errors(self, folds: list[Fold]) -> tuple[Floats, Floats]:
        """A row of absolute errors for each base model, and the cells' true values."""
        folds = folds[: _enough(folds, CONFIG.trial_cells)]
        cells = np.concatenate([fold.cells for fold in folds])
        rows = [self._base_models(fold.unseen).compared_predictions(fold.cells) for fold in folds]
        truth = self._values[cells]
        return np.abs(np.hstack(rows) - self._scale[cells].forward(truth)), truth

    def _sample(self, cells: Mask) -> Ints:
        return np.sort(self._rng.permutation(np.flatnonzero(cells))[: CONFIG.most_examples // 3])

    def _base_models(self, unseen: Ints) -> BaseModels:
        return BaseModels(self._table, self._scale, self._reverse, unseen)

    def _examples(self, cells: Ints, features: Features, unknown: Ints, like: Features) -> Examples:
        # Known cells stand in for unknown ones in proportion to the odds of being hidden. Those
        # compare predictions on both sides, since predictions vary less than true values.
        hidden = self._scale[unknown].inverse(like.predictions[:, 0])
        scale, truth, guess = self._scale[cells], self._values[cells], features.predictions[:, 0]
        weight = odds_of_hiding(scale.inverse(guess), hidden, truth)
        wanted, held = (
            np.bincount(f.context, minlength=len(Context)) + 1 for f in (like, features)
        )
        weight *= (wanted / held)[features.context] + 0.02 * len(unknown) / len(cells)
        return Examples(features, scale.forward(truth), weight / weight.mean(), scale.slope(guess))

    def _forecast(self, cells: Ints, models: BaseModels, found: Iterable[Floats]) -> Forecast:
        centre, spread = found
        parts = models.additive.split(cells, spread)
        predicted = PredictiveDistribution(self._scale[cells], centre, spread, *parts)
        return Forecast(cells, predicted, models.simple_priors(cells))


def _enough(folds: list[Fold], cells: int) -> int:
    """How many of the first folds it takes to have that many cells."""
    return int(np.searchsorted(np.cumsum([len(fold.cells) for fold in folds]), cells)) + 1
