"""Totals that come in a file of their own, as constraints on a cube."""

import operator
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..cube.dimension import Axis
from ..cube.totals import is_total_like
from ..errors import InputError, listing, suggestion
from ..linear.arrays import Floats
from ..modeling.constraint import Constraint
from ..modeling.cube import Cube, data_of
from .filters import matching, tested_column
from .header import HeaderSearch
from .marks import read_measure, read_numbers
from .notes import without_notes
from .numbers import NumberFormat
from .options import ReadOptions
from .raw_table import RawTable
from .sources import load
from .text import WORDED, as_labels, folded

SETTINGS = ("priority", "weight", "tolerance")
_CARRIED_OVER = ("where", "marks", "notes", "encoding", "decimal", "rounding", "rounding_mode")
REMARKS = ("note", "notes", "comment", "comments", "remark", "remarks", "source")


class FileTotals(NamedTuple):
    """A constraint, and the keyword arguments with which to add it to a model."""

    constraint: Constraint
    settings: dict[str, Any]


def read_totals(
    source: Any,
    cube: Cube,
    options: Mapping[str, Any],
    column: str | None = None,
    part_of: str | None = None,
) -> Iterator[FileTotals]:
    """Each row totals the cells that have its labels; a label left blank or out means all.

    ``options`` are those with which the cube was read. Marks, filters and the way that text and
    numbers are written carry over. So does rounding, as a tolerance, unless the totals show that
    they were not rounded so. ``column`` picks the totals from among other columns of figures.
    If the cube has only ``part_of`` a dimension, the rows for its other labels are passed over.
    """
    if column is not None and len(cube.measures) > 1:
        raise InputError("With several measures, name each column of totals after its measure.")
    kept = {name: options[name] for name in _CARRIED_OVER if options.get(name) is not None}
    reading = ReadOptions.of({**kept, "measure": list(cube.measures)})
    columns = {column or name: name for name in cube.measures}
    where, axes = reading.where, data_of(cube[cube.measures[0]]).axes
    tested = list(map(tested_column, where))
    needed = tuple(columns) if len(columns) == 1 else ()
    search = HeaderSearch(needed, (*columns, *axes, *SETTINGS, *REMARKS, *tested))
    for table in load(source, search, encoding=reading.encoding):
        if not (present := [name for name in columns if name in table.frame]):
            raise InputError(f"{table.sources[0]} has a column for none of {listing(columns)}.")
        table = without_notes(table, (), present, reading.all_marks, notes=reading.notes)
        _refuse_unknown_columns(table, axes, search, picked=column is not None)
        for name in (name for name in tested if name in axes):
            _refuse_totals_over(table, axes[name])
        for key, wanted in where.items():
            if (name := tested_column(key)) in table.frame:
                table = table.keep(matching(table, {key: wanted}, strict=name == key))
        for name, axis in axes.items():
            if axis.dimension == part_of and name in table.frame:
                labels = as_labels(table.frame[name])
                table = table.keep(np.append(axis.find(labels.categories) >= 0, True)[labels.codes])
        for name in present if len(table.frame) else ():
            measure = columns[name]
            yield from _of_measure(table, name, cube[measure], reading.for_measure(measure))


def _of_measure(
    table: RawTable, column: str, cube: Cube, options: ReadOptions
) -> Iterator[FileTotals]:
    """The totals in one column: its figures, and the ends of the ranges that its marks give."""
    style = NumberFormat(options.decimal, table.delimiter, data_of(cube).integer)
    marked = read_measure(table, column, None, options.marks, style)
    if marked.inapplicable is not None:
        marked.values[marked.inapplicable] = np.nan
    numbers = {
        name: read_numbers(table, name, NumberFormat(style.decimal, style.delimiter))
        for name in ("weight", "tolerance")
        if name in table.frame and name not in (column, *data_of(cube).axes)
    }
    error = _rounding_error(marked.values, options)
    rounded = {"tolerance": np.full(len(marked.values), error), **numbers} if error else numbers
    yield from _constraints(table, cube, operator.eq, marked.values, rounded)
    for compare, ends in ((operator.ge, marked.lower), (operator.le, marked.upper)):
        if ends is not None:
            yield from _constraints(table, cube, compare, ends, numbers)


