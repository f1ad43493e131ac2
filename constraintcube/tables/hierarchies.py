"""Hierarchies read from parents, from the prefixes of codes, or from nested columns."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..cube.trees import Tree
from ..errors import InputError
from ..linear.arrays import Ints
from ..linear.keys import group_ids
from .raw_table import RawTable
from .text import as_labels, coded, codes_of, folded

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


PATH_BREAK = " / "
type Path = tuple[str | None, ...]  # coarse to fine; None where the row covers all of that level
type Nesting = tuple[pd.Categorical, list[Tree]]


def read_nested(table: RawTable, columns: Sequence[str], total: str | None) -> Nesting:
    """Each row's path as one label, and the groupings. A blank or ``total`` stands for all."""
    levels = [table.frame[name] for name in columns]
    return _as_dimension(np.stack([codes_of(level) for level in levels]), levels, total)


def read_outline(
    table: RawTable, columns: Sequence[str], total: str | None, subtotals: str | None
) -> Nesting:
    """The same for rows with one label each, in the column that shows its level."""
    if subtotals not in ("before", "after"):
        raise InputError(
            "Say where an outline's subtotals stand beside their parts: subtotals='before' or "
            "subtotals='after'."
        )
    levels = [table.frame[name] for name in columns]
    step = 1 if subtotals == "before" else -1
    codes = np.stack([codes_of(level) for level in levels])[:, ::step]
    if (odd := (codes >= 0).sum(axis=0)[::step] != 1).any():
        raise InputError(
            "In an outline each row has a label in exactly one of its columns, unlike "
            f"{table.place(np.argmax(odd))}. For rows that name every level, use nested=."
        )
    depth, rows = np.argmax(codes >= 0, axis=0), np.arange(codes.shape[1])
    for at in range(len(levels)):
        codes[at] = codes[at, np.maximum.accumulate(np.where(depth <= at, rows, 0))]
    return _as_dimension(codes[:, ::step], levels, total)


def _as_dimension(codes: Ints, levels: list[pd.Series[Any]], total: str | None) -> Nesting:
    ids, _ = group_ids(codes, codes.shape[1])
    _, examples, of_row = np.unique(ids, return_index=True, return_inverse=True)
    parts = [
        _parts(names, total)[level[examples]] for level, names in zip(codes, levels, strict=True)
    ]
    paths: list[Path] = list(zip(*parts, strict=True))
    label = {path: _label(path, total) for path in paths}
    if len(set(label.values())) < len(label):
        raise InputError(f"Two paths read alike, because a label holds {PATH_BREAK!r}. Rename it.")
    trees: list[Tree] = [
        {label[child]: label[parent] for child, parent in links.items()}
        for links in _groupings(list(label))
    ]
    return coded(of_row, [label[path] for path in paths]), trees


def _parts(level: pd.Series[Any], total: str | None) -> Any:
    """What each label adds to a path: nothing, for the total."""
    labels = level.cat.categories.tolist()
    known = set(labels)
    parts = [
        None if folded(label) == folded(total) else subtotal_of(label, known) for label in labels
    ]
    return np.array([*parts, None], dtype=object)


def subtotal_of(label: str, known: Collection[str]) -> str:
    """``North`` for ``North Total``, as a pivot table calls its subtotal; else the label itself."""
    return label[:-6] if label.lower().endswith(" total") and label[:-6] in known else label


def _label(path: Path, total: str | None) -> str:
    given = max((at + 1 for at, part in enumerate(path) if part is not None), default=0)
    if not given:
        return total or ""
    return PATH_BREAK.join((total or "-") if part is None else part for part in path[:given])


def _groupings(paths: list[Path]) -> list[dict[Path, Path]]:
    """Child-to-parent links. Subtotals that skip a level cut across it, in a grouping apart."""

    def shape(path: Path) -> tuple[bool, ...]:
        return tuple(part is not None for part in path)

    def skips(levels: tuple[bool, ...]) -> bool:
        return not all(levels[: sum(levels)])

    def cut(path: Path, levels: tuple[bool, ...]) -> Path | None:
        wider = tuple(part if kept else None for part, kept in zip(path, levels, strict=True))
        return wider if shape(wider) == levels else None

    known = set(paths)
    shapes = sorted({shape(path) for path in paths}, key=lambda levels: (-sum(levels), levels))
    covering = {
        path: [
            wider for levels in shapes if (wider := cut(path, levels)) in known and wider != path
        ]
        for path in paths
    }
    subtotals = {wider for wider_ones in covering.values() for wider in wider_ones}
    groupings: dict[tuple[bool, ...], dict[Path, Path]] = {(): {}}
    for path, wider_ones in covering.items():
        crossing = path in subtotals and skips(shape(path))
        parent = next((wider for wider in wider_ones if not skips(shape(wider))), None)
        if parent is not None:
            groupings.setdefault(shape(path) if crossing else (), {})[path] = parent
        for wider in wider_ones if path not in subtotals else ():
            if skips(shape(wider)):
                groupings.setdefault(shape(wider), {})[path] = wider
    return [links for links in groupings.values() if links]
