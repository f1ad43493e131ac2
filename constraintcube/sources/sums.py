"""Sums and extremes of a measure's known cells, by group, worked out by the engine."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from ..cube.data import CubeData
from ..errors import InputError
from ..linear.arrays import EPS, Floats, Ints, Mask, Matrix, entries_of, sums_by
from .lazy import (
    Box,
    StoredLabels,
    StoredTable,
    as_floats,
    changed_error,
    engine_errors,
    fetch,
    plain,
    positions,
    spare_name,
)
from .neighbourhood import cut_to
from .survey import Profile

MOST_GROUPS = 250_000  # combinations of labels beyond which the engine is told their groups

type Key = tuple[list[nw.Expr], Callable[[pa.Table], Ints]]  # columns, and the leaf they stand for


@dataclass(frozen=True)
class Remainder:
    """For each group, the known cells that stayed in the engine.

    Attributes:
        value: Their sum, or an extreme of all the group's known cells.
        error: How far the value may be off for floating-point error.
        count: How many there are; for a sum, in rows.
    """

    value: Floats
    error: Floats
    count: Floats


@dataclass(eq=False)
class StoredMeasure:
    """The part of a measure that stays in the engine.

    Attributes:
        box: The labels of the cells that came over.
        template: No rows, but the source's columns in their types.
        complete: Whether every combination of labels is a row or a missing cell.
        cube: The cells that came over.
    """

    table: StoredTable | None
    rows: int
    measure: str
    profile: Profile
    box: Box
    template: pd.DataFrame
    complete: bool
    cube: CubeData = field(repr=False)

    def refusal(self, what: str, remedy: str) -> InputError:
        """The error for something that needs every row."""
        return InputError(
            f"{what} needs the whole table, and its {self.rows:,} rows stay in their database. "
            f"{remedy}"
        )

    def near(self, cube: CubeData) -> CubeData:
        """The cells that came over as a table of their own, for a prior to learn from."""
        return cut_to(cube, self.box)

    def remainder(
        self, kind: str, masks: Box, splits: Mapping[str, Matrix], members: Matrix, sizes: Floats
    ) -> Remainder:
        """The ``"sum"``, ``"min"`` or ``"max"`` of each group of a selection.

        ``splits`` has a matrix of leaves by groups for each dimension that is grouped by. A sum is
        that of all the group's known rows, less those that came over.
        """
        found, row, group = self._by_group(kind, masks, splits)

        def total(name: str) -> Floats:
            return sums_by(group, np.nan_to_num(as_floats(found[name]))[row], len(sizes))

        def ours(by_row: Floats | Mask) -> Floats:
            sums: Floats = members @ sums_by(self.cube.figures.of_row, by_row, members.shape[1])
            return sums

        assert self.table is not None
        printed, missing, known = self.cube.printed, self.cube.missing, total("known")
        # Rows that were filled in or added since would be counted both as known and as holes.
        if not (self.table.summed and kind != "sum") and (
            (total("rows") - known != ours(np.isnan(printed))).any()
            or (self.complete and (known + members @ missing.astype(float) != sizes).any())
        ):
            raise changed_error()
        if kind != "sum":
            value = np.full(len(sizes), np.nan)
            pick = np.fmax if kind == "max" else np.fmin
            pick.at(value, group, as_floats(found["value"])[row])
            depth = np.full(len(sizes), np.nan_to_num(as_floats(found["rows"])).max(initial=0))
            size = np.abs(np.nan_to_num(value)) - 2 * depth * min(self.profile.least, 0)
            error = self._error(size, depth)  # of a cell that is the sum of so many rows
            count = known - members @ (~missing).astype(float)
            return Remainder(np.nan_to_num(value), error * self.table.summed, count)
        value = total("value") - ours(np.nan_to_num(printed))
        if self.profile.least >= 0:
            value = value.clip(0)
        size = total("size" if self.profile.least < 0 else "value")
        return Remainder(value, self._error(size, known), known - ours(~np.isnan(printed)))

    def _error(self, size: Floats, terms: Floats) -> Floats:
        """A sum of n floats is off by at most n units of precision, relative to its terms' sizes.

        The engine adds decimals exactly. A total that was added up elsewhere in floating point is
        off by about the root of n units, and should not be a conflict for that.
        """
        assert self.table is not None
        if self.table.dtype(self.measure).is_decimal():
            terms = np.sqrt(terms) + np.minimum(terms, 1_000)
        exact = self.profile.whole & (size * EPS < 1)
        return np.where(exact, 0.0, (terms + 2) * self.cube.precision * size)

    @engine_errors()
    def _by_group(
        self, kind: str, masks: Box, splits: Mapping[str, Matrix]
    ) -> tuple[pa.Table, Ints, Ints]:
        """The engine's result, and the pairs of one of its rows and a group that has it."""
        if (table := self.table) is None:
            raise InputError("A cube that was pickled has no connection to its database any more.")
        # Where the counts by group cannot show that an absent cell has a row by now, this does.
        uncounted = len(self.cube.figures.added) and not self.complete
        if uncounted and fetch(table.query.select(nw.len()))[0][0].as_py() != self.rows:
            raise changed_error()
        masks = {**masks, **{name: np.diff(of_leaf.indptr) > 0 for name, of_leaf in splits.items()}}
        names = [*splits, *(n for n in masks if n not in splits and not table.labels[n].comparable)]
        many = math.prod(int(masks[name].sum()) for name in names) > MOST_GROUPS
        keys = {
            name: _key(table.labels[name], f"key{at}", splits.get(name) if many else None)
            for at, name in enumerate(names)
        }
        columns = [column for some, _ in keys.values() for column in some]
        rows, amount = table.within(masks), table.addend(self.measure)
        length = nw.len()
        if table.summed and kind != "sum":  # an extreme is of cells, and of those with no hole
            value, count, every = (spare_name(n, table.labels) for n in ("value", "known", "rows"))
            beside = {c for labels in table.labels.values() for c in labels.found.column_names}
            levels = [nw.col(name).max() for name in beside - {*table.labels}]
            cells = rows.with_columns(**{value: amount}).group_by(*table.labels)
            counts = nw.col(value).count().alias(count), nw.len().alias(every)
            rows = cells.agg(nw.col(value).sum(), *counts, *levels)
            rows = rows.filter(nw.col(count) == nw.col(every))
            rows, length = rows.select(*columns, x=value, depth=every), nw.col("depth").max()
        else:
            rows = rows.select(*columns, x=amount)
        x, grouping = nw.col("x"), rows.collect_schema().names()[: len(columns)]
        figures = {"value": getattr(x, kind)(), "known": x.count(), "rows": length}
        if kind == "sum" and self.profile.least < 0:
            rows, figures["size"] = rows.with_columns(y=x.abs()), nw.col("y").sum()
        found = fetch(rows.group_by(grouping).agg(**figures) if columns else rows.select(**figures))

        leaves = {name: leaves_of(found) for name, (_, leaves_of) in keys.items()}
        inside = np.ones(len(found), dtype=bool)
        for name in keys.keys() - splits.keys():
            inside &= masks[name][leaves[name]]
        row = np.flatnonzero(inside)
        group = np.zeros(len(row), dtype=np.int64)
        for name, of_leaf in splits.items():
            entries, repeats = entries_of(of_leaf, leaves[name][row])
            row = np.repeat(row, repeats)
            group = np.repeat(group, repeats) * of_leaf.shape[1] + of_leaf.indices[entries]
        return found, row, group

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"table": None}


