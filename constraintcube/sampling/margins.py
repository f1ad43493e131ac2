"""The distribution of one cell's standardised error, learned from held-out cells of its measure."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import ndtri

from ..linear.arrays import Floats, Ints, Mask

PER_BAND = 200  # held-out cells that it takes to calibrate a band on its own
MOST_BANDS = 6
PROBABILITIES = np.linspace(0, 1, 1001)
FARTHEST = 5  # times the ninth decile, past which an error is put down to a poor standard error


@dataclass(frozen=True)
class Cells:
    """What a margin depends on, for each of some cells."""

    signal: Floats  # the estimate over its standard error, which the skewness follows
    size: Floats  # the estimate over the measure's mean
    may_be_zero: Mask

    def __getitem__(self, rows: Ints | Mask) -> Cells:
        return Cells(self.signal[rows], self.size[rows], self.may_be_zero[rows])


@dataclass(frozen=True)
class Margin:
    """A cell is zero with some probability, and otherwise errs as held-out cells like it did.

    Attributes:
        quantiles: For each band of signal, those of the error at ``PROBABILITIES``.
        zeros: Two rows: sizes, and the probability of a zero at each.
        scales: For each band of size, a factor on the errors.
    """

    signal_cuts: Floats
    quantiles: Floats
    zeros: Floats
    size_cuts: Floats
    scales: Floats

    @classmethod
    def fit(cls, cells: Cells, errors: Floats, zero: Mask) -> Margin:
        """The empirical distribution of standardised errors; a normal one if there are none."""
        zeros = _zero_probabilities(cells.size, zero)
        size_cuts = _cuts(cells.size[~zero & (np.interp(cells.size, *zeros) < 0.5)])
        errors, signal = errors[~zero], cells.signal[~zero]
        if not len(signal):
            errors, signal = ndtri(PROBABILITIES[1:-1]), np.zeros(len(PROBABILITIES) - 2)
        farthest, signal_cuts = FARTHEST * np.quantile(np.abs(errors), 0.9), _cuts(signal)
        errors, bands = errors.clip(-farthest, farthest), np.searchsorted(signal_cuts, signal)
        quantiles = [
            np.quantile(errors[bands == band], PROBABILITIES, method="weibull")
            for band in range(len(signal_cuts) + 1)
        ]
        return cls(signal_cuts, np.array(quantiles), zeros, size_cuts, np.ones(len(size_cuts) + 1))

    def at(self, cells: Cells, ranks: Floats) -> tuple[Floats, Mask]:
        """The errors at some ranks from 0 to 1, and which cells are zero: those of lowest rank."""
        zeros = np.interp(cells.size, *self.zeros) * cells.may_be_zero
        places = np.rint((ranks - zeros).clip(0) / (1 - zeros) * (len(PROBABILITIES) - 1))
        errors = self.quantiles[np.searchsorted(self.signal_cuts, cells.signal), places.astype(int)]
        return errors * self.scales[np.searchsorted(self.size_cuts, cells.size)], ranks < zeros

    def rescaled(self, cells: Cells, errors: Floats, drawn: Floats) -> Margin:
        """The margin under which the true errors of cells above zero would be like rows of draws.

        Of n draws, the least and the most hold a further one with probability (n - 1) / (n + 1).
        """
        reach = np.where(errors > 0, drawn.max(axis=0), -drawn.min(axis=0))
        needed = np.abs(errors) / np.maximum(reach, 1e-3 * np.abs(errors) + 1e-300)
        usable = np.interp(cells.size, *self.zeros) < 0.5
        bands = np.where(usable, np.searchsorted(self.size_cuts, cells.size), -1)
        factors, level = np.ones(len(self.scales)), (len(drawn) - 1) / (len(drawn) + 1)
        for band in np.unique(bands[usable]):
            factors[band] = np.quantile(needed[bands == band], level, method="weibull")
        return replace(self, scales=self.scales * factors.clip(0.5, 2))


def _zero_probabilities(size: Floats, zero: Mask) -> Floats:
    """Isotonic regression of being zero on the size, as two rows of points to interpolate."""
    if not zero.any():
        return np.zeros((2, 1))
    order = np.argsort(size, kind="stable")
    fit = isotonic_regression(zero[order].astype(float), increasing=False)
    starts, counts = fit.blocks[:-1], np.diff(fit.blocks)
    # No run of zeros, however long, proves that the next cell is one.
    probabilities = fit.x[starts] * counts / (counts + 1)
    ends = np.column_stack([starts, fit.blocks[1:] - 1]).ravel()
    return np.array([size[order][ends], probabilities.repeat(2)])


def _cuts(values: Floats) -> Floats:
    """Values that split the others into equal bands, none of them empty."""
    if (bands := min(len(values) // PER_BAND, MOST_BANDS)) < 2:
        return np.empty(0)
    cuts: Floats = np.unique(np.quantile(values, np.arange(1, bands) / bands, method="lower"))
    return cuts[cuts < values.max()]
