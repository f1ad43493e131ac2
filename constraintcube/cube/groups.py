"""The labelled groups of an expression, and the rules by which two sets of them align.

1. Groups match by label on the keys that both sides have, never by position.
2. A key that one side lacks is broadcast. If that side has a finer key of the same dimension,
   each group meets only the coarser one that holds it: a store meets its own region.
3. A group with no partner is left out, and counted. If none has a partner, that is an error.
4. Two expressions are refused if each has a key that the other lacks, or if their labels on a
   key overlap with neither set holding the other. Both are far more often slips than meant.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, listing
from ..linear.arrays import Ints, mask_of
from ..linear.keys import group_ids
from .dimension import Attribute, Axis
from .grid import KeyIndex, refuse_excess
from .labels import show


@dataclass(frozen=True, eq=False)
class Groups:
    """``size`` groups, each with one code on every axis. With no axis there is one group."""

    axes: tuple[Axis, ...] = ()
    codes: tuple[Ints, ...] = ()
    size: int = 1
    unmatched: int = 0  # groups that found no partner on the way here
    shifted: bool = (
        False  # whether `shift` has moved them, so that their labels are offset by intent
    )

    @property
    def names(self) -> list[str]:
        """The names of the keys."""
        return [axis.name for axis in self.axes]

    def __getitem__(self, places: Ints) -> Groups:
        codes = tuple(codes[places] for codes in self.codes)
        return replace(self, codes=codes, size=len(places))

    def frame(self) -> pd.DataFrame:
        """One column of labels for each key."""
        pairs = zip(self.axes, self.codes, strict=True)
        columns = {axis.name: axis.take(codes) for axis, codes in pairs}
        return pd.DataFrame(columns, index=pd.RangeIndex(self.size))

    def index(self) -> pd.Index[Any]:
        """The labels as the index of a Series."""
        return self.frame().set_index(self.names).index

    def describe(self, group: int) -> str:
        """One group in the user's labels: ``region=West, month=2026-03``."""
        return self[np.array([group])].descriptions()[0]

    def descriptions(self) -> list[str]:
        """Every group as ``describe`` gives it."""
        columns = []
        for axis, codes in zip(self.axes, self.codes, strict=True):
            distinct, places = np.unique(codes, return_inverse=True)
            texts = [f"{axis.name}={show(label)}" for label in axis.take(distinct)]
            columns.append([texts[at] for at in places.tolist()])
        return [", ".join(parts) for parts in zip(*columns, strict=True)] or [""] * self.size

    def codes_on(self, wanted: Axis) -> Ints | None:
        """Each group's code on an axis that is one of the keys, or follows from one of them."""
        if wanted in self.axes:
            return self.codes[self.axes.index(wanted)]
        for axis, codes in zip(self.axes, self.codes, strict=True):
            if (table := axis.codes_on(wanted)) is not None:
                return table[codes]
        if isinstance(wanted, Attribute) and set(wanted.grid.dimensions) <= set(self.axes):
            nodes = [self.codes[self.axes.index(each)] for each in wanted.grid.dimensions]
            cells = KeyIndex(wanted.keys, wanted.grid.size)(wanted.grid.keys(nodes))
            return np.append(wanted.of_leaf, -1)[cells]
        return None


def refuse_crossing(left: Groups, right: Groups) -> None:
    """Refuse two sides on which every group of the one would meet every group of the other."""

    def unrelated(ours: Groups, theirs: Groups) -> list[str]:
        return [
            axis.name
            for axis in ours.axes
            if theirs.codes_on(axis) is None
            and all(axis.codes_on(it) is None for it in theirs.axes)
        ]

    if (ours := unrelated(left, right)) and (theirs := unrelated(right, left)):
        raise InputError(
            f"One side is by {listing(ours)} and the other by {listing(theirs)}, so every "
            f"{ours[0]} would meet every {theirs[0]}. To match them label by label, write "
            f".rename({theirs[0]}={ours[0]!r}); to pair them all, put both in by= on one side."
        )


