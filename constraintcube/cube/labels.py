"""Labels: their order, and how the ones a user writes are matched with the cube's."""

import datetime
import re
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ..linear.arrays import Ints

_DIGITS = re.compile(r"\d+")
_DATE_KINDS = ("date", "datetime", "datetime64", "period")


def as_index(labels: Any) -> pd.Index[Any]:
    """The labels as a flat index of their narrowest type. Tuples stay single labels."""
    # An index is kept as it is where it can be, and with it the hash table of its labels.
    index = labels if type(labels) is pd.Index else pd.Index(labels, tupleize_cols=False)
    if isinstance(index, pd.CategoricalIndex):
        index = pd.Index(np.asarray(index), tupleize_cols=False)
    narrowest: pd.Index[Any] = index.infer_objects() if index.dtype == object else index
    return narrowest


def factorize(column: pd.Series[Any] | pd.Index[Any]) -> tuple[Ints, pd.Index[Any]]:
    """The distinct labels and each row's position among them; -1 where the label is blank."""
    if isinstance(cells := column.array, pd.Categorical):  # coded already, so nothing is hashed
        codes, labels = cells.codes.astype(np.intp), as_index(cells.categories)
        used = np.zeros(len(labels) + 1, dtype=bool)
        used[codes] = True
        if not used[:-1].all():
            codes, labels = np.append(np.cumsum(used[:-1]) - 1, -1)[codes], labels[used[:-1]]
    else:
        codes, found = pd.factorize(column)
        labels = as_index(found)
    if labels.dtype == object or isinstance(labels.dtype, pd.StringDtype):
        texts = labels.tolist()
        filled = np.array([not isinstance(t, str) or bool(t.strip()) for t in texts], dtype=bool)
        if not filled.all():
            renumbered = np.append(np.where(filled, np.cumsum(filled) - 1, -1), -1)
            return renumbered[codes], labels[filled]
    return codes, labels


def label_order(labels: pd.Index[Any], dtype: Any = None) -> Ints:
    """The permutation that sorts labels: as an ordered Categorical says, else ``s2`` < ``s10``."""
    if (declared := declared_order(dtype)) is not None:
        ranks = locate(declared, labels)
        return np.argsort(np.where(ranks < 0, len(declared), ranks), kind="stable")
    if labels.dtype != object and not isinstance(labels.dtype, pd.StringDtype):
        return labels.argsort()
    keys = [natural_key(label) for label in labels.tolist()]
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), dtype=np.intp)


def declared_order(dtype: Any) -> pd.Index[Any] | None:
    """The categories of an ordered Categorical."""
    return dtype.categories if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered else None


def natural_key(label: object) -> tuple[str, str]:
    """A sort key that compares runs of digits as numbers."""
    if (text := str(label)).isdecimal():
        return text.zfill(24), text
    return _DIGITS.sub(lambda digits: digits[0].zfill(24), text.casefold()), text


def locate(known: pd.Index[Any], wanted: Any) -> Ints:
    """The position of each wanted label among the known ones, or -1.

    A label that is not there as it stands may match as a date, or else by its text, so that
    ``2020`` finds ``"2020"``. ``1001`` does not find ``"01001"``.
    """
    wanted = as_index(wanted)
    if isinstance(known, pd.DatetimeIndex) and wanted.inferred_type == "date":
        wanted = pd.DatetimeIndex(wanted)  # pandas warns if it is left to do this itself
    elif isinstance(wanted, pd.DatetimeIndex) and known.inferred_type == "date":
        known = pd.DatetimeIndex(known)
    found = known.get_indexer(wanted)
    for form in (start_times, _as_text):
        lost = np.flatnonzero(found < 0)
        if not len(lost):
            break
        if form is start_times and not (is_dated(known) or is_dated(wanted)):
            continue
        ours, theirs = form(known), form(wanted[lost])
        usable = np.flatnonzero(ours.notna() & ~ours.duplicated(keep=False))
        found[lost] = np.append(usable, -1)[ours[usable].get_indexer(theirs)]
    return found


def locate_one(known: pd.Index[Any], wanted: Any) -> int:
    """As ``locate``. Text that is there as it stands needs no index of its own."""
    if isinstance(known.dtype, pd.StringDtype) and isinstance(wanted, str) and wanted in known:
        return int(known.get_loc(wanted))  # type: ignore[arg-type]
    return int(locate(known, [wanted])[0])


def is_dated(labels: pd.Index[Any]) -> bool:
    """Whether the labels are dates, times or periods."""
    return labels.inferred_type in _DATE_KINDS


def date_span(label: object) -> tuple[pd.Timestamp, pd.Timestamp] | None:
    """The first and last moment that a label such as ``"2026-03"`` covers, if it is a date."""
    if isinstance(label, datetime.date | np.datetime64):
        moment = pd.Timestamp(label).tz_localize(None)
        return moment, moment
    with suppress(ValueError):
        period = label if isinstance(label, pd.Period) else pd.Period(str(label))
        if isinstance(period, pd.Period):  # not NaT
            return period.start_time, period.end_time
    return None


def show(label: object) -> str:
    """A label as messages print it; midnight is left off a date."""
    if isinstance(label, pd.Timestamp) and label == label.normalize():
        return label.strftime("%Y-%m-%d")
    return str(label)


def number(value: float) -> str:
    """A figure as messages print it: whole numbers in full, others to twelve digits."""
    if abs(value) < 1e16 and value == round(value):
        return f"{value + 0.0:,.0f}"
    return f"{value:,.12g}"


def start_times(labels: pd.Index[Any]) -> pd.Index[Any]:
    """The moment at which each label begins; NaT for a label that is not a date."""
    if isinstance(labels, pd.PeriodIndex):
        return labels.to_timestamp()
    if isinstance(labels, pd.DatetimeIndex):
        return labels.tz_localize(None)
    spans = [date_span(label) for label in labels]
    return pd.DatetimeIndex([span[0] if span else None for span in spans])


def _as_text(labels: pd.Index[Any]) -> pd.Index[Any]:
    return labels.astype(str)
