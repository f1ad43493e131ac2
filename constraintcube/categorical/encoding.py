"""Columns as integer codes, and the binnings of a column (as it is, or in bins) that keys use."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from narwhals.dependencies import is_into_dataframe
from numpy.typing import NDArray

from ..cube.inputs import as_frame
from ..errors import InputError, listing, suggestion
from ..linear.arrays import Ints

type Floats = NDArray[np.floating[Any]]

HOLE = -1
FRACTIONAL = ("floating", "mixed-integer-float", "decimal")  # as pandas infers them
MOST_PLAIN_VALUES = 20
BIN_COUNTS = 4 ** np.arange(1, 10)
FEWEST_TEXTS_TO_BIN = 256  # the order of postcodes and dates means something; that of colours, not


@dataclass(frozen=True, eq=False)
class Column:
    """A column of the fitted frame.

    With m distinct values, a code is the value's position in ``values``; or m + i for a new value
    that sorts next to value i, so that it has a bin though it has no match; or ``HOLE``.
    """

    name: Hashable
    values: pd.Index[Any]
    codes: Ints
    dtype: Any
    ordered: bool = False
    unlearnable: str = ""  # why it has no values to fill with

    @classmethod
    def of(cls, name: Hashable, series: pd.Series[Any]) -> Column:
        codes, values = _factorize(series)
        if not len(values):
            why = "is wholly empty" if series.isna().all() else "holds lists, which are no labels"
            return cls(name, values, codes, series.dtype, unlearnable=why)
        try:
            order = values.argsort()
        except TypeError:  # numbers mixed with text
            return cls(name, values, codes.astype(np.int32), series.dtype)
        codes = recode(codes, np.argsort(order))
        return cls(name, values[order], codes, series.dtype, ordered=True)

    def encode(self, series: pd.Series[Any]) -> Ints:
        """The codes of this column's values in another frame."""
        codes, values = _factorize(series)
        if {_kind(values), _kind(self.values)} == {"numbers", "text"}:
            raise InputError(
                f"Column {self.name!r} held {_kind(self.values)} when the imputer was fitted and "
                f"holds {_kind(values)} now. Convert it with astype."
            )
        positions = self.values.get_indexer(values)
        new = positions == HOLE
        if new.any() and len(self.binnings) > 1:
            try:
                below = np.asarray(self.values.searchsorted(values[new], side="right")) - 1
            except TypeError:  # no place in the order: as good as a hole
                pass
            else:
                positions[new] = len(self.values) + np.maximum(below, 0)
        return recode(codes, positions)

    @cached_property
    def counts(self) -> Ints:
        """How many rows hold each value."""
        return np.bincount(self.codes[self.codes != HOLE], minlength=len(self.values))

    @cached_property
    def no_category(self) -> str:
        """Why the values are amounts or identifiers, which no other row's value can stand for."""
        real = self._is_quantity and self.values.inferred_type in FRACTIONAL
        if real and np.modf(self.values.to_numpy(dtype=float))[0].any():
            return "holds amounts"
        single = 2 * np.count_nonzero(self.counts == 1) > self.counts.sum()
        return "holds values that mostly occur once" if single else ""

    @property
    def many_valued(self) -> bool:
        """Whether there are so many values that they may be amounts or identifiers, or codes."""
        count, rows = len(self.values), int(self.counts.sum())
        return count > MOST_PLAIN_VALUES and (self._is_quantity or count**2 > rows)

    @property
    def _is_quantity(self) -> bool:
        declared = isinstance(self.dtype, pd.CategoricalDtype)
        return not declared and self.ordered and _kind(self.values) != "text"

    @cached_property
    def binnings(self) -> tuple[Binning, ...]:
        """The column as it is, then in bins of about equal count, coarse to fine."""
        distinct = len(self.values)
        lookup = np.concatenate([np.arange(distinct), np.full(distinct + 1, HOLE)])
        binnings = [Binning(self, lookup.astype(np.int32), distinct, binned=False)]
        if not self.ordered or (_kind(self.values) == "text" and distinct < FEWEST_TEXTS_TO_BIN):
            return tuple(binnings)
        quantiles = (np.cumsum(self.counts) - self.counts / 2) / self.counts.sum()
        for wanted in BIN_COUNTS[distinct >= 2 * BIN_COUNTS]:
            bins, used = pd.factorize((quantiles * wanted).astype(np.int32))
            lookup = np.concatenate([bins, bins, [HOLE]])
            binnings.append(Binning(self, lookup.astype(np.int32), len(used), binned=True))
        return tuple(binnings)


