"""Tell the rows of data from empty rows, repeated headers and notes.

A note that is read as a row becomes a hidden cell, and a row that is dropped as a note leaves its
total short of a part. Either makes ranges false. So only the structure of a file drops a row, and
its wording can at most stop the reading with a question.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..cube.totals import is_total_like
from ..errors import InputError, listing
from ..linear.arrays import Ints, Mask
from .marks import Meaning
from .raw_table import RawTable
from .text import WORDED, as_labels, blanks, folded, heading_of, text_of

_CREDIT = re.compile(r"^(?:(?:[Ff]oot)?[Nn]ote|[Ss]ource)s?[\s\d]*:")
_PROSE = re.compile(
    r"(?i)^\W+$|:$|©|https?:|www\.|^(?:\S+\s+){3,}\S{4,}\.$|"
    + _CREDIT.pattern
    + r"|\b(?:are|were|copyright|provisional|last updated|of which)\b"
)
_EDGE = 20  # the last rows with figures, which may be notes too


def without_notes(
    table: RawTable,
    labels: Sequence[str] = (),
    figures: Sequence[str] = (),
    marks: Mapping[str, Meaning] | None = None,
    *,
    required: Sequence[str] = (),
    notes: Sequence[str] | None = None,
) -> RawTable:
    """Only the rows of data. The result lists the notes that were dropped.

    Args:
        table: One file's rows.
        labels, figures: The columns that hold labels, and those that hold figures.
        marks: What may stand for a figure.
        required: The columns in which every row of data has a label.
        notes: How the rows that are notes begin. If None, a row that could be either raises.
    """
    frame, declared = table.frame, {folded(mark): said for mark, said in (marks or {}).items()}
    first = next(iter([*labels, *frame.columns]))
    filled = ~_rows_where_all(frame, [first, *frame.columns], blanks)
    data = filled.copy()
    if figures:  # files that were joined end to end repeat their header
        data &= ~_rows_where_all(frame, [first, figures[0]], _repeats_heading)
    rows = _Rows(table, labels or [first], figures, required, declared)
    dropped, unclear = rows.classify(filled, data, tuple(map(folded, notes or ())))
    if unclear and notes is None:
        openings = [rows.opening(at)[:30].strip() for at in unclear[:20]]
        places = [f"{rows.opening(at)!r} in {table.place(at)}" for at in unclear[:5]]
        raise InputError(
            f"{listing(places, len(unclear))} may be a "
            f"note or a row of the table. Pass notes={openings!r} to drop notes that begin "
            "so, or notes=[] to keep such rows.",
            {"notes": [rows.opening(at) for at in unclear]},
        )
    data[dropped] = False
    named = tuple(f"{table.place(at)}: {rows.opening(at)[:60]!r}" for at in dropped)
    table = replace(table.keep(data), notes=named)
    if table.overlong and (kept := table.frame.index.isin(table.overlong)).any():
        raise InputError(
            f"There are more cells in {table.place(np.argmax(kept))} than in the header. Put "
            f"quotes around a label or figure that holds {table.delimiter!r}."
        )
    if not len(table.frame):
        raise InputError(f"{table.sources[0]} has no rows below its header.")
    unused = [name for name in table.nameless if blanks(table.frame[name]).all()]
    return table.holding(table.frame.drop(columns=unused)) if unused else table


@dataclass(frozen=True)
class _Rows:
    """The evidence on whether a row is a note. With no ``figures``, any further cell is data."""

    table: RawTable
    labels: Sequence[str]
    figures: Sequence[str]
    required: Sequence[str]
    marks: Mapping[str, Meaning]

    def classify(
        self, filled: Mask, data: Mask, notes: tuple[str, ...]
    ) -> tuple[list[int], list[int]]:
        """The positions of the notes, and of the rows that could be notes or data."""
        frame, rows, is_file = self.table.frame, np.flatnonzero(data), self.table.is_file
        gaps = np.flatnonzero(filled[1:] & ~filled[:-1]) + 1  # the rows that follow an empty one
        gaps = gaps[gaps > rows.min(initial=len(frame))]
        end = 1 + next((at for at in rows[::-1] if self._has_figure(at, gaps)), len(frame))
        body, footer = np.split(rows, [np.searchsorted(rows, end)])
        short = frame.index.isin(self.table.short) if self.table.short else np.zeros_like(data)
        trimmed = short[body].any()  # the file leaves out blank cells at the end of a row
        bare = body[:0]
        if len(self.required) < 2 and self.figures:  # nothing but its label places such a row
            bare = body[_rows_where_all(frame, list(self.figures), blanks)[body]]
        # Where hidden figures have a mark, a row with none at all is unusual.
        marked = len(footer) + len(bare) > 0 and self._has_marks()
        if len(bare):
            worded = frame[self.labels[0]].iloc[bare].astype(str).str.contains(_PROSE).to_numpy()
            bare = bare[short[bare] | worded | (marked and len(self.figures) > 1)]
        known = self._has_known_label(
            np.append(bare, footer), np.setdiff1d(body, bare) if len(bare) else body
        )
        after_total = len(footer) > 0 and is_file and self._ends_with_total(body, rows)

        dropped, unclear = [], []
        edge = np.setdiff1d(np.append(body[:3], body[-_EDGE:]), bare)
        for at, cells in zip(edge.tolist(), frame.iloc[edge].to_numpy(dtype=object), strict=True):
            if (opening := next(filter(None, map(heading_of, cells)), "")).casefold() in notes:
                dropped.append(at)
            elif _CREDIT.match(opening):
                unclear.append(at)
        for at in np.append(bare, footer)[~known].tolist():
            row, opening = self._cells(at), self.opening(at)
            set_off = ((gaps >= end) & (gaps <= at)).any()
            apart = (short[at] and not trimmed) or (set_off and (marked or gaps[0] >= end))
            if folded(opening).startswith(notes):
                dropped.append(at)
            elif is_total_like(opening) and not _PROSE.search(opening):
                continue
            elif at >= end and is_file and (apart or not row.keys() >= set(self.required)):
                dropped.append(at)
            elif (
                _PROSE.search(opening)
                or (is_file and (short[at] or set_off))
                or (len(row) < 3 and (marked or (after_total and at >= end)))
            ):
                unclear.append(at)
        return sorted(dropped), sorted(unclear)

    def opening(self, at: int) -> str:
        """The text of a row's first cell that has any."""
        return " ".join(next(iter(self._cells(at).values()), "").split())

    def _cells(self, at: int) -> dict[str, str]:
        cells = ((name, text_of(column.array[at])) for name, column in self.table.frame.items())
        return {str(name): cell for name, cell in cells if cell}

    def _has_figure(self, at: int, gaps: Ints) -> bool:
        frame = self.table.frame
        if frame.index[at] in self.table.overlong and (gaps <= at).any():
            return False  # a sentence, cut at its commas
        if not self.figures:
            return len(self._cells(at)) > 1
        cells = filter(None, (folded(frame[name].array[at]) for name in self.figures))
        return any(cell in self.marks or not WORDED.search(cell) for cell in cells)

    def _has_marks(self) -> bool:
        found = (folded(cell) for name in self.figures for cell in self.table.frame[name].unique())
        hiding = {m for m, said in self.marks.items() if np.isnan(said.value) and not said.keeps}
        return bool(hiding) and "" not in self.marks and not hiding.isdisjoint(found)

    def _has_known_label(self, rows: Ints, body: Ints) -> Mask:
        """Which rows have every required label, and some label that the body has too."""
        known, frame = np.zeros(len(rows), dtype=bool), self.table.frame
        if not len(rows) or not self.figures:
            return known
        for name in self.labels:
            known |= frame[name].iloc[rows].isin(frame[name].iloc[body].dropna().unique())
        for name in self.required:
            known &= ~blanks(frame[name].iloc[rows])
        return np.asarray(known)

    def _ends_with_total(self, body: Ints, rows: Ints) -> bool:
        """Whether a total closes the figures, in a file that is not merely sorted by label."""
        if len(body) < 2 or not is_total_like(self.opening(body[-1])):
            return False
        return not self.table.frame[self.labels[0]].iloc[rows].astype(str).is_monotonic_increasing


def _repeats_heading(column: pd.Series[Any]) -> Mask:
    labels = column.array if isinstance(column.array, pd.Categorical) else as_labels(column)
    same = [str(label).lower() == str(column.name).lower() for label in labels.categories.tolist()]
    return np.isin(labels.codes, np.flatnonzero(same))


def _rows_where_all(frame: pd.DataFrame, names: list[str], test: Callable[[Any], Mask]) -> Mask:
    """The rows that pass in every named column. The first rules out nearly all of them."""
    first, *others = dict.fromkeys(names)
    passing = np.array(test(frame[first]))
    for name in others:
        if len(rows := np.flatnonzero(passing)):
            passing[rows] = test(frame[name].iloc[rows])
    return passing
