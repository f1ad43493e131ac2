"""The grid of all combinations of nodes, in which one integer key stands for each."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..linear.arrays import Ints, entries_of
from .dimension import Dimension
from .labels import show

MOST_CELLS = 50_000_000  # cells or groups that may be spelt out beyond the table's own rows


class Grid:
    """Keys count through the combinations with the last dimension running fastest."""

    def __init__(self, dimensions: Sequence[Dimension]) -> None:
        self.dimensions = tuple(dimensions)
        counts = [max(dimension.count, 1) for dimension in dimensions]
        self.size = math.prod(counts)
        if self.size >= 2**63:
            raise InputError(
                f"The dimensions have {self.size:.1e} combinations, past the limit of 9e18. "
                "Declare a column that follows from another as a level in hierarchies=."
            )
        self.counts = counts
        self.strides = [math.prod(counts[at + 1 :]) for at in range(len(counts))]
        self.shared: dict[bytes, Any] = {}  # what the measures of a table share while they are read
        self.finest = math.prod(dimension.size for dimension in dimensions)

    def keys(self, codes: Sequence[Ints]) -> Ints:
        """The key of each combination of nodes."""
        keys = codes[0].astype(np.int64)
        for nodes, count in zip(codes[1:], self.counts[1:], strict=True):
            keys *= count
            keys += nodes
        return keys

    def nodes(self, keys: Ints, at: int) -> Ints:
        """The node of each key in the dimension at position ``at``."""
        # NumPy divides by a constant several times faster than it takes a remainder.
        along = (keys.astype(np.int32) if self.size < 2**31 else keys) // self.strides[at]
        along -= along // self.counts[at] * self.counts[at]
        nodes: Ints = along.astype(np.int32, copy=False)
        return nodes

    def beneath(self, keys: Ints, why: str) -> Ints:
        """The keys of all finest combinations beneath the given ones."""
        sizes = np.ones(len(keys))
        for at, dimension in enumerate(self.dimensions):
            sizes *= np.diff(dimension.members.indptr)[self.nodes(keys, at)]
        refuse_excess(sizes.sum(), why)
        for at, dimension in enumerate(self.dimensions):
            nodes = self.nodes(keys, at)
            entries, counts = entries_of(dimension.members, nodes)
            steps = dimension.members.indices[entries] - np.repeat(nodes, counts)
            keys = np.repeat(keys, counts) + steps.astype(np.int64) * self.strides[at]
        return np.unique(keys)

    def first_finest(self, count: int) -> Ints:
        """The keys of the first ``count`` finest combinations."""
        sizes = [dimension.size for dimension in self.dimensions]
        return self.keys(np.unravel_index(np.arange(min(count, self.finest)), sizes))

    def describe(self, key: int) -> str:
        """A combination in the user's labels: ``store=s1, month=2026-03``."""
        return ", ".join(
            f"{dimension.name}={show(dimension.take(self.nodes(np.array([key]), at))[0])}"
            for at, dimension in enumerate(self.dimensions)
        )


class KeyIndex:
    """Finds keys among a set of them: by a table where the grid is small, else by hashing."""

    def __init__(self, keys: Ints, grid_size: int) -> None:
        self._table: Ints | None = None
        if grid_size <= 16 * len(keys) + 10_000:
            self._table = np.full(grid_size, -1, dtype=np.int32)
            self._table[keys] = np.arange(len(keys), dtype=np.int32)
            self.distinct = np.count_nonzero(self._table >= 0) == len(keys)
        else:
            self._index = pd.Index(keys)
            self.distinct = self._index.is_unique

    def __call__(self, wanted: Ints) -> Ints:
        """The position of each wanted key, or -1. The keys held must be distinct."""
        if self._table is not None:
            return self._table[wanted]
        return self._index.get_indexer(pd.Index(wanted))


def refuse_excess(count: float, why: str) -> None:
    """Stop before memory is taken for more cells than the limit."""
    if count > MOST_CELLS:
        raise InputError(
            f"{why} would take {count:,.0f} cells, past the limit of {MOST_CELLS:,}. "
            "Work on a part of the table, or on fewer dimensions."
        )
