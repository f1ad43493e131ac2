"""Hold out known cells fold by fold, and learn to predict them from the rest."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...language.cube import Cube
from ...linear.arrays import Floats, Ints, Mask
from .belief import Belief
from .blend import Examples
from .clues import Clues, Survey
from .forecaster import TREES_FROM, Forecaster
from .hiding import deal_folds, find_shapes, odds_of_hiding
from .layout import Layout
from .scale import Scale
from .simple import main_effects

FOLDS = 8
FEWEST_EXAMPLES = 400
MOST_EXAMPLES = 45_000
TRIED = 1500  # known cells that are enough for the trials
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


class Trainer:
    """Learns from the known ``values`` of a cube's finest cells; the others are NaN."""

    def __init__(self, cube: Cube, values: Floats, exposure: Floats | None) -> None:
        self._cube, self._values, self._exposure = cube, values, exposure
        self._layout, self._missing = Layout.of(cube), np.isnan(values)
        self._scale = Scale.fit(self._layout, values, exposure)
        self._rng = np.random.default_rng(0)

    def train(self) -> Lessons:
        """Learn, and forecast."""
        folds, unknown = self._folds(), np.flatnonzero(self._missing)
        cells = np.concatenate(folds)
        boosted = len(cells) >= TREES_FROM
        # Trees are fitted once, so their trials come from the few folds that they do not see.
        tried: int = min(_enough(folds, TRIED), 2 if boosted else len(folds), len(folds) - 1)
        surveys: list[Survey] = []
        clues = []
        for fold in folds:
            survey = self._survey(fold)
            clues.append(survey.clues(fold))
            if len(surveys) < tried:
                surveys.append(survey)
        survey = self._survey(cells[:0])
        examples = self._examples(cells, Clues.joined(clues), survey)

        if boosted:
            check = np.isin(cells, np.concatenate(folds[:tried]))
            forecaster = Forecaster.boosted(examples, check)
            blind = [forecaster] * tried
        else:
            forecaster = Forecaster.linear(examples)
            blind = [Forecaster.linear(examples[~np.isin(cells, fold)]) for fold in folds[:tried]]
        trials = [
            self._forecast(np.union1d(unknown, folds[at]), surveys[at], blind[at])
            for at in range(tried)
        ]
        odds = np.zeros(len(self._values))
        odds[cells] = examples.odds
        return Lessons(self._forecast(unknown, survey, forecaster), trials, odds)

    def _folds(self) -> list[Ints]:
        """Sets of known cells to hold out, in the shapes that the missing cells have."""
        shapes, known = find_shapes(self._layout, self._missing), ~self._missing
        count = int(known.sum())
        # A small table is dealt out several times over; of a large one, a sample is enough.
        deals = min(-(-FEWEST_EXAMPLES // count), 3)
        dealt = [deal_folds(shapes, known, FOLDS, self._rng) for _ in range(deals)]
        folds = [np.flatnonzero(deal == at) for deal in dealt for at in range(FOLDS)]
        folds = [
            self._rng.permutation(fold)[: MOST_EXAMPLES // 3]
            for fold in folds
            if 0 < len(fold) < count
        ]
        return folds[: _enough(folds, MOST_EXAMPLES)]

    def _survey(self, held: Ints) -> Survey:
        values = self._values.copy()
        values[held] = np.nan
        loglinear = main_effects(self._cube, values, self._exposure, sweeps=12)
        return Survey(self._layout, self._scale, values, loglinear, self._cube.missing)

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
        return Forecast(cells, belief, survey.loglinear[cells])


def _enough(folds: list[Ints], cells: int) -> int:
    """How many of the first folds it takes to have that many cells."""
    return int(np.searchsorted(np.cumsum([len(fold) for fold in folds]), cells)) + 1
