"""Published figures as measurements of the logarithms of the cells beneath them."""

from dataclasses import dataclass

import numpy as np

from ..linear.arrays import Floats, Ints, Matrix, scaled_rows, selection_matrix, stacked, with_data
from ..linear.system import System
from .belief import truncate

SWEEPS = 20
NARROW = 1e-3  # a range that is this share of its figure counts as one value
NOISE = 1e-5  # the variance of such a figure's logarithm; figures repeat one another, so not 0


@dataclass(frozen=True)
class Measurements:
    """Positive sums of positive cells, each within limits. A known cell is a sum of one."""

    matrix: Matrix
    lower: Floats
    upper: Floats

    @classmethod
    def of(cls, system: System, values: Floats, cells: Ints) -> Measurements:
        """What is said of ``cells``: all those whose ``values`` are positive or NaN."""
        view, known = system.cell_form(), ~np.isnan(values)
        totals = view.polytope.fixing(known[view.columns], values[view.columns])
        place = np.empty(len(values), dtype=np.intp)
        place[cells] = np.arange(len(cells))
        over_cells = totals.matrix @ selection_matrix(
            place[view.columns[~known[view.columns]]], len(cells)
        )
        matrix = stacked([over_cells, selection_matrix(place[cells], len(cells))], len(cells))
        low, high = (
            np.where(known[cells], values[cells], end[cells])
            for end in (system.lower, system.upper)
        )
        lower, upper = np.append(totals.row_lower, low).clip(0), np.append(totals.row_upper, high)
        # A difference of cells has no logarithm. Such rows are left to the solver.
        signs = with_data(matrix, np.sign(matrix.data)).sum(axis=1)
        sums = (signs > 0) & (signs == np.diff(matrix.indptr))
        kept = sums & (upper > 0) & ((lower > 0) | np.isfinite(upper))
        return cls(matrix[kept], lower[kept], upper[kept])

    def approached(self, point: Floats) -> Floats:
        """A point nearer the limits: each cell takes the mean factor that its sums need."""
        across = self.matrix.T.tocsr()
        mean = scaled_rows(across, 1 / across.sum(axis=1).clip(1e-300))
        for _ in range(SWEEPS):
            sums = self.matrix @ point
            point = point * np.exp(mean @ np.log(sums.clip(self.lower, self.upper) / sums))
        return point

    def shares(self, point: Floats) -> tuple[Floats, Matrix]:
        """Each sum, and its cells' shares of it: the slopes of its logarithm in theirs."""
        matrix, sums = self.matrix, self.matrix @ point
        return sums, scaled_rows(with_data(matrix, matrix.data * point[matrix.indices]), 1 / sums)

    def misses(self, sums: Floats, variances: Floats) -> tuple[Floats, Floats]:
        """By what share each sum is measured to be higher, and the variance of that measurement.

        A range is the measurement that would narrow a logarithm with ``variances`` as it does.
        """
        ranged = self.upper - self.lower > NARROW * self.lower
        misses, noise = self.lower / sums - 1, np.full(len(sums), NOISE)
        with np.errstate(divide="ignore"):
            low, high = (np.log(end[ranged] / sums[ranged]) for end in (self.lower, self.upper))
        median, kept = truncate(np.zeros(len(low)), np.sqrt(variances[ranged]), low, high)
        left = kept.clip(0, 0.99) ** 2
        misses[ranged] = median / (1 - left)
        noise[ranged] += variances[ranged] * left / (1 - left)
        return misses, noise
