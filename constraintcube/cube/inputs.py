"""Read the columns of the user's frame, with errors that name the column and the row."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import InputError, listing, suggestion
from ..linear.arrays import EPS, Floats, Mask
from .labels import as_index


def as_frame(table: Any) -> pd.DataFrame:
    """A pandas frame that later edits to the caller's table cannot reach."""
    if isinstance(table, pd.DataFrame):
        return table.copy(deep=False)  # pandas copies on write
    import narwhals

    if not narwhals.dependencies.is_into_dataframe(table):
        raise InputError(
            f"A cube is made from a pandas, Polars or Arrow table, not {type(table).__name__}. "
            "Use read_cube for a file and Cube.from_array for an array."
        )
    columns = narwhals.from_native(table, eager_only=True).to_arrow()
    # NumPy has no decimals, and makes floats of integers that have nulls among them.
    kept = {
        column.type: pd.ArrowDtype(column.type)
        for column in columns.itercolumns()
        if pa.types.is_decimal(column.type)
        or (pa.types.is_integer(column.type) and column.null_count)
    }
    frame: pd.DataFrame = columns.to_pandas(types_mapper=kept.get)
    return frame


def as_names(given: Any) -> tuple[Any, ...]:
    """One name, several or None, as a tuple. A string or a dict is one, not its parts."""
    if given is None:
        return ()
    several = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
    return tuple(given) if several else (given,)


def column_of(frame: pd.DataFrame, name: Any, argument: str) -> pd.Series[Any]:
    """The one column of that name."""
    if not isinstance(name, Hashable):
        raise InputError(f"{argument} takes the name of one column, not a {type(name).__name__}.")
    if name not in frame.columns:
        advice = suggestion(name, frame.columns)
        if name is not None and name in frame.index.names:
            advice = "It is in the index: call reset_index() first."
        raise InputError(f"{argument} names the column {name!r}, which the table lacks. {advice}")
    column: pd.Series[Any] | pd.DataFrame = frame[name]
    if isinstance(column, pd.DataFrame):
        raise InputError(f"The table has more than one column named {name!r}. Rename one.")
    return column


def name_rows(frame: pd.DataFrame | pd.Series[Any], rows: Mask) -> str:
    """Some rows by their index labels, as in ``rows 3, 7``."""
    names = frame.index[np.flatnonzero(rows)].unique()
    return f"row{'s' * (len(names) > 1)} {listing(names[:5], len(names))}"


def numbers(column: pd.Series[Any], what: str, *, allow_infinite: bool = False) -> Floats:
    """The column as floats, with NaN for blanks. Text raises, naming its rows."""
    if column.dtype.kind in "mMc":
        raise InputError(f"{what} must hold real numbers, not {column.dtype}.")
    if column.dtype.kind not in "biuf":
        parsed = pd.to_numeric(column.astype(object), errors="coerce")
        text = (parsed.isna() & column.notna() & (column != "")).to_numpy(dtype=bool)
        if text.any():
            raise InputError(
                f"{what} holds text, {listing(map(repr, column[text].unique()))}, in "
                f"{name_rows(column, text)}. Use NaN for a missing value, or read the file with "
                "read_cube and say what each mark means."
            )
        column = parsed
    values = column.to_numpy(dtype=float, na_value=np.nan)
    if not allow_infinite and (infinite := np.isinf(values)).any():
        raise InputError(f"{what} is infinite in {name_rows(column, infinite)}.")
    return values


def precision(data: Any) -> float:
    """The relative spacing of the numbers that the data's type can hold."""
    dtype = getattr(data, "dtype", None)
    dtype = getattr(dtype, "numpy_dtype", dtype)
    is_float = isinstance(dtype, np.dtype) and dtype.kind == "f"
    return max(float(np.finfo(dtype).eps), EPS) if is_float else EPS


def free_name(wanted: str, taken: Any) -> str:
    """``wanted``, with underscores added until it is no name of the user's."""
    while wanted in taken:
        wanted += "_"
    return wanted


# Dense arrays as tables in long form.


def long_form(
    array: Any, labels: Mapping[str, Any], dims: Sequence[str] | None, measure: str | None
) -> tuple[pd.DataFrame, list[str], str]:
    """One row for each element of the array, with the names of the dimensions and the measure."""
    if not isinstance(labels, Mapping):
        raise InputError("labels must be a dict from the name of each axis to its labels.")
    stated, dims = list(labels), as_names(dims)
    beside: dict[str, tuple[str, Any]] = {}  # further coordinates, which may serve as levels
    if hasattr(array, "coords"):  # an xarray.DataArray, recognised without importing xarray
        dims = dims or list(array.dims)
        array = array.transpose(*dims)
        labels = {**array.indexes, **labels}
        measure = measure or array.name
        beside = {
            name: (coordinate.dims[0], coordinate.to_numpy())
            for name, coordinate in array.coords.items()
            if coordinate.ndim == 1 and name not in dims
        }
    masked = np.ma.isMaskedArray(array)
    values = np.ma.filled(array.astype(float), np.nan) if masked else np.array(array)
    names = list(dims or labels)
    if len(names) != values.ndim:
        raise InputError(
            f"The array has {values.ndim} axes, but labels= or dims= names {len(names)}: "
            f"{listing(names) or 'pass labels={name: labels} for each axis'}."
        )
    if stray := [name for name in stated if name not in names]:
        raise InputError(
            f"labels names {stray[0]!r}, which is no axis. {suggestion(stray[0], names)}"
        )
    columns: dict[str, Any] = {}
    for at, (name, length) in enumerate(zip(names, values.shape, strict=True)):
        given = labels.get(name, range(length))
        index = as_index(given)
        if len(index) != length or not index.is_unique or index.hasnans:
            raise InputError(f"The axis {name!r} needs {length} distinct labels.")
        once = np.repeat(np.arange(length, dtype=np.int32), math.prod(values.shape[at + 1 :]))
        codes = np.tile(once, math.prod(values.shape[:at]))
        ordered = isinstance(getattr(given, "dtype", None), pd.CategoricalDtype)
        if index.dtype.kind == "O" or ordered:  # far smaller than one string per row
            columns[name] = pd.Categorical(given).take(codes)
        else:
            columns[name] = index[codes]
        for level, (dim, coordinate) in beside.items():
            if dim == name:
                columns[level] = pd.Categorical(coordinate).take(codes)
    measure = measure or free_name("value", columns)
    return pd.DataFrame({**columns, measure: values.ravel()}, copy=False), names, measure