def refuse_offset(left: Groups, right: Groups) -> None:
    """Refuse two sides whose labels on a key overlap, with neither holding the other's."""
    if left.shifted or right.shifted:
        return
    for axis, codes in zip(left.axes, left.codes, strict=True):
        if axis.name not in right.names or (theirs := right.codes_on(axis)) is None:
            continue
        ours, others = mask_of(codes, axis.count + 1), mask_of(theirs, axis.count + 1)
        if (ours & others).any() and (ours & ~others).any() and (others & ~ours).any():
            at = right.names.index(axis.name)
            here = show(axis.take(codes[~others[codes]][:1])[0])
            there = show(right.axes[at].take(right.codes[at][~ours[theirs]][:1])[0])
            raise InputError(
                f"The two sides have different labels of {axis.name}: only one has {here!r}, and "
                f"only the other {there!r}. Groups match by label, not by position. Select or "
                f"spell the same labels on both sides or, to compare each with the one before, "
                f"write .shift({axis.name}=1)."
            )


def refuse_empty(groups: Groups, totals: Groups, what: str) -> None:
    """Refuse a total for labels that are each selected, but that no leaf has together.

    Levels that cross, such as sex and age over records, form only the groups that occur. Such a
    total cannot be met, and would otherwise be passed over.
    """
    for dimension in {axis.dimension for axis in totals.axes}:
        keys = [at for at, axis in enumerate(totals.axes) if axis.dimension == dimension]
        ours = [groups.codes_on(totals.axes[at]) for at in keys] if len(keys) > 1 else []
        pairs = [(a, totals.codes[at]) for a, at in zip(ours, keys, strict=False) if a is not None]
        if len(pairs) < 2:
            continue
        ids, _ = group_ids((np.append(*pair) for pair in pairs), groups.size + totals.size)
        selected = np.all([np.isin(theirs, own) for own, theirs in pairs], axis=0)
        if len(
            empty := np.flatnonzero(selected & ~np.isin(ids[groups.size :], ids[: groups.size]))
        ):
            raise InputError(
                f"{what} has no cell for ({totals.describe(int(empty[0]))}), so the figure for it "
                "cannot be met. Merge that group with another, or drop its figure."
            )


def align(left: Groups, right: Groups) -> tuple[Groups, Ints, Ints]:
    """The groups of a combination, and for each of them its group on the left and on the right."""
    if not right.axes:
        return left, np.arange(left.size), np.zeros(left.size, dtype=int)
    if not left.axes:
        return right, np.zeros(right.size, dtype=int), np.arange(right.size)
    ours, theirs = pair_up(left, right)
    if not len(ours):
        raise InputError(
            f"The two sides share no group: one starts with ({left.describe(0)}) and the other "
            f"with ({right.describe(0)}). Groups match by label; to compare two slices, leave the "
            "dimension that differs out of by=."
        )
    new = [at for at, axis in enumerate(right.axes) if left.codes_on(axis) is None]
    lost = left.size - np.count_nonzero(np.bincount(ours))
    # By name, so that a dimension takes the place of a crosswalk that is named after it.
    keys = {
        axis.name: (axis, codes[ours]) for axis, codes in zip(left.axes, left.codes, strict=True)
    }
    keys |= {right.axes[at].name: (right.axes[at], right.codes[at][theirs]) for at in new}
    axes, codes = zip(*keys.values(), strict=True)
    shifted = left.shifted or right.shifted
    unmatched = left.unmatched + right.unmatched + int(lost) * (not shifted)
    groups = Groups(axes, codes, len(ours), unmatched, shifted)
    return groups, ours, theirs


def pair_up(left: Groups, right: Groups) -> tuple[Ints, Ints]:
    """The positions of all pairs of groups that agree, in the order of the left side."""
    shared = []
    for axis in dict.fromkeys(left.axes + right.axes):
        ours, theirs = left.codes_on(axis), right.codes_on(axis)
        if ours is not None and theirs is not None:
            shared.append(np.append(ours, theirs))
    keys, _ = group_ids(shared, left.size + right.size)
    ours, theirs = keys[: left.size], keys[left.size :]
    counts = np.bincount(theirs, minlength=keys.max() + 1)
    partners = counts[ours]
    refuse_excess(int(partners.sum()), "Pairing these groups")
    first = (np.cumsum(counts) - counts)[ours] - (np.cumsum(partners) - partners)
    places = np.arange(partners.sum()) + np.repeat(first, partners)
    return np.repeat(np.arange(left.size), partners), np.argsort(theirs, kind="stable")[places]
