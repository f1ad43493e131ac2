"""Bring one file's rows into long form: a label for each dimension, and one figure."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count, pairwise
from typing import Any

import numpy as np
import pandas as pd

from ..cube.inputs import as_names
from ..cube.totals import is_total_like
from ..errors import InputError, listing, suggestion
from ..linear.arrays import Ints
from .header import LEVEL_BREAK
from .nesting import TOTAL, subtotal_of
from .notes import without_notes
from .options import MEASURE_ROW, ReadOptions
from .raw_table import RawTable
from .text import WORDED, blanks, coded, codes_of, folded, spelling_in, text_of


def in_long_form(table: RawTable, options: ReadOptions, stub: Sequence[str]) -> RawTable:
    """``stub`` names the file's columns of labels, which with any levels are text already."""
    levels = [name for name in options.levels if name in table.frame]
    figures = [name for name in options.measures if name in table.frame]
    marks = options.all_marks
    if options.across:
        across, headings = _headings_by_measure(table, options, {*stub, *options.others}, marks)
        figures = [name for own in headings.values() for name in own]
    unlabeled = options.for_cube.get("unlabeled") is not None
    spread = {name for columns in options.outline.values() for name in columns}
    table = _unmerged(table, {*stub, *levels} - spread, figures)
    left_to_right = [name for name in table.frame if name in {*stub, *levels} - spread]
    repeated = _written_once(options, left_to_right, unlabeled)
    optional = {*repeated, *spread, *(name for names in options.nested.values() for name in names)}
    optional |= {name for name, label in options.total_labels.items() if label == ""}
    required = [] if unlabeled else [name for name in stub if name not in optional]
    table = without_notes(table, stub, figures, marks, required=required, notes=options.notes)
    table = _with_totals_spelt_out(table, options, [n for n in left_to_right if n in options.dims])
    if repeated:
        table = filled_down(table, repeated, left_to_right)
        if left_to_right[-1] not in repeated:
            table = without_block_headings(table, left_to_right, figures)
    if not options.across:
        return table
    long = unpivoted(table, headings, across)
    return _with_totals_spelt_out(long, options, [n for n in options.across if n in long.frame])


def _headings_by_measure(
    table: RawTable, options: ReadOptions, taken: Collection[str], marks: Collection[str]
) -> tuple[list[str], dict[str, Headings]]:
    """The levels that run across, and for each measure its columns with their labels."""
    across = list(options.header_levels)
    found = {
        one.measure: headings_across(table, across, one.columns, taken, marks)
        for one in options.each
    }
    if MEASURE_ROW in across and MEASURE_ROW not in options.dims:
        del across[at := across.index(MEASURE_ROW)]
        for measure, headings in found.items():
            known = {labels[at] for labels in headings.values()}
            if (own := spelling_in(known, measure)) is None:
                advice = suggestion(measure, sorted(known))
                raise InputError(f"No heading of {table.sources[0]} is {measure!r}. {advice}")
            found[measure] = {
                name: (*labels[:at], *labels[at + 1 :])
                for name, labels in headings.items()
                if labels[at] == own
            }
    if len(set().union(*found.values())) < sum(map(len, found.values())):
        raise InputError(
            "Say which columns hold each measure: give columns= as a dict by measure, or list the "
            f"header row that names the measures as {MEASURE_ROW!r} in across=."
        )
    return across, found


def _unmerged(table: RawTable, labels: Collection[str], figures: Collection[str]) -> RawTable:
    """Repeat a merged label in each of its rows. A merged figure belongs to no one cell."""
    frame, short, top = table.frame, [], table.frame.index.min()
    sources = {name: np.arange(len(frame)) for name in labels if table.merged}
    for rows, columns in table.merged:
        names = frame.columns[columns.start : columns.stop].tolist()
        if not names or rows.start not in frame.index:
            continue
        if names[0] in figures and (cell := text_of(frame.at[rows.start, names[0]])):
            if len(rows) > 1 or sum(name in figures for name in names) > 1:
                raise InputError(
                    f"{cell!r} in {table.place(rows.start - top)} is merged over several cells. If "
                    "it is their sum, hide them and give it a row of its own, as their subtotal."
                )
        elif any(name in figures for name in names):
            short.append(rows.start)
        elif names[0] in labels:
            sources[names[0]][rows.start - top : rows.stop - top] = rows.start - top
    repeated = {name: frame[name].array.take(rows) for name, rows in sources.items()}
    return replace(table.with_columns(repeated), short=(*table.short, *short))


def _written_once(options: ReadOptions, columns: list[str], unlabeled: bool) -> Sequence[str]:
    """The columns to fill down: unless told, the outer ones of a cross-tab."""
    if isinstance(options.fill_down, tuple):
        return options.fill_down
    by_default = bool(options.across) and not unlabeled
    return columns[:-1] if options.fill_down or (options.fill_down is None and by_default) else []


