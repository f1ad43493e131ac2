"""Dimensions spread over several columns, whose labels mean something only under their parent."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..cube.trees import Tree
from ..errors import InputError
from ..linear.arrays import Ints
from .table import Table
from .text import coded, codes_of, folded

PATH_BREAK = " / "
type Path = tuple[str | None, ...]  # coarse to fine; None where the row covers all of that level
type Nesting = tuple[pd.Categorical, list[Tree]]


def read_nested(table: Table, columns: Sequence[str], total: str | None) -> Nesting:
    """Each row's path as one label, and the groupings. A blank or ``total`` stands for all."""
    levels = [table.frame[name] for name in columns]
    return _as_dimension(np.stack([codes_of(level) for level in levels]), levels, total)


def read_outline(
    table: Table, columns: Sequence[str], total: str | None, subtotals: str | None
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
    of_row = np.zeros(codes.shape[1], dtype=np.int64)
    for level, names in zip(codes, levels, strict=True):
        of_row = pd.factorize(of_row * (len(names.cat.categories) + 1) + level + 1)[0]
    examples = np.empty(of_row.max() + 1, dtype=np.intp)
    examples[of_row] = np.arange(len(of_row))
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
    """What each label adds to a path. A pivot table calls North's subtotal "North Total"."""
    labels = level.cat.categories.tolist()
    known = set(labels)
    parts = [
        None
        if total is not None and folded(label) == folded(total)
        else label[:-6]
        if label.lower().endswith(" total") and label[:-6] in known
        else label
        for label in labels
    ]
    return np.array([*parts, None], dtype=object)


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

    known = set(paths)
    shapes = sorted({shape(path) for path in paths}, key=lambda levels: (-sum(levels), levels))
    covering = {
        path: [
            wider
            for levels in shapes
            if (wider := tuple(p if kept else None for p, kept in zip(path, levels, strict=True)))
            != path
            and shape(wider) == levels
            and wider in known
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
