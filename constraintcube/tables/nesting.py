"""Dimensions spread over several columns, whose labels mean something only under their parent."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from ..cube.totals import is_total_like
from ..cube.trees import Tree
from ..errors import InputError
from ..linear.arrays import Ints
from ..linear.keys import group_ids
from .raw_table import RawTable
from .text import coded, codes_of, folded

PATH_BREAK = " / "
TOTAL = "Total"  # the label of a total that the file leaves blank
type Path = tuple[str | None, ...]  # coarse to fine; None where the row covers all of that level
type Nesting = tuple[pd.Categorical, list[Tree]]


def read_nested(
    table: RawTable, columns: Sequence[str], total: str | None, *, ordered: bool = False
) -> Nesting:
    """Each row's path as one label, and the groupings. A blank or ``total`` stands for all."""
    codes = np.stack([codes_of(table.frame[name]) for name in columns])
    of_row, paths = _paths(table, columns, codes, total)
    return _as_dimension(of_row, paths, total, ordered=ordered)


def read_outline(
    table: RawTable, columns: Sequence[str], total: str | None, subtotals: str | None
) -> Nesting:
    """The same for rows with one label each, in the column that shows its level."""
    if subtotals not in ("before", "after"):
        raise InputError(
            "Say where an outline's subtotals stand beside their parts: subtotals='before' or "
            "subtotals='after'."
        )
    step = 1 if subtotals == "before" else -1
    codes = np.stack([codes_of(table.frame[name]) for name in columns])[:, ::step]
    if (odd := (codes >= 0).sum(axis=0)[::step] != 1).any():
        raise InputError(
            "In an outline each row has a label in exactly one of its columns, unlike "
            f"{table.place(np.argmax(odd))}. For rows that name every level, use nested=."
        )
    depth, rows = np.argmax(codes >= 0, axis=0), np.arange(codes.shape[1])
    for at in range(len(columns)):
        codes[at] = codes[at, np.maximum.accumulate(np.where(depth <= at, rows, 0))]
    of_row, paths = _paths(table, columns, codes[:, ::step], total)
    return _as_dimension(of_row, *_with_recap(table, of_row, paths, total))


def subtotal_of(label: str, known: Collection[str | None] | None = None) -> str:
    """``North`` for ``North Total``, as a pivot table calls its subtotal; else the label itself.

    With ``known``, only if ``North`` is among those.
    """
    stem = label[:-6].rstrip(" ,-")
    return stem if label.lower().endswith(" total") and (known is None or stem in known) else label


def _paths(
    table: RawTable, columns: Sequence[str], codes: Ints, total: str | None
) -> tuple[Ints, list[Path]]:
    """The distinct paths in the order of the file, and each row's place among them."""
    of_row = pd.factorize(group_ids(codes, codes.shape[1])[0])[0]
    examples = np.unique(of_row, return_index=True)[1]
    levels = []
    for name, level in zip(columns, codes, strict=True):
        known = dict.fromkeys(table.frame[name].cat.categories.tolist())
        parts = [None if folded(one) == folded(total) else subtotal_of(one, known) for one in known]
        levels.append(np.array([*parts, None], dtype=object)[level[examples]])

    def closed(path: Path) -> Path:
        """Under 2020, the label "2020 Total" stands for all of its level."""
        return tuple(
            None if part and subtotal_of(part, path[:at]) != part else part
            for at, part in enumerate(path)
        )

    return of_row, [closed(path) for path in zip(*levels, strict=True)]


def _with_recap(
    table: RawTable, of_row: Ints, paths: list[Path], total: str | None
) -> tuple[list[Path], str | None, Path | None]:
    """Read a block that lists an inner level again, beside the top one, as the other margin.

    Such a block follows the closing total, or repeats all labels of its level. It may end with
    the total once more, whose path is returned too.
    """
    top: Path = (None,) * len(paths[0])
    closing = paths.index(top) if top in paths[1:] else len(paths)
    below = range(closing + 1, len(paths))
    if table.frame.index[of_row == closing].nunique() > 1:  # it repeats for another dimension
        below = range(0)
    body = [path for at, path in enumerate(paths) if at not in below]
    inner = [{path[at] for path in body} - {None} for at in range(1, len(top))]
    childless = {path[0] for path in body} - {path[0] for path in body if any(path[1:])}
    repeated = {
        part for labels in inner if len(labels) > 1 and labels <= childless for part in labels
    }
    repeated |= {part for part in childless if repeated and part and _is_grand_total(part)}
    paths, again = list(paths), None
    for at, path in enumerate(paths):
        if at not in below and (path[0] not in repeated or any(path[1:])):
            continue
        parts = [part for part in path if part and not is_total_like(part)]
        moved = (None, *(next((p for p in parts if p in labels), None) for labels in inner))
        if not parts:
            again = path
        elif set(parts) <= set(moved):
            paths[at] = moved
        else:
            raise InputError(
                f"{parts[-1]!r} in {table.place(np.argmax(of_row == at))} follows the total, and "
                f"is no label of an inner level. Move it above the total, or pass "
                f"notes={[parts[-1]]!r} to drop it."
            )
    return paths, total, again


