"""Hold out known cells fold by fold, and learn to predict them from the rest."""

from dataclasses import dataclass

import numpy as np

from ..cube.data import CubeData
from ..linear.arrays import Floats, Ints, Mask
from .belief import Belief
from .blend import Examples
from .clues import Clues, Survey
from .forecaster import TREES_FROM, Forecaster
from .hiding import deal_folds, find_edge, find_shapes, odds_of_hiding
from .layout import Layout
from .scale import Scale
from .simple import main_effects

FOLDS = 8
FEWEST_EXAMPLES = 400
MOST_EXAMPLES = 45_000
PLENTY = 1_000_000  # known cells
TRIED = 1500  # known cells that are enough for the trials
BETTER, MUCH_BETTER = 0.95, 0.9  # ratios of errors
BATCH = 200_000  # cells whose clues are in memory at once


@dataclass(frozen=True)
class Forecast:
    """What two models make of some cells whose values they were not shown."""

    cells: Ints
    learned: Belief
    loglinear: Floats

    def __getitem__(self, kept: Mask) -> Forecast:
        return Forecast(self.cells[kept], self.learned[kept], self.loglinear[kept])

    @classmethod
    def joined(cls, parts: list[Forecast]) -> Forecast:
        """The cells of all the parts, one part after the other."""
        return cls(
            np.concatenate([part.cells for part in parts]),
            Belief.joined([part.learned for part in parts]),
            np.concatenate([part.loglinear for part in parts]),
        )


@dataclass(frozen=True)
class Lessons:
    """The forecast of the missing cells, and trial forecasts of those with known cells besides."""

    forecast: Forecast
    trials: list[Forecast]
    odds: Floats  # for each cell: how far it stands for the missing ones; 0 if it is not an example


@dataclass(frozen=True)
class Fold:
    """Known cells to predict, and those to withhold meanwhile, which include them."""

    cells: Ints
    unseen: Ints


