"""What each row of the table says about its figure: a printed value and an interval."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, is_real
from ..linear.arrays import Floats, Ints, Mask, sums_by
from .inputs import column_of, name_rows, numbers
from .labels import number


@dataclass(frozen=True)
class CellLimits:
    """Figures as printed (NaN where hidden), and the interval that each is known to lie in."""

    printed: Floats
    lower: Floats
    upper: Floats

    def __getitem__(self, places: Ints | Mask | slice) -> CellLimits:
        return CellLimits(self.printed[places], self.lower[places], self.upper[places])

    def followed_by(self, lower: Floats, upper: Floats) -> CellLimits:
        """These figures, then hidden ones with the given limits."""
        return CellLimits(
            np.append(self.printed, np.full(len(lower), np.nan)),
            np.append(self.lower, lower),
            np.append(self.upper, upper),
        )


@dataclass(frozen=True)
class ByRow:
    """A ``lower``, ``upper`` or ``rounding`` argument, and what marks add to it row by row.

    It spares a table read from a file the columns that would otherwise carry them.
    """

    general: Any
    values: Floats  # NaN where a row adds nothing


def default_limits(lower: Any, upper: Any) -> tuple[float, float]:
    """The limits of a finest cell for which no column gives any."""
    lower, upper = _general(lower), _general(upper)
    for name, limit in (("lower", lower), ("upper", upper)):
        if not (isinstance(limit, str | None) or is_real(limit)) or limit != limit:
            given = limit if isinstance(limit, Real) else f"a {type(limit).__name__}"
            raise InputError(f"{name} must be a number, a column name or None, not {given}.")
    low = 0.0 if isinstance(lower, str) else -np.inf if lower is None else float(lower)
    high = np.inf if upper is None or isinstance(upper, str) else float(upper)
    if low > high and not isinstance(lower, str):
        raise InputError(f"lower={number(low)} is above upper={number(high)}.")
    return low, high


def read_limits(
    frame: pd.DataFrame,
    printed: Floats,
    finest: Mask,
    *,
    lower: Any,
    upper: Any,
    rounding: Any,
    rounding_mode: str,
    measured: Mask | None = None,
) -> CellLimits:
    """Limits for hidden and ``measured`` rows; else the printed value, give or take rounding."""
    least, most = default_limits(lower, upper)
    hidden = np.isnan(printed) if measured is None else np.isnan(printed) | measured
    low = _per_row(frame, lower, "lower", np.where(finest, least, -np.inf))
    high = _per_row(frame, upper, "upper", np.where(finest, most, np.inf))
    if (crossed := hidden & ((low > high) | (low == np.inf) | (high == -np.inf))).any():
        raise InputError(f"No value lies between lower and upper in {name_rows(frame, crossed)}.")
    if (negative := (printed < 0) & (low >= 0)).any():
        raise InputError(
            f"The measure is negative ({number(printed[negative][0])}) in "
            f"{name_rows(frame, negative)}, but missing cells are taken to be at least "
            f"{number(low[negative][0])}. Pass lower=None if values can be negative.",
            {"lower": None},
        )
    if rounding_mode not in ("nearest", "random"):
        raise InputError(f"rounding_mode is 'nearest' or 'random', not {rounding_mode!r}.")
    if rounding is None:
        return CellLimits(printed, np.where(hidden, low, printed), np.where(hidden, high, printed))
    if not (isinstance(general := _general(rounding), str) or is_real(general)):
        raise InputError(f"rounding must be a unit or a column of units, not {general!r}.")
    same = 0.0 if isinstance(general, str) else float(general)
    unit = _per_row(frame, rounding, "rounding", np.full(len(frame), same))
    if not (np.isfinite(unit) & (unit >= 0)).all():
        raise InputError("A unit of rounding must be a finite number, and not negative.")
    reach = unit if rounding_mode == "random" else unit / 2
    # A printed value under the limit of missing cells shows that the limit is not for it.
    clip = np.where(printed >= low, low, np.where((printed >= 0) & (low >= 0), 0.0, -np.inf))
    return CellLimits(
        printed,
        np.where(hidden, low, np.maximum(printed - reach, clip)),
        np.where(hidden, high, printed + reach),
    )


def read_variances(frame: pd.DataFrame, printed: Floats, variance: Any) -> Floats | None:
    """The variance of each printed row, and zero for the others. A blank one is zero too."""
    if variance is None:
        return None
    if not (isinstance(variance, str) or is_real(variance)):
        raise InputError(f"variance is a number or a column name, not {type(variance).__name__}.")
    same = 0.0 if isinstance(variance, str) else float(variance)
    values = _per_row(frame, variance, "variance", np.full(len(frame), same))
    if (wrong := ~((values >= 0) & (values < np.inf))).any():
        raise InputError(
            f"The variance is {values[wrong][0]:g} in {name_rows(frame, wrong)}, and must be "
            "finite and not negative. Give 0 for a figure that is a fact, and leave the measure "
            "blank for one that is unknown."
        )
    return np.where(np.isnan(printed), 0.0, values)


def merge_repeats(rows: CellLimits, figure: Ints, count: int, how: str) -> tuple[CellLimits, Mask]:
    """One interval per figure from its repeated rows, and the figures whose rows disagree."""
    if how == "sum":
        parts = (rows.printed, rows.lower, rows.upper)
        return CellLimits(*(sums_by(figure, part, count) for part in parts)), np.zeros(count, bool)

    def extreme(pick: np.ufunc, values: Floats) -> Floats:
        merged = np.full(count, np.nan)
        pick.at(merged, figure, values)
        return merged

    printed = extreme(np.fmax, rows.printed)
    lower, upper = extreme(np.fmax, rows.lower), extreme(np.fmin, rows.upper)
    disagree = (printed > extreme(np.fmin, rows.printed)) | (lower > upper)
    return CellLimits(printed, lower, upper), disagree


def _general(argument: Any) -> Any:
    return argument.general if isinstance(argument, ByRow) else argument


def _per_row(frame: pd.DataFrame, source: Any, argument: str, default: Floats) -> Floats:
    if isinstance(source, ByRow):
        general = _per_row(frame, source.general, argument, default)
        if argument == "rounding":
            return np.where(np.isnan(source.values), general, source.values)
        narrowed: Floats = (np.fmax if argument == "lower" else np.fmin)(general, source.values)
        return narrowed
    if not isinstance(source, str):
        return default
    column = column_of(frame, source, argument)
    values = numbers(column, f"The column {source!r}", allow_infinite=True)
    return np.where(np.isnan(values), default, values)
