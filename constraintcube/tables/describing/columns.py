"""What each column of a table holds, judged by its cells."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...cube.totals import is_total_like
from ...errors import InputError
from ...linear.arrays import Mask
from ...linear.keys import group_ids
from ..raw_table import RawTable
from ..text import WORDED, as_labels
from .header import NUMBER, PERIOD

MOST_MARKS = 12  # distinct ones in a column of figures
_CODE_HEADING = re.compile(
    r"(?i)\D*(?<![a-z])(year|yr|month|qtr|quarter|week|day|date|period|time|age|id|zip|sic|nace)"
    r"|\D*(code|fips|naics)\D*"
)


class Column:
    """A column's distinct ``texts``, each row's place among them, and how many rows have each."""

    def __init__(self, name: str, place: int, cells: pd.Categorical) -> None:
        self.name, self.place, self.codes, self.texts = name, place, cells.codes, cells.categories
        self.blank: Mask = self.codes < 0
        self.counts = np.bincount(self.codes[~self.blank], minlength=len(self.texts))
        self.is_number = np.asarray(self.texts.str.fullmatch(NUMBER.pattern))
        self.words: list[str] = self.texts[~self.is_number].tolist()
        self.is_whole = bool(self.texts.str.fullmatch(r"\d+").all())
        self.holes = int(len(self.codes) - self.counts[self.is_number].sum())

    @property
    def is_numeric(self) -> bool:
        """Whether it could hold figures: numbers with no leading zeros, and a few marks."""
        numbers = int(self.is_number.sum())
        allowed = min(MOST_MARKS + numbers // 100, max(min(numbers + 1, 4), numbers // 3))
        if not numbers or len(self.words) > allowed:
            return False
        return not self.texts.str.fullmatch(r"0\d+").any() and not any(
            map(is_total_like, self.words)
        )

    @property
    def is_worded(self) -> bool:
        """Whether every cell has a word in it, as names and titles do."""
        return not self.is_number.any() and all(map(WORDED.search, self.words))

    def rows_with(self, passing: Any, *, blank: bool) -> Mask:
        """The rows whose text passes, given a truth value for each text and one for blanks."""
        return np.asarray(np.append(np.asarray(passing, dtype=bool), blank)[self.codes])

    def stands_for_all(self, *also: str) -> Mask:
        """The rows that are blank, or have a label like a total's."""
        texts = self.texts.tolist()
        return self.rows_with([is_total_like(text) or text in also for text in texts], blank=True)


def combinations(columns: Sequence[Column], rows: Any = slice(None)) -> int:
    """How many combinations of labels occur."""
    count = len(columns[0].codes[rows])
    return len(pd.unique(group_ids((column.codes[rows] for column in columns), count)[0]))


def columns_of(table: RawTable) -> list[Column]:
    """The columns, over the rows that surely belong to the table."""
    frame = table.frame[~table.frame.index.isin(table.overlong)]
    cells = [as_labels(frame[name]) for name in frame]
    whole = [Column(str(name), at, cells[at]) for at, name in enumerate(frame)]
    filled = np.sum([~column.blank for column in whole], axis=0)
    numbers = np.any([column.rows_with(column.is_number, blank=False) for column in whole], axis=0)
    end = np.flatnonzero(numbers & (filled > 1)).max(initial=-1) + 1
    # Below the last number, rows belong until one is empty or has a single cell.
    end += np.argmax(np.append(filled[end:] < 2, True)) if end else 0
    repeats_header = whole[0].rows_with(whole[0].texts == whole[0].name, blank=False)
    rows = (np.arange(len(frame)) < end) & (filled > 0) & ~repeats_header
    if not rows.any():
        raise InputError(f"No column of {table.sources[0]} seems to hold figures.")
    if rows.all():
        return whole
    return [Column(c.name, c.place, cells[c.place][rows].remove_unused_categories()) for c in whole]


def figures_among(columns: list[Column], measure: str | None) -> list[Column]:
    """The columns of figures, as opposed to those of labels, codes and remarks."""
    numeric = [column for column in columns if column.is_numeric]
    marks = {word for column in numeric for word in column.words}

    def has_only_marks(column: Column) -> bool:
        signs = all(word in marks or not re.search(r"\w\w|[A-Z]$", word) for word in column.words)
        return bool(column.place and not column.is_number.any() and signs)

    texts = [c for c in columns if not c.is_numeric and c.blank.mean() < 0.5]
    texts = [column for column in texts if not has_only_marks(column)]
    # Whole numbers are codes to the left of a title that has figures to its right.
    title = max((c.place for c in texts if numeric and c.place < numeric[-1].place), default=0)

    def is_code(column: Column) -> bool:
        if column.name.casefold() == str(measure).casefold():
            return False
        if column.is_whole and _CODE_HEADING.fullmatch(column.name):
            return True
        if column.holes and texts:
            return False
        years = column.texts.str.fullmatch(PERIOD.pattern).all()
        repeats = len(column.texts) <= len(column.codes) / 2
        is_first = column.place == 0 and not texts
        return bool(is_first or (years and repeats) or (column.is_whole and column.place < title))

    found = [column for column in numeric if not is_code(column)] or numeric[-1:]
    return [
        column
        for column in (columns if found else ())
        if column in found
        or (has_only_marks(column) and found[0].place < column.place < found[-1].place)
        or (
            has_only_marks(column)
            and not column.blank.any()
            and not any(map(str.isalnum, set(column.words) - marks))
        )
    ]