def _key(labels: StoredLabels, alias: str, of_leaf: Matrix | None) -> Key:
    """How the engine groups one dimension: by its labels or, given their groups, by those.

    A level column serves if the table has one. Else each bit of a group's number is a test of
    whether the label is in a list, which engines answer by hashing; a lookup they would scan.
    """
    own = labels.found[labels.name]

    def by(name: str, column: pa.ChunkedArray) -> Key:
        return [nw.col(name).alias(alias)], lambda r: labels.leaves[positions(r[alias], column)]

    if of_leaf is None or (counts := np.diff(of_leaf.indptr)).max() > 1:
        return by(labels.name, own)
    groups = np.append(of_leaf.indices, 0)[of_leaf.indptr[:-1]] + 1
    used, first, group = np.unique(groups * counts, return_index=True, return_inverse=True)
    if not 1 < len(used) <= len(group) // 2:
        return by(labels.name, own)
    for name in labels.found.column_names[1:]:
        column, theirs = plain(labels.found[name]), group[labels.leaves]
        if not column.null_count and (theirs[positions(column, column)] == theirs).all():
            return by(name, column)
    if not labels.comparable:
        return by(labels.name, own)
    bits = range((len(used) - 1).bit_length())
    tests = [labels.among(group >> bit & 1 > 0).alias(f"{alias}_{bit}") for bit in bits]
    return tests, lambda r: first[sum(r[f"{alias}_{b}"].to_numpy().astype(int) << b for b in bits)]