def _rounding_error(values: Floats, options: ReadOptions) -> float:
    """How far the totals may be off, if all are multiples of the table's unit of rounding."""
    unit, known = options.rounding, np.nan_to_num(values)
    if not isinstance(unit, int | float) or not unit > 0:
        return 0.0
    if not np.allclose(known / unit, np.rint(known / unit), rtol=0, atol=1e-6):
        return 0.0
    return unit if options.for_cube.get("rounding_mode") == "random" else unit / 2


def _refuse_unknown_columns(
    table: RawTable, axes: Mapping[str, Axis], search: HeaderSearch, *, picked: bool
) -> None:
    """A misspelt dimension, if passed over, would turn its rows into totals over all of it."""
    known = (*search.columns, *search.optional)
    lacking = [axis for name, axis in axes.items() if name not in table.frame]
    for name in (name for name in table.frame.columns if name not in known):
        cells = as_labels(table.frame[name]).categories
        is_labels = len(cells) and any((axis.find(cells) >= 0).all() for axis in lacking)
        is_figures = not is_labels and not cells.str.contains(WORDED).all()
        if not (is_figures and picked) and len(cells):
            remedy = f" If it holds other figures, pass totals_column={known[0]!r}."
            raise InputError(
                f"{table.sources[0]} has the column {name!r}, which is no dimension or level of "
                f"the table, nor priority, weight, tolerance or note. {suggestion(name, known)}"
                + remedy
                * (is_figures and bool(search.columns))
            )


def _refuse_totals_over(table: RawTable, axis: Axis) -> None:
    """A total over a filtered dimension may include cells that the filter left out."""
    if (name := axis.name) not in table.frame or (_labels(table, axis).codes < 0).any():
        raise InputError(
            f"{table.sources[0]} has totals over every {name}, but where keeps only some. "
            f"Give each total its {name}."
        )


def _constraints(
    table: RawTable, cube: Cube, compare: Any, values: Floats, numbers: dict[str, Floats]
) -> Iterator[FileTotals]:
    """One constraint for each set of rows that name the same axes and have the same priority."""
    if not len(rows := np.flatnonzero(~np.isnan(values))):
        return
    labels = {
        name: _labels(table, axis)
        for name, axis in data_of(cube).axes.items()
        if name in table.frame
    }
    priority = np.full(len(values), "", dtype=object)
    if "priority" in table.frame and "priority" not in data_of(cube).axes:
        priority = np.array([folded(cell) for cell in table.frame["priority"]], dtype=object)
    weighted = ~np.isnan(numbers.get("weight", np.full(len(values), np.nan)))
    kinds = pd.DataFrame(
        dict(enumerate([priority, weighted, *(column.codes >= 0 for column in labels.values())]))
    )
    # Two sources may each give the same total; an index cannot hold it twice.
    keys = [*(kinds[at] for at in kinds.columns), *(column.codes for column in labels.values())]
    kinds[len(kinds.columns)] = kinds.groupby(keys).cumcount()
    for places in kinds.iloc[rows].groupby(list(kinds.columns), sort=False).indices.values():
        some = rows[places]
        named = {
            name: column[some] for name, column in labels.items() if column.codes[some[0]] >= 0
        }
        try:
            total = cube.sum(by={name: list(column.unique()) for name, column in named.items()})
            constraint = compare(total, _by_label(values[some], named))
        except InputError as error:
            raise InputError(f"In {table.sources[0]}: {error}") from error
        settings: dict[str, Any] = {"name": table.sources[0]}
        if level := priority[some[0]]:
            settings["priority"] = int(level) if level.isdecimal() else level
        if weighted[some[0]]:
            settings["weight"] = _by_label(numbers["weight"][some], named)
        if "tolerance" in numbers:
            settings["tolerance"] = _by_label(np.nan_to_num(numbers["tolerance"][some]), named)
        yield FileTotals(constraint, settings)


def _by_label(values: Floats, labels: dict[str, Any]) -> Any:
    if not labels:
        return float(values[0])
    return pd.Series(values, pd.MultiIndex.from_arrays(list(labels.values()), names=list(labels)))


def _labels(table: RawTable, axis: Axis) -> pd.Categorical:
    """A column of labels, blank where a row says "Total" and the cube has no such label."""
    column = as_labels(table.frame[axis.name])
    unknown = column.categories[axis.find(column.categories) < 0]
    return column.remove_categories([label for label in unknown if is_total_like(label)])
