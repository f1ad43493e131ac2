"""Cells for the parts that a file leaves out, found from a column of counts.

Counts of establishments are published even where jobs are not. A subtotal is *accounted for* along
a grouping if its parts' counts add up to its own: then its absent parts are zero. Beneath a
subtotal that no grouping accounts for, the absent cells are hidden, and so is a remainder that
stands for the parts that the file never names.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...cube.grid import KeyIndex, refuse_excess
from ...cube.totals import is_total_like
from ...cube.trees import Tree
from ...errors import InputError
from ...linear.arrays import Floats, Ints, Mask, Matrix, entries_of, grouping, sums_by
from ..marks import read_numbers
from ..numbers import NumberFormat
from ..options import ReadOptions
from ..raw_table import RawTable
from ..structure import topped
from ..text import coded, codes_of

type Structure = dict[str, dict[str, Any]]


def remainder_of(label: Hashable) -> str:
    """The label for the parts of a subtotal that have none in the file."""
    return f"[rest of {label}]" if is_total_like(label) else f"{label} (rest)"


@dataclass(frozen=True)
class _Grouping:
    """One tree of one dimension, acting on keys that number the combinations of labels."""

    stride: int
    parents: Ints  # of each label, or -1
    children: Matrix

    def labels(self, keys: Ints) -> Ints:
        return keys // self.stride % len(self.parents)

    def splits(self, keys: Ints) -> Mask:
        splits: Mask = (np.diff(self.children.indptr) > 0)[self.labels(keys)]
        return splits

    def up(self, keys: Ints) -> Ints:
        """Each key's parent, or the key itself where it has none."""
        labels = self.labels(keys)
        steps = np.where(self.parents < 0, 0, self.parents - np.arange(len(self.parents)))
        above: Ints = keys + (steps * self.stride)[labels]
        return above

    def down(self, keys: Ints) -> tuple[Ints, Ints]:
        """The children of all the keys, and the position of the parent of each."""
        labels = self.labels(keys)
        refuse_excess(np.diff(self.children.indptr)[labels].sum(), "Listing the parts with no row")
        entries, counts = entries_of(self.children, labels)
        owner = np.repeat(np.arange(len(keys)), counts)
        return keys[owner] + (self.children.indices[entries] - labels[owner]) * self.stride, owner


