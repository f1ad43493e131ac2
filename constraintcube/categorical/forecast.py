"""Class probabilities for many rows, held without a dense rows x classes array."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from .encoding import Floats, Ints, Mask

BY_ROW = ("classes", "probabilities", "rest", "confidence", "reasons", "exact")


@dataclass(frozen=True)
class Forecast:
    """For each row, some classes and their probabilities (rows x slots).

    What these leave of 1 is ``rest``, which the unlisted classes share in proportion to ``prior``.
    """

    classes: Ints
    probabilities: Floats
    rest: Floats
    confidence: Floats  # the chance that the likeliest class is right
    reasons: NDArray[np.object_]  # the names of the columns that did most for the likeliest class
    exact: Mask  # an exact dependency settled the row
    prior: Floats

    @classmethod
    def join(cls, parts: Sequence[Forecast]) -> Forecast:
        if len(parts) == 1:
            return parts[0]
        by_row = {name: np.concatenate([getattr(p, name) for p in parts]) for name in BY_ROW}
        return replace(parts[0], **by_row)

    def take(self, positions: Ints) -> Forecast:
        return replace(self, **{name: getattr(self, name)[positions] for name in BY_ROW})

    def likeliest(self) -> Ints:
        slots = self.probabilities.argmax(axis=1, keepdims=True)
        return np.take_along_axis(self.classes, slots, axis=1)[:, 0]

    def draw(self, random: np.random.RandomState) -> Ints:
        """One class for each row, at random. Rows settled exactly keep their value."""
        slots = (self.probabilities.cumsum(axis=1) <= random.random((len(self.rest), 1))).sum(1)
        width = self.classes.shape[1]
        drawn = self.classes[np.arange(len(slots)), slots.clip(max=width - 1)]
        unlisted = np.flatnonzero((slots == width) & (self.rest > 0))
        # Pick a point in the unlisted classes' share of [0, 1), then step over the listed ones.
        points = random.random(len(unlisted)) * self._unlisted_share()[unlisted]
        ends = self.prior.cumsum()
        for listed in np.sort(self.classes[unlisted], axis=1).T:
            points += self.prior[listed] * (points >= ends[listed] - self.prior[listed])
        drawn[unlisted] = np.searchsorted(ends[:-1], points, side="right")
        return np.where(self.exact, self.likeliest(), drawn)

    def probability_of(self, classes: Ints) -> Floats:
        listed = self.classes == classes[:, None]
        own = (self.probabilities * listed).sum(axis=1)
        return np.where(listed.any(axis=1), own, self._rest_scale() * self.prior[classes])

    def dense(self) -> Floats:
        full = np.outer(self._rest_scale(), self.prior)
        np.put_along_axis(full, self.classes, self.probabilities, axis=1)
        return full

    def _unlisted_share(self) -> Floats:
        share: Floats = 1 - self.prior[self.classes].sum(axis=1)
        return share

    def _rest_scale(self) -> Floats:
        scale = np.zeros(len(self.rest))
        return np.divide(self.rest, self._unlisted_share(), out=scale, where=self.rest > 0)
