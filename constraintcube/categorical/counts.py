"""How often each key meets each class of the target, and what that is worth out of sample.

A key is a combination of levels of some binnings. Everything here works on the (key, class) cells
that occur, so no cost is in proportion to keys x classes.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..linear.arrays import Ints, Mask
from .encoding import HOLE, Binning, Column, Floats, Rows, recode

SMOOTHINGS = (3.0 ** np.arange(-6, 8)).astype(np.float32)
DENSE_CELLS_PER_ROW = 4  # up to here an array with a slot for every cell beats sorting
LARGEST_ID = 2**62


@dataclass(frozen=True)
class Counts:
    """The cells that occur, ordered by key and then class. Key k's cells begin at starts[k]."""

    keys: Ints
    classes: Ints
    counts: Ints
    starts: Ints

    @cached_property
    def totals(self) -> Ints:
        """The number of rows of each key."""
        totals: Ints = self.per_key(np.add, self.counts)
        return totals

    def per_key(self, reduction: np.ufunc, of_cells: Any) -> Any:
        return reduction.reduceat(of_cells, self.starts)

    def per_cell(self, of_keys: Any) -> Any:
        return np.repeat(of_keys, np.diff(self.starts, append=len(self.counts)))


@dataclass(frozen=True)
class Dependency:
    """A set of binnings as a predictor of the target. Each row is predicted from all the others.

    A key with N rows, n of them of class c, gives c the probability (n + a p_c) / (N + a), where
    p is the target's own distribution and a is ``smoothing``. ``gain`` is the log likelihood that
    this adds to p's, in nats over all rows. An ID gains nothing, as no other row has its key.
    """

    binnings: tuple[Binning, ...]
    gain: float
    smoothing: float
    accuracy: float
    coverage: float  # the share of rows whose key is in another row too
    consistent: bool  # no key meets two classes
    repeats: bool  # most rows that have a key share it

    @property
    def names(self) -> tuple[Hashable, ...]:
        return tuple(binning.column.name for binning in self.binnings)

    @property
    def binned(self) -> tuple[Hashable, ...]:
        return tuple(binning.column.name for binning in self.binnings if binning.binned)

    @property
    def exact(self) -> bool:
        return self.consistent and self.repeats and not self.binned


