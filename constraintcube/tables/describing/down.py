"""The dimensions that run down the side of a table, and how their columns nest."""

from collections import defaultdict
from itertools import pairwise, permutations

import numpy as np

from ...cube.inputs import free_name
from ...cube.totals import is_total_like
from ...linear.keys import group_ids
from ..nesting import subtotal_of
from .columns import Column, combinations
from .job import Finding


def dims_down(
    labels: list[Column], figures: list[Column]
) -> tuple[list[str], list[Column], list[Finding]]:
    """The dimensions that the rows have, the columns that they take, and the options for them."""
    taken = [column.name for column in (*labels, *figures)]
    if outline := _outline(labels):
        name, order = free_name("line", taken), "after" if outline[0].blank[0] else "before"
        evidence = "Each row has a label in exactly one of these columns, which shows its level."
        first = "a part" if order == "after" else "of the top level"
        return (
            [name],
            outline,
            [
                Finding(("outline", name), [column.name for column in outline], evidence),
                Finding(("subtotals",), order, f"The first row is {first}."),
                *total_of_path(name, outline[0].words),
            ],
        )
    findings = []
    usable = [column for column in labels if _may_be_key(column, labels)]
    if once := _written_once(usable):
        evidence = "Each label stands once, at the top of its block of rows."
        findings.append(Finding(("fill_down",), [column.name for column in once], evidence))
    key = _key(usable, figures) or labels[:1]
    coded = _path_of_codes(key)
    if not (path := coded or _path_of_names(key)):
        return [column.name for column in key], key, findings
    name = free_name("path", taken)
    evidence = "These columns make a path, coarse to fine: each label belongs to the one before it."
    findings.append(Finding(("nested", name), [column.name for column in path], evidence))
    if coded:
        findings.append(Finding(("total_labels", name), "0", "This stands for all of a level."))
    else:
        findings += total_of_path(name, [word for column in path for word in column.words])
    return [name if c is path[0] else c.name for c in key if c not in path[1:]], key, findings


def total_of_path(name: str, labels: list[str]) -> list[Finding]:
    """The label that stands for all of a level: the plainest of those that look like a total."""
    totals = [label for label in labels if is_total_like(label) and subtotal_of(label) == label]
    evidence = "This stands for all of a level."
    return [Finding(("total_labels", name), min(totals, key=len), evidence)] if totals else []


def levels_above(column: Column, spare: list[Column]) -> list[Finding]:
    """The unused columns that group a dimension's labels, as one chain from fine to coarse."""
    chain = [column]
    for other in sorted(spare, key=lambda other: -len(other.texts)):
        count = len(chain[-1].texts)
        coarser = 1 < len(other.texts) < count and not other.blank.any()
        if coarser and combinations([chain[-1], other]) == count:
            chain.append(other)
    evidence = f"Each {column.name} has one label in these columns, which can group it."
    names = [level.name for level in chain[1:]]
    return [Finding(("hierarchies", column.name), names, evidence)] if names else []


def _outline(labels: list[Column]) -> list[Column]:
    """The first columns, if each row has a label in exactly one of them."""
    filled = np.cumsum([~column.blank for column in labels], axis=0)
    depth = int(np.sum(filled.max(axis=1) <= 1))
    columns = [column for column in labels[:depth] if not column.blank.all()]
    is_outline = len(columns) > 1 and filled[depth - 1].all() and len(columns[0].texts) > 1
    return columns if is_outline else []


def _may_be_key(column: Column, labels: list[Column]) -> bool:
    """Whether a column varies, and neither numbers the rows nor names their level."""
    count = len(column.codes)
    if len(column.texts) + column.blank.any() < 2:
        return False
    if column.is_whole and len(column.texts) == count and not column.place and len(labels) > 1:
        return not column.name.startswith("column")
    gappy = [other.blank for other in labels if other is not column and other.blank.any()]
    if not gappy or column.blank.any() or len(column.texts) > 2 ** len(gappy):
        return True
    patterns = group_ids((blank.astype(int) for blank in gappy), count)[0]
    return len(set(zip(patterns.tolist(), column.codes.tolist(), strict=True))) > len(
        set(patterns.tolist())
    )


def _written_once(labels: list[Column]) -> list[Column]:
    """The outer columns that have a label only at the top of each block, now filled down."""
    found: list[Column] = []
    for at, (column, inner) in enumerate(pairwise(labels)):
        written = ~column.blank
        if column.blank[0] or not (column.blank & ~inner.blank).any():
            continue
        if combinations(labels[: at + 1], written) == written.sum() > 1:
            top = np.maximum.accumulate(np.where(written, np.arange(len(written)), 0))
            column.codes, column.blank = column.codes[top], column.blank[top]
            found.append(column)
    return found


def _key(usable: list[Column], figures: list[Column]) -> list[Column]:
    """The first columns from the left that tell the rows apart, less any that the rest imply.

    Sparse columns, and then whole numbers with few values, serve only if the others fall short.
    """
    count = len(figures[0].codes)
    spare = [c for c in figures[:-1] if c.is_whole and not c.holes and len(c.texts) <= count / 2]
    key: list[Column] = []
    reached = 1
    for column in (*sorted(usable, key=lambda column: bool(column.blank.mean() > 0.5)), *spare):
        if reached < count and (more := combinations([*key, column])) > reached:
            key, reached = [*key, column], more
    if reached < count:
        key = [column for column in key if column not in spare]
        reached = combinations(key) if key else 1
    for column in key[:-1]:
        if combinations(rest := [other for other in key if other is not column]) == reached:
            key = rest
    return sorted(key, key=lambda column: column.place)


def _path_of_codes(key: list[Column]) -> list[Column]:
    """Columns of codes in which 0 stands for all, so that under the first one's 0 all are 0."""
    coded = [column for column in key if column.is_whole and "0" in column.texts]
    top = coded[0].stands_for_all("0") if coded else None
    path = [column for column in coded if column.stands_for_all("0")[top].all()]
    return path if len(path) > 1 else []


def _path_of_names(key: list[Column]) -> list[Column]:
    """Columns with subtotal rows, in which each finer label has one coarser label beside it."""
    finer: dict[Column, list[Column]] = defaultdict(list)
    for outer, inner in permutations(key, 2):
        parts = ~inner.stands_for_all()
        if parts.all() or not parts.any() or outer.stands_for_all()[parts].any():
            continue
        # A few names, such as "Other", may come under several parents.
        if combinations([outer, inner], parts) <= 1.25 * combinations([inner], parts):
            finer[outer].append(inner)
    outer = max(key, key=lambda column: len(finer[column]))
    path = sorted([outer, *finer[outer]], key=lambda column: -len(finer[column]))
    totals = {word for column in path for word in column.words if is_total_like(word)}
    is_path = len(path) > 1 and sum(subtotal_of(word) == word for word in totals) < 2
    return path if is_path else []
