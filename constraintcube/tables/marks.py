"""Marks and flags: what a publisher prints in place of a figure, or beside it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import InputError, counted
from ..linear.arrays import Floats, Ints, Mask
from .numbers import Cells, NumberFormat, read_cells
from .raw_table import RawTable
from .text import as_labels, spelling_in, text_of

_FIGURE_THEN_MARK = re.compile(r"([-+\u2212]?[\d.,'\s]*\d)\s*(\D.*)", re.DOTALL)
_UNITS = re.compile(r"(?i)thousand|[mb]illion|\b000|[%$£€]|per ?cent|number|unit|^[(\[].{3,}|^-$")
_LISTED = 12


class Meaning(NamedTuple):
    """What one mark says. NaN stands for nothing said."""

    value: float = np.nan
    lower: float = np.nan
    upper: float = np.nan
    keeps: bool = False
    inapplicable: bool = False


_NAMED: dict[str | None, Meaning] = {
    None: Meaning(),
    "missing": Meaning(),
    **dict.fromkeys(["n/a", "not applicable"], Meaning(value=0.0, inapplicable=True)),
    "keep": Meaning(keeps=True),  # the mark is only a remark, and the figure beside it stands
}


@dataclass(frozen=True)
class Marked:
    """The measure row by row: figures with NaN where hidden, and the ranges that marks give."""

    values: Floats
    lower: Floats | None
    upper: Floats | None
    inapplicable: Mask | None
    changed: bool  # whether any mark was applied


def meanings_of(marks: Any) -> dict[str, Meaning]:
    """The ``marks`` option, checked. A list names marks that say nothing."""
    if not isinstance(marks, Mapping):
        marks = dict.fromkeys([marks] if isinstance(marks, str) else marks or ())
    return {text_of(mark): _meaning(mark, said) for mark, said in marks.items()}


def read_measure(
    table: RawTable, measure: str, flags: str | None, marks: dict[str, Meaning], style: NumberFormat
) -> Marked:
    """Read the figures, and apply the marks among them and those in the column of flags."""
    column = table.frame[measure]
    cells = read_cells(column, style, table.place)
    words = cells.words
    if remarks := _remarks(words, marks):
        # Figures with a remark are read again with the rest, so that all share one convention.
        has_remark = np.array([word in remarks for word in words])[cells.word_of]
        bare = np.array([remarks.get(word, (word,))[0] for word in words], dtype=object)
        column = column.astype(object) if column.dtype == "category" else column.copy()
        column.iloc[cells.worded[has_remark]] = bare[cells.word_of[has_remark]]
        again = read_cells(column, style, table.place)
        _refuse_undeclared(table, measure, again, marks)
        words = [remarks.get(word, (word, word))[1] for word in words]
        cells = Cells(again.values, cells.worded, cells.word_of, words)
    else:
        _refuse_undeclared(table, measure, cells, marks)

    values, known = cells.values, list(marks)
    found = [(cells.worded, _places(words, known)[cells.word_of])]
    if flags is None:
        found += _marks_that_are_not_words(cells, known)
    else:
        flagged = _flag_cells(table.frame[flags])
        _refuse_undeclared(table, flags, flagged, marks)
        found.append((flagged.worded, _places(flagged.words, known)[flagged.word_of]))

    # One row of meanings for each mark. A later mark overrides only what it states itself.
    meanings = np.array(list(marks.values()), dtype=float).reshape(-1, len(Meaning._fields))
    stated: list[Any] = [None, None, None]
    for rows, mark in found:
        value, lower, upper, keeps, inapplicable = meanings[mark].T
        values[rows] = np.where(keeps, values[rows], value)
        for at, said in enumerate((lower, upper, np.where(inapplicable, 1, np.nan))):
            if (telling := ~np.isnan(said)).any():
                stated[at] = np.full(len(values), np.nan) if stated[at] is None else stated[at]
                stated[at][rows[telling]] = said[telling]
    changed = any(len(rows) for rows, _ in found)
    return Marked(
        values, stated[0], stated[1], None if stated[2] is None else stated[2] == 1, changed
    )


def read_numbers(table: RawTable, name: str, style: NumberFormat) -> Floats:
    """A column that holds only numbers and blanks, such as sizes, limits or weights."""
    cells = read_cells(table.frame[name], style, table.place)
    if cells.words:
        word, row = cells.words[cells.word_of[0]], cells.worded[0]
        raise InputError(f"{name} must hold numbers, but has {word!r} in {table.place(row)}.")
    return cells.values


def _meaning(mark: Any, said: Any) -> Meaning:
    if isinstance(said, str | None) and said in _NAMED:
        return _NAMED[said]
    if isinstance(said, Real) and not isinstance(said, bool) and np.isfinite(float(said)):
        return Meaning(value=float(said))
    is_pair = isinstance(said, tuple | list) and len(said) == 2
    if is_pair and all(end is None or isinstance(end, Real) for end in said):
        lower, upper = (np.nan if end is None else float(end) for end in said)
        if not lower > upper:
            return Meaning(lower=lower, upper=upper)
    raise InputError(
        f"The mark {mark!r} must mean nothing known (None), a number, a range from low to high, "
        f"'n/a' or 'keep', not {said!r}."
    )


def _remarks(words: list[str], marks: dict[str, Meaning]) -> dict[str, tuple[str, str]]:
    """The words that are a figure followed by something else, such as ``125 p``, split in two."""
    splits = {word: split_remark(word) for word in words if word not in marks}
    return {word: two for word, two in splits.items() if two and spelling_in(marks, two[1])}


def split_remark(word: str) -> tuple[str, str] | None:
    """The figure and what follows it, if a cell is like ``125 p``."""
    split = _FIGURE_THEN_MARK.fullmatch(word)
    return (split[1], split[2]) if split else None


def _places(words: list[str], known: list[str]) -> Ints:
    place = {word: known.index(spelling_in(known, word) or "") for word in set(words)}
    return np.array([place[word] for word in words], dtype=np.intp)


def _marks_that_are_not_words(cells: Cells, known: list[str]) -> list[tuple[Ints, Ints]]:
    """The rows marked by a blank, or by a number such as -999."""
    found = []
    for place, mark in enumerate(known):
        if not mark:
            rows = np.setdiff1d(np.flatnonzero(np.isnan(cells.values)), cells.worded)
        elif re.fullmatch(r"-?\d+(\.\d+)?", mark):
            rows = np.flatnonzero(cells.values == float(mark))
        else:
            continue
        found.append((rows, np.full(len(rows), place)))
    return found


def _flag_cells(column: pd.Series[Any]) -> Cells:
    flags = as_labels(column).remove_unused_categories()
    rows = np.flatnonzero(flags.codes >= 0)
    return Cells(np.empty(0), rows, flags.codes[rows], flags.categories.tolist())


def _refuse_undeclared(table: RawTable, name: str, cells: Cells, marks: dict[str, Meaning]) -> None:
    undeclared = [at for at, word in enumerate(cells.words) if spelling_in(marks, word) is None]
    if not undeclared:
        return
    counts = np.bincount(cells.word_of)
    undeclared.sort(key=lambda at: -counts[at])
    lines = [
        f"  {cells.words[at]!r}: {counted(counts[at], 'time')}, "
        f"first in {table.place(cells.worded[np.argmax(cells.word_of == at)])}"
        for at in undeclared[:_LISTED]
    ]
    if len(undeclared) > _LISTED:
        lines.append(f"  and {len(undeclared) - _LISTED:,} others")
    word = cells.words[undeclared[0]]
    lines.append(
        f"Say what each means: marks={{{word!r}: None}} for nothing known, "
        f"marks={{{word!r}: (0, 4)}} for a range, marks={{{word!r}: 0}} for a value."
    )
    # Words that only the first row has may be the units, under the header.
    rows = table.frame.index[cells.worded[np.isin(cells.word_of, undeclared)]]
    top = cells.word_of[table.frame.index[cells.worded] == rows[0]]
    first = [text_of(cell) for cell in table.frame.iloc[0]]
    alone = rows[0] == table.frame.index[0] and counts[top].sum() == len(top)
    if table.is_file and alone and (not first[0] or any(map(_UNITS.search, first))):
        opening = next(filter(None, first))
        lines.append(f"If {table.place(0)} holds units, drop it with notes={[opening]!r}.")
    raise InputError(
        "\n".join([f"{name} has marks that are not declared:", *lines]),
        {"marks": dict.fromkeys(cells.words[at] for at in undeclared)},
    )
