"""Which dimension is time, and which of its labels share a season."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..cube.data import CubeData
from ..cube.dimension import Dimension
from ..cube.labels import is_dated, start_times
from ..linear.arrays import Floats, Ints
from .config import CONFIG

_YEAR_FIRST = re.compile(r"(1[89]|2[01])\d\d[-/ ]?(Q\d|[-/]\d\d?\b.*)")


@dataclass(frozen=True)
class TimeAxis:
    """The dimension along which cells form series, and the season of each of its labels."""

    dimension: Dimension
    seasons: Ints | None


def find_time(cube: CubeData) -> TimeAxis | None:
    """The longest dimension of dates; failing that, the one whose neighbours are most alike."""
    dimensions = sorted((d for d in cube.dimensions if d.size > 2), key=lambda d: -d.size)
    for dimension in dimensions:
        if (dates := _dates(dimension)) is not None:
            return TimeAxis(dimension, _repeating(_calendar(dates)))
    changes = {dimension: _change(cube, dimension, [1])[0] for dimension in dimensions}
    if not changes or np.isinf(min(changes.values())):
        return None
    time = min(changes, key=changes.__getitem__)
    for period in CONFIG.periods:
        before, at, after = _change(cube, time, [period - 1, period, period + 1])
        if at < CONFIG.much_better * min(before, after):
            return TimeAxis(time, _repeating(np.arange(time.size) % period))
    return TimeAxis(time, None)


def _dates(dimension: Dimension) -> pd.DatetimeIndex | None:
    """The labels as moments, if they are dates or text such as ``2026-03`` and ``2026Q1``."""
    labels = dimension.labels
    if not is_dated(labels) and not all(_YEAR_FIRST.fullmatch(str(label)) for label in labels):
        return None
    dates = pd.DatetimeIndex(start_times(labels))
    return dates if dates.is_monotonic_increasing and not dates.hasnans else None


def _calendar(dates: pd.DatetimeIndex) -> Ints:
    """The time of day, the weekday, the week or the month, as the step between dates suggests."""
    days = np.median((dates[1:] - dates[:-1]).total_seconds()) / 86_400
    if days < 1:
        return np.asarray(dates.hour * 60 + dates.minute)
    if days < 7:
        return np.asarray(dates.day_of_week)
    return np.asarray(np.minimum((dates.day_of_year - 1) // 7, 51) if days < 28 else dates.month)


def _repeating(seasons: Ints) -> Ints | None:
    """The seasons numbered from 0, if there are several and they come round more than once."""
    codes, distinct = pd.factorize(seasons)
    return codes if 1 < len(distinct) <= len(codes) / 2 else None


def _change(cube: CubeData, dimension: Dimension, lags: list[int]) -> Floats:
    """For each lag, the mean relative difference between known cells so many labels apart."""
    at, count = cube.dimensions.index(dimension), cube.cell_count
    keys, values = cube.figures.sums.keys[:count], cube.figures.intervals.printed[:count]
    cells = np.random.default_rng(0).choice(count, min(count, CONFIG.fewest_sampled), replace=False)
    cells = np.sort(cells[cube.codes[at][cells] + max(lags) < dimension.size])
    changes = np.full(len(lags), np.inf)
    for place, lag in enumerate(lags):
        wanted = keys[cells] + lag * cube.grid.strides[at]
        others = np.searchsorted(keys, wanted).clip(max=count - 1)
        sizes = np.abs(values[cells]) + np.abs(values[others])
        if (pairs := (keys[others] == wanted) & (sizes > 0)).any():
            changes[place] = np.mean(np.abs(values[cells] - values[others])[pairs] / sizes[pairs])
    return changes
