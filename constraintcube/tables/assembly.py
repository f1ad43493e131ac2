"""Make the cube from a long table whose labels are clean and whose figures are still text."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..cube.data import CubeData
from ..cube.inputs import free_name, precision
from ..cube.limits import ByRow
from ..errors import InputError
from ..linear.arrays import EPS, Floats, Mask, stacked
from ..modeling.cube import Cube, variables_of
from .filters import matching
from .marks import Marked, read_measure, read_numbers
from .numbers import NumberFormat
from .options import BY_MEASURE, ReadOptions, layered
from .raw_table import RawTable
from .text import as_labels

_MANY = 8  # multiples of 5 that are too many for chance, and complete lines that rule out rounding
_TRUTHS = dict.fromkeys(["true", "yes", "y", "1", "x"], True)
_TRUTHS |= dict.fromkeys(["false", "no", "n", "0"], False)


def assemble(table: RawTable, options: ReadOptions, structure: Mapping[str, Any]) -> Cube:
    """Read the figures and marks, and hand them to ``Cube`` with the table's structure."""
    marked = _read_measures(table, options)
    table = table.with_columns(_columns(table, options, marked))
    own = {one.measure: _arguments(table, one, marked[one.measure]) for one in options.each}
    table, labels = table.with_source_types(structure["labels"])
    structure = {**structure, "labels": labels}
    cube = _cube(table, options, structure, own)
    measures = {data.measure: data for data in variables_of(cube).cubes}
    for one in options.each:
        if one.rounding is None:
            _refuse_undeclared_rounding(measures[one.measure], several=len(measures) > 1)

    # A cell that does not apply adds nothing; a subtotal that does not apply says nothing.
    silent = {
        name: rows & (measures[name].figures.of_row >= measures[name].cell_count)
        for name, read in marked.items()
        if (rows := read.inapplicable) is not None
    }
    if not any(rows.any() for rows in silent.values()):
        return cube
    table = table.with_columns(
        {name: table.frame[name].mask(rows) for name, rows in silent.items()}
    )
    kept = ~np.all([*silent.values()], axis=0) | (len(silent) < len(marked))
    for arguments in own.values():
        for name, given in arguments.items():
            if isinstance(given, ByRow):
                arguments[name] = ByRow(given.general, given.values[kept])
    return _cube(table.keep(kept), options, structure, own)


def _style(table: RawTable, options: ReadOptions) -> NumberFormat:
    units = (options.rounding, options.for_cube.get("unit"), options.for_cube.get("integer"))
    whole = any(isinstance(unit, Real) and not unit < 1 for unit in units)
    return NumberFormat(options.decimal, table.delimiter, whole)


def _read_measures(table: RawTable, options: ReadOptions) -> dict[str, Marked]:
    """Each measure's figures. One error names the undeclared marks of them all."""
    marked, errors = {}, []
    for one in options.each:
        flags = one.flags and table.column_named(one.flags, "flags")
        name = table.column_named(one.measure, "measure")
        try:
            marked[one.measure] = read_measure(table, name, flags, one.marks, _style(table, one))
        except InputError as error:
            errors.append(error)
    if errors:
        provisional = [error.provisional for error in errors]
        message = "\n".join(dict.fromkeys(map(str, errors)))
        raise InputError(message, layered(*provisional) if all(provisional) else None)
    return marked


def _columns(table: RawTable, options: ReadOptions, marked: Mapping[str, Marked]) -> dict[str, Any]:
    """The columns that must become numbers or truth values."""
    texts = table.frame.select_dtypes(exclude="number").columns
    style = _style(table, options.each[0])
    columns: dict[str, Any] = {
        n: read_numbers(table, n, style) for n in options.numeric if n in texts
    }
    for one in options.each:
        if isinstance(hide := one.for_cube.get("hide"), str) and hide in table.frame:
            columns[hide] = _truths(table, hide)
        # Numbers keep their type, which tells Cube their precision, unless marks change them.
        source, read = table.frame[table.column_named(one.measure, "measure")], marked[one.measure]
        if read.changed or source.name != one.measure or not pd.api.types.is_numeric_dtype(source):
            columns[one.measure] = read.values.astype("f4" if precision(source) > EPS else "f8")
    return columns


def _arguments(table: RawTable, options: ReadOptions, marked: Marked) -> dict[str, Any]:
    """One measure's arguments of ``Cube``, with what its marks say of single rows."""
    arguments = dict(options.for_cube)
    for name, default, own in (("lower", 0, marked.lower), ("upper", np.inf, marked.upper)):
        if own is not None:
            arguments[name] = ByRow(arguments.get(name, default), own)
    rounding, units = _rounding(table, options.rounding)
    if rounding is not None and marked.inapplicable is not None:
        units = np.where(marked.inapplicable, 0.0, np.nan if units is None else units)
    return arguments | {"rounding": rounding if units is None else ByRow(rounding, units)}