def _is_grand_total(label: str) -> bool:
    return is_total_like(label) and subtotal_of(label) == label


def _as_dimension(
    of_row: Ints,
    paths: list[Path],
    total: str | None,
    again: Path | None = None,
    *,
    ordered: bool = False,
) -> Nesting:
    distinct = [path for path in dict.fromkeys(paths) if path != again]
    groupings = _groupings([*distinct, *_unpublished_parts(distinct)])
    if again is not None:
        recap = [path for links in groupings[1:2] for path in links if _skips(_shape(path))]
        groupings.append(dict.fromkeys(recap, again))
    parents = {parent for links in groupings for parent in links.values()}
    nodes = {*paths, *(path for links in groupings for path in links)}
    label = {path: _label(path, total) for path in nodes}
    # A subtotal with no parts is a cell, and must not look like a total.
    label |= {path: subtotal_of(label[path]) for path in nodes - parents}
    if len(set(label.values())) < len(label):
        raise InputError(f"Two paths read alike, because a label holds {PATH_BREAK!r}. Rename it.")
    trees: list[Tree] = [
        {label[child]: label[parent] for child, parent in links.items()}
        for links in groupings
        if links
    ]
    return coded(of_row, [label[path] for path in paths], ordered=ordered), trees


def _label(path: Path, total: str | None) -> str:
    given = max((at + 1 for at, part in enumerate(path) if part is not None), default=0)
    if not given:
        return total or TOTAL
    return PATH_BREAK.join((total or "-") if part is None else part for part in path[:given])


def _shape(path: Path) -> tuple[bool, ...]:
    return tuple(part is not None for part in path)


def _skips(shape: tuple[bool, ...]) -> bool:
    return not all(shape[: sum(shape)])


def _covering(paths: list[Path]) -> dict[Path, list[Path]]:
    """For each path the wider ones that hold it, the narrowest first."""

    def cut(path: Path, shape: tuple[bool, ...]) -> Path | None:
        wider = tuple(part if kept else None for part, kept in zip(path, shape, strict=True))
        return wider if _shape(wider) == shape else None

    known = set(paths)
    shapes = sorted({_shape(path) for path in paths}, key=lambda shape: (-sum(shape), shape))
    return {
        path: [wider for shape in shapes if (wider := cut(path, shape)) in known and wider != path]
        for path in paths
    }


def _unpublished_parts(paths: list[Path]) -> list[Path]:
    """A subtotal that crosses a level has a part in each row that is not split that far."""
    crossing = [path for path in paths if _skips(_shape(path))]
    subtotals = {wider for held in _covering(paths).values() for wider in held} if crossing else ()
    return [
        tuple(own or other for own, other in zip(path, across, strict=True))
        for path in (paths if crossing else ())
        if path[-1] is None and path not in subtotals and not _skips(_shape(path))
        for across in crossing
        if across in subtotals
        and any(other and not own for own, other in zip(path, across, strict=True))
        and all(not own or other in (own, None) for own, other in zip(path, across, strict=True))
    ]


def _groupings(paths: list[Path]) -> list[dict[Path, Path]]:
    """Child-to-parent links. Subtotals that skip a level cut across it, in a grouping apart."""
    covering = _covering(paths)
    subtotals = {wider for held in covering.values() for wider in held}
    groupings: dict[tuple[bool, ...], dict[Path, Path]] = {(): {}}
    for path, held in covering.items():
        crossing = path in subtotals and _skips(_shape(path))
        if (
            parent := next((wider for wider in held if not _skips(_shape(wider))), None)
        ) is not None:
            groupings.setdefault(_shape(path) if crossing else (), {})[path] = parent
        for wider in held if path not in subtotals else ():
            if _skips(_shape(wider)):
                groupings.setdefault(_shape(wider), {})[path] = wider
    return list(groupings.values())
