"""Bring one file's rows into long form: a clean label for each dimension, and one figure."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from .clutter import without_clutter
from .crosstab import filled_down, headings_across, unpivoted, without_block_headings
from .options import Options
from .table import Table
from .text import as_labels, codes_of, spelling_in, text_of


def in_long_form(table: Table, options: Options, stub: Sequence[str]) -> Table:
    """``stub`` names the file's columns of labels, which with any levels are text already."""
    levels = [name for name in options.levels if name in table.frame]
    figures = [options.measure] if options.measure in table.frame else []
    if options.across:
        taken = {*stub, *options.others}
        headings = headings_across(table, options.across, options.columns, taken, options.marks)
        figures = list(headings)
    # Where labels may be blank, a last row that lacks one is no footnote for that.
    unlabeled = options.for_cube.get("unlabeled") is not None
    table = without_clutter(table, () if unlabeled else stub, figures, options.marks)

    spread = {name for columns in options.outline.values() for name in columns}
    left_to_right = [name for name in table.frame if name in {*stub, *levels} - spread]
    table = _with_totals_spelt_out(table, options, [n for n in left_to_right if n in options.dims])
    if repeated := _written_once(options, left_to_right, unlabeled):
        table = filled_down(table, repeated, left_to_right)
        if left_to_right[-1] not in repeated:
            table = without_block_headings(table, left_to_right, figures)
    if not options.across:
        return table
    long = unpivoted(table, headings, options.across, options.measure)
    return _with_totals_spelt_out(long, options, list(options.across))


def _written_once(options: Options, columns: list[str], unlabeled: bool) -> Sequence[str]:
    """The columns to fill down: unless told, the outer ones of a cross-tab."""
    if isinstance(options.fill_down, tuple):
        return options.fill_down
    by_default = bool(options.across) and not unlabeled
    return columns[:-1] if options.fill_down or (options.fill_down is None and by_default) else []


def _with_totals_spelt_out(table: Table, options: Options, dims: list[str]) -> Table:
    """A pivot table leaves the inner labels of its rows ``Total`` and ``North Total`` blank."""
    if not (options.across or options.fill_down):
        return table
    for outer, inner in pairwise(dims):
        blank = codes_of(table.frame[inner]) < 0
        if options.total_labels.get(inner) is None or not blank.any():
            continue
        names, parts = (
            table.frame[name].to_numpy(dtype=object, copy=True) for name in (outer, inner)
        )
        known = table.frame[outer].cat.categories.tolist()
        whole = spelling_in(known, options.total_labels.get(outer))
        declared = text_of(options.total_labels[inner])
        total = spelling_in(table.frame[inner].cat.categories, declared) or declared
        for row in np.flatnonzero(blank & (codes_of(table.frame[outer]) >= 0)):
            if names[row] == whole:
                parts[row] = total
            elif names[row].lower().endswith(" total") and names[row][:-6] in known:
                names[row], parts[row] = names[row][:-6], total
        spelt = table.with_columns({outer: names, inner: parts}).frame
        table = table.with_columns({name: as_labels(spelt[name]) for name in (outer, inner)})
    return table
