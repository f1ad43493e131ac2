"""Checks on what a user passes, shared by the search and the imputer."""

from collections.abc import Hashable, Iterable
from numbers import Integral
from typing import Any

import pandas as pd

from ..errors import InputError, listing, suggestion
from .encoding import Column


def as_frame(table: Any) -> pd.DataFrame | None:
    """A pandas, Polars or Arrow table as a pandas frame; None for anything else."""
    frame = table.to_pandas() if hasattr(table, "to_pandas") else table
    if not isinstance(frame, pd.DataFrame):
        return None
    if not frame.columns.is_unique:
        repeated = frame.columns[frame.columns.duplicated()].unique()
        raise InputError(f"Column names repeat: {listing(map(repr, repeated))}. Rename them.")
    return frame


def encode_columns(frame: pd.DataFrame) -> dict[Hashable, Column]:
    if frame.empty:
        rows, columns = frame.shape
        raise InputError(f"There is nothing to learn from {rows} rows and {columns} columns.")
    return {name: Column.of(name, series) for name, series in frame.items()}


def check_name(name: Any, known: Iterable[Hashable]) -> None:
    names = list(known)
    if not pd.api.types.is_hashable(name):
        raise InputError(f"Pass the name of one column, not a {type(name).__name__}.")
    if name not in names:
        raise InputError(f"There is no column {name!r}. {suggestion(name, names)}")


def target_column(name: Any, columns: dict[Hashable, Column]) -> Column:
    check_name(name, columns)
    if not len(columns[name].values):
        raise InputError(f"{unlearnable(columns[name])} Name another column.")
    return columns[name]


def unlearnable(column: Column) -> str:
    """Why a column with no values to offer cannot be filled."""
    if column.labelled:
        return f"Column {column.name!r} is wholly empty, so there is no value to fill it with."
    return f"Column {column.name!r} holds lists or other values that cannot serve as labels."


def check_max_size(max_size: Any) -> None:
    if isinstance(max_size, bool) or not isinstance(max_size, Integral) or int(max_size) < 1:
        raise InputError(f"max_size must be a whole number of at least 1, not {max_size!r}.")
