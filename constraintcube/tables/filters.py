"""Pick rows by their labels, without leaving a total that has lost some of its parts."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..cube.trees import Tree, above
from ..errors import InputError, listing, suggestion
from ..linear.arrays import Floats, Mask, mask_of, sums_by
from ..linear.keys import group_ids
from .raw_table import RawTable
from .text import as_labels, codes_of, labels_in, spelling_in, text_of

_ROUNDOFF = 1e-9  # relative, in a sum of figures


def tested_column(key: str) -> str:
    """The column that a key of ``where`` tests: ``"region!"`` excludes labels of ``region``."""
    return key.removesuffix("!").rstrip()


def matching(
    table: RawTable, where: Mapping[str, Any], option: str = "where", *, strict: bool = True
) -> Mask:
    """The rows that have, in each named column, the label, one of the list, or one that passes.

    If ``strict``, a label that no row has is taken for a typing error.
    """
    rows = np.ones(len(table.frame), dtype=bool)
    for key, wanted in where.items():
        name = key if key in table.frame else tested_column(key)
        column = as_labels(table.frame[table.column_named(name, option)])
        labels = [*column.categories.tolist(), ""]  # a blank's code, -1, picks the last
        if callable(wanted):
            passing = [bool(label and wanted(label)) for label in labels]
        else:
            many = isinstance(wanted, Iterable) and not isinstance(wanted, str)
            some = [
                one for one in (wanted if many else [wanted]) if strict or spelling_in(labels, one)
            ]
            chosen = {_label(option, name, one, labels) for one in some}
            passing = [label in chosen for label in labels]
        rows &= (np.array(passing) == (name == key))[column.codes]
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
    own = {name: dim for name in where if (dim := spelling_in(dims, tested_column(name)))}
    picked = np.ones(len(rows), dtype=bool)
    if others := [name for name in where if name not in own]:
        keys, count = group_ids((codes_of(table.frame[dim]) for dim in dims), len(rows))
        repeats, failed = mask_of(keys[rows], count)[keys], sum(~one for one in passing.values())
        # A row that fails one filter alone shows which picks; two may also pick together.
        for among in (failed == 1, picked):
            for name in others:
                if (repeats & among & picked & ~passing[name]).any():
                    picked &= passing[name]
    whole, kept = table.keep(picked), {}
    for dim in own.values():
        tests = (passing[name] for name in own if own[name] == dim)
        kept[dim] = labels_in(table.frame[dim][np.logical_and.reduce([picked, *tests])])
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


def overlapping(
    table: RawTable,
    name: str,
    dims: Sequence[str],
    values: Floats,
    unit: float,
    tree: Tree,
    kept: Collection[str],
) -> set[Hashable]:
    """The dropped labels that the figures show to be no further part of their parent.

    With such a label, the published parts of some line exceed their total by more than rounding
    explains. It repeats other parts, as a region does beside its two halves.
    """
    if (values < 0).any():
        return set()
    codes, labels = codes_of(table.frame[name]), table.frame[name].cat.categories
    lines, count = group_ids((codes_of(table.frame[d]) for d in dims if d != name), len(codes))

    def sums(some: Iterable[Hashable]) -> Floats:
        return sums_by(lines, np.where(labels.isin(some)[codes], np.nan_to_num(values), 0), count)

    found = set()
    for lost in tree.keys() - {*kept, *tree.values()}:
        parts = [label for label in kept if tree.get(label) == tree[lost]]
        total = sums([tree[lost]])
        slack = unit * (len(parts) + 2) + _ROUNDOFF * total
        if tree[lost] not in kept or not parts or (sums(parts) > total + slack)[total > 0].any():
            break
        if (sums([*parts, lost]) > total + slack)[total > 0].any():
            found.add(lost)
        else:
            break
    return found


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
                f"{lost!r}, so the rest would not add up. Keep all its parts or leave it out too. "
                "If the label is itself a subtotal, keep it and give it its parts in a hierarchy."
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
