"""Predictions from a cell's neighbours along one dimension, as in a time series."""

import numpy as np

from ..linear.arrays import Floats, Ints, Mask
from .design import Fibres


class Neighbours:
    """The known cells of each fibre, in the order of their labels."""

    def __init__(self, fibres: Fibres, known: Mask) -> None:
        self._fibres, self._known, in_order = fibres, known, known[fibres.order]
        self._cells = fibres.order[in_order]
        self._passed = np.empty(len(known), dtype=np.intp)  # known cells up to each cell
        self._passed[fibres.order] = np.cumsum(in_order)
        self._starts = np.append(0, np.cumsum(fibres.groups.sums(known))).astype(np.intp)

    def around(self, cells: Ints) -> tuple[Ints, Mask, Ints, Floats]:
        """Two known cells on either side of unknown ones, whether each exists, and its distance.

        Last come the weights that interpolate between the nearer two; NaN if there is neither.
        """
        fibre, codes = self._fibres.groups.of_cell[cells], self._fibres.codes
        places = self._passed[cells] + np.arange(-2, 2)[:, None]
        usable = (self._starts[fibre] <= places) & (places < self._starts[fibre + 1])
        four = self._cells.take(places, mode="clip")
        distances = np.maximum(np.abs(codes[four] - codes[cells]), 1)
        weights = usable[1:3] / distances[1:3]
        weights /= np.where(usable[1:3].any(axis=0), weights.sum(axis=0), np.nan)
        return four, usable, distances, weights

    def interpolate(self, values: Floats, cells: Ints) -> tuple[Floats, Floats]:
        """Linear interpolation, level beyond the ends; and what the trends on each side add."""
        four, usable, distances, weights = self.around(cells)
        near, gaps = values[four], distances[1:3]
        steps = np.where(usable[[0, 3]], distances[[0, 3]] - gaps, np.inf)
        trend = (weights * gaps * (near[1:3] - near[[0, 3]]) / steps).sum(axis=0)
        return (weights * near[1:3]).sum(axis=0), trend

    def means(self, values: Floats, cells: Ints | slice, *reaches: int) -> list[Floats]:
        """For each reach, the mean of so many known cells on either side, and of the cell itself.

        It is NaN in a fibre that has no known cell.
        """
        sums = np.append(0.0, np.cumsum(values[self._cells]))
        fibre, passed = self._fibres.groups.of_cell[cells], self._passed[cells]
        first, last, before = (
            self._starts[fibre],
            self._starts[fibre + 1],
            passed - self._known[cells],
        )
        means = []
        for reach in reaches:
            low, high = np.maximum(before - reach, first), np.minimum(passed + reach, last)
            means.append((sums[high] - sums[low]) / np.where(high > low, high - low, np.nan))
        return means

    def simple_priors(self, values: Floats, cells: Ints) -> Floats:
        """Two rows: the mean of each cell's fibre, and its interpolation. NaN if none is known."""
        groups, counts = self._fibres.groups, np.diff(self._starts)
        means = groups.sums(np.where(self._known, values, 0.0)) / np.where(counts, counts, np.nan)
        return np.array([means[groups.of_cell[cells]], self.interpolate(values, cells)[0]])

    def roughness(self, values: Floats, cells: Ints, reach: int) -> Floats:
        """The mean absolute change from one known cell to the next, around some cells."""
        changes, fibre = np.zeros(len(values)), self._fibres.groups.of_cell[self._cells]
        changes[self._cells[1:]] = np.abs(np.diff(values[self._cells])) * (np.diff(fibre) == 0)
        return self.means(changes, cells, reach)[0]


def series_predictions(along: Neighbours, scores: Floats, cells: Ints) -> list[Floats]:
    """Interpolation, the same with trends, and means over ever more neighbours."""
    level, trend = along.interpolate(scores, cells)
    return [level, level + trend, *along.means(scores, cells, 3, 12)]


def seasonal_predictions(
    along: Neighbours, in_season: Neighbours, period: int, scores: Floats, cells: Ints
) -> list[Floats]:
    """The same season in other cycles, and the series' predictions after seasonal adjustment.

    As in classical decomposition, a season's effect is its mean departure from a moving average.
    """
    everywhere = slice(None)
    (smooth,) = along.means(scores, everywhere, period // 2)
    near, far = np.nan_to_num(in_season.means(scores - smooth, everywhere, 2, 8))
    adjusted = [
        *(each + near[cells] for each in series_predictions(along, scores - near, cells)[:3]),
        *(each + far[cells] for each in series_predictions(along, scores - far, cells)[::2]),
    ]
    return [*adjusted, in_season.interpolate(scores, cells)[0], *in_season.means(scores, cells, 3)]
