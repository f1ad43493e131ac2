"""The scale on which cells are modelled: logarithmic, yet defined for zeros and negatives."""

from dataclasses import dataclass

import numpy as np

from ..linear.arrays import Floats, Ints, Mask
from .additive import fit_additive
from .layout import Layout


@dataclass(frozen=True)
class Scale:
    """A value y has the score asinh(y / unit): linear within a unit of 0, logarithmic beyond."""

    unit: Floats  # one for each cell

    @classmethod
    def fit(cls, layout: Layout, values: Floats, exposure: Floats | None) -> Scale:
        """Choose the unit from the known values, of which some are not zero."""
        some = np.abs(values) > 0
        size = np.ones(layout.cells)
        if exposure is not None:
            size = exposure ** _elasticity(layout, values, exposure, some)
        rates = np.abs(values[some]) / size[some]
        # Zeros should lie just below the small values. Without them, nothing need be linear.
        return cls(size * np.quantile(rates, 0.1) / (1 if (values <= 0).any() else 100))

    def __getitem__(self, cells: Ints | Mask | slice) -> Scale:
        return Scale(self.unit[cells])

    def score(self, values: Floats) -> Floats:
        """The scores of values; the last axis runs over the cells."""
        return np.arcsinh(values / self.unit)

    def value(self, scores: Floats) -> Floats:
        """The values of scores."""
        return self.unit * np.sinh(scores)

    def slope(self, scores: Floats) -> Floats:
        """How much a value changes with its score."""
        return self.unit * np.cosh(scores)


def _elasticity(layout: Layout, values: Floats, exposure: Floats, some: Mask) -> float:
    """The power of the size that the measure follows, labels being equal; 1 if in doubt."""
    logs = np.log(exposure), np.log(np.where(some, np.abs(values), 1.0) / exposure)
    size, rate = (
        (log - fit_additive(layout.main_terms, log, some.astype(float), 4).fitted)[some]
        for log in logs
    )
    return float(np.clip(1 + size @ rate / (size @ size + 10 * rate.var() + 1e-9), 0.0, 1.25))