def _with_totals_spelt_out(table: RawTable, options: ReadOptions, dims: list[str]) -> RawTable:
    """Give a pivot table's subtotals the total label of their inner dimension.

    It writes ``North Total`` or ``Total`` beside a blank, or ``2020 Total`` under ``2020``.
    """
    if not (options.across or options.fill_down):
        return table
    for outer, inner in pairwise(dims):
        blank, labels = codes_of(table.frame[inner]) < 0, table.frame[inner].cat.categories
        known = dict.fromkeys(table.frame[outer].cat.categories.tolist())
        closing = [label for label in labels.tolist() if subtotal_of(label, known) != label]
        declared = text_of(options.total_labels.get(inner))
        if not closing and not (declared and blank.any()):
            continue
        names, parts = (
            table.frame[name].to_numpy(dtype=object, copy=True) for name in (outer, inner)
        )
        whole = spelling_in(known, options.total_labels.get(outer))
        total = spelling_in(labels, declared) or declared or TOTAL
        rows = (blank & bool(declared)) | table.frame[inner].isin(closing).to_numpy()
        for row in np.flatnonzero(rows & (codes_of(table.frame[outer]) >= 0)):
            if not blank[row]:
                parts[row] = total if subtotal_of(parts[row]) == names[row] else parts[row]
            elif names[row] == whole:
                parts[row] = total
            elif (part := subtotal_of(names[row], known)) != names[row]:
                names[row], parts[row] = part, total
        table = table.with_columns({outer: names, inner: parts}).with_labels([outer, inner])
    return table


type Headings = dict[str, tuple[str, ...]]  # a column, and its label in each dimension across


def headings_across(
    table: RawTable,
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
        named = {table.column_named(name, "columns"): given for name, given in columns.items()}
        found = {name: tuple(map(text_of, as_names(given))) for name, given in named.items()}
    else:
        if columns is None:
            # Words between the columns of figures are marks, and not names or remarks.
            places = [at for at, n in enumerate(spare) if not _is_descriptive(table, n, marks)]
            names = spare[places[0] : places[-1] + 1] if places else []
        else:
            names = [table.column_named(name, "columns") for name in columns]
            _refuse_skipped_parts(table, names, spare, marks)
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


def _refuse_skipped_parts(
    table: RawTable, picked: list[str], spare: list[str], marks: Collection[str]
) -> None:
    """A total that is picked without a column of figures from among its parts would not add up."""
    places = [spare.index(name) for name in picked if name in spare]
    for name in (
        spare[min(places) : max(places)] if places and any(map(is_total_like, picked)) else ()
    ):
        if name not in picked and not _is_descriptive(table, name, marks):
            raise InputError(
                f"columns picks a total but not {name!r}, which stands among its parts. Pick it "
                f"too, or pass numbers={[name]!r} if it is no part."
            )


def unpivoted(table: RawTable, headings: Mapping[str, Headings], across: Sequence[str]) -> RawTable:
    """One row for each figure, in reading order. ``headings`` has each measure's columns.

    Where a measure has no column for some labels, its figures are blank.
    """
    frame, figures = table.frame, [name for own in headings.values() for name in own]
    if clash := [name for name in (*across, *headings) if name in frame and name not in figures]:
        raise InputError(f"{clash[0]!r} is a column already, so it cannot also run across.")
    # Labels that head several columns stay apart, for Cube's rules on repeated keys.
    columns = {}
    for measure, named in headings.items():
        seen: dict[tuple[str, ...], Iterator[int]] = defaultdict(count)
        columns[measure] = {(labels, next(seen[labels])): name for name, labels in named.items()}
    keys = list(dict.fromkeys(key for own in columns.values() for key in own))
    long = frame.drop(columns=figures).take(np.repeat(np.arange(len(frame)), len(keys)))
    for at, name in enumerate(across):
        long[name] = coded(np.tile(np.arange(len(keys)), len(frame)), [key[0][at] for key in keys])
    for measure, own in columns.items():
        blank = frame[next(iter(own.values()))].mask(np.ones(len(frame), dtype=bool))
        long[measure] = interleaved([frame[own[key]] if key in own else blank for key in keys])
    return table.holding(long)


def interleaved(columns: Sequence[pd.Series[Any]], kept: Ints | None = None) -> Any:
    """The first cell of each column, then the second of each, and so on; or just those ``kept``."""
    order = np.arange(len(columns) * len(columns[0])).reshape(len(columns), -1).T.ravel()
    return pd.concat(columns, ignore_index=True).array.take(order if kept is None else order[kept])


def filled_down(table: RawTable, names: Sequence[str], stub: Sequence[str]) -> RawTable:
    """Repeat each label down its block. A block ends where a column further left has a label."""
    frame, filled = table.frame, {}
    # A row with no label at all belongs to no block.
    starts = np.logical_and.reduce([codes_of(frame[name]) < 0 for name in stub])
    for name in stub:
        codes = codes_of(frame[name])
        starts |= codes >= 0
        if name in names and (codes < 0).any():
            above = np.maximum.accumulate(np.where(starts, np.arange(len(frame)), 0))
            filled[name] = frame[name].array.take(above)
    return table.with_columns(filled)


def without_block_headings(
    table: RawTable, stub: Sequence[str], figures: Sequence[str]
) -> RawTable:
    """Drop the rows that only name the block below them."""
    headings = codes_of(table.frame[stub[-1]]) < 0
    for name in figures if headings.any() else ():
        headings &= blanks(table.frame[name])
    return table.keep(~headings)


def _is_descriptive(table: RawTable, name: str, marks: Collection[str]) -> bool:
    """Whether a column holds names or remarks, which stay beside the figures."""
    column, declared = table.frame[name], {folded(mark) for mark in marks}
    for some in (column.iloc[:20], column):
        cells = {folded(cell) for cell in some.unique()} - {""}
        if not cells and some is not column:
            continue
        if not cells or cells & declared or any(not WORDED.search(cell) for cell in cells):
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
