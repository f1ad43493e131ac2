"""Make the cube from a long table whose labels are clean and whose figures are still text."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..cube.inputs import precision
from ..cube.limits import ByRow
from ..errors import InputError
from ..linear.arrays import EPS, Floats, Mask
from ..modeling.cube import Cube, data_of
from .filters import matching
from .marks import read_measure, read_numbers
from .numerals import Numerals
from .options import Options
from .table import Table
from .text import as_labels

_TRUTHS = dict.fromkeys(["true", "yes", "y", "1", "x"], True)
_TRUTHS |= dict.fromkeys(["false", "no", "n", "0"], False)


def assemble(table: Table, options: Options, structure: Mapping[str, Any]) -> Cube:
    """Read the figures and marks, and hand them to ``Cube`` with the table's structure."""
    arguments = {**options.for_cube, **structure}
    rounding, units = _rounding(table, options.rounding)
    whole = bool(arguments.get("integer")) or (isinstance(rounding, Real) and not rounding < 1)
    style = Numerals(options.decimal, table.delimiter, whole)
    flags = options.flags and table.column_named(options.flags, "flags")
    marked = read_measure(table, options.measure, flags, options.marks, style)

    columns: dict[str, Any] = {
        name: read_numbers(table, name, style)
        for name in options.numeric
        if name in table.frame and name != options.measure
    }
    if (hide := arguments.get("hide")) and hide in table.frame:
        columns[hide] = _truths(table, hide)
    # Cube allows for the coarser arithmetic of float32 only if it sees that type.
    narrow = precision(table.frame[options.measure]) > EPS
    columns[options.measure] = marked.values.astype(np.float32) if narrow else marked.values
    table = table.with_columns(columns)

    for name, default, tighter, own in (
        ("lower", 0, np.fmax, marked.lower),
        ("upper", np.inf, np.fmin, marked.upper),
    ):
        given = arguments.get(name, default)
        if isinstance(given, np.ndarray):  # a preset's limits, row by row
            arguments[name] = ByRow(default, given if own is None else tighter(given, own))
        elif own is not None:
            arguments[name] = ByRow(given, own)
    if rounding is not None and marked.inapplicable is not None:
        units = np.where(marked.inapplicable, 0.0, np.nan if units is None else units)
    arguments["rounding"] = rounding if units is None else ByRow(rounding, units)

    cube = _cube(table, options, arguments)
    if marked.inapplicable is None:
        return cube
    # A cell that does not apply adds nothing; a subtotal that does not apply says nothing.
    kept = ~marked.inapplicable | (data_of(cube).figures.of_row < data_of(cube).cell_count)
    if kept.all():
        return cube
    arguments = {name: _for_rows(value, kept) for name, value in arguments.items()}
    return _cube(table.keep(kept), options, arguments)


def _cube(table: Table, options: Options, arguments: Mapping[str, Any]) -> Cube:
    try:
        return Cube(table.frame.reset_index(drop=True), options.dims, options.measure, **arguments)
    except InputError:
        pass
    # Cube names rows by their index. Fail again with the file's row numbers, which results
    # should not carry: they repeat in a cross-tab.
    return Cube(table.frame.set_axis(table.row_names()), options.dims, options.measure, **arguments)


def _for_rows(argument: Any, rows: Mask) -> Any:
    is_by_row = isinstance(argument, ByRow)
    return ByRow(argument.general, argument.values[rows]) if is_by_row else argument


def _rounding(table: Table, given: Any) -> tuple[Any, Floats | None]:
    """The general unit, and the units of the rows that a rule picks."""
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
                f"A rule of rounding has a number as 'unit' and labels as 'where', unlike {rule!r}."
            )
    return general, units


def _truths(table: Table, name: str) -> Mask:
    words = as_labels(table.frame[name])
    said = pd.Series([_TRUTHS.get(word.casefold()) for word in words.categories] + [False])
    if (unclear := said.isna().to_numpy()[words.codes]).any():
        row = int(np.argmax(unclear))
        raise InputError(f"{name} must be true or false, not {words[row]!r} in {table.place(row)}.")
    truths: Mask = said.to_numpy(dtype=bool)[words.codes]
    return truths
