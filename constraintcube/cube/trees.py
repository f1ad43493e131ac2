"""Ragged trees, read from child-to-parent dicts, Series and functions."""

from collections.abc import Callable, Hashable, Iterable
from functools import cache
from typing import Any

import pandas as pd

from ..errors import InputError, listing
from .labels import as_index, locate, show

type Tree = dict[Hashable, Hashable]  # child -> parent
type Breakdown = tuple[Hashable, list[Hashable]]  # a node and its parts
DEEPEST = 200  # a function that is still naming new parents this far up never stops


def read_tree(name: str, source: Any, labels: pd.Index[Any]) -> Tree:
    """The child-to-parent links of one grouping, spelt as the dimension's ``labels`` are."""
    pairs = _climb(name, source, labels) if callable(source) else _pairs(source)
    if several := [child for child, parent in pairs if not isinstance(parent, Hashable)]:
        raise InputError(
            f"The hierarchy of {name} gives {several[0]!r} several labels. It must map each child "
            "to its one parent, not parents to their children."
        )
    spelt = list({label: None for pair in pairs for label in pair})
    places = locate(labels, pd.Index(spelt, dtype=object, tupleize_cols=False))
    if pairs and (places < 0).all():
        raise InputError(
            f"The hierarchy of {name} names none of its labels: it has "
            f"{listing(map(repr, spelt))}, and the table has {listing(map(repr, labels))}."
        )
    # A parent such as "2026-03" must not be taken for its own child, the first of March.
    own, parents = labels.tolist(), {parent for _, parent in pairs}
    ours = {
        label: own[place]
        for label, place in zip(spelt, places.tolist(), strict=True)
        if place >= 0 and (label not in parents or str(label) == str(own[place]))
    }
    tree: Tree = {}
    for child, parent in pairs:
        child, parent = ours.get(child, child), ours.get(parent, parent)
        if tree.setdefault(child, parent) != parent:
            raise InputError(
                f"In the hierarchy of {name}, {show(child)!r} has two parents, "
                f"{show(tree[child])!r} and {show(parent)!r}. Groupings that cross go in a list: "
                f"hierarchies={{{name!r}: [first, second]}}."
            )
    _refuse_cycles(name, tree)
    return tree


def above(tree: Tree, labels: Iterable[Hashable]) -> set[Hashable]:
    """The labels and all their ancestors."""
    reached = set(labels)
    front = reached
    while front := {tree[label] for label in front if label in tree} - reached:
        reached |= front
    return reached


def reconcile_trees(name: str, trees: list[Tree]) -> tuple[list[Tree], list[Breakdown]]:
    """Make groupings that cross agree on what lies beneath each node.

    A node's first split defines it. A later split that covers only part of it is dropped, unless
    it has one new childless label, which then stands for the rest. One that has no leaf in common
    with the first is taken out of its tree, and returned as a breakdown of its own.
    """
    trees = [dict(tree) for tree in trees]
    splits = [_children(tree) for tree in trees]
    first = {*trees[0], *splits[0]}
    defined: dict[Hashable, list[Hashable]] = {}
    for split in reversed(splits):
        defined |= split
    if finer := [node for node in defined if node in first and node not in splits[0]]:
        raise InputError(
            f"A later hierarchy of {name} splits {listing(map(repr, finer))}, which the first "
            "has as finest. Put the finest hierarchy first."
        )

    @cache
    def leaves(node: Hashable) -> frozenset[Hashable]:
        if node not in defined:
            return frozenset([node])
        parts = [leaves(child) for child in defined[node]]
        union = frozenset[Hashable]().union(*parts)
        if len(union) < sum(map(len, parts)):
            raise InputError(f"In the hierarchies of {name}, the parts of {node!r} overlap.")
        return union

    later = [
        (tree, node, children)
        for tree, split in zip(trees, splits, strict=True)
        for node, children in split.items()
        if defined[node] is not children
    ]
    breakdowns = []
    try:
        for tree, node, children in later:
            below = frozenset[Hashable]().union(*map(leaves, children))
            if len(below) > 1 and below.isdisjoint(leaves(node)) and below.isdisjoint(first):
                breakdowns.append((node, children))
                for child in children:
                    del tree[child]
                continue
            new = [c for c in children if c not in defined and c not in leaves(node)]
            covered = [leaf for c in children if c not in new for leaf in leaves(c)]
            rest = leaves(node).difference(covered)
            overlap = len(covered) + len(rest) != len(leaves(node))
            if overlap or len(new) > 1 or (new and (new[0] in first or not rest)):
                raise InputError(
                    f"The hierarchies of {name} disagree on what {show(node)!r} holds: "
                    f"{listing(map(show, children))} against {listing(map(show, defined[node]))}."
                )
            if new:
                trees.append(dict.fromkeys(rest, new[0]))
                defined[new[0]] = list(rest)
            elif rest:
                for child in children:
                    del tree[child]
        for node in defined:
            leaves(node)
    except RecursionError:
        raise InputError(f"Together, the hierarchies of {name} form a cycle.") from None
    return trees, breakdowns


def _children(tree: Tree) -> dict[Hashable, list[Hashable]]:
    children: dict[Hashable, list[Hashable]] = {}
    for child, parent in tree.items():
        children.setdefault(parent, []).append(child)
    return children


def _is_blank(label: Any) -> bool:
    return not label.strip() if isinstance(label, str) else pd.isna(label) is True


def _pairs(source: Any) -> list[tuple[Hashable, Hashable]]:
    if isinstance(source, pd.Series):
        links = pd.DataFrame({"child": source.index, "parent": source.array}).drop_duplicates()
        pairs = zip(links["child"].tolist(), links["parent"].tolist(), strict=True)
    else:
        pairs = source.items()
    return [(child, parent) for child, parent in pairs if not _is_blank(parent)]


def _climb(
    name: str, parent_of: Callable[[Any], Any], labels: pd.Index[Any]
) -> list[tuple[Hashable, Hashable]]:
    """Ask a function for parents, and theirs, until it gives None or the label itself."""
    pairs = []
    front = as_index(labels).tolist()
    seen, kinds = set(front), {type(label) for label in front}
    for _ in range(DEEPEST):
        found = []
        for label in front:
            try:
                parent = parent_of(label)
            except Exception as error:
                if type(label) not in kinds:  # a day has a month, which is no longer a day
                    continue
                raise InputError(
                    f"The hierarchy function of {name} failed on {show(label)!r} ({error!r}). "
                    "It should return None for a label that has no parent."
                ) from error
            if not _is_blank(parent) and parent != label:
                pairs.append((label, parent))
                if parent not in seen:
                    seen.add(parent)
                    found.append(parent)
        if not (front := found):
            return pairs
    raise InputError(f"The hierarchy function of {name} never reaches a top: return None there.")


def _refuse_cycles(name: str, tree: Tree) -> None:
    rooted: set[Hashable] = set()
    for label in tree:
        path: dict[Hashable, None] = {}
        while label in tree and label not in rooted:
            if label in path:
                loop = [*list(path)[list(path).index(label) :], label]
                raise InputError(
                    f"The hierarchy of {name} has a cycle: {' -> '.join(map(show, loop))}."
                )
            path[label] = None
            label = tree[label]
        rooted.update(path)
