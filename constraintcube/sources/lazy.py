"""A table in a query engine, spoken to through Narwhals. No SQL is written here."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..cube.inputs import free_name
from ..errors import ConstraintCubeError, InputError, suggestion
from ..linear.arrays import Ints, Mask

type Lazy = nw.LazyFrame[Any]
type Box = Mapping[str, Mask]  # for some dimensions, a mask of their leaves

_SYNTAX = re.compile(r'[."]|^\*$|^\^.*\$$')


def is_lazy(table: Any) -> bool:
    """Whether the table is a query that an engine runs on demand."""
    kinds = nw.dependencies
    return (
        kinds.is_duckdb_relation(table)
        or kinds.is_polars_lazyframe(table)
        or kinds.is_ibis_table(table)
    )


@contextmanager
def engine_errors(doing: str = "read the table") -> Iterator[None]:
    """Report an engine's failure as our own. The engines' errors have no base class in common."""
    try:
        yield
    except ConstraintCubeError:
        raise
    except Exception as error:
        first: BaseException = error  # tidying up after an error may raise one that hides it
        while first.__context__ and type(first.__context__).__module__ == type(error).__module__:
            first = first.__context__
        said = str(first).strip().partition("\n")[0] or type(error).__name__
        raise InputError(f"The database could not {doing}: {said}") from error


def fetch(query: Lazy) -> pa.Table:
    """Run a query."""
    with engine_errors():
        return query.collect(backend="pyarrow").to_native()


def collected(table: Any) -> Any:
    """A small lazy table, such as a dimension's, as an Arrow table. Anything else as it is."""
    return fetch(nw.from_native(table)) if is_lazy(table) else table


def check_columns(table: Lazy, names: Sequence[Any], argument: str) -> None:
    """Refuse names that are no columns of the table, or that an engine would misread."""
    with engine_errors():
        columns = table.collect_schema().names()
    for name in names:
        if name not in columns:
            raise InputError(
                f"{argument} names the column {name!r}, which the table lacks. "
                + suggestion(name, columns)
            )
        if _SYNTAX.search(name):
            raise InputError(
                f"The engine would read the column name {name!r} as a path or a pattern. Rename "
                "it in the query or in a view."
            )


def spare_name(wanted: str, taken: Iterable[str]) -> str:
    """A name for a column of our own. Engines may ignore letter case."""
    return free_name(wanted, {name.lower() for name in taken})


def changed_error() -> InputError:
    """The error for answers of the engine that do not agree with its earlier ones."""
    return InputError(
        "The table has changed since the cube was made. Make the cube again, from a snapshot if "
        "the table is still being loaded."
    )


def plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column without any dictionary encoding, which differs from one result to the next."""
    coded = pa.types.is_dictionary(column.type)
    return column.cast(column.type.value_type) if coded else column


def positions(column: pa.ChunkedArray, among: pa.ChunkedArray) -> Ints:
    """Where each value first stands among some others, which must hold it."""
    found = pc.index_in(plain(column), value_set=plain(among).combine_chunks())
    if found.null_count:
        raise changed_error()
    return np.asarray(found.to_numpy())


@dataclass(frozen=True)
class StoredLabels:
    """One dimension's labels as the engine holds them.

    Attributes:
        found: Each distinct combination of the label and its level columns.
        leaves: The dimension's leaf for each of those.
        rows: How many of the table's rows have each.
    """

    name: str
    found: pa.Table
    leaves: Ints
    rows: Ints

    def leaves_of(self, result: pa.Table) -> Ints:
        """The leaf of each row of a query's result."""
        return self.leaves[positions(result[self.name], self.found[self.name])]

    @cached_property
    def comparable(self) -> bool:
        """Whether a label is sure to equal itself once it is sent back to the engine."""
        column, kinds = plain(self.found[self.name]), pa.types
        if kinds.is_timestamp(column.type):  # Python's times end at microseconds
            return not pc.any(pc.not_equal(pc.nanosecond(column), 0)).as_py()
        tests = kinds.is_integer, kinds.is_date, kinds.is_string, kinds.is_large_string
        return any(test(column.type) for test in tests)

    def among(self, mask: Mask) -> nw.Expr:
        """The condition that a row's label is one of the leaves in a mask."""
        labels, column = plain(self.found[self.name]), nw.col(self.name)
        chosen = mask[self.leaves]
        if pa.types.is_string(labels.type) or pa.types.is_large_string(labels.type):
            column = column.cast(nw.String)  # an enum or a UUID arrives as text
        if not chosen.any():
            return column.is_null()  # which no label is
        if pa.types.is_integer(labels.type) or pa.types.is_temporal(labels.type):
            order = pc.sort_indices(labels).to_numpy()
            places = np.flatnonzero(chosen[order])
            if places[-1] - places[0] < len(places):  # a range lets the engine skip blocks of rows
                first, last = labels.take(order[places[[0, -1]]]).to_pylist()
                return column.is_between(nw.lit(first), nw.lit(last))
        return column.is_in(pc.unique(labels.filter(chosen)).to_pylist())


@dataclass(frozen=True)
class StoredTable:
    """A lazy table with the labels of its dimensions.

    Attributes:
        summed: Whether a cell may have several rows, which add up.
    """

    query: Lazy
    labels: Mapping[str, StoredLabels]
    summed: bool

    @property
    def rows(self) -> int:
        """How many rows the table has."""
        return int(next(iter(self.labels.values())).rows.sum())

    def within(self, box: Box) -> Lazy:
        """The rows in a box. Dimensions that are not ``comparable`` are left to the caller."""
        query = self.query
        for name, mask in box.items():
            labels = self.labels[name]
            if labels.comparable and not mask[labels.leaves].all():
                query = query.filter(labels.among(mask))
        return query

    def slices(self, box: Box, name: str, rows: int) -> Iterator[Box]:
        """A box cut along one dimension, into parts of about so many rows."""
        share = 1.0
        for other, labels in self.labels.items():
            if other != name and labels.comparable:
                share *= labels.rows[box[other][labels.leaves]].sum() / self.rows
        labels, mask = self.labels[name], box[name]
        counts = np.bincount(labels.leaves, labels.rows, len(mask)) * mask * share
        part = (np.cumsum(counts) - counts) // rows * labels.comparable
        for each in np.unique(part[mask]):
            yield {**box, name: mask & (part == each)}

    def codes(self, result: pa.Table) -> list[Ints]:
        """For each dimension, the leaf of each row of a result."""
        return [labels.leaves_of(result) for labels in self.labels.values()]

    def amount(self, measure: str) -> nw.Expr:
        """A measure, in which NaN is null as well."""
        column = nw.col(measure)
        return column.fill_nan(None) if self.dtype(measure).is_float() else column

    def addend(self, measure: str) -> nw.Expr:
        """A measure in a type whose sums do not overflow. Decimals stay exact."""
        amount = self.amount(measure)
        return amount if self.dtype(measure).is_decimal() else amount.cast(nw.Float64)

    def dtype(self, name: str) -> nw.dtypes.DType:
        """The type of a column."""
        return self._schema[name]

    @cached_property
    def _schema(self) -> nw.Schema:
        return self.query.collect_schema()


def as_floats(column: pa.ChunkedArray) -> np.ndarray:
    """Numbers of any type as floats, with NaN for nulls. Decimals are correctly rounded."""
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.string())
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy())
