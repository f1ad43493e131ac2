"""``read_cube``: from a table as it was published to a cube."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..cube.data import CubeData
from ..cube.inputs import precision
from ..cube.limits import ByRow
from ..errors import InputError
from ..linear.arrays import EPS, Floats, Mask, stacked
from ..modeling.cube import Cube, data_of
from .filters import filtered, matching
from .marks import read_measure, read_numbers
from .numbers import NumberFormat
from .options import ReadOptions, layered
from .presets import Preset, find_preset
from .presets.remainders import with_remainders
from .raw_table import RawTable, joined
from .reshape import in_long_form
from .sources import load
from .structure import structure_of, with_paths
from .text import as_labels, labels_in


def read_cube(
    source: Any,
    dims: Sequence[str] | str | None = None,
    measure: str | None = None,
    *,
    preset: Any = None,
    **options: Any,
) -> Cube:
    """Read a table as its publisher ships it. Labels in a text file or a workbook are text.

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
        counts: A column that is published for every row and adds up, such as establishments.
            Where it shows that parts are left out, they are hidden cells and not zero.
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
        notes: How the rows that are notes begin, where the file's structure does not show it.
        sheet, encoding, delimiter, decimal: What the file cannot show by itself.

    Returns:
        The cube, with its marks and subtotals as constraints. Its ``notes`` name any dropped rows.

    Raises:
        InputError: If the source cannot be read, or leaves open something that would change a
            range, such as the meaning of a mark. The message names the row and the option.

    Example:
        >>> import io
        >>> import constraintcube as cc
        >>> file = io.StringIO("area,cows\\nNorth,4\\nSouth,(D)\\nTotal,10\\n")
        >>> cube = cc.read_cube(file, "area", "cows", total_labels={"area": "Total"}, marks="(D)")
        >>> cc.Model(cube).bounds()
            area  lower  upper  tight
        0  South    6.0    6.0   True
    """
    reader = Reader.of(dims, measure, preset, options)
    return reader.cube(list(reader.tables(source)))


@dataclass(frozen=True)
class Reader:
    """``read_cube`` in stages. Options are layered: the preset's, what it learns, the user's."""

    preset: Preset
    base: Mapping[str, Any]
    given: Mapping[str, Any]

    @classmethod
    def of(cls, dims: Any, measure: Any, preset: Any, options: Mapping[str, Any]) -> Reader:
        """A reader for the arguments of ``read_cube``."""
        given = {"dims": dims, "measure": measure, **options}
        given = {name: said for name, said in given.items() if said is not None or name == "lower"}
        agency = find_preset(preset)
        return cls(agency, agency.options_for(given.pop("measure", None)), given)

    def tables(self, source: Any) -> Iterator[RawTable]:
        """Each file or frame of the source in long form, without its notes."""
        agency, options = self.preset, self._options()
        if not agency.columns and agency.reshape is None:
            options.check()
        stub = agency.columns or (() if agency.reshape else options.stub)
        parents = [name for name in options.parents.values() if isinstance(name, str)]
        for file in load(
            source,
            options.search(stub, [*agency.optional_dims, *agency.spelling]),
            sheet=options.sheet,
            encoding=options.encoding,
            delimiter=options.delimiter,
            labels=[*stub, *options.levels, *parents],
        ):
            long = in_long_form(file, options, stub)
            if agency.reshape is not None:
                long, learnt = agency.reshape(long, options)
                long = replace(long, learnt=learnt)
            yield long

    def structure(self, tables: Sequence[RawTable]) -> tuple[RawTable, ReadOptions, dict[str, Any]]:
        """The rows that ``where`` keeps, the final options, and the hierarchies and totals."""
        learnt = [table.learnt for table in tables]
        options = self._options(*learnt)
        table, paths = with_paths(joined(tables), options)
        optional = [] if "dims" in self.given else self.preset.optional_dims
        table = table.with_labels([*options.dims, *optional])
        dims = [table.column_named(name, "dims") for name in options.dims]
        varying = [name for name in optional if _varies(table, name, options.where)]
        learnt.append({"dims": [*options.dims, *varying]})
        options = self._options(*learnt)
        absent = "missing" if options.counts else options.for_cube.get("absent")
        whole, table, kept = filtered(table, options.where, [*dims, *varying], absent)
        if options.counts:  # which show what is left out, whether by where or by the file
            whole, kept = table, {}
        if self.preset.refine is not None:
            learnt.append(self.preset.refine(whole, table, options))
        options = self._options(*learnt)
        options.check()
        structure = structure_of(whole, table, options, paths, kept)
        table, structure = with_remainders(table, options, structure)
        return table, options, structure

    def cube(self, tables: Sequence[RawTable]) -> Cube:
        """The cube of some tables in long form."""
        table, options, structure = self.structure(tables)
        cube = assemble(table, options, structure)
        cube.notes = table.notes
        return cube

    def _options(self, *learnt: Mapping[str, Any]) -> ReadOptions:
        return ReadOptions.of(layered(self.base, *learnt, self.given))


def _varies(table: RawTable, name: str, where: Mapping[str, Any]) -> bool:
    """Whether a column has several labels among the rows that ``where`` keeps."""
    return name in table.frame and len(labels_in(table.frame[name][matching(table, where)])) > 1


_MANY = 8  # multiples of 5 that are too many for chance, and complete lines that rule out rounding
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

    texts = table.frame.select_dtypes(exclude="number").columns.drop(
        options.measure, errors="ignore"
    )
    columns: dict[str, Any] = {
        n: read_numbers(table, n, style) for n in options.numeric if n in texts
    }
    if (hide := arguments.get("hide")) and hide in table.frame:
        columns[hide] = _truths(table, hide)
    # A column of numbers keeps its type, which tells Cube its precision, unless marks change it.
    source = table.frame[options.measure]
    if marked.changed or not pd.api.types.is_numeric_dtype(source):
        columns[options.measure] = marked.values.astype("f4" if precision(source) > EPS else "f8")
    table = table.with_columns(columns).with_source_types(but=structure["labels"])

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
    if options.rounding is None:
        _refuse_undeclared_rounding(data_of(cube))
    if marked.inapplicable is None:
        return cube
    # A cell that does not apply adds nothing; a subtotal that does not apply says nothing.
    kept = ~marked.inapplicable | (data_of(cube).figures.of_row < data_of(cube).cell_count)
    if kept.all():
        return cube
    for name, given in arguments.items():
        arguments[name] = (
            ByRow(given.general, given.values[kept]) if type(given) is ByRow else given
        )
    return _cube(table.keep(kept), options, arguments)


def _cube(table: RawTable, options: ReadOptions, arguments: Mapping[str, Any]) -> Cube:
    try:
        return Cube(table.frame.reset_index(drop=True), options.dims, options.measure, **arguments)
    except InputError:
        pass
    # Cube names rows by their index. Fail again with the file's row numbers, which results
    # should not carry: they repeat in a cross-tab.
    return Cube(table.frame.set_axis(table.row_names()), options.dims, options.measure, **arguments)


def _refuse_undeclared_rounding(data: CubeData) -> None:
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
        raise InputError(
            f"All {len(printed):,} figures of {data.measure} are multiples of {unit:,}, so they "
            f"may be rounded. Pass rounding={unit} if they are, or rounding=0 if they are exact."
        )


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
