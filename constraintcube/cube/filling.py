"""Write values of the figures back into the user's table."""

from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..linear.arrays import Floats, Ints, Mask
from ..linear.exactness import add_down, fractional
from .data import CubeData
from .inputs import free_name
from .limits import CellLimits


def listed_rows(cube: CubeData) -> tuple[Ints, Floats]:
    """The figure of each row of a result, and what the table printed there."""
    added = cube.figures.added
    return np.append(cube.figures.of_row, added), np.append(
        cube.printed, np.full(len(added), np.nan)
    )


def fill_table(
    cubes: Sequence[CubeData], values: Sequence[Floats], moved: Sequence[Mask], *, named: bool
) -> pd.DataFrame:
    """The table of some measures with its blanks filled, and the ``moved`` figures replaced too."""
    table = cubes[0].frame
    if len(cubes[0].figures.added):
        table = _with_added(cubes[0], table)
    for cube, of_figures, replaced in zip(cubes, values, moved, strict=True):
        figures, printed = listed_rows(cube)
        blank, filled = np.isnan(printed), of_figures[figures]
        changed = blank | replaced[figures]
        if cube.summed is not None:
            own = slice(len(cube.printed))
            filled[own] = _shared(cube.summed, figures[own], filled[own], cube.unit)
        filled = np.where(changed, _snapped(filled, cube.unit), printed) + 0.0
        whole = cube.unit >= 1 and not fractional(filled).any() and np.abs(filled).max() < 2.0**63
        if changed.any() or whole:
            exact = _in_exact_type(table[cube.measure], changed, filled)
            plain = filled.astype(np.int64) if whole else filled
            table[cube.measure] = plain if exact is None else exact
        table[result_column(cube, "imputed", table, named=named)] = blank
    return table


def in_source_types(rows: pd.DataFrame, source: pd.DataFrame) -> pd.DataFrame:
    """Some rows of a result, with each column in the source's type if that changes no value."""
    rows = rows.copy()
    for at, dtype in enumerate(source.dtypes):
        if (column := rows.iloc[:, at]).dtype != dtype and not column.hasnans:
            with suppress(TypeError, ValueError, OverflowError):
                if ((cast := column.astype(dtype)).astype(object) == column.astype(object)).all():
                    rows.isetitem(at, cast.array)
    return rows


def result_column(cube: CubeData, role: str, table: pd.DataFrame, *, named: bool) -> str:
    """The name of a column to add, such as ``lower`` or ``revenue_lower``."""
    return free_name(f"{cube.measure}_{role}" if named else role, table.columns)


def _snapped(values: Floats, unit: float) -> Floats:
    """Multiples of a decimal unit as they are written: 0.3, not 0.30000000000000004."""
    if not unit % 1:
        return values
    written = np.round(values, -int(Decimal(repr(unit)).as_tuple().exponent))
    return np.where(np.abs(written - values) <= 1e-3 * unit, written, values)


def _in_exact_type(source: pd.Series[Any], changed: Mask, filled: Floats) -> Any:
    """A column of integers or decimals with some values replaced, or None if floats must serve.

    It keeps its type if that holds the new values, and is widened if floats would alter the old.
    """
    dtype: Any = source.dtype
    decimal = isinstance(dtype, pd.ArrowDtype) and pa.types.is_decimal(dtype.pyarrow_dtype)
    if not decimal and dtype.kind not in "iu":
        return None
    new, column = filled[changed], source.array.copy()
    if decimal or not fractional(new).any():
        with suppress(pa.ArrowInvalid, OverflowError, TypeError):
            values: Any = [Decimal(repr(x)) if decimal else int(x) for x in new.tolist()]
            column[changed] = pd.array(values, dtype=dtype)
            return column
    places = dtype.pyarrow_dtype.scale if decimal else 0
    if np.abs(filled[~changed]).max(initial=0) < 10.0 ** (15 - places):
        return None
    cells = zip(source.tolist(), filled.tolist(), changed, strict=True)
    return [Decimal(repr(new) if moved else old) for old, new, moved in cells]


def row_ranges(cube: CubeData, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """The range of each listed row, given that of its figure, which other rows may add to."""
    if cube.summed is None:
        return lower, upper
    return part_ranges(cube.summed, cube.figures.of_row, lower, upper)


def part_ranges(
    rows: CellLimits, figures: Ints, lower: Floats, upper: Floats
) -> tuple[Floats, Floats]:
    """The ranges of rows that add up to their figures. Any ranges past the last row are kept."""
    count, lower, upper = len(figures), lower.copy(), upper.copy()

    def others(ends: Floats, unbounded: float) -> Floats:
        finite = np.where(np.isinf(ends), 0.0, ends)
        rest = np.bincount(figures, finite)[figures] - finite
        return np.where(
            np.bincount(figures, np.isinf(ends))[figures] > np.isinf(ends), unbounded, rest
        )

    lower[:count] = np.maximum(rows.lower, add_down(lower[:count], -others(rows.upper, np.inf)))
    upper[:count] = np.minimum(rows.upper, -add_down(-upper[:count], others(rows.lower, -np.inf)))
    return lower, upper


def _shared(rows: CellLimits, figures: Ints, totals: Floats, unit: float) -> Floats:
    """Rows that add up to one figure share what it has beyond them, by the room that each has."""

    def per_figure(values: Any) -> Floats:
        return np.bincount(figures, values)[figures]

    blank = np.isnan(rows.printed)
    start = np.where(blank, np.clip(0.0, rows.lower, rows.upper), rows.printed)
    left = totals - per_figure(start)
    room = np.where(left > 0, rows.upper - start, start - rows.lower)
    room = np.where(blank | (per_figure(blank) == 0), room, 0.0)
    room = np.where(per_figure(np.isinf(room)) > 0, np.isinf(room), room)
    space = per_figure(room).clip(1e-300)
    share = left * (room / space)
    if unit:
        reached = pd.Series(share / unit).groupby(figures).cumsum().to_numpy()
        share = unit * (np.rint(reached + 1e-7) - np.rint(reached - share / unit + 1e-7))
    shared: Floats = (start + share).clip(np.where(blank, rows.lower, -np.inf))
    return shared


def _with_added(cube: CubeData, table: pd.DataFrame) -> pd.DataFrame:
    """The table, then a row with its labels for each absent cell that was filled."""
    groups = cube.groups_of(cube.figures.added)
    columns: dict[Any, Any] = dict(groups.frame().items())
    for dimension, leaves in zip(cube.dimensions, groups.codes, strict=True):
        for level in dimension.levels:
            if level.name in table.columns:
                columns[level.name] = pd.Series(level.labels).reindex(level.of_leaf[leaves]).array
    for name, column in columns.items():
        if isinstance(dtype := table[name].dtype, pd.CategoricalDtype):
            fresh = pd.Index(column).dropna().difference(dtype.categories, sort=False)
            table[name] = table[name].cat.add_categories(fresh)
            columns[name] = pd.Series(column).astype(table[name].dtype).array
    for name, dtype in table.dtypes.items():
        if name not in columns and isinstance(dtype, np.dtype) and dtype.kind in "iub":
            table[name] = table[name].convert_dtypes()  # blanks would turn it into floats
    return pd.concat([table, pd.DataFrame(columns)], ignore_index=True)
