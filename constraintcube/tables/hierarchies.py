"""Hierarchies read from a column or file of parents, or from the prefixes of codes."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..cube.trees import Tree
from ..errors import InputError
from .raw_table import RawTable
from .text import as_labels

_FILLERS = "-/._*"
_SPAN = re.compile(r"(\d+)-(\d+)")


def tree_from_columns(table: RawTable, child: str, parent: str) -> Tree:
    """The links in two columns. A blank parent, or the label itself, marks a top."""
    children, parents = as_labels(table.frame[child]), as_labels(table.frame[parent])
    rows = np.flatnonzero((children.codes >= 0) & (parents.codes >= 0))
    of_child = np.full(len(children.categories), -1)
    of_child[children.codes[rows]] = parents.codes[rows]
    if len(clashes := rows[of_child[children.codes[rows]] != parents.codes[rows]]):
        at = int(clashes[0])
        other = parents.categories[of_child[children.codes[at]]]
        raise InputError(
            f"{child} {children[at]!r} has the parent {parents[at]!r} in {table.place(at)} and "
            f"{other!r} elsewhere. For codes that repeat under different parents, use nested=."
        )
    pairs = zip(children.categories.tolist(), of_child.tolist(), strict=True)
    names = parents.categories.tolist()
    return {label: names[at] for label, at in pairs if at >= 0 and label != names[at]}


def tree_from_prefixes(name: str, labels: Sequence[str], rule: Any) -> Tree:
    """Each code's parent is the longest of its prefixes that is a code of the table too.

    ``rule`` is True, or the lengths of prefixes that are padded with zeros, or a dict from a
    prefix to the one above it where that is not simply shorter.
    """
    if isinstance(rule, list | tuple) and all(isinstance(length, int) for length in rule):
        return _by_length(labels, sorted(rule, reverse=True))
    if rule is not True and not isinstance(rule, Mapping):
        raise InputError(f"The prefixes of {name} are True, lengths or a dict, not {rule!r}.")
    jumps = dict(rule) if isinstance(rule, Mapping) else {}
    by_stem: dict[str, str] = {}
    for label in labels:
        if (twin := by_stem.setdefault(label.rstrip(_FILLERS), label)) != label:
            raise InputError(
                f"{name} has {twin!r} and {label!r}, which are one code when unpadded."
            )
    for stem in by_stem:  # a sector such as 31-33 holds the prefixes 31, 32 and 33
        if (span := _SPAN.fullmatch(stem)) and len(span[1]) == len(span[2]) <= 3:
            for number in range(int(span[1]), int(span[2]) + 1):
                jumps.setdefault(str(number).zfill(len(span[1])), stem)
            jumps.setdefault(stem, "")
    tree: Tree = {}
    for stem, label in by_stem.items():
        seen = set()
        while stem and stem not in seen:
            seen.add(stem)
            if (stem := jumps.get(stem, stem[:-1])) in by_stem:
                tree[label] = by_stem[stem]
                break
    return tree


def _by_length(labels: Sequence[str], lengths: list[int]) -> Tree:
    known = set(labels)
    tree: Tree = {}
    for label in labels:
        for length in lengths:
            stem = label[:length]
            if label[length:].strip("0") and (above := {stem, stem.ljust(len(label), "0")} & known):
                tree[label] = min(above)
                break
    return tree


def as_tree(source: Mapping[Any, Any] | pd.Series[Any]) -> Tree:
    """A dict or Series of parents with its labels as text, as a file's labels are."""
    links = pd.DataFrame(list(source.items()), columns=["label", "parent"], dtype=object)
    return tree_from_columns(RawTable(links, ("the hierarchy",)), "label", "parent")