@dataclass(frozen=True, eq=False)
class Binning:
    """A column as one part of a key: ``lookup`` maps its codes to ``size`` levels, or to HOLE."""

    column: Column
    lookup: Ints
    size: int
    binned: bool


@dataclass(frozen=True)
class Rows:
    """Some rows of a frame, as the codes of each column that matters."""

    codes: Mapping[Column, Ints]
    count: int

    @classmethod
    def fitted(cls, columns: Iterable[Column], positions: Ints) -> Rows:
        return cls({column: column.codes[positions] for column in columns}, len(positions))

    def take(self, positions: Ints) -> Rows:
        return Rows({c: codes[positions] for c, codes in self.codes.items()}, len(positions))

    def join(self, other: Rows) -> Rows:
        codes = {c: np.concatenate([own, other.codes[c]]) for c, own in self.codes.items()}
        return Rows(codes, self.count + other.count)

    def levels(self, binning: Binning) -> Ints:
        return binning.lookup.take(self.codes[binning.column])


def recode(codes: Ints, new_codes: Ints) -> Ints:
    """Replace each code by its entry in ``new_codes``. Holes stay holes."""
    return np.append(new_codes, HOLE).astype(np.int32).take(codes)


def unpacked(series: pd.Series[Any]) -> pd.Series[Any]:
    """Sparse and Arrow dictionary columns, which pandas cannot sort or assign to, as plain ones."""
    dtype: Any = series.dtype
    if isinstance(dtype, pd.SparseDtype):
        return pd.Series(series.to_numpy(), index=series.index)
    if isinstance(dtype, pd.ArrowDtype) and pa.types.is_dictionary(dtype.pyarrow_dtype):
        return series.astype(pd.ArrowDtype(dtype.pyarrow_dtype.value_type))
    return series


def _factorize(series: pd.Series[Any]) -> tuple[Ints, pd.Index[Any]]:
    try:
        codes, values = pd.factorize(unpacked(series))
    except TypeError, NotImplementedError:  # lists and dicts cannot be compared as labels
        return np.full(len(series), HOLE), pd.Index([])
    if isinstance(values, pd.CategoricalIndex):
        return codes, values.categories.take(values.codes)
    return codes, values


def _kind(values: pd.Index[Any]) -> str | None:
    inferred = values.inferred_type if len(values) else "empty"
    if inferred in ("integer", "floating", "mixed-integer-float"):
        return "numbers"
    return "text" if inferred == "string" else None


def as_table(table: Any) -> pd.DataFrame | None:
    """A pandas, Polars or Arrow table as a pandas frame; None for anything else."""
    if not is_into_dataframe(table):
        return None
    frame = table if isinstance(table, pd.DataFrame) else as_frame(table)
    if not frame.columns.is_unique:
        repeated = frame.columns[frame.columns.duplicated()].unique()
        raise InputError(f"Column names repeat: {listing(map(repr, repeated))}. Rename them.")
    return frame


def encode_columns(frame: pd.DataFrame) -> dict[Hashable, Column]:
    if frame.empty:
        rows, columns = frame.shape
        raise InputError(f"There is nothing to learn from {rows} rows and {columns} columns.")
    return {name: Column.of(name, series) for name, series in frame.items()}


def target_column(name: Any, columns: dict[Hashable, Column]) -> Column:
    """The column of that name, which must have values to fill with."""
    if isinstance(name, bool) or not pd.api.types.is_hashable(name):
        raise InputError(f"Pass the name of one column, not a {type(name).__name__}.")
    if name not in columns:
        raise InputError(f"There is no column {name!r}. {suggestion(name, columns)}")
    if reason := columns[name].unlearnable:
        raise InputError(f"Column {name!r} {reason}. Name another column.")
    return columns[name]


def check_max_size(max_size: Any) -> None:
    if isinstance(max_size, bool) or not isinstance(max_size, Integral) or int(max_size) < 1:
        raise InputError(f"max_size must be a whole number of at least 1, not {max_size!r}.")
