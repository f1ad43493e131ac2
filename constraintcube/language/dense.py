"""Dense arrays as tables in long form."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, listing, suggestion
from .columns import as_names, free_name
from .labels import as_index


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
