"""Dimensions and their levels: the axes along which cells are selected and grouped."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..errors import InputError, listing, suggestion
from ..linear.arrays import Ints, Mask, Matrix, matrix_of
from .labels import as_index, locate, show

if TYPE_CHECKING:
    from .grid import Grid


@dataclass(frozen=True, eq=False)
class Axis:
    """A named set of labels over one dimension's finest labels, its *leaves*."""

    name: str
    dimension: str
    labels: pd.Index[Any]
    of_leaf: Ints  # the label that each leaf falls under; -1 where a partial level has none
    # The dimension and all its levels, by name. They share this one dict.
    family: dict[str, Axis] = field(default_factory=dict, kw_only=True, repr=False)
    order: pd.Index[Any] | None = field(default=None, kw_only=True)  # if one was declared

    def find(self, wanted: Any) -> Ints:
        """The code of each label, or -1."""
        return locate(self.labels, wanted)

    def codes_on(self, wanted: Axis) -> Ints | None:
        """For each code, the code on ``wanted`` that it falls under, or -1.

        It is None unless ``wanted`` is this axis or a coarser one. An axis of another cube stands
        for the axis of the same name here, label by label.
        """
        if wanted is self:
            return np.arange(self.count)
        if wanted.family is self.family:
            coarse, placed = np.full(self.count + 1, -1), self.of_leaf >= 0
            coarse[self.of_leaf] = wanted.of_leaf
            nested = (coarse[self.of_leaf] == wanted.of_leaf)[placed].all()
            return coarse[:-1] if nested and not isinstance(wanted, Dimension) else None
        if wanted.name == self.name:
            return wanted.find(self.take(np.arange(self.count)))
        between = self.family.get(wanted.name) or wanted.family.get(self.name)
        if between is None or (first := self.codes_on(between)) is None:
            return None
        second = between.codes_on(wanted)
        return None if second is None else np.append(second, -1)[first]

    def codes(self, wanted: Any) -> Ints:
        """The code of each label. An unknown one raises, with the nearest known labels."""
        found = self.find(wanted)
        if (found < 0).any():
            lost = [show(label) for label in as_index(wanted)[found < 0]]
            advice = suggestion(lost[0], map(show, self.take(np.arange(self.count))))
            if self.name == self.dimension:
                advice += f" If it has no row, add it with labels={ {self.name: lost[:5]} }."
            raise InputError(f"{self.name} has no label {listing(map(repr, lost))}. {advice}")
        return found

    @property
    def count(self) -> int:
        """How many codes there are."""
        return len(self.labels)

    def take(self, codes: Ints) -> pd.Index[Any]:
        """The labels of some codes."""
        return self.labels[codes]

    def leaves_under(self, codes: Ints) -> Mask:
        """Which leaves fall under any of the codes."""
        return np.isin(self.of_leaf, codes)


@dataclass(frozen=True, eq=False)
class Attribute(Axis):
    """A column that follows from no one dimension. Its leaves are the cells, of these ``keys``."""

    grid: Grid
    keys: Ints


@dataclass(frozen=True, eq=False)
class Dimension(Axis):
    """A dimension. Its codes are *nodes*: the leaves in order, then the subtotals above them.

    ``labels`` holds the leaves only, so that they keep their own type beside a ``"Total"``.
    """

    inner: pd.Index[Any] = field(default_factory=lambda: pd.Index([], dtype=object))
    # One array for each grouping: the parent of every node, or -1. Wherever a node has
    # children in a grouping, they add up to it.
    parents: tuple[Ints, ...] = ()
    levels: tuple[Axis, ...] = ()
    distinct_total: int = -1  # a leaf that counts units once, and is left out of sums
    # Further splits of a node, into parts that share no leaf with it: the node, and the parts.
    breakdowns: tuple[tuple[int, Ints], ...] = ()

    def linked(self) -> Dimension:
        """This dimension, with itself and its levels as one ``family``."""
        family: dict[str, Axis] = {}
        levels = tuple(replace(level, family=family) for level in self.levels)
        dimension = replace(self, levels=levels, family=family)
        family.update({axis.name: axis for axis in (dimension, *levels)})
        return dimension

    @property
    def size(self) -> int:
        """How many leaves there are."""
        return len(self.labels)

    @property
    def count(self) -> int:
        return self.size + len(self.inner)

    def find(self, wanted: Any) -> Ints:
        found = locate(self.labels, wanted)
        if len(self.inner):
            # The two are told apart as written first: "2026-03" is a month, not 1 March.
            wanted = as_index(wanted)
            above = locate(self.inner, wanted)
            exact = self.inner.get_indexer(wanted) >= 0
            found = np.where(exact | (found < 0) & (above >= 0), above + self.size, found)
        return found

    def take(self, codes: Ints) -> pd.Index[Any]:
        if codes.max(initial=0) < self.size:
            return self.labels[codes]
        return self._all_labels[codes]

    def leaves_under(self, codes: Ints) -> Mask:
        mask = np.zeros(self.size, dtype=bool)
        mask[codes if codes.max(initial=0) < self.size else self.members[codes].indices] = True
        return mask

    @cached_property
    def members(self) -> Matrix:
        """Nodes by leaves: 1 where the leaf is the node or lies beneath it."""
        step = matrix_of([], [], 1.0, (self.count, self.count))
        for parent in self.parents:
            children = np.flatnonzero((parent >= 0) & (np.diff(step.indptr) == 0)[parent])
            step = step + matrix_of(parent[children], children, 1.0, step.shape)
        leaves = np.arange(self.size)
        members = reached = matrix_of(leaves, leaves, 1.0, (self.count, self.size))
        while (reached := step @ reached).nnz:
            members = members + reached
        return members

    @cached_property
    def counted(self) -> Mask:
        """The leaves that a sum over the whole dimension takes, so that nothing counts twice."""
        counted: Mask = np.arange(self.size) != self.distinct_total
        for _, parts in self.breakdowns:
            counted &= ~self.leaves_under(parts)
        return counted

    def at_depth(self, depth: int) -> Ints:
        """The nodes ``depth`` steps below the top of the first tree, and any leaves above them."""
        parent = self.parents[0] if self.parents else np.full(self.count, -1)
        in_tree = (np.arange(self.count) < self.size) | np.isin(np.arange(self.count), parent)
        for _, parts in self.breakdowns:
            in_tree[: self.size] &= ~self.leaves_under(parts)
        nodes = np.flatnonzero(in_tree & (parent < 0))
        for _ in range(min(depth, self.count)):
            nodes = np.union1d(nodes[nodes < self.size], np.flatnonzero(np.isin(parent, nodes)))
        return nodes

    @cached_property
    def _all_labels(self) -> pd.Index[Any]:
        return as_index(self.labels.astype(object).append(self.inner))
