"""Build a dimension from its column and the arguments that describe its hierarchy."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, listing
from ..linear.arrays import Ints, mask_of
from .dimension import Axis, Dimension
from .inputs import as_frame, as_names, column_of
from .labels import as_index, declared_order, factorize, label_order, locate, locate_one, show
from .trees import Breakdown, Tree, above, read_tree, reconcile_trees


@dataclass(frozen=True)
class _LevelNode:
    """A level's label as a node. It never equals a leaf, though a city may share a state's name."""

    level: str
    label: Hashable

    def __str__(self) -> str:
        return f"{show(self.label)} ({self.level})"


def build_dimension(
    name: str, frame: pd.DataFrame, hierarchy: Any, total: Hashable | None, full: Any
) -> tuple[Dimension, Ints]:
    """The dimension, and the node of each row of the frame: -1 where its label is blank.

    ``full`` lists the dimension's labels, or is a frame that also gives their level columns.
    """
    groupings = groupings_of(name, hierarchy)
    chains = [grouping for grouping in groupings if isinstance(grouping, list)]
    listed = None if full is None else label_frame(name, full)
    codes, labels = factorize(column_of(frame, name, "dims"))
    if isinstance(total, str) and not total:  # the rows with a blank label are the total
        codes, labels = np.where(codes < 0, len(labels), codes), _extended(labels, [total])
    sources = [(frame, codes)]
    if listed is not None:
        more_codes, more = factorize(column_of(listed, name, "labels"))
        labels = _extended(labels, more[locate(labels, more) < 0])
        sources.append((listed, np.append(locate(labels, more), -1)[more_codes]))
    if total is not None and (place := locate_one(labels, total)) >= 0:
        total = labels[place]
    elif total is not None:
        _refuse_misspelt(name, total, labels)

    plain = labels if total is None or not groupings else labels[labels != total]
    trees = [read_tree(name, g, plain) for g in groupings if not isinstance(g, list)]
    if listed is not None:  # the list is the whole dimension: other branches are not ours
        ours = set(labels)
        for tree in trees:
            ours = above(tree, ours)
        trees = [{c: p for c, p in tree.items() if c in ours} for tree in trees]

    placed = {level: _placement(name, level, sources, labels, total) for c in chains for level in c}
    for chain in chains:
        _refuse_two_parents(name, chain, placed)
    if chains:
        codes, labels = _level_subtotals(frame, chains, placed, codes, labels, total)
        if any(isinstance(label, _LevelNode) for label in labels[len(plain) :]):
            trees += [_chain_tree(chain, placed, labels) for chain in chains]
    trees, breakdowns = reconcile_trees(name, trees) if len(trees) > 1 else (trees, [])

    if trees:
        dimension, node_of = _numbered(name, labels, trees, breakdowns, total, frame[name].dtype)
    else:
        dimension, node_of = _numbered_flat(name, labels, total, frame[name].dtype)
    leaf_source = np.full(dimension.count, -1)
    leaf_source[node_of] = np.arange(len(labels))
    levels = []
    for level, (level_labels, of_label) in placed.items():
        padded = np.append(of_label, np.full(len(labels) + 1 - len(of_label), -1))
        of_leaf, column = (
            padded[leaf_source[: dimension.size]],
            next(s[level] for s, _ in sources if level in s),
        )
        levels.append(Axis(level, name, level_labels, of_leaf, order=declared_order(column.dtype)))
    if chains and chains[0] is groupings[0]:
        _refuse_gaps(dimension, levels[: len(chains[0])])
    dimension = replace(dimension, levels=tuple(levels), order=declared_order(frame[name].dtype))
    return dimension, np.append(node_of, -1).astype(np.int32).take(codes)


def _refuse_misspelt(name: str, total: Hashable, labels: pd.Index[Any]) -> None:
    """A total may have no row. But a row that was meant would be counted as one of its parts."""
    wanted = str(total).strip().casefold()
    for label in labels:
        if str(label).strip().casefold() == wanted:
            raise InputError(f"{name} has no total label {total!r}. Did you mean {label!r}?")


def label_frame(name: str, labels: Any) -> pd.DataFrame:
    """A value of the ``labels`` argument, as a frame."""
    if isinstance(labels, pd.DataFrame) or hasattr(labels, "schema"):  # or Polars, or Arrow
        return as_frame(labels)
    if hasattr(labels, "to_pandas"):  # one column of either
        labels = labels.to_pandas()
    return pd.DataFrame({name: labels if isinstance(labels, pd.Index) else as_names(labels)})


def _extended(labels: pd.Index[Any], more: Any) -> pd.Index[Any]:
    if not len(more):
        return labels
    return as_index(pd.Index([*labels, *more], dtype=object, tupleize_cols=False))


def groupings_of(name: str, hierarchy: Any) -> list[Any]:
    """Each grouping as a list of level columns, or as the mapping or function it came as."""
    if hierarchy is None:
        return []
    many = isinstance(hierarchy, list | tuple) and not all(isinstance(h, str) for h in hierarchy)
    groupings: list[Any] = []
    for grouping in hierarchy if many else [hierarchy]:
        if isinstance(grouping, str | list | tuple):
            groupings.append([grouping] if isinstance(grouping, str) else list(grouping))
        elif isinstance(grouping, Mapping | pd.Series) or callable(grouping):
            groupings.append(grouping)
        else:
            raise InputError(
                f"The hierarchy of {name} must be level columns or a child-to-parent dict, Series "
                f"or function, not {type(grouping).__name__}."
            )
    return groupings


def _placement(
    name: str,
    level: str,
    sources: list[tuple[pd.DataFrame, Ints]],
    labels: pd.Index[Any],
    total: Hashable | None,
) -> tuple[pd.Index[Any], Ints]:
    """A level's labels in order, and the one under which each of the dimension's labels falls."""
    sources = [source for source in sources if level in source[0]] or sources
    column = pd.concat([column_of(source, level, "hierarchies") for source, _ in sources])
    child = np.concatenate([codes for _, codes in sources])
    parent, level_labels = factorize(column)
    usable = (child >= 0) & (parent >= 0)
    if total is not None:
        usable &= child != locate_one(labels, total)
    child, parent = child[usable], parent[usable]
    of_label = np.full(len(labels), -1)
    of_label[child] = parent
    if len(clashes := np.flatnonzero(of_label[child] != parent)):
        at = clashes[0]
        pair = level_labels[[parent[at], of_label[child[at]]]]
        raise _two_parents(name, labels[child[at]], level, pair)
    used = np.unique(of_label[of_label >= 0])
    used = used[label_order(level_labels[used], column.dtype)]
    rank = np.full(len(level_labels) + 1, -1)
    rank[used] = np.arange(len(used))
    return level_labels[used], rank[of_label]


def _two_parents(name: str, child: object, level: str, parents: pd.Index[Any]) -> InputError:
    return InputError(
        f"{name} {show(child)!r} has two parents in the column {level!r}: "
        f"{show(parents[0])!r} and {show(parents[1])!r}. Give each its own label, or list "
        "levels that cross as separate groupings, such as [['week'], ['month']]."
    )


def _refuse_two_parents(
    name: str, chain: list[str], placed: dict[str, tuple[pd.Index[Any], Ints]]
) -> None:
    for fine, coarse in pairwise(chain):
        (fine_labels, child), (coarse_labels, parent) = placed[fine], placed[coarse]
        both = (child >= 0) & (parent >= 0)
        links = np.unique(np.stack([child[both], parent[both]]), axis=1)
        if len(twice := np.flatnonzero(np.diff(links[0]) == 0)):
            at = twice[0]
            pair = coarse_labels[links[1, at : at + 2]]
            raise _two_parents(fine, fine_labels[links[0, at]], coarse, pair)


def _refuse_gaps(dimension: Dimension, levels: list[Axis]) -> None:
    for level in levels:
        if len(lost := np.flatnonzero(level.of_leaf < 0)):
            raise InputError(
                f"No row gives the {level.name} of {dimension.name} "
                f"{listing(map(show, dimension.take(lost[:5])), len(lost))}. Fill in that column, "
                f"or pass labels={{{dimension.name!r}: frame}} with both columns in the frame."
            )


def _level_subtotals(
    frame: pd.DataFrame,
    chains: list[list[str]],
    placed: dict[str, tuple[pd.Index[Any], Ints]],
    codes: Ints,
    labels: pd.Index[Any],
    total: Hashable | None,
) -> tuple[Ints, pd.Index[Any]]:
    """Point the rows that total one label of a level at that label's own node.

    Such a row has the total label beside the level's label, or the level's label in place of a
    leaf, with no level filled in.
    """
    codes = codes.copy()
    unplaced = np.flatnonzero(np.all([of_label < 0 for _, of_label in placed.values()], axis=0))
    total_code = -2 if total is None else locate_one(labels, total)
    rows = np.flatnonzero(np.isin(codes, unplaced))
    for level in (level for chain in chains for level in chain):
        written = labels[codes[rows]].astype(object)
        if level in frame:
            written = written.where(codes[rows] != total_code, frame[level].iloc[rows].to_numpy())
        named = locate(placed[level][0], written)
        used, position = np.unique(named[named >= 0], return_inverse=True)
        codes[rows[named >= 0]] = len(labels) + position
        labels = _extended(labels, [_LevelNode(level, label) for label in placed[level][0][used]])
        rows = rows[named < 0]
    # A label that only stood for a level's node is no leaf; its slot joins that node's tree.
    spare = np.setdiff1d(unplaced, [total_code, *np.unique(codes)])
    replaced = [at for at in spare if any(labels[at] in names for names, _ in placed.values())]
    kept = ~mask_of(replaced, len(labels))
    for level, (names, of_label) in placed.items():
        placed[level] = names, of_label[kept[: len(of_label)]]
    return np.append(np.cumsum(kept) - 1, -1)[codes], labels[kept]


def _chain_tree(
    chain: list[str], placed: dict[str, tuple[pd.Index[Any], Ints]], labels: pd.Index[Any]
) -> Tree:
    tree: Tree = {}
    for at, child in enumerate(labels[: len(placed[chain[0]][1])]):
        for level in chain:
            names, of_label = placed[level]
            if of_label[at] >= 0:
                tree[child] = _LevelNode(level, names[of_label[at]])
                child = tree[child]
    return tree


def _numbered_flat(
    name: str, labels: pd.Index[Any], total: Hashable | None, dtype: Any
) -> tuple[Dimension, Ints]:
    """As ``_numbered`` where there is no tree, and so no label needs looking up."""
    plain = np.arange(len(labels)) if total is None else np.flatnonzero(labels != total)
    leaves = labels if total is None else as_index(labels[plain])
    order, size = label_order(leaves, dtype), len(plain)
    node_of = np.full(len(labels), size)
    node_of[plain[order]] = np.arange(size)
    inner = pd.Index([] if total is None else [total], dtype=object, tupleize_cols=False)
    parents = () if total is None else (np.append(np.full(size, size), -1),)
    return Dimension(name, name, leaves[order], np.arange(size), inner, parents), node_of


def _numbered(
    name: str,
    labels: pd.Index[Any],
    trees: list[Tree],
    breakdowns: list[Breakdown],
    total: Hashable | None,
    dtype: Any,
) -> tuple[Dimension, Ints]:
    """Number the leaves in order, then the nodes above them. Also gives each label's node."""
    above_leaves = {parent: None for tree in trees for parent in tree.values()}
    if total is not None:
        if any(total in tree for tree in trees):
            raise InputError(f"The total label {total!r} of {name} has a parent in its hierarchy.")
        above_leaves[total] = None
    inner = pd.Index(list(above_leaves), dtype=object, tupleize_cols=False)
    inner = inner[label_order(inner)]
    children = [*trees, *(parts for _, parts in breakdowns)]
    rowless = {child for some in children for child in some}.difference(labels)
    leaves = _extended(labels, list(rowless))
    if len(inner):
        leaves = as_index(leaves[inner.get_indexer(leaves.astype(object)) < 0])
    leaves = leaves[label_order(leaves, dtype)]
    nodes = leaves.astype(object).append(inner) if len(inner) else leaves

    def node_of(some: Any) -> Ints:
        return nodes.get_indexer(pd.Index(some, dtype=nodes.dtype, tupleize_cols=False))

    parents = [np.full(len(nodes), -1) for _ in range(max(len(trees), total is not None))]
    for parent, tree in zip(parents, trees, strict=False):
        parent[node_of(list(tree))] = node_of(list(tree.values()))
    splits = tuple((int(node_of([node])[0]), node_of(parts)) for node, parts in breakdowns)
    dimension = Dimension(
        name, name, leaves, np.arange(len(leaves)), inner, tuple(parents), breakdowns=splits
    )
    if total is not None:
        tops = mask_of(parents[0][parents[0] >= 0], len(nodes))
        tops[: len(leaves)] = replace(dimension).counted  # a copy, as the parents still change
        root = node_of([total])[0]
        tops[root] = False
        parents[0][tops & (parents[0] < 0)] = root
    return dimension, node_of(labels)