@dataclass(frozen=True)
class Examples:
    """Rows whose target is known. Classes are numbered from the most frequent down."""

    rows: Rows
    classes: Ints
    prior: Floats
    labels: pd.Index[Any]

    @classmethod
    def of(cls, target: Column, columns: Sequence[Column]) -> Examples:
        known = np.flatnonzero(target.codes != HOLE)
        codes, counts = target.codes[known], target.counts
        order = np.argsort(-counts, kind="stable")
        rows = Rows.fitted((c for c in columns if c is not target and len(c.values) > 1), known)
        classes = recode(codes, np.argsort(order))
        return cls(rows, classes, counts[order] / len(known), target.values[order])

    @cached_property
    def among_others(self) -> Floats:
        """For a row of each class, the share of the other rows that have its class."""
        return (np.bincount(self.classes) - 1) / max(self.rows.count - 1, 1)

    def take(self, positions: Ints) -> Examples:
        return Examples(self.rows.take(positions), self.classes[positions], self.prior, self.labels)

    def join(self, other: Examples) -> Examples:
        classes = np.concatenate([self.classes, other.classes])
        return Examples(self.rows.join(other.rows), classes, self.prior, self.labels)

    def count(self, binnings: Sequence[Binning]) -> Counts:
        keys, size = self.rows.levels(binnings[0]), binnings[0].size
        for binning in binnings[1:]:
            keys = pair_keys(keys, self.rows.levels(binning), binning.size)
            size *= binning.size
            if size * max(self.rows.count, *(each.size for each in binnings)) > LARGEST_ID:
                keys, distinct = number_keys(keys)
                size = len(distinct)
        return self.count_keys(keys, size)

    def count_keys(self, keys: Ints, size: int) -> Counts:
        """Tally each row's key, a number below ``size``, against its class. Holes are left out."""
        width = len(self.prior)
        integer: Any = np.int32 if (size + 1) * width < 2**31 else np.int64
        ids, counts = _tally((keys.astype(integer) + 1) * width + self.classes)
        keyed = np.searchsorted(ids, width)  # the cells of HOLE come first
        ids, counts = ids[keyed:] - width, counts[keyed:]
        keys = ids // width
        return Counts(keys, ids - keys * width, counts, _run_starts(keys))

    def assess(self, binnings: tuple[Binning, ...]) -> Dependency:
        cells = self.count(binnings)
        covered = int(cells.totals[cells.totals > 1].sum())
        gain, smoothing = _best_smoothing(cells, self.prior)
        return Dependency(
            binnings,
            gain,
            smoothing,
            accuracy=self._hits(cells) / self.rows.count,
            coverage=covered / self.rows.count,
            consistent=len(cells.starts) == len(cells.counts),
            repeats=2 * covered >= max(int(cells.totals.sum()), 1),
        )

    def _hits(self, cells: Counts) -> int:
        """How many rows have the commonest class among the other rows of their key."""
        # Ties go to the class that is commoner overall. Leaving a row out only lowers its own
        # class, so a key's rows can be right only in its top cell, and only if that stays on top.
        width = len(self.prior)
        ranks = cells.counts * width + (width - 1 - cells.classes)
        top = cells.per_key(np.maximum, ranks)
        second = cells.per_key(np.maximum, np.where(ranks == cells.per_cell(top), 0, ranks))
        shared = cells.totals > 1
        by_key = (top // width)[shared & (top - width > second)].sum()
        # Rows with no key, or alone with theirs, get class 0.
        first_classes = cells.starts[shared & (cells.classes[cells.starts] == 0)]
        by_prior = np.count_nonzero(self.classes == 0) - cells.counts[first_classes].sum()
        return int(by_key + by_prior)


def pair_keys(keys: Ints, levels: Ints, size: int) -> Ints:
    """One number for a key and one more level. A hole in either is a hole."""
    paired = keys.astype(np.int64) * size + levels
    paired[(keys | levels) < 0] = HOLE
    return paired


def number_keys(keys: Ints) -> tuple[Ints, pd.Index[Any]]:
    """Number the distinct keys from zero, and list them in that order. Holes stay holes."""
    numbers, distinct = pd.factorize(np.append(HOLE, keys))  # HOLE comes first, as number 0
    return numbers[1:] - 1, pd.Index(distinct[1:])


def at_most(count: int, rows: int) -> Ints:
    """The positions of up to ``count`` rows, drawn at random but the same on every run."""
    return np.sort(np.random.default_rng(0).choice(rows, min(count, rows), replace=False))


def _tally(ids: Ints) -> tuple[Ints, Ints]:
    """The distinct numbers, ascending, and how often each occurs."""
    largest = ids.max(initial=0)
    if largest <= DENSE_CELLS_PER_ROW * len(ids):
        counts = np.bincount(ids)
        distinct = np.flatnonzero(counts > 0)
        return distinct, counts[distinct]
    integer: Any = np.int32 if largest < 2**31 else np.int64  # the narrower sorts faster
    ascending: Ints = ids.astype(integer)
    ascending.sort()
    firsts = _run_starts(ascending)
    return ascending[firsts], np.diff(firsts, append=len(ids))


def _run_starts(ascending: Ints) -> Ints:
    changes = np.ones(len(ascending), dtype=bool)
    np.not_equal(ascending[1:], ascending[:-1], out=changes[1:])
    return np.flatnonzero(changes)


def _best_smoothing(cells: Counts, prior: Floats) -> tuple[float, float]:
    # Left out, a row has the probability (n - 1 + a p) / (N - 1 + a). Relative to p that is
    # (1 + (n - 1) / (a p)) / (1 + (N - 1) / a), so cells and keys with one row drop out.
    # Cells with the same count and class give the same term, as do keys with the same total.
    repeated = np.flatnonzero(cells.counts > 1)
    kinds, like_cells = _tally(cells.counts[repeated] * len(prior) + cells.classes[repeated])
    counts, classes = np.divmod(kinds, len(prior))
    totals, like_keys = _tally(cells.totals[cells.totals > 1])
    # After r repeats that all agree, the next may still differ once in r + 1 times.
    smoothings = SMOOTHINGS[((totals - 1) @ like_keys + 1) * SMOOTHINGS >= 1]

    def log_lift(rows: Ints, others: Any) -> Any:
        lifts = np.log1p(others.astype(np.float32) / smoothings[:, None])
        return np.einsum("ac,c->a", lifts, rows.astype(np.float64))

    gains = log_lift(counts * like_cells, (counts - 1) / prior[classes])
    gains -= log_lift(totals * like_keys, totals - 1)
    best = gains.argmax()
    return float(gains[best]), float(smoothings[best])


class ContingencyTable:
    """The number of examples of each class under each key of a dependency.

    Keys are numbered from zero. Each array by key has one more entry, an empty key, which ``HOLE``
    selects: a row with a hole or a new key needs no special case.
    """

    def __init__(self, dependency: Dependency, examples: Examples) -> None:
        self.dependency = dependency
        first, *others = dependency.binnings
        keys, size = examples.rows.levels(first), first.size
        self._numberings: list[pd.Index[Any]] = []
        for binning in others:
            paired = pair_keys(keys, examples.rows.levels(binning), binning.size)
            keys, distinct = number_keys(paired)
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
        first, *others = self.dependency.binnings
        keys = rows.levels(first)
        for binning, numbering in zip(others, self._numberings, strict=True):
            paired = pair_keys(keys, rows.levels(binning), binning.size)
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
