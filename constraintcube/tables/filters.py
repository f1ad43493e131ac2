"""Pick rows by their labels, without leaving a total that has lost some of its parts."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..cube.trees import Tree, above
from ..errors import InputError, listing, suggestion
from ..linear.arrays import Mask, mask_of
from ..linear.keys import group_ids
from .raw_table import RawTable
from .text import as_labels, codes_of, labels_in, spelling_in, text_of


def matching(table: RawTable, where: Mapping[str, Any], option: str = "where") -> Mask:
    """The rows that have, in each named column, the label, one of the list, or one that passes."""
    rows = np.ones(len(table.frame), dtype=bool)
    for name, wanted in where.items():
        column = as_labels(table.frame[table.column_named(name, option)])
        labels = [*column.categories.tolist(), ""]  # a blank's code, -1, picks the last
        if callable(wanted):
            passing = [bool(label and wanted(label)) for label in labels]
        else:
            many = isinstance(wanted, Iterable) and not isinstance(wanted, str)
            chosen = {_label(option, name, one, labels) for one in (wanted if many else [wanted])}
            passing = [label in chosen for label in labels]
        rows &= np.array(passing)[column.codes]
    if not rows.any():
        raise InputError(f"No row passes {option} on {listing(where)} at once.")
    return rows


def filtered(
    table: RawTable, where: Mapping[str, Any], dims: Sequence[str], absent: Any
) -> tuple[RawTable, RawTable, dict[str, list[str]]]:
    """The table that ``where`` picks, the rows that it keeps of that, and their labels.

    A filter on a column that is no dimension picks one of several tables if the rows that it drops
    repeat keys that it keeps. Otherwise it cuts into the table, as one on a dimension does.
    """
    if not where:
        return table, table, {}
    rows = matching(table, where)
    passing = {name: matching(table, {name: wanted}) for name, wanted in where.items()}
    own = {name: dim for name in where if (dim := spelling_in(dims, name))}
    picked = np.ones(len(rows), dtype=bool)
    for name in where.keys() - own.keys():
        keys, count = group_ids((codes_of(table.frame[dim]) for dim in dims), len(rows))
        if mask_of(keys[rows], count)[keys[~passing[name]]].any():
            picked &= passing[name]
    whole = table.keep(picked)
    kept = {dim: labels_in(table.frame[dim][picked & passing[name]]) for name, dim in own.items()}
    inside = np.logical_and.reduce([picked, *(passing[name] for name in own)])
    if (inside & ~rows).any():
        for dim in dims:
            if (labels := labels_in(table.frame[dim][rows])) != labels_in(table.frame[dim][inside]):
                kept[dim] = labels
        left = inside & ~rows
        for dim, labels in kept.items():
            left &= table.frame[dim].isin(labels)
        if left.any() and absent != "missing":
            raise InputError(
                f"where drops {table.place(np.argmax(left))} from the middle of the table, but the "
                "totals still count it. Pass absent='missing' to treat such rows as hidden."
            )
    return whole, table.keep(rows), kept


def narrowed(
    name: str, trees: list[Tree], before: Sequence[str], after: Sequence[str]
) -> list[Tree]:
    """The groupings of the labels that a filter kept. A subtotal kept alone becomes a cell."""
    kept: set[Hashable] = set(after)
    reached = _with_ancestors(trees, kept)
    split = {tree[label] for tree in trees for label in reached if label in tree}
    parents = {parent for tree in trees for parent in tree.values()}
    written = set(before)
    for lost in sorted({label for tree in trees for label in tree} - kept - parents, key=str):
        over = _with_ancestors(trees, {lost}) & kept
        if not over or not over <= split:
            continue
        if lost in written:
            raise InputError(
                f"where keeps {name} {min(map(str, over))!r} and some of its parts, but not "
                f"{lost!r}, so the rest would not add up. Keep all its parts, or leave it out too."
            )
        reached |= _with_ancestors(trees, {lost})  # a part with no rows, which absent= decides
    pruned = [{c: p for c, p in tree.items() if c in reached} for tree in trees]
    # Above the kept labels, a subtotal has parts that are gone, and would be misreported.
    topped = [{c: p for c, p in tree.items() if above(tree, {p}) & kept} for tree in pruned]
    return [tree for tree in topped if tree]


def _with_ancestors(trees: list[Tree], labels: set[Hashable]) -> set[Hashable]:
    while (more := labels.union(*(above(tree, labels) for tree in trees))) != labels:
        labels = more
    return more


def _label(option: str, name: str, wanted: Any, labels: list[str]) -> str:
    if (found := spelling_in(labels, wanted)) is None:
        raise InputError(
            f"{option} asks for {name} {text_of(wanted)!r}, which no row has. "
            + suggestion(wanted, labels[:-1])
        )
    return found
