"""One dependency's counts, laid out to be looked up."""

from typing import Any

import numpy as np
import pandas as pd

from .counting import DENSE_CELLS_PER_ROW, Dependency, Examples, number_keys, pair_keys
from .encoding import HOLE, Floats, Ints, Mask, Rows


class Table:
    """The number of examples of each class under each key of a dependency.

    Keys are numbered from zero. Each array by key has one more entry, an empty key, which ``HOLE``
    selects: a row with a hole or a new key needs no special case.
    """

    def __init__(self, dependency: Dependency, examples: Examples) -> None:
        self.dependency = dependency
        first, *others = dependency.views
        keys, size = examples.rows.levels(first), first.size
        self._numberings: list[pd.Index[Any]] = []
        for view in others:
            keys, distinct = number_keys(pair_keys(keys, examples.rows.levels(view), view.size))
            self._numberings.append(distinct)
            size = len(distinct)
        cells = examples.count_keys(keys, size)
        self.totals = np.zeros(size + 1, dtype=np.int32)
        self.totals[cells.keys[cells.starts]] = cells.totals

        self._width = len(examples.prior)
        ids = cells.keys.astype(np.int64) * self._width + cells.classes
        self._cell_ids: pd.Index[Any] | None = None
        if size * self._width <= DENSE_CELLS_PER_ROW * examples.rows.count:
            self._counts = np.zeros((size + 1) * self._width, dtype=np.int32)
            self._counts[ids] = cells.counts
        else:
            self._cell_ids = pd.Index(ids)
            self._counts = np.append(cells.counts, 0).astype(np.int32)

        ranking = np.argsort(cells.keys * np.int64(examples.rows.count) - cells.counts, stable=True)
        self._ranked_classes = np.append(cells.classes[ranking], 0)
        self._ranked_counts = np.append(cells.counts[ranking], 0)
        self._lengths = np.bincount(cells.keys, minlength=size + 1)
        self._starts = np.cumsum(self._lengths) - self._lengths

    def keys(self, rows: Rows) -> Ints:
        first, *others = self.dependency.views
        keys = rows.levels(first)
        for view, numbering in zip(others, self._numberings, strict=True):
            paired = pair_keys(keys, rows.levels(view), view.size)
            keys = numbering.get_indexer(pd.Index(paired, copy=False))
        return keys

    def covers(self, rows: Rows, *, counted: bool) -> Mask:
        """Whether an example has each row's key; one besides itself, if the row was ``counted``."""
        return self.totals[self.keys(rows)] > int(counted)

    def unanimous(self, rows: Rows, fewest: int) -> Mask:
        """Whether each row's key has at least ``fewest`` examples, all of one class."""
        by_key: Mask = (self._lengths == 1) & (self.totals >= fewest)
        return by_key[self.keys(rows)]

    def counts(self, keys: Ints, classes: Ints) -> Ints:
        """The counts of ``classes`` (slots x rows) under each row's key."""
        ids = keys.astype(np.int64) * self._width + classes
        if self._cell_ids is not None:
            ids = self._cell_ids.get_indexer(pd.Index(ids.ravel(), copy=False)).reshape(ids.shape)
        return self._counts.take(ids)

    def lifts(self, examples: Examples) -> Floats:
        """Each example's part in ``Dependency.gain``."""
        keys = self.keys(examples.rows)
        counted, smoothing = keys != HOLE, self.dependency.smoothing
        others = self.counts(keys, examples.classes) - counted
        lifts: Floats = np.log1p(others / (smoothing * examples.prior[examples.classes]))
        lifts -= np.log1p((self.totals[keys] - counted) / smoothing)
        return lifts

    def commonest(self, keys: Ints, most: int) -> tuple[Ints, Ints]:
        """Each key's commonest classes and their counts (slots x rows), padded with zeros."""
        lengths = self._lengths[keys]
        slots = np.arange(min(most, int(lengths.max(initial=0))))[:, None]
        cells = np.where(slots < lengths, self._starts[keys] + slots, HOLE)
        return self._ranked_classes[cells], self._ranked_counts[cells]
