"""``read_cube``: from a table as it was published to a cube."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..modeling.cube import Cube
from .assembly import assemble
from .filters import matching
from .layout import in_long_form
from .loading import load
from .options import Options, layered
from .presets import find_preset
from .structure import structure_of, with_paths
from .table import Table, joined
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
    current = Options.of(layered(layers, given))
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
    current = Options.of(layered(layers, given))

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
    current = Options.of(layered(layers, given))
    current.check()
    for name in current.dims:
        table.column_named(name, "dims")
    return assemble(table, current, structure_of(whole, table, current, paths))


def _filtered(table: Table, where: Mapping[str, Any]) -> Table:
    return table.keep(matching(table, where)) if where else table


def _varies(table: Table, name: str) -> bool:
    return name in table.frame and len(as_labels(table.frame[name]).unique()) > 1
