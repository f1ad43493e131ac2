"""The measures of a lazy table: its holes and their neighbourhood in memory, the rest in place."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from ..cube.data import CubeData, read_unit
from ..cube.figures import Absent, check_absent
from ..cube.grid import Grid, refuse_excess
from ..cube.index import CubeIndex
from ..cube.inputs import as_frame, as_names
from ..cube.limits import default_limits
from ..cube.measures import read_measures
from ..errors import InputError
from ..linear.arrays import Ints
from .lazy import StoredTable, as_floats, changed_error, check_columns, fetch
from .neighbourhood import any_blank, fetch_neighbourhood
from .sums import StoredMeasure
from .survey import absent_keys, count_cells, survey_labels, survey_measure

# Under these a known row is no plain number that can be added up in advance.
IN_MEMORY_ONLY = ("distinct_totals", "unlabeled", "rounding", "variance", "hide")


def read_lazy(
    source: Any, dims: Any, measure: Any, structure: Mapping[str, Any], options: Mapping[str, Any]
) -> dict[str, CubeData]:
    """As ``read_measures``, given the arguments of ``CubeIndex`` as ``structure``."""
    _refuse_unsupported({**structure, **options})
    query, dims, names = nw.from_native(source), as_names(dims), as_names(measure)
    check_columns(query, dims, "dims")
    check_columns(query, names, "measure")
    if not dims or not names or len({*dims, *names}) < len(dims) + len(names):
        raise InputError("dims must name one or more distinct columns, other than the measure.")
    table, index = survey_labels(query, dims, structure)
    grid = index.grid

    def own(option: str, name: str, default: Any = None) -> Any:
        given = options[option]
        return given.get(name, default) if isinstance(given, Mapping) else given

    profiles = {}
    for name in names:
        check_absent(own("absent", name))
        if not table.dtype(name).is_numeric():
            raise InputError(
                f"The measure {name!r} must hold numbers, not {table.dtype(name)}. Cast it in the "
                "query, with NULL for a missing value."
            )
        limits = own("lower", name, 0), own("upper", name)
        default_limits(*limits)
        if columns := [limit for limit in limits if isinstance(limit, str)]:
            check_columns(query, columns, "lower or upper")
            if table.summed:
                raise _in_memory_only("A column of limits with duplicates='sum'")
        unit = read_unit(own("integer", name, False), own("unit", name))
        profiles[name] = survey_measure(table, name, unit, limits[0])
    refuse_excess(max(profile.blanks for profile in profiles.values()), "Fetching the holes")

    meanings = {name: own("absent", name) for name in names}
    absent, lacking = _absent(table, grid, list(meanings.values()))
    holes = absent
    if any(profile.blanks for profile in profiles.values()):
        blank = fetch(query.filter(any_blank(table, names)).select(*dims))
        holes = np.union1d(holes, grid.keys(table.codes(blank)))
    holes = holes if len(holes) else _any_key(table, grid)
    sizes = [size for name in names if (size := own("size", name)) and size not in names]
    check_columns(query, sizes, "size")
    kept = list(dict.fromkeys(sizes))
    parts, box = fetch_neighbourhood(table, grid, holes, names, kept)
    if not any(map(len, parts)):  # a cube has a row, even if none is near its holes
        holes = np.append(holes, _any_key(table, grid))
        parts, box = fetch_neighbourhood(table, grid, holes, names, kept)

    template = as_frame(parts[-1].slice(0, 0))
    rule: Any = "zero"
    if len(absent):  # every measure lists the same absent cells, also one in which they are zero
        rule = {name: Absent(meaning, absent) for name, meaning in meanings.items()}
    index = _indexed(index, table, parts, names)
    measures = read_measures(index, measure, **{**options, "absent": rule})
    for name, cube in measures.items():
        if np.isnan(cube.printed).sum() != profiles[name].blanks:
            raise changed_error()
        complete = not table.summed and lacking == len(cube.figures.added)
        facts = name, profiles[name], box, template, complete
        cube.stored = StoredMeasure(table, table.rows, *facts, cube)
    return measures


def _refuse_unsupported(options: Mapping[str, Any]) -> None:
    for name in IN_MEMORY_ONLY:
        if options[name] is not None:
            raise _in_memory_only(f"{name}=")
    if options["duplicates"] not in (None, "sum"):
        raise _in_memory_only(f"duplicates={options['duplicates']!r}")


def _in_memory_only(what: str) -> InputError:
    return InputError(
        f"{what} does not go with a table that stays in its database. Load the table, or the part "
        "with the holes, into a frame."
    )


def _is_zero(meaning: Any) -> bool:
    return isinstance(meaning, str) and meaning == "zero"


def _absent(table: StoredTable, grid: Grid, meanings: Sequence[Any]) -> tuple[Ints, int]:
    """The combinations with no row, unless they are all zero; and how many there are, or -1."""
    none, zero = np.empty(0, dtype=np.int64), all(map(_is_zero, meanings))
    if zero and table.summed:
        return none, -1
    counts = count_cells(table, grid)
    lacking = grid.finest - int(next(iter(counts.values())).sum())
    if lacking and None in meanings:
        raise InputError(
            f"{lacking:,} of the {grid.finest:,} finest combinations have no row. Say what that "
            "means with absent='zero', absent='missing' or absent=(low, high): a wrong guess "
            "would void the guaranteed ranges.",
            {"absent": "zero"},
        )
    if zero or not lacking:
        return none, lacking
    if len(keys := absent_keys(table, grid, counts)) != lacking:
        raise changed_error()
    return keys, lacking


def _any_key(table: StoredTable, grid: Grid) -> Ints:
    return grid.keys(table.codes(fetch(table.query.select(*table.labels).head(1))))


def _indexed(
    index: CubeIndex, table: StoredTable, parts: list[pa.Table], measures: Sequence[str]
) -> CubeIndex:
    """The index of all the labels over the rows that came over, which are put in label order."""
    columns = parts[-1].column_names
    if table.summed:  # a cell's sum may not fit the type of its rows
        for name in measures:
            parts = [
                part.set_column(
                    part.column_names.index(name), name, pa.array(as_floats(part[name]))
                )
                for part in parts
            ]
    rows = pa.concat_tables(parts, promote_options="permissive").select(columns)
    over, codes = copy(index), table.codes(rows)
    order = np.argsort(keys := index.grid.keys(codes), kind="stable")
    over.frame = as_frame(rows.take(order)).set_axis(pd.RangeIndex(len(order)))
    over.codes, over.keys = [each[order] for each in codes], keys[order]
    over.finest = np.ones(len(order), dtype=bool)
    return over
