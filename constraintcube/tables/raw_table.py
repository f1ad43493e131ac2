"""The rows of one or more files, which remember where they came from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import union_categoricals

from ..errors import InputError, suggestion
from ..linear.arrays import Ints, Mask
from .header import Header
from .text import as_labels, spelling_in, text_of

_ROWS_PER_SOURCE = 2**40
_TYPED = ("integer", "floating", "decimal", "boolean", "date", "datetime64", "period")


@dataclass(frozen=True)
class RawTable:
    """The frame's index holds each row's source, and its number there as a spreadsheet shows it."""

    frame: pd.DataFrame
    sources: tuple[str, ...]
    delimiter: str = ""  # empty unless all sources are text files with the same one
    header: Header | None = None  # as the first source has it, with blanks and repeats
    overlong: tuple[int, ...] = ()  # the rows that have more cells than the header
    short: tuple[int, ...] = ()  # those that have fewer, or one cell merged over the others
    merged: tuple[tuple[range, range], ...] = ()  # a sheet's merged cells: rows and columns
    is_file: bool = True  # a frame or a Parquet file has no notes
    notes: tuple[str, ...] = ()  # the rows that were dropped as notes, with their places
    undeclared: tuple[InputError, ...] = ()  # what had to be assumed to read this far
    learnt: Mapping[str, Any] = field(default_factory=dict)  # the options that a preset found
    # For a column of numbers or dates that became labels, its values by their text.
    typed: Mapping[str, pd.Series[Any]] = field(default_factory=dict)

    @property
    def nameless(self) -> list[str]:
        """The columns that have no heading, by the names that they were given."""
        headings = self.header.names if self.header else []
        names = [f"(column {at + 1})" for at, heading in enumerate(headings) if not heading]
        return [name for name in names if name in self.frame]

    def holding(self, frame: pd.DataFrame) -> RawTable:
        """The same sources with other rows or columns."""
        return replace(self, frame=frame)

    def keep(self, rows: Mask) -> RawTable:
        """Only some of the rows."""
        return self if rows.all() else self.holding(self.frame[rows])

    def with_columns(self, columns: dict[str, Any]) -> RawTable:
        """Columns added or replaced."""
        frame = self.frame.copy(deep=False)
        for name, column in columns.items():
            frame[name] = column
        return self.holding(frame)

    def with_labels(self, names: Iterable[str]) -> RawTable:
        """The named columns, where there are such, as text labels."""
        labels = {name: as_labels(self.frame[name]) for name in names if name in self.frame}
        typed = dict(self.typed)
        for name, column in labels.items():
            if not self.is_file and pd.api.types.infer_dtype(self.frame[name]) in _TYPED:
                rows = np.flatnonzero(~column.duplicated())
                typed[name] = self.frame[name].iloc[rows].set_axis(column[rows].astype(object))
        return replace(self.with_columns(labels), typed=typed)

    def with_source_types(self, listed: Mapping[str, Any]) -> tuple[RawTable, dict[str, Any]]:
        """Labels that were numbers or dates in a frame, as such again, unless they changed.

        The labels that are ``listed`` for a column take its type too, or else both stay text.
        """
        columns, listed = {}, dict(listed)
        for name in self.typed.keys() & set(self.frame):
            labels, values = as_labels(self.frame[name]), self.typed[name]
            if (places := values.index.get_indexer(labels.categories)).min(initial=0) < 0:
                continue
            if name in listed:
                if (more := _converted(listed[name], values)) is None:
                    continue
                listed[name] = more
            columns[name] = values.array.take(places).take(labels.codes, allow_fill=True)
        return self.with_columns(columns), listed

    def column_named(self, name: str, option: str) -> str:
        """The table's own spelling of a column that an option names."""
        if (found := spelling_in(self.frame.columns, name)) is None:
            problem = f"{option} names the column {name!r}, which {self.sources[0]} lacks."
            raise InputError(f"{problem} {suggestion(name, self.frame.columns)}")
        return found

    def place(self, position: int | np.integer[Any]) -> str:
        """Where a row is, for a message: ``row 7 of jobs.csv``."""
        source, row = divmod(int(self.frame.index[int(position)]), _ROWS_PER_SOURCE)
        return f"row {row} of {self.sources[source]}"

    @staticmethod
    def source_of(index: pd.Index[Any]) -> Ints:
        """The place in ``sources`` of some rows, given by their index."""
        return np.asarray(index, dtype=np.int64) // _ROWS_PER_SOURCE

    def row_names(self) -> pd.Index[Any]:
        """What follows the word "row" for every row."""
        sources, rows = np.divmod(self.frame.index.to_numpy(), _ROWS_PER_SOURCE)
        if len(self.sources) == 1:
            return pd.Index(rows)
        return pd.Index(rows).astype(str) + " of " + pd.Index(self.sources)[sources]


def _converted(texts: Any, like: pd.Series[Any]) -> pd.Index[Any] | None:
    """A list of labels in the type of some others, if each is the text of such a value."""
    try:
        values = pa.array(texts, pa.string()).cast(pa.array(like).type).to_pandas()
    except pa.ArrowException, TypeError:
        return None
    return (
        pd.Index(values.astype(like.dtype)) if list(map(text_of, values)) == list(texts) else None
    )


def joined(tables: Sequence[RawTable]) -> RawTable:
    """Tables one below the other. Columns are matched by name, whatever the letter case."""
    if len(tables) == 1:
        return tables[0]
    known: list[str] = []
    frames = []
    for table in tables:
        spelt = {name: spelling_in(known, name) or name for name in table.frame.columns}
        own = table.frame.columns
        frames.append(table.frame.rename(columns={a: b for a, b in spelt.items() if b not in own}))
        known += [name for name in frames[-1].columns if name not in known]
    coded = [
        name
        for name in known
        if all(name in frame and frame[name].dtype == "category" for frame in frames)
    ]
    whole = pd.concat([frame.drop(columns=coded) for frame in frames], ignore_index=True)
    for name in coded:
        parts = [frame[name] for frame in frames]
        whole[name] = union_categoricals(parts, sort_categories=True, ignore_order=True)
    firsts = np.cumsum([0, *(len(table.sources) for table in tables)]) * _ROWS_PER_SOURCE
    rows: list[Ints] = [f.index.to_numpy() + at for f, at in zip(frames, firsts, strict=False)]
    delimiters = {table.delimiter for table in tables}
    typed = {
        name: pd.concat([table.typed[name] for table in tables])
        for name in known
        if all(name in table.typed for table in tables)
    }
    return RawTable(
        whole[known].set_axis(pd.Index(np.concatenate(rows))),
        tuple(name for table in tables for name in table.sources),
        delimiters.pop() if len(delimiters) == 1 else "",
        tables[0].header,
        is_file=any(table.is_file for table in tables),
        notes=tuple(note for table in tables for note in table.notes),
        undeclared=tuple(error for table in tables for error in table.undeclared),
        typed={name: values[~values.index.duplicated()] for name, values in typed.items()},
    )