def with_remainders(
    table: RawTable, options: ReadOptions, structure: Structure
) -> tuple[RawTable, dict[str, Any]]:
    """The table with a hidden row for each absent cell that need not be zero, and its structure."""
    frame, dims = table.frame, options.dims
    if not options.counts or any((codes_of(frame[dim]) < 0).any() for dim in dims):
        return table, structure
    column = table.column_named(options.counts, "counts")
    keys, stride = np.zeros(len(frame), dtype=np.int64), 1
    groupings, axes = [], {}
    for dim in dims:
        labels = frame[dim].cat.categories.tolist()
        trees = _with_rest(
            labels, structure["hierarchies"].get(dim, []), structure["total_labels"].get(dim)
        )
        nodes = pd.Index(
            [*labels, *(n for t in trees for link in t.items() for n in link)]
        ).unique()
        for tree in trees:
            parents = nodes.get_indexer(pd.Index([tree.get(node) for node in nodes], dtype=object))
            groupings.append(
                _Grouping(stride, parents, grouping(parents % (len(nodes) + 1), len(nodes)))
            )
        keys += codes_of(frame[dim]).astype(np.int64) * stride
        axes[dim], stride = (nodes, stride), stride * len(nodes)
    rows = np.flatnonzero(~pd.Index(keys).duplicated())
    counts = read_numbers(table, column, NumberFormat(options.decimal, table.delimiter, True))
    rounded = "avg" in column  # an average of counts is rounded
    gaps, slacks = _gaps(keys[rows], counts[rows], groupings, stride)
    if (excess := (gaps < -slacks * rounded).any(axis=0)).any():
        raise InputError(
            f"{column} in {table.place(rows[np.argmax(excess)])} is less than its parts add up to. "
            "Check that any crosswalk is that of the table's year, and that the files are of one "
            "release."
        )
    absent = _absent_cells(keys[rows], counts[rows], groupings, stride, gaps, slacks * rounded)
    if absent.empty:
        return table, structure

    if len(added := absent[absent["listed"]]):
        alike = [n for n in frame if n not in options.measures and frame[n].nunique(False) == 1]
        new = frame[alike].iloc[rows[added["origin"]]].assign(**{column: added["count"].array})
        whole = pd.concat([frame.assign(**{column: counts}), new])
        for dim, (nodes, step) in axes.items():
            codes = np.append(keys, added["key"]) // step % len(nodes)
            every = coded(codes, nodes.tolist(), ordered=bool(frame[dim].cat.ordered))
            whole[dim] = every.remove_unused_categories()
        table = table.holding(whole)
    hierarchies = dict(structure["hierarchies"])
    for dim, (nodes, step) in axes.items():
        used = set(nodes[(absent["key"] // step % len(nodes)).unique()])
        hierarchies[dim] = [
            {**tree, **{remainder_of(p): p for p in tree.values() if remainder_of(p) in used}}
            if isinstance(tree, Mapping)
            else tree
            for tree in hierarchies.get(dim, [])
        ]
    return table, {**structure, "hierarchies": hierarchies}


def _with_rest(labels: list[str], groupings: Sequence[Any], total: str | None) -> list[Tree]:
    """A dimension's trees, under its total, with a remainder among the parts of each subtotal."""
    trees = topped([tree for tree in groupings if isinstance(tree, dict)], total, labels)
    return [{**tree, **{remainder_of(above): above for above in tree.values()}} for tree in trees]


def _gaps(
    keys: Ints, counts: Floats, groupings: list[_Grouping], size: int
) -> tuple[Floats, Floats]:
    """Along each grouping: each row's count less its parts', and what rounding can explain."""
    row_of = KeyIndex(keys, size)
    gaps, slacks = np.zeros((2, len(groupings), len(keys)))
    for at, way in enumerate(groupings):
        above = way.up(keys)
        parts = np.flatnonzero((above != keys) & ((above := row_of(above)) >= 0))
        gaps[at] = counts - sums_by(above[parts], np.nan_to_num(counts[parts]), len(keys))
        slacks[at] = (np.bincount(above[parts], minlength=len(keys)) + 1) / 2
    return gaps, slacks


def _absent_cells(
    keys: Ints, counts: Floats, groupings: list[_Grouping], size: int, gaps: Floats, slacks: Floats
) -> pd.DataFrame:
    """Each finest ``key`` that has no row and may hold something.

    With it come the row above it that is its ``origin``, its ``count`` where that follows, and
    whether it must be ``listed`` in the table.
    """
    row_of = KeyIndex(keys, size)
    splits = np.array([way.splits(keys) for way in groupings], dtype=bool).reshape(gaps.shape)
    accounted = splits & (gaps <= slacks)
    if slacks.any():
        # Rounding can conceal a small part. It errs both ways, so a grouping is trusted only if
        # no subtotal is short by more, and the shortfalls are not all that there is.
        short = splits & ~accounted.any(axis=0)
        one_way = (accounted & (gaps > 0)).any(axis=1) & ~(splits & (gaps < 0)).any(axis=1)
        accounted[short.any(axis=1) | one_way] = False

    def may_hold(absent: Ints) -> Mask:
        """Not if the key, or an absent one above it, is a part of a row that is accounted for."""
        every = np.sort(pd.unique(np.append(absent, _above(absent, groupings))))
        ups, row = [np.searchsorted(every, way.up(every)) for way in groupings], row_of(every)
        zero = np.zeros(len(every), dtype=bool)
        for up, done in zip(ups, accounted, strict=True):
            zero |= (row < 0) & (row[up] >= 0) & done[row[up]]
        while (more := zero[np.array(ups)].any(axis=0) & ~zero).any():
            zero |= more
        held: Mask = ~zero[np.searchsorted(every, absent)]
        return held

    origin = np.flatnonzero(splits.any(axis=0) & ~accounted.any(axis=0))
    front = pd.DataFrame({"key": keys[origin], "origin": origin, "count": counts[origin]})
    found = front.iloc[:0]
    while len(front):
        beneath = []
        for way, gap in zip(groupings, gaps, strict=True):
            here = front[splitting := way.splits(front["key"].to_numpy())]
            front, rows = front[~splitting], row_of(here["key"].to_numpy())
            children, owner = way.down(here["key"].to_numpy())
            kept = np.flatnonzero(row_of(children) < 0)
            kept = kept[may_hold(children[kept])]
            children, owner = children[kept], owner[kept]
            left = np.where(rows >= 0, gap[rows], here["count"])[owner]
            alone = (np.bincount(owner)[owner] == 1) & (left > 0)
            beneath.append(
                here.iloc[owner].assign(key=children, count=np.where(alone, left, np.nan))
            )
        found = pd.concat([found, front])
        front = pd.concat(beneath).drop_duplicates(["key", "origin"])
    # Cube itself allows for the detail beneath a subtotal that has nothing beneath it.
    found["listed"] = found["origin"].isin(found["origin"][found.duplicated("key", keep=False)])
    if len(found):
        found["listed"] |= pd.Index(keys).isin(_above(keys, groupings))[found["origin"]]
    return found.drop_duplicates("key").sort_values("key")


def _above(keys: Ints, groupings: list[_Grouping]) -> Ints:
    """The keys that have one of these beneath them."""
    reached = keys[:0]
    while len(keys):
        parents = [above[above != keys] for above in (way.up(keys) for way in groupings)]
        keys = pd.unique(np.append(reached, np.concatenate(parents)))[len(reached) :]
        reached = np.append(reached, keys)
    return reached
