"""Write values of the figures back into the user's table."""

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


def fill_table(cube: CubeData, values: Floats, moved: Mask | None = None) -> pd.DataFrame:
    """The table with its blanks filled, and the ``moved`` figures replaced too."""
    figures, printed = listed_rows(cube)
    blank, filled = np.isnan(printed), values[figures]
    changed = blank if moved is None else blank | moved[figures]
    if cube.summed is not None:
        own = slice(len(cube.printed))
        filled[own] = _shared(cube.summed, figures[own], filled[own], whole=cube.integer)
    filled = np.where(changed, filled, printed) + 0.0

    table = cube.frame
    if len(cube.figures.added):
        table = _with_added(cube, table)
    whole = cube.integer and not fractional(filled).any() and np.abs(filled).max() < 2.0**63
    if changed.any() or whole:
        exact = _in_exact_type(table[cube.measure], changed, filled)
        plain = filled.astype(np.int64) if whole else filled
        table[cube.measure] = plain if exact is None else exact
    table[free_name("imputed", table.columns)] = blank
    return table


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

    def others(ends: Floats, endless: float) -> Floats:
        finite = np.where(np.isinf(ends), 0.0, ends)
        rest = np.bincount(figures, finite)[figures] - finite
        return np.where(
            np.bincount(figures, np.isinf(ends))[figures] > np.isinf(ends), endless, rest
        )

    lower[:count] = np.maximum(rows.lower, add_down(lower[:count], -others(rows.upper, np.inf)))
    upper[:count] = np.minimum(rows.upper, -add_down(-upper[:count], others(rows.lower, -np.inf)))
    return lower, upper


def _shared(rows: CellLimits, figures: Ints, totals: Floats, *, whole: bool) -> Floats:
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
    if whole:
        reached = pd.Series(share).groupby(figures).cumsum().to_numpy()
        share = np.rint(reached + 1e-7) - np.rint(reached - share + 1e-7)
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
