"""Cross-tabs: dimensions across the columns, and labels written once for a block of rows."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, listing
from ..linear.arrays import Ints
from .header import LEVEL_BREAK
from .table import Table
from .text import blanks, coded, codes_of, folded, text_of

_WORDED = re.compile(r"[^\W\d_]{3}")
type Headings = dict[str, tuple[str, ...]]  # a column, and its label in each dimension across


def headings_across(
    table: Table,
    across: Sequence[str],
    columns: Any,
    taken: Collection[str],
    marks: Collection[str],
) -> Headings:
    """The columns of figures: those that ``columns`` picks, or else all that have no other use."""
    spare = [name for name in table.frame.columns if name not in taken]
    if isinstance(columns, str):
        found = _by_pattern(columns, spare)
    elif isinstance(columns, Mapping):
        found = {
            table.column_named(name, "columns"): tuple(
                map(text_of, labels if isinstance(labels, list | tuple) else [labels])
            )
            for name, labels in columns.items()
        }
    else:
        if columns is None:
            names = [name for name in spare if not _is_descriptive(table, name, marks)]
        else:
            names = [table.column_named(name, "columns") for name in columns]
        found = {name: tuple(name.split(LEVEL_BREAK)) for name in names}
        for name in [name for name in found if re.search(r"\(column \d+\)$", name)]:
            if not blanks(table.frame[name]).all():
                raise InputError(
                    f"The heading of {name!r} in {table.sources[0]} is blank or repeated. List "
                    "each header row's dimension in across=, or pick the figures with columns=."
                )
            del found[name]
    if not found:
        raise InputError(
            f"No column of {table.sources[0]} holds figures by {listing(across)}. "
            f"It has {listing(map(repr, table.frame.columns))}."
        )
    if any(len(labels) != len(across) for labels in found.values()):
        raise InputError(f"columns must give a label for each of {listing(across)}.")
    return found


def unpivoted(table: Table, headings: Headings, across: Sequence[str], measure: str) -> Table:
    """One row for each figure, in reading order."""
    frame, width = table.frame, len(headings)
    if clash := [name for name in (*across, measure) if name in frame and name not in headings]:
        raise InputError(f"{clash[0]!r} is a column already, so it cannot also run across.")
    long = frame.drop(columns=list(headings)).take(np.repeat(np.arange(len(frame)), width))
    for at, name in enumerate(across):
        labels = [heading[at] for heading in headings.values()]
        long[name] = coded(np.tile(np.arange(width), len(frame)), labels)
    long[measure] = interleaved([frame[name] for name in headings])
    return table.holding(long)


def interleaved(columns: Sequence[pd.Series[Any]], kept: Ints | None = None) -> Any:
    """The first cell of each column, then the second of each, and so on; or just those ``kept``."""
    order = np.arange(len(columns) * len(columns[0])).reshape(len(columns), -1).T.ravel()
    return pd.concat(columns, ignore_index=True).array.take(order if kept is None else order[kept])


def filled_down(table: Table, names: Sequence[str], stub: Sequence[str]) -> Table:
    """Repeat each label down its block. A block ends where a column further left has a label."""
    frame, filled = table.frame, {}
    starts = np.zeros(len(frame), dtype=bool)
    for name in stub:
        codes = codes_of(frame[name])
        starts |= codes >= 0
        if name in names and (codes < 0).any():
            above = np.maximum.accumulate(np.where(starts, np.arange(len(frame)), 0))
            filled[name] = frame[name].array.take(above)
    return table.with_columns(filled)


def without_block_headings(table: Table, stub: Sequence[str], figures: Sequence[str]) -> Table:
    """Drop the rows that only name the block below them."""
    headings = codes_of(table.frame[stub[-1]]) < 0
    for name in figures if headings.any() else ():
        headings &= blanks(table.frame[name])
    return table.keep(~headings)


def _is_descriptive(table: Table, name: str, marks: Collection[str]) -> bool:
    """Whether a column holds names or remarks, which stay beside the figures."""
    column, declared = table.frame[name], {folded(mark) for mark in marks}
    for some in (column.iloc[:20], column):
        cells = {folded(cell) for cell in some.unique()} - {""}
        if not cells and some is not column:
            continue
        if not cells or cells & declared or any(not _WORDED.search(cell) for cell in cells):
            return False
    if len(cells) == 1:  # one word all the way down may as well be a mark
        raise InputError(
            f"The column {name!r} of {table.sources[0]} holds only {(word := cells.pop())!r}. Pick "
            f"the columns of figures with columns=, or declare it with marks={{{word!r}: None}}."
        )
    return True


def _by_pattern(pattern: str, names: list[str]) -> Headings:
    try:
        compiled = re.compile(pattern, re.IGNORECASE)
    except re.error as error:
        raise InputError(f"columns is not a valid regular expression: {error}.") from None
    matches = {name: compiled.fullmatch(name) for name in names if folded(name)}
    return {
        name: tuple(map(text_of, match.groups() or name.split(LEVEL_BREAK)))
        for name, match in matches.items()
        if match
    }
