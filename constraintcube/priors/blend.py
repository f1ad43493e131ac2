"""Blend the guesses linearly, and learn how far off the blend tends to be."""

from dataclasses import dataclass

import numpy as np

from ..linear.arrays import Floats, Mask
from .clues import Clues

# Each damping is worth about this many examples that show no effect.
SPREAD_DAMPING = 30
MIX_DAMPING = 5
WIDEST = 2.0  # no expected error of a score is larger


@dataclass(frozen=True)
class Examples:
    """Known cells, with clues gathered as if they were hidden."""

    clues: Clues
    scores: Floats
    odds: Floats  # weights that make the examples resemble the hidden cells
    stakes: Floats  # what an error in the score costs in the value

    def __getitem__(self, rows: Mask) -> Examples:
        return Examples(self.clues[rows], self.scores[rows], self.odds[rows], self.stakes[rows])


@dataclass(frozen=True)
class Spread:
    """A log-linear model of a guess's absolute error."""

    slopes: Floats
    least: float

    @classmethod
    def fit(cls, clues: Clues, centre: Floats, scores: Floats) -> Spread:
        """Fisher scoring for a gamma model, damped, and with outliers capped."""
        errors = np.abs(scores - centre)
        errors += 1e-3 * errors.mean() + 1e-9
        rows = _spread_design(clues, centre)
        # A clue that hardly varies among the examples must not get a steep slope.
        ridge = np.diag(np.append(0.0, SPREAD_DAMPING * rows[:, 1:].var(axis=0) + len(rows) / 200))
        inverse = np.linalg.inv(rows.T @ rows + ridge)
        slopes = inverse @ (rows.T @ np.log(errors))
        for _ in range(10):
            excess = np.minimum(errors * np.exp(-(rows @ slopes).clip(-40, 40)), 8.0) - 1
            slopes += 0.7 * inverse @ (rows.T @ excess - ridge @ slopes)
        return cls(slopes, float(np.exp(min((rows @ slopes).min(), 0.0))))

    def __call__(self, clues: Clues, centre: Floats) -> Floats:
        logs = _spread_design(clues, centre) @ self.slopes
        errors: Floats = np.exp(logs.clip(np.log(self.least), np.log(WIDEST)))
        return errors


@dataclass(frozen=True)
class Blend:
    """A linear blend of the guesses."""

    mix: Floats
    first: Spread  # of the first guess, which is the unit that the others are weighed in
    spread: Spread

    @classmethod
    def fit(cls, examples: Examples) -> Blend:
        """Least absolute deviations by reweighting, damped towards the first guess."""
        clues, scores = examples.clues, examples.scores
        first = Spread.fit(clues, clues.guesses[:, 0], scores)
        unit = first(clues, clues.guesses[:, 0])
        offsets, target = _offsets(clues, unit), (scores - clues.guesses[:, 0]) / unit
        weights = examples.odds * examples.stakes**0.4
        weights = weights / weights.mean()
        mix = np.zeros(offsets.shape[1])
        ridge = MIX_DAMPING * np.mean(weights**2) * np.diag(0.4 + np.mean(offsets**2, axis=0))
        for _ in range(8):
            weighted = offsets.T * (weights / (np.abs(target - offsets @ mix) + 0.3))
            mix = np.linalg.solve(weighted @ offsets + ridge, weighted @ target)
        centre = clues.guesses[:, 0] + unit * (offsets @ mix)
        return cls(mix, first, Spread.fit(clues, centre, scores))

    def __call__(self, clues: Clues) -> tuple[Floats, Floats]:
        """Each cell's score, and its expected absolute error."""
        unit = self.first(clues, clues.guesses[:, 0])
        centre = clues.guesses[:, 0] + unit * (_offsets(clues, unit) @ self.mix)
        return centre, self.spread(clues, centre)


def _offsets(clues: Clues, unit: Floats) -> Floats:
    """A constant, and the other guesses less the first, in units of its error."""
    offsets = np.nan_to_num(clues.guesses - clues.guesses[:, :1]) / unit[:, None]
    offsets[:, 0] = 1.0
    return offsets.clip(-20, 20)


def _spread_design(clues: Clues, centre: Floats) -> Floats:
    """A constant, the cell's size, how far the guesses disagree, and the models' own doubts."""
    discord = np.nanmean(np.log(np.abs(clues.guesses[:, 1:] - centre[:, None]) + 1e-4), axis=1)
    unit = clues.context[:, 0]
    return np.column_stack([np.ones(len(centre)), np.abs(centre), unit, discord, clues.doubts])
