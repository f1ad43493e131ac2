"""``read_cube``: from a table as it was published to a cube."""

from collections.abc import Mapping, Sequence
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
from .numbers import NumberFormat
from .options import ReadOptions, layered
from .presets import find_preset
from .raw_table import RawTable, joined
from .reshape import in_long_form
from .sources import load
from .structure import structure_of, with_paths
from .text import as_labels, spelling_in


def read_cube(
    source: Any,
    dims: Sequence[str] | str | None = None,
    measure: str | None = None,
    *,
    preset: Any = None,
    **options: Any,
) -> Cube:
    """Read a table as its publisher ships it. Labels are always text.

    Args:
        source: A path or several, a folder, an open binary file, or a frame. Files are CSV, TSV,
            Excel or Parquet, plain or in ``.gz`` or ``.zip``.
        dims, measure: As for ``Cube``. The header is the row that holds them, in any letter case.
        preset: ``"qcew"``, ``"cbp"``, ``"cbp-totals"``, ``"bea"``, ``"eurostat"``, a TOML file
            of options, or a ``Preset``. Options given beside it win.
        **options: Any argument of ``Cube``, and those below.

    Keyword Args:
        where: For a column, the label, labels or test that a row must pass to be read.
        marks: What each mark means: ``None`` (nothing known), ``(low, high)``, a value,
            ``"n/a"`` (not applicable) or ``"keep"`` (the figure beside it stands).
        flags: A column that holds the marks, while the measure prints something else.
        across: The dimensions that run across the columns, one for each header row.
        columns: Which columns hold those figures: a list, a dict from heading to label, or a
            regular expression with a group for each label. By default all that have no other use.
        fill_down: Columns whose labels are written once for a block of rows, or True for all
            but the innermost, which is the default in a cross-tab.
        nested: For a dimension, its columns from coarse to fine, where codes repeat under
            different parents. A blank, or the total label, stands for all of a level.
        outline: The same, where each row has one label, in the column of its level.
        subtotals: Whether an outline's subtotals stand ``"before"`` or ``"after"`` their parts.
        parents: For a dimension, the column or the file that gives each label's parent.
        prefixes: The dimensions whose codes begin with their parent's code.
        rounding: As for ``Cube``, or a list of a unit and rules such as
            ``{"unit": 100, "where": {"county": "Total"}}``.
        numbers: Other columns to read as numbers, such as a prior. The rest stay as they are.
        header, names: The header's row, counted from 1, and names for the first columns.
        sheet, encoding, delimiter, decimal: What the file cannot show by itself.
    """
    given = {"dims": dims, "measure": measure, **options}
    given = {name: value for name, value in given.items() if value is not None or name == "lower"}
    agency = find_preset(preset)
    layers = agency.options_for(given.pop("measure", None))
    current = ReadOptions.of(layered(layers, given))
    if not agency.columns and agency.reshape is None:
        current.check()

    stub = agency.columns or (() if agency.reshape else current.stub)
    search = current.search(stub, [*agency.optional_dims, *agency.spelling])
    files = []
    for file in load(
        source,
        search,
        sheet=current.sheet,
        encoding=current.encoding,
        delimiter=current.delimiter,
        labels=[
            *stub,
            *current.levels,
            *(n for n in current.parents.values() if isinstance(n, str)),
        ],
    ):
        long = in_long_form(file, current, stub)
        if agency.reshape is not None:
            long, learnt = agency.reshape(long, current.measure)
            layers = layered(layers, learnt)
        files.append(long)
    current = ReadOptions.of(layered(layers, given))

    # Filters on other columns choose the table; those on a dimension cut into its hierarchy.
    whole = joined(files)
    on_dims = {n: wanted for n, wanted in current.where.items() if spelling_in(current.dims, n)}
    whole = _filtered(whole, {n: wanted for n, wanted in current.where.items() if n not in on_dims})
    whole, paths = with_paths(whole, current)
    varying = [name for name in agency.optional_dims if _varies(whole, name) and dims is None]
    layers["dims"] = [*current.dims, *varying]
    uncoded = [name for name in layers["dims"] if name in whole.frame and name not in stub]
    whole = whole.with_columns({name: as_labels(whole.frame[name]) for name in uncoded})
    table = _filtered(whole, on_dims)

    if agency.refine is not None:
        layers = layered(layers, agency.refine(whole, table, current.measure))
    current = ReadOptions.of(layered(layers, given))
    current.check()
    for name in current.dims:
        table.column_named(name, "dims")
    return assemble(table, current, structure_of(whole, table, current, paths))


def _filtered(table: RawTable, where: Mapping[str, Any]) -> RawTable:
    return table.keep(matching(table, where)) if where else table


def _varies(table: RawTable, name: str) -> bool:
    return name in table.frame and len(as_labels(table.frame[name]).unique()) > 1


_TRUTHS = dict.fromkeys(["true", "yes", "y", "1", "x"], True)
_TRUTHS |= dict.fromkeys(["false", "no", "n", "0"], False)


def assemble(table: RawTable, options: ReadOptions, structure: Mapping[str, Any]) -> Cube:
    """Read the figures and marks, and hand them to ``Cube`` with the table's structure."""
    arguments = {**options.for_cube, **structure}
    rounding, units = _rounding(table, options.rounding)
    whole = bool(arguments.get("integer")) or (isinstance(rounding, Real) and not rounding < 1)
    style = NumberFormat(options.decimal, table.delimiter, whole)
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


def _cube(table: RawTable, options: ReadOptions, arguments: Mapping[str, Any]) -> Cube:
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


def _rounding(table: RawTable, given: Any) -> tuple[Any, Floats | None]:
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


def _truths(table: RawTable, name: str) -> Mask:
    words = as_labels(table.frame[name])
    said = pd.Series([_TRUTHS.get(word.casefold()) for word in words.categories] + [False])
    if (unclear := said.isna().to_numpy()[words.codes]).any():
        row = int(np.argmax(unclear))
        raise InputError(f"{name} must be true or false, not {words[row]!r} in {table.place(row)}.")
    truths: Mask = said.to_numpy(dtype=bool)[words.codes]
    return truths
