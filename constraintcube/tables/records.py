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
from .text import as_labels, blanks, folded, text_of


@dataclass(frozen=True)
class Records:
    """``table`` has the cells as they were; ``values`` has the records typed, with holes missing.

    ``values`` lacks a row of units below the header, and columns with no heading and no cells.
    """

    table: RawTable
    values: pd.DataFrame

    @property
    def units_row(self) -> bool:
        """Whether the first row holds units rather than a record."""
        return len(self.values) < len(self.table.frame)

    @property
    def headings(self) -> list[str]:
        """The header as it was written, blanks and repeats included."""
        written = self.table.header.cells if self.table.header else ()
        first = [cell if isinstance(cell, str) else text_of(cell) for cell in written]
        return [*first, *self.table.frame.columns[len(first) :]]

    def with_holes_from(self, filled: pd.DataFrame) -> pd.DataFrame:
        """The cells as they were; each filled hole copies a cell that has its value."""
        cells = self.table.frame.reset_index(drop=True)
        for name, column in self.values.items():
            holes = np.flatnonzero(column.isna() & filled[name].notna())
            if len(holes):
                models = column.dropna().drop_duplicates()
                source = np.arange(len(cells))
                found = pd.Index(models).get_indexer(filled[name].iloc[holes])
                source[column.index[holes]] = models.index[found]
                cells[name] = cells[name].array.take(source)
        return cells


def read_records(
    source: Any,
    columns: Sequence[str],
    marks: Collection[str],
    header: int | None = None,
    notes: Sequence[str] | None = None,
    **reading: Any,
) -> Records:
    """Blank cells and ``marks`` are holes. ``reading`` holds the options of ``load``."""
    tables = []
    for file in load(source, HeaderSearch(tuple(columns), row=header), **reading):
        data = without_notes(file, notes=notes)
        tables.append(data.holding(file.frame.loc[data.frame.index]))  # with its empty columns
    table = joined(tables)
    holes = {folded(mark) for mark in marks}
    unused = [name for name in table.nameless if blanks(table.frame[name]).all()]
    cells = table.frame.drop(columns=unused).reset_index(drop=True)
    values = {name: _typed(cells[name], holes) for name in cells.columns}
    if len(cells) > 2 and (below := _below_units(cells, values, holes)):
        return Records(table, pd.DataFrame(below, index=cells.index[1:]))
    return Records(table, pd.DataFrame(values))


def _below_units(cells: pd.DataFrame, values: dict[str, Any], holes: set[str]) -> dict[str, Any]:
    """The typed columns without the first row, if that holds units; else nothing.

    Units are text above a column of numbers, in a row that shares no cell with a record.
    """
    given = [column for column in values.values() if not pd.isna(column[0])]
    if any(isinstance(column, np.ndarray) or (column[1:] == column[0]).any() for column in given):
        return {}
    below = {name: _typed(column.iloc[1:], holes) for name, column in cells.items()}
    numeric = any(type(below[name]) is not type(column) for name, column in values.items())
    return {str(name): column for name, column in below.items()} if numeric else {}


def _typed(column: pd.Series[Any], holes: set[str]) -> Any:
    """Numbers where every cell is one, so that they can be cut into ranges; else labels."""
    labels = as_labels(column).remove_unused_categories()
    if holes:
        labels = labels.remove_categories([c for c in labels.categories if folded(c) in holes])
    texts = labels.categories
    if len(texts) and texts.str.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?").all():
        numbers = texts.astype(float)
        if numbers.is_unique:
            return np.append(numbers, np.nan)[labels.codes]
    return labels