class Trainer:
    """Learns from the known ``values`` of a cube's finest cells; the others are NaN."""

    def __init__(
        self, cube: CubeData, order: Ints, layout: Layout, values: Floats, exposure: Floats | None
    ) -> None:
        self._cube, self._exposure = cube, exposure
        self._order, self._layout, self._values = order, layout, values[order]
        self._missing = np.isnan(self._values)
        sizes = None if exposure is None else exposure[order]
        self._scale = Scale.fit(self._layout, self._values, sizes)
        self._rng = np.random.default_rng(0)
        self._folds = self._held_out()

    def favours_effects(self) -> bool:
        """Whether the table has more than main effects, and effects are about the best model of it.

        The second is judged in the shapes of the missing cells, and without zeros, which similar
        slices excel at and publishers seldom withhold. The first is judged on single cells too,
        since a series that is held out whole hides its own effect, which subtotals can reveal.
        """
        errors, truth = self._rival_errors(self._folds)
        _, effects, *others = errors @ (truth != 0)
        if min(others) < MUCH_BETTER * effects:
            return False
        known = np.random.default_rng(0).permutation(np.flatnonzero(~self._missing))
        singles = [Fold(part[:MOST_EXAMPLES], part) for part in np.array_split(known, FOLDS)]
        totals = np.array([errors.sum(axis=1), self._rival_errors(singles)[0].sum(axis=1)])
        return bool((totals[:, 1:] < BETTER * totals[:, :1]).any())

    def train(self) -> Lessons:
        """Learn, and forecast."""
        folds, unknown = self._folds, np.flatnonzero(self._missing)
        cells = np.concatenate([fold.cells for fold in folds])
        # Trees are fitted once, so their trials come from the few folds that they do not see.
        tried = min(_enough(folds, TRIED), len(folds) - 1)
        check = np.isin(cells, np.concatenate([fold.cells for fold in folds[: min(tried, 2) or 1]]))
        boosted = len(cells) >= TREES_FROM and check.mean() < 0.6
        shared = self._survey(folds[0].unseen) if folds[0].unseen is folds[-1].unseen else None
        surveys: list[Survey] = []
        clues = []
        for fold in folds:
            survey = shared or self._survey(fold.unseen)
            clues.append(survey.clues(fold.cells))
            if len(surveys) < (min(tried, 2) if boosted else tried):
                surveys.append(survey)
        survey = shared or self._survey(cells[:0])
        examples = self._examples(cells, Clues.joined(clues), survey)

        forecaster = Forecaster.boosted(examples, check) if boosted else Forecaster.linear(examples)
        trials = []
        for fold, blind in zip(folds, surveys, strict=False):
            others = ~np.isin(cells, fold.cells)
            rule = forecaster if boosted else Forecaster.linear(examples[others])
            trials.append(self._forecast(np.append(unknown, fold.cells), blind, rule))
        odds = np.zeros(len(self._values))
        odds[self._order[cells]] = examples.odds
        return Lessons(self._forecast(unknown, survey, forecaster), trials, odds)

    def _held_out(self) -> list[Fold]:
        """Known cells to hold out, in the shapes that the missing cells have."""
        known = ~self._missing
        count = int(known.sum())
        if edge := find_edge(self._layout, self._missing):
            windows = [edge.window(at) for at in range(FOLDS)]
            masks = [(held & known, passed & known) for held, passed in windows]
            masks = [(h, u) for h, u in masks if h.any() and u.sum() <= 0.7 * count]
        if not edge or len(masks) < 2:
            shapes = find_shapes(self._layout, self._missing)
            if count > PLENTY:
                # So small a sample is not missed, and one survey can serve for everything.
                deal = deal_folds(shapes, known, 3 * count // MOST_EXAMPLES, self._rng)
                unseen = np.flatnonzero((deal >= 0) & (deal < 3))
                parts = [self._sample(deal == at) for at in range(min(int(deal.max()) + 1, 3))]
                if len(unseen) < count / 10:
                    return [Fold(part, unseen) for part in parts]
            # A small table is dealt out several times over, for more examples.
            deals = min(-(-FEWEST_EXAMPLES // count), 3)
            dealt = [deal_folds(shapes, known, FOLDS, self._rng) for _ in range(deals)]
            masks = [(deal == at,) * 2 for deal in dealt for at in range(deal.max() + 1)]
        folds = [Fold(self._sample(held), np.flatnonzero(passed)) for held, passed in masks]
        return folds[: _enough(folds, MOST_EXAMPLES)]

    def _rival_errors(self, folds: list[Fold]) -> tuple[Floats, Floats]:
        """A row of absolute errors for each of a survey's rivals, and the cells' true values."""
        folds = folds[: _enough(folds, TRIED)]
        cells = np.concatenate([fold.cells for fold in folds])
        guesses = np.hstack([self._survey(fold.unseen).rivals(fold.cells) for fold in folds])
        return np.abs(guesses - self._scale[cells].score(self._values[cells])), self._values[cells]

    def _sample(self, cells: Mask) -> Ints:
        return self._rng.permutation(np.flatnonzero(cells))[: MOST_EXAMPLES // 3]

    def _survey(self, unseen: Ints) -> Survey:
        values, unsorted = self._values.copy(), np.empty(len(self._values))
        values[unseen] = np.nan
        unsorted[self._order] = values
        loglinear = main_effects(self._cube, unsorted, self._exposure, sweeps=12)[self._order]
        missing = self._cube.missing[self._order]
        return Survey(self._layout, self._scale, values, loglinear, missing)

    def _examples(self, cells: Ints, clues: Clues, survey: Survey) -> Examples:
        # Known cells stand in for hidden ones in proportion to the odds of being hidden. Those
        # come from comparing guesses with guesses, since guesses vary less than true values.
        some = self._rng.permutation(np.flatnonzero(self._missing))[:MOST_EXAMPLES]
        hidden = self._scale[some].value(survey.clues(some).guesses[:, 0])
        scale, truth, guess = self._scale[cells], self._values[cells], clues.guesses[:, 0]
        odds = odds_of_hiding(scale.value(guess), hidden, truth)
        return Examples(clues, scale.score(truth), odds, scale.slope(guess))

    def _forecast(self, cells: Ints, survey: Survey, forecaster: Forecaster) -> Forecast:
        batches = np.array_split(cells, -(-len(cells) // BATCH))
        centre, spread = np.hstack([forecaster(survey.clues(batch)) for batch in batches])
        belief = Belief(self._scale[cells], centre, spread, *survey.additive.split(cells, spread))
        return Forecast(self._order[cells], belief, survey.loglinear[cells])


def _enough(folds: list[Fold], cells: int) -> int:
    """How many of the first folds it takes to have that many cells."""
    return int(np.searchsorted(np.cumsum([len(fold.cells) for fold in folds]), cells)) + 1
