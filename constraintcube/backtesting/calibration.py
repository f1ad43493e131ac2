"""Turn doubts into ranges that held a given share of a backtest's hidden figures."""

from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..linear.arrays import Floats, Mask

PER_BAND = 250  # misses needed to calibrate one band of sizes on its own
MOST_BANDS = 6


@dataclass(frozen=True)
class Estimated:
    """Estimates of some figures, with their doubts, and which of them are subtotals."""

    values: Floats
    doubts: Floats
    subtotal: Mask


@dataclass(frozen=True)
class Calibration:
    """Split conformal prediction on error over doubt, in bands of similar estimates."""

    tried: Estimated
    errors: Floats
    whole: bool  # the figures are whole numbers, so the ends of ranges are rounded

    def ranges(self, real: Estimated, level: float) -> tuple[Floats, Floats]:
        """A range around each real estimate."""
        needed = int(np.ceil(round(level / (1 - level), 6)))
        if len(self.errors) < needed:
            raise InputError(
                f"Ranges at level {level:g} need {needed:,} hidden cells that the totals do not "
                f"pin, and the backtest had {len(self.errors):,}. Raise its share or repeats, ask "
                "for a lower level, or use the guaranteed ranges of model.bounds()."
            )
        # An end that is rounded to a whole number reaches half a unit further.
        misses = (self.errors - 0.5 * self.whole).clip(0) / self.tried.doubts
        factors = np.empty(len(real.values))
        for subtotal in (False, True):
            ours, theirs = real.subtotal == subtotal, self.tried.subtotal == subtotal
            if np.count_nonzero(theirs) < max(needed, 50):
                theirs = np.ones(len(misses), dtype=bool)
            sizes = np.abs(self.tried.values[theirs])
            cuts = _cuts(sizes, max(PER_BAND, 5 * needed))
            bands = np.searchsorted(cuts, sizes)
            by_band = [_quantile(misses[theirs][bands == at], level) for at in range(len(cuts) + 1)]
            factors[ours] = np.array(by_band)[np.searchsorted(cuts, np.abs(real.values[ours]))]
        reach = factors * real.doubts
        lower, upper = real.values - reach, real.values + reach
        return (np.rint(lower), np.rint(upper)) if self.whole else (lower, upper)


def _cuts(sizes: Floats, fewest: int) -> Floats:
    """Sizes that split the others into equal bands, none of them empty."""
    bands = int(np.clip(len(sizes) // fewest, 1, MOST_BANDS))
    cuts: Floats = np.unique(np.quantile(sizes, np.arange(1, bands) / bands, method="lower"))
    return cuts[: np.searchsorted(cuts, sizes.max())]


def _quantile(misses: Floats, level: float) -> float:
    """The miss that a further one stays under with a probability of ``level`` at least."""
    rank = min(int(np.ceil(level * (len(misses) + 1) - 1e-9)), len(misses))
    return float(np.sort(misses)[rank - 1])
