"""The finest combinations that a record with blank labels could belong to."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..errors import InputError
from ..linear.arrays import Ints, Mask, Matrix, entries_of, mask_of, picker, stacked
from .columns import name_rows
from .dimension import Dimension
from .grid import Grid, refuse_excess
from .labels import factorize, show


@dataclass(frozen=True)
class Candidates:
    """Records that could belong to the same combinations share a *pattern*."""

    pattern: Ints  # of each record
    owner: Ints  # the pattern of each key, rising
    keys: Ints


def find_candidates(frame: pd.DataFrame, grid: Grid, codes: list[Ints]) -> Candidates:
    """``frame`` holds only the records, and ``codes`` their nodes: -1 where a label is blank."""
    sets = [_leaf_sets(frame, *pair) for pair in zip(grid.dimensions, codes, strict=True)]
    chosen = np.stack([of_record for of_record, _ in sets], axis=1)
    distinct, pattern = np.unique(chosen, axis=0, return_inverse=True)
    sizes = [np.diff(leaves.indptr)[distinct[:, at]] for at, (_, leaves) in enumerate(sets)]
    pairs = np.prod(sizes, axis=0, dtype=float)[pattern].sum()
    refuse_excess(pairs, "Listing the cells that each unlabeled record could belong to")
    owner, keys = np.arange(len(distinct)), np.zeros(len(distinct), dtype=np.int64)
    for at, (_, leaves) in enumerate(sets):
        entries, counts = entries_of(leaves, distinct[owner, at])
        steps = leaves.indices[entries].astype(np.int64) * grid.strides[at]
        owner, keys = np.repeat(owner, counts), np.repeat(keys, counts) + steps
    return Candidates(pattern, owner, keys)


def _leaf_sets(frame: pd.DataFrame, dimension: Dimension, nodes: Ints) -> tuple[Ints, Matrix]:
    """Each record's set of possible leaves, and a matrix of the sets by the leaves.

    A blank label may be any leaf under the levels that the record does give.
    """
    if (total := nodes >= dimension.size).any():
        raise InputError(
            f"A label is blank in {name_rows(frame, total)}, whose {dimension.name} is the "
            f"subtotal {show(dimension.take(nodes[total])[0])!r}. Only finest records can be "
            "assigned: label the row or drop it."
        )
    blank, leaves = nodes < 0, np.arange(dimension.size)
    levels = [level for level in dimension.levels if level.name in frame]
    given = np.full((np.count_nonzero(blank), len(levels) + 1), -1)
    for at, level in enumerate(levels):
        codes, labels = factorize(frame[level.name][blank])
        given[:, at] = np.append(level.codes(labels), -1)[codes]
    distinct, which = np.unique(given, axis=0, return_inverse=True)
    of_record = nodes.astype(np.int64)
    of_record[blank] = dimension.size + which
    sets = [picker(leaves, dimension.size)]
    for at, wanted in enumerate(distinct):
        allowed: Mask = leaves != dimension.apart
        for level, code in zip(levels, wanted, strict=False):
            allowed &= (code < 0) | (level.of_leaf == code)
        if not allowed.any():
            rows = mask_of(np.flatnonzero(blank)[which == at], len(frame))
            raise InputError(f"No {dimension.name} fits the levels in {name_rows(frame, rows)}.")
        sets.append(type(sets[0])(allowed[None, :].astype(float)))
    return of_record, stacked(sets, dimension.size)