def _cube(
    table: RawTable,
    options: ReadOptions,
    structure: Mapping[str, Any],
    own: Mapping[str, Mapping[str, Any]],
) -> Cube:
    arguments = {**options.for_cube, **structure}
    for option in BY_MEASURE:
        said = {name: given[option] for name, given in own.items() if option in given}
        shared = len(said) == len(own) and len(set(map(id, said.values()))) == 1
        if said:
            arguments[option] = next(iter(said.values())) if shared else said
    try:
        return Cube(table.frame.reset_index(drop=True), options.dims, options.measure, **arguments)
    except InputError as error:
        if "duplicates" in error.provisional:
            _refuse_repeats(table, options)
    # Cube names rows by their index. Fail again with the file's row numbers, which results
    # should not carry: they repeat in a cross-tab.
    return Cube(table.frame.set_axis(table.row_names()), options.dims, options.measure, **arguments)


def _refuse_repeats(table: RawTable, options: ReadOptions) -> None:
    """Name the column or the files that tell repeated keys apart, if any do."""
    frame, dims = table.frame, list(options.dims)
    repeated = frame[frame.duplicated(dims, keep=False)]
    if not len(repeated):
        return
    first = (frame[dims] == repeated[dims].iloc[0]).all(axis="columns")
    places = " and ".join(table.place(at) for at in np.flatnonzero(first)[:2])
    key = ", ".join(f"{name}={repeated[name].iloc[0]}" for name in dims)
    for name in frame.columns.drop([*dims, *options.measures], errors="ignore"):
        labels = as_labels(repeated[name])
        few = len(labels.categories) <= 2 * first.sum()
        if few and not repeated[dims].assign(**{name: labels}).duplicated().any():
            raise InputError(
                f"({key}) is in {places}, which differ in {name}. Add {name!r} to dims, or pick "
                f"one with where={{{name!r}: {labels[0]!r}}}."
            )
    files = repeated[dims].assign(**{free_name("file", dims): table.source_of(repeated.index)})
    if len(repeated) > len(frame) / 2 and not files.duplicated().any():
        raise InputError(
            f"The files have the same keys, as those of two periods do: ({key}) is in {places}. No "
            "column tells them apart, so read one at a time, or give each a column for its period."
        )


def _refuse_undeclared_rounding(data: CubeData, *, several: bool) -> None:
    """Rounded figures that are taken as exact give ranges that are too narrow.

    Many multiples of one unit are no accident. Lines with no hidden figure speak against rounding,
    since each either adds up or shows as a conflict.
    """
    printed, figures = data.printed[np.nan_to_num(data.printed) != 0], data.figures
    if math.gcd(*map(int, printed[:99])) < 2 or not np.isnan(data.printed).any():
        return
    if (unit := math.gcd(*map(int, np.unique(printed)))) < 2 or (printed % 1).any():
        return
    known, sums = figures.intervals.printed, figures.sums
    owners = np.append(np.arange(figures.cells, figures.count), sums.repeat_of)
    lines = stacked([sums.parts, sums.repeats], figures.count)
    complete = np.sum(np.isfinite(lines @ known + known[owners]) & (lines @ (known != 0) > 1.0))
    if complete < _MANY and len(printed) * np.log(unit) >= _MANY * np.log(5) * (1 + complete):
        rounded, exact = ({data.measure: one} if several else one for one in (unit, 0))
        raise InputError(
            f"All {len(printed):,} figures of {data.measure} are multiples of {unit:,}, so they "
            f"may be rounded. Pass rounding={rounded} if they are, or rounding={exact} if they are "
            "exact.",
            {"rounding": rounded},
        )


def _rounding(table: RawTable, given: Any) -> tuple[Any, Floats | None]:
    """The general unit, and the units of the rows that a rule picks."""
    if isinstance(given, np.ndarray):  # a preset's units, row by row
        return 0, given
    if not isinstance(given, list | tuple | Mapping):
        return given, None
    general, units = 0, np.full(len(table.frame), np.nan)
    for rule in [given] if isinstance(given, Mapping) else given:
        if not isinstance(rule, Mapping):
            general = rule
        elif set(rule) == {"unit", "where"} and isinstance(rule["unit"], Real):
            units[matching(table, rule["where"], "rounding")] = rule["unit"]
        else:
            raise InputError(
                f"A rule of rounding has a numeric 'unit' and a 'where', not {rule!r}."
            )
    return general, units


def _truths(table: RawTable, name: str) -> Mask:
    words = as_labels(table.frame[name])
    said = pd.Series([_TRUTHS.get(word.casefold()) for word in words.categories] + [False])
    if (unclear := said.isna().to_numpy()[words.codes]).any():
        row = int(np.argmax(unclear))
        raise InputError(f"{name} must be true or false, not {words[row]!r} in {table.place(row)}.")
    truths: Mask = said.to_numpy(dtype=bool)[words.codes]
    return truths
