"""A table of records, read so that holes can be filled and all else written back as it was."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .header import HeaderSearch
from .notes import without_notes
from .raw_table import RawTable, joined
from .sources import load
from .text import as_labels, folded, text_of


@dataclass(frozen=True)
class Records:
    """``table`` has the cells as they were; ``values`` has them typed, with holes missing."""

    table: RawTable
    values: pd.DataFrame

    @property
    def headings(self) -> list[str]:
        """The header as it was written, blanks and repeats included."""
        written = self.table.header.cells if self.table.header else ()
        first = [cell if isinstance(cell, str) else text_of(cell) for cell in written]
        return [*first, *self.table.frame.columns[len(first) :]]

    def is_measurement(self, name: str) -> bool:
        """Whether a column's numbers are amounts rather than codes, and so no category."""
        known = self.values[name].dropna()
        if known.dtype != float:
            return False
        return bool((known % 1 != 0).any() or known.nunique() > len(known) / 2)

    def with_holes_from(self, filled: pd.DataFrame) -> pd.DataFrame:
        """The cells as they were; each filled hole copies a cell that has its value."""
        cells = self.table.frame.reset_index(drop=True)
        for name, column in self.values.items():
            holes = np.flatnonzero(column.isna() & filled[name].notna())
            if len(holes):
                models = column.dropna().drop_duplicates()
                source = np.arange(len(cells))
                source[holes] = models.index[pd.Index(models).get_indexer(filled[name].iloc[holes])]
                cells[name] = cells[name].array.take(source)
        return cells


def read_records(
    source: Any, columns: Sequence[str], marks: Collection[str], header: int | None, **reading: Any
) -> Records:
    """Blank cells and ``marks`` are holes. ``reading`` holds the options of ``load``."""
    tables = load(source, HeaderSearch(tuple(columns), row=header), **reading)
    table = joined([without_notes(table, [], []) for table in tables])
    holes = {folded(mark) for mark in marks}
    cells = table.frame.reset_index(drop=True)
    return Records(table, pd.DataFrame({name: _typed(c, holes) for name, c in cells.items()}))


def _typed(column: pd.Series[Any], holes: set[str]) -> Any:
    """Numbers where every cell is one, so that they can be cut into ranges; else labels."""
    labels = as_labels(column)
    if holes:
        labels = labels.remove_categories([c for c in labels.categories if folded(c) in holes])
    texts = labels.categories
    if len(texts) and texts.str.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?").all():
        numbers = texts.astype(float)
        if numbers.is_unique:
            return np.append(numbers, np.nan)[labels.codes]
    return labels
