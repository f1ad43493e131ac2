"""Likely ranges: each figure's standard error, scaled by how a backtest's figures fared."""

from dataclasses import dataclass

import numpy as np

from ..cube.data import CubeData
from ..errors import InputError
from ..estimation import Estimate
from ..linear.arrays import Floats, Mask, entry_rows, sums_by
from ..linear.polytope import Polytope
from ..priors.design import Layout
from ..priors.loglinear import exposure_of, main_effects

PER_BAND = 250  # misses needed to calibrate one band of sizes on its own
MOST_BANDS = 6
POWER = 0.75  # errors grow faster than those of counts, and slower than in proportion
PASSES = 16


def std_errors_of(cube: CubeData, estimate: Estimate) -> tuple[Floats, Floats]:
    """The standard error in each figure, before and after the totals are consulted."""
    system = estimate.settled
    cells = (
        _rule_of_thumb(cube, estimate.cells)
        if estimate.priors[0].std_errors is None
        else estimate.priors[0].std_errors
    )
    variances = np.where(cube.missing, cells**2, 0.0)
    before = np.sqrt(np.append(variances, system.sizes(variances)))
    polytope = system.sparse_form(repeats=False).polytope
    free = (polytope.lower < polytope.upper) & (before > 0)
    # A total has no standard error of its own: it takes that of its parts, through its row.
    own = before * np.where(np.arange(len(before)) < system.cells, 1.0, 30.0)
    after = np.zeros(len(before))
    after[free] = _propagated(own[free], polytope.columns(np.flatnonzero(free)))
    return before, after


def _rule_of_thumb(cube: CubeData, cells: Floats) -> Floats:
    """Doubts that follow size alone, scaled to how well main effects fit the known cells."""
    printed, known = cube.figures.intervals.printed[: cube.cell_count], ~cube.missing
    fitted = main_effects(Layout.of(cube), printed, exposure_of(cube))
    factor = np.abs(printed - fitted)[known].sum() / (np.abs(fitted[known]) ** POWER).sum()
    sizes = (np.abs(cells) + np.abs(fitted)) / 2
    std_errors: Floats = np.maximum(factor * sizes**POWER, 1e-3 * sizes)
    return std_errors


def _propagated(std_errors: Floats, polytope: Polytope) -> Floats:
    """Each column's standard error once the rows are met, by Gaussian belief propagation.

    A total tells a cell its value to within the standard error of the other cells under it. A range
    counts as a measurement with the variance of an even spread over it.
    """
    matrix, height = polytope.matrix, polytope.shape[0]
    rows, columns, squares = entry_rows(matrix), matrix.indices, matrix.data**2
    own = 1 / std_errors**2 + 12 / (polytope.upper - polytope.lower) ** 2
    messages, precision = np.zeros(len(rows)), own
    # A cell passes on the mean of what its other rows tell it. Their sum would echo around the
    # short loops of a nearly pinned table, until no standard error was left.
    others = (np.bincount(columns)[columns] - 1).clip(1)
    for _ in range(PASSES):
        heard = (precision[columns] - own[columns] - messages).clip(0) / others
        variances = squares / (own[columns] + heard)
        total = sums_by(rows, variances, height)[rows]
        messages = squares / np.maximum(total - variances, 1e-12 * total + 1e-300)
        messages = np.minimum(messages, 1e10 * own[columns])
        precision = own + sums_by(columns, messages, len(own))
    return precision**-0.5


@dataclass(frozen=True)
class Estimated:
    """Estimates of some figures, with their std_errors, and which of them are subtotals."""

    values: Floats
    std_errors: Floats
    subtotal: Mask


@dataclass(frozen=True)
class Calibration:
    """Split conformal prediction on error over standard error, in bands of similar estimates."""

    tried: Estimated
    errors: Floats
    integer: bool  # the figures are whole numbers, so the ends of ranges are rounded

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
        misses = (self.errors - 0.5 * self.integer).clip(0) / self.tried.std_errors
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
        reach = factors * real.std_errors
        lower, upper = real.values - reach, real.values + reach
        return (np.rint(lower), np.rint(upper)) if self.integer else (lower, upper)


def _cuts(sizes: Floats, fewest: int) -> Floats:
    """Sizes that split the others into equal bands, none of them empty."""
    bands = int(np.clip(len(sizes) // fewest, 1, MOST_BANDS))
    cuts: Floats = np.unique(np.quantile(sizes, np.arange(1, bands) / bands, method="lower"))
    return cuts[: np.searchsorted(cuts, sizes.max())]


def _quantile(misses: Floats, level: float) -> float:
    """The miss that a further one stays under with a probability of ``level`` at least."""
    rank = min(int(np.ceil(level * (len(misses) + 1) - 1e-9)), len(misses))
    return float(np.sort(misses)[rank - 1])
