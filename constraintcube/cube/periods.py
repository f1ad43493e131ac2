"""Where each label of an axis lies in time: what ``shift``, ``diff`` and ``cumsum`` rely on."""

import datetime
import re
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, listing
from ..linear.arrays import Ints
from .dimension import Axis
from .labels import is_dated, locate, show, start_times

# "7", "Q3", "week 12". Other numbered labels, such as stores s1 and s2, have no order.
_NUMBERED = re.compile(r"(?i)(|[dhmpqtwy]|fy|wk|day|week|month|quarter|year|period)[ _]?(\d+)")
_COMPACT_DATE = re.compile(r"((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)?")  # 202603, 20260331
_YEAR_AND_PART = re.compile(r"(?i)(\d{4})[-_ ]?([mqw])(\d\d?)")  # 2026M03, 2026 Q1, 2026-W12
ADVICE = "make the column an ordered Categorical, whose categories then give the steps"


def positions(axis: Axis, what: str) -> Ints:
    """Each label's place in time, in steps from the first. Places may be skipped.

    Raises:
        InputError: The labels are neither numbers, dates nor an ordered Categorical.
    """
    if axis.order is not None and (ranks := locate(axis.order, axis.labels)).min() >= 0:
        return ranks - int(ranks.min())
    times = _ordinals(axis.labels)
    if times is None or len(np.unique(times)) < len(times):
        raise InputError(
            f"{what} needs labels in order, and those of {axis.name} have none "
            f"({listing(map(show, axis.labels[:5]), len(axis.labels))}). Use numbers or dates, "
            f"or {ADVICE}."
        )
    times = times - times.min()
    return times // max(int(np.gcd.reduce(times)), 1)


def steps(axis: Axis, what: str) -> Ints:
    """As ``positions``, but a gap is refused, so that the places are 0, 1, 2, ..."""
    places = positions(axis, what)
    if len(before := np.flatnonzero(np.diff(np.sort(places)) > 1)):
        raise gap_error(axis, places, np.sort(places)[before[0]] + 1, what)
    return places


def gap_error(axis: Axis, places: Ints, empty: int, what: str) -> InputError:
    """The error for a step that lands on a place with no label."""
    order = np.argsort(places)
    at = int(np.searchsorted(places[order], empty))
    before, after = map(show, axis.labels[order[at - 1 : at + 1]])
    return InputError(
        f"{what} would cross a gap in {axis.name}, between {before} and {after}. List the labels "
        f"between them in labels= and say what absent= means; or, if those two are neighbours, "
        f"{ADVICE}."
    )


def _ordinals(labels: pd.Index[Any]) -> Ints | None:
    """Whole numbers whose differences are in proportion to the time between the labels."""
    if isinstance(labels, pd.PeriodIndex):
        return labels.asi8
    if is_dated(labels):
        return _of_moments(pd.DatetimeIndex(labels))
    texts = [str(label).strip() for label in labels]
    if all(dates := [_COMPACT_DATE.fullmatch(text) for text in texts]):
        texts = ["-".join(date.groups("01")) for date in dates if date]
    elif labels.dtype.kind in "iuf":
        scale = 10**6 if labels.dtype.kind == "f" else 1
        return np.asarray(np.rint(labels.to_numpy() * scale), dtype=np.int64)
    elif all(numbered := [_NUMBERED.fullmatch(text) for text in texts]):
        prefixes, digits = zip(*(match.groups() for match in numbered if match), strict=True)
        return np.array(digits, dtype=np.int64) if len(set(prefixes)) == 1 else None
    moments = pd.DatetimeIndex(start_times(pd.Index([_as_date(text) for text in texts])))
    return None if moments.hasnans else _of_moments(moments)


def _as_date(text: str) -> str:
    if not (match := _YEAR_AND_PART.fullmatch(text)):
        return text
    year, kind, part = int(match[1]), match[2].lower(), int(match[3])
    if kind == "w":
        return str(datetime.date.fromisocalendar(year, 1, 1) + datetime.timedelta(weeks=part - 1))
    return f"{year}-{part:02d}" if kind == "m" else f"{year}Q{part}"


def _of_moments(moments: pd.DatetimeIndex) -> Ints:
    """Months if the dates are monthly, weekdays if weekends are left out, else days or instants."""
    if len(set(moments.time)) > 1:
        return moments.asi8
    if len(set(moments.day)) == 1 or moments.is_month_end.all():
        return (moments.year * 12 + moments.month).to_numpy(np.int64)
    days = moments.tz_localize(None).to_numpy().astype("datetime64[D]")
    if set(moments.day_of_week) == {0, 1, 2, 3, 4}:
        return np.busday_count(days.min(), days)
    return days.astype(np.int64)
