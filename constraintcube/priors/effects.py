"""Random effects on the logarithms of cells, and the likeliest ones given some sums of cells.

Near a point, the logarithm of a sum is linear in those of its cells, with their shares J as slopes.
If the cells have covariance K, their likeliest change is K J' y, where the duals y solve
(J K J' + noise) y = misses. K is never formed, so a step costs as much as the table is large.
"""

from dataclasses import dataclass

import numpy as np

from ..linear.arrays import Floats, entry_rows, squared
from .gradients import conjugate_gradients
from .measurements import Measurements
from .nesting import Nesting

SLOPE_VARIANCE = 0.1
UNSETTLED = 3.0  # a withheld sum's variance over its cells' own, as shared effects are in doubt too


@dataclass(frozen=True)
class Effects:
    """A cell's logarithm is the sum of its groups' effects, and of slopes times its covariates."""

    nesting: Nesting
    covariates: Floats  # one row for each slope
    variances: Floats  # one for each group

    def moved_by(self, pull: Floats) -> Floats:
        """K times a pull on each cell."""
        effects = self.variances * self.nesting.over_cells(pull)
        return self._logarithms(effects, SLOPE_VARIANCE * (self.covariates @ pull))

    def made_up(self) -> Floats:
        """Logarithms with covariance K, from the same random signs every time."""
        variances = np.append(self.variances, np.full(len(self.covariates), SLOPE_VARIANCE))
        drawn = np.sqrt(variances) * np.random.default_rng(0).choice([-1.0, 1.0], len(variances))
        return self._logarithms(drawn[: len(self.variances)], drawn[len(self.variances) :])

    def own_variances(self) -> Floats:
        """Each cell's variance, if those of its groups were shared out among their cells."""
        return self.nesting.over_groups(self.variances / self.nesting.counts)

    def _logarithms(self, effects: Floats, slopes: Floats) -> Floats:
        logarithms: Floats = self.nesting.over_groups(effects) + slopes @ self.covariates
        return logarithms


class Tangent:
    """The measurements near a point, as linear equations in the effects.

    Duals come and go divided by their sums. In that form they still fit when the point has moved,
    so that one tangent's duals can start the next one's search.

    Attributes:
        measured: For each group, how far its effect is seen: its largest share of a sum, less the
            part of that measurement which is noise.
        misses: By what share each sum is measured to be higher than at the point.
    """

    def __init__(self, effects: Effects, measurements: Measurements, point: Floats) -> None:
        self._effects = effects
        self._sums, self.shares = measurements.shares(point)
        self._across = self.shares.T.tocsr()
        variances = UNSETTLED * (squared(self.shares) @ effects.own_variances())
        self.misses, self._noise = measurements.misses(self._sums, variances)
        by_group = self.shares @ effects.nesting.members
        self._diagonal = squared(by_group) @ effects.variances + self._noise
        self.measured = np.zeros(len(effects.variances))
        signal = (1 - self._noise / self._diagonal)[entry_rows(by_group)]
        np.maximum.at(self.measured, by_group.indices, by_group.data.clip(0, 1) * signal)

    def solve(self, misses: Floats, start: Floats, steps: int) -> tuple[Floats, Floats]:
        """The duals y that explain some misses, and their pull J' y on each cell."""
        duals = conjugate_gradients(self._times, self._diagonal, misses, start * self._sums, steps)
        return duals / self._sums, self._across @ duals

    def _times(self, duals: Floats) -> Floats:
        moved: Floats = self.shares @ self._effects.moved_by(self._across @ duals)
        return moved + self._noise * duals
