"""``read_cube``: from a table as it was published to a cube."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..errors import InputError
from ..modeling.cube import Cube
from ..sources.lazy import is_lazy
from .assembly import assemble
from .filters import filtered, matching
from .lazy import lazy_cube
from .options import ReadOptions, layered
from .presets import Preset, find_preset
from .presets.remainders import with_remainders
from .raw_table import RawTable, joined
from .reshape import in_long_form
from .sources import load
from .structure import refuse_lone_parts, structure_of, with_blank_totals, with_paths
from .text import labels_in


def read_cube(
    source: Any,
    dims: Sequence[str] | str | None = None,
    measure: str | Sequence[str] | None = None,
    *,
    preset: Any = None,
    **options: Any,
) -> Cube:
    """Read a table as its publisher ships it. Labels in a text file or a workbook are text.

    Args:
        source: A path or several, a folder, an open binary file, or a frame. Files are CSV, TSV,
            Excel or Parquet, plain or in ``.gz`` or ``.zip``. A DuckDB relation, Ibis table or
            Polars LazyFrame stays in its engine, and takes ``where`` and the options of ``Cube``.
        dims, measure: As for ``Cube``. The header is the row that holds them, in any letter case.
            With a list of measures, each option that concerns a measure may be a dict by measure.
        preset: ``"qcew"``, ``"cbp"``, ``"cbp-totals"``, ``"bea"``, ``"eurostat"``, a TOML file
            of options, or a ``Preset``. Options given beside it win.
        **options: Any argument of ``Cube``, and those below.

    Keyword Args:
        where: For a column, the label, labels or test that a row must pass to be read. A key
            that ends in ``!``, as in ``{"region!": "London"}``, excludes instead.
        marks: What each mark means: ``None`` (nothing known), ``(low, high)``, a value,
            ``"n/a"`` (not applicable) or ``"keep"`` (the figure beside it stands).
        flags: A column that holds the marks, while the measure prints something else.
        counts: A column that is published for every row and adds up, such as establishments.
            Where it shows that parts are left out, they are hidden cells and not zero.
        across: The dimensions that run across the columns, one for each header row. The
            row that names several measures is listed as ``"measure"``.
        columns: Which columns hold those figures: a list, a dict from heading to label, or a
            regular expression with a group for each label. By default all that have no other use.
        fill_down: Columns whose labels are written once for a block of rows, or True for all
            but the innermost, which is the default in a cross-tab.
        nested: For a dimension, its columns from coarse to fine, where codes repeat under
            different parents. A blank, or the total label, stands for all of a level. For a
            dimension in ``across``, these name the header rows.
        outline: The same, where each row has one label, in the column of its level.
        subtotals: Whether an outline's subtotals stand ``"before"`` or ``"after"`` their parts.
        parents: For a dimension, the column or the file that gives each label's parent, or a
            list of them for several breakdowns.
        crosswalks: For a dimension, a dict or a file like ``parents``, of totals that cross the
            hierarchy. It may cover more than the table does.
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
    if is_lazy(source):
        return lazy_cube(source, dims, measure, {"preset": preset, **options})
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
        agency, options = self.preset, self.options()
        if not agency.columns and agency.reshape is None:
            options.check()
        stub = agency.columns or (() if agency.reshape else options.stub)
        for file in load(
            source,
            options.search(stub, [*agency.optional_dims, *agency.spelling]),
            sheet=options.sheet,
            encoding=options.encoding,
            delimiter=options.delimiter,
            labels=[*stub, *options.levels, *options.parent_columns],
        ):
            try:
                long = in_long_form(file, options, stub)
            except InputError as error:
                if not error.provisional:
                    raise
                long = in_long_form(file, self._assuming(error).options(), stub)
                long = replace(long, undeclared=(error,))
            if agency.reshape is not None:
                long, learnt = agency.reshape(long, options)
                long = replace(long, learnt=learnt)
            yield long

    def structure(self, tables: Sequence[RawTable]) -> tuple[RawTable, ReadOptions, dict[str, Any]]:
        """The rows that ``where`` keeps, the final options, and the hierarchies and totals."""
        learnt = [table.learnt for table in tables]
        table = joined(tables)
        if self.preset.combine is not None:
            table, more = self.preset.combine(table, self.options(*learnt))
            learnt.append(more)
        options = self.options(*learnt)
        table, paths = with_paths(table, options)
        table, totals = with_blank_totals(table, options)
        optional = [] if "dims" in self.given else self.preset.optional_dims
        table = table.with_labels([*options.dims, *optional])
        dims = [table.column_named(name, "dims") for name in options.dims]
        varying = [name for name in optional if _varies(table, name, options.where)]
        learnt.append({"dims": [*options.dims, *varying]})
        options = self.options(*learnt)
        hidden = all(one.for_cube.get("absent") == "missing" for one in options.each)
        absent = "missing" if options.counts or hidden else None
        whole, table, kept = filtered(table, options.where, [*dims, *varying], absent)
        if options.counts:  # which show what is left out, whether by where or by the file
            whole, kept = table, {}
        if self.preset.refine is not None:
            learnt.append(self.preset.refine(whole, table, options))
        options = self.options(*learnt)
        # A preset may only now have said that a dimension has no total.
        totals = {n: totals.get(n) if t == "" else t for n, t in options.total_labels.items()}
        options = replace(options, total_labels=totals)
        options.check()
        structure = structure_of(whole, table, options, paths, kept)
        if self.preset.refine is None:  # a preset that checks the table knows its codes
            refuse_lone_parts(table, options, structure["hierarchies"])
        table, structure = with_remainders(table, options, structure)
        return table, options, structure

    def cube(self, tables: Sequence[RawTable]) -> Cube:
        """The cube of some tables in long form. One error lists all that is undeclared."""
        cube, errors = self.attempt(tables)
        if cube is not None and not errors:
            return cube
        if len(errors) == 1:
            raise errors[0]
        items = (f"{at}. {error}".replace("\n", "\n   ") for at, error in enumerate(errors, 1))
        raise InputError("\n".join([f"{len(errors)} things need an answer:", *items]))

    def attempt(self, tables: Sequence[RawTable]) -> tuple[Cube | None, list[InputError]]:
        """The cube under provisional answers, if there is one, and the errors met on the way."""
        reader, errors = self, [error for table in tables for error in table.undeclared]
        while True:
            try:
                table, options, structure = reader.structure(tables)
                cube = assemble(table, options, structure)
            except InputError as error:
                asked = error.provisional in (earlier.provisional for earlier in errors)
                errors += [] if asked else [error]
                if asked or not error.provisional:
                    return None, errors
                reader = reader._assuming(error)
            else:
                cube.notes = table.notes
                return cube, errors

    def _assuming(self, error: InputError) -> Reader:
        return replace(self, given=layered(self.given, error.provisional))

    def options(self, *learnt: Mapping[str, Any]) -> ReadOptions:
        """The options, given what the preset has learnt from the rows."""
        return ReadOptions.of(layered(self.base, *learnt, self.given))


def _varies(table: RawTable, name: str, where: Mapping[str, Any]) -> bool:
    """Whether a column has several labels among the rows that ``where`` keeps."""
    return name in table.frame and len(labels_in(table.frame[name][matching(table, where)])) > 1
