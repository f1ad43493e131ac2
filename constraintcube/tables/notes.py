"""Remove what a sheet holds besides its data: empty rows and columns, and footnotes."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..linear.arrays import Ints, Mask
from .raw_table import RawTable
from .text import blanks, codes_of, folded, text_of

_CREDIT = re.compile(r"((foot)?notes?|sources?)\s*:", re.IGNORECASE)
# How footnotes begin or end, and labels do not.
_PROSE = re.compile(
    r"[*†‡©¹²³]|(#|\(\w\)|\[\w+\]|\d/)\s+\D|(generated|exported|downloaded|last updated)\b"
    r"|(\S+\s+){3,}\S{4,}\.$|[^\w-]+$",
    re.IGNORECASE,
)
_FIGURE = re.compile(r"[-+\u2212]?[\d.,'\s]*\d")
_LONGEST_FOOTER = 50  # rows


def without_notes(
    table: RawTable, labels: Sequence[str], figures: Sequence[str], marks: Collection[str] = ()
) -> RawTable:
    """Only the rows of data. ``labels`` and ``figures`` name the columns that tell them apart."""
    frame = table.frame
    first = next(iter([*labels, *frame.columns]))
    data = ~_rows_where_all(frame, [first, *frame.columns], blanks)
    footer = _Footer(frame, labels, figures, {folded(mark) for mark in marks})
    data[footer.start(np.flatnonzero(data)) :] = False
    if figures:  # files that were joined end to end repeat their header
        data &= ~_rows_where_all(frame, [first, figures[0]], _repeats_heading)
    table = table.keep(data)
    if table.overlong and (kept := table.frame.index.isin(table.overlong)).any():
        raise InputError(
            f"There are more cells in {table.place(np.argmax(kept))} than in the header. Put "
            f"quotes around a label or figure that holds {table.delimiter!r}."
        )
    if not len(table.frame):
        raise InputError(f"{table.sources[0]} has no rows below its header.")
    unused = [name for name in table.nameless if figures and blanks(table.frame[name]).all()]
    return table.holding(table.frame.drop(columns=unused)) if unused else table


def _repeats_heading(column: pd.Series[Any]) -> Mask:
    codes, cells = (
        (codes_of(column), column.dtype.categories)
        if isinstance(column.dtype, pd.CategoricalDtype)
        else pd.factorize(column)
    )
    heading = str(column.name).lower()
    same = np.array([str(cell).lower() == heading for cell in cells.tolist()], dtype=bool)
    return np.append(same, False)[codes] if same.any() else np.zeros(len(column), dtype=bool)


def _rows_where_all(frame: pd.DataFrame, names: list[str], test: Callable[[Any], Mask]) -> Mask:
    """The rows that pass in every named column. The first rules out nearly all of them."""
    first, *others = dict.fromkeys(names)
    passing = np.array(test(frame[first]))
    for name in others:
        if len(rows := np.flatnonzero(passing)):
            passing[rows] = test(frame[name].iloc[rows])
    return passing


@dataclass(frozen=True)
class _Footer:
    """Tells footnotes from the last rows of data, whose figures may well be blank."""

    frame: pd.DataFrame
    labels: Sequence[str]
    figures: Sequence[str]
    marks: set[str]

    def start(self, filled: Ints) -> int:
        """The position that follows the last row of data, among the rows that are not empty."""
        gaps = np.flatnonzero(np.diff(filled) > 1)
        set_off = filled[gaps[0] + 1 :] if len(gaps) else filled[:0]
        if len(set_off) > _LONGEST_FOOTER or any(self._has_data(self._row(at)) for at in set_off):
            set_off = filled[:0]  # gaps within the table say nothing about those after it
        for position in filled[::-1]:
            if not self._is_note(self._row(position), position in set_off):
                return int(position) + 1
        return 0

    def _row(self, position: int) -> dict[str, str]:
        cells = (
            (str(name), text_of(column.array[position])) for name, column in self.frame.items()
        )
        return {name: cell for name, cell in cells if cell}

    def _has_data(self, row: dict[str, str]) -> bool:
        if _CREDIT.match(next(iter(row.values()), "")):
            return False
        printed = [row[name] for name in self.figures if name in row]
        if any(_FIGURE.fullmatch(cell) or folded(cell) in self.marks for cell in printed):
            return True
        return not self.figures and len(row) > 1

    def _is_note(self, row: dict[str, str], set_off: bool) -> bool:
        if self._has_data(row):
            return False
        opening = next(iter(row.values()), "")
        prose = bool(_PROSE.match(opening)) or folded(opening) in self.marks
        if _CREDIT.match(opening) or (prose and set_off):
            return True
        if not all(name in row for name in self.labels):
            return len(row) == 1 or prose or set_off
        return len(row) == 1 and (prose or set_off)
