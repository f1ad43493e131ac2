"""The groups of an expression after a shift, a running sum or a change of keys."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from ..cube.dimension import Axis
from ..cube.grid import refuse_excess
from ..cube.groups import Groups
from ..cube.periods import gap_error, positions
from ..errors import InputError, listing
from ..linear.arrays import Ints, Matrix, matrix_of
from ..linear.keys import group_ids


def shifted(groups: Groups, name: str, by: Any, what: str) -> tuple[Ints, Groups]:
    """The groups that have a label ``by`` steps later, and the same groups under those labels."""
    if isinstance(by, bool) or not isinstance(by, Integral):
        raise InputError(f"{what} takes a whole number of steps, not {by!r}.")
    at, places = _in_time(groups, name, what)
    axis, order = groups.axes[at], np.argsort(places)
    wanted = places[groups.codes[at]] + int(by)
    kept = np.flatnonzero((wanted >= 0) & (wanted <= places.max()))
    if not len(kept):
        raise InputError(f"{what} goes past every label of {name}.")
    codes = order[np.searchsorted(places[order], wanted[kept])]
    if len(empty := wanted[kept][places[codes] != wanted[kept]]):
        raise gap_error(axis, places, int(empty[0]), what)
    moved = groups[kept]
    return kept, replace(
        moved, codes=(*moved.codes[:at], codes, *moved.codes[at + 1 :]), shifted=True
    )


def running_sums(groups: Groups, name: str, what: str) -> Matrix:
    """Groups by groups: 1 where the second is the first, or the same at an earlier label."""
    at, places = _in_time(groups, name, what)
    series, _ = group_ids(groups.codes[:at] + groups.codes[at + 1 :], groups.size)
    order = np.lexsort((places[groups.codes[at]], series))
    first = np.searchsorted(series[order], series[order])
    counts = np.arange(groups.size) - first + 1
    refuse_excess(counts.sum(), what)
    earlier = np.arange(counts.sum()) + np.repeat(first - (np.cumsum(counts) - counts), counts)
    return matrix_of(np.repeat(order, counts), order[earlier], 1.0, (groups.size, groups.size))


def renamed(groups: Groups, names: Mapping[str, str]) -> Groups:
    """The same groups under other keys, which then match others of that name by label."""
    axes = list(groups.axes)
    for old, new in names.items():
        at = _place(groups, old, "rename")
        if not isinstance(new, str):
            raise InputError(f"rename gives a key a new name, which is a text, not {new!r}.")
        axis = groups.axes[at]
        labels = axis.take(np.arange(max(len(axis.labels), int(groups.codes[at].max()) + 1)))
        axes[at] = Axis(new, new, labels, np.arange(len(labels)), order=axis.order)
    if len({axis.name for axis in axes}) < len(axes):
        raise InputError(f"rename would give two keys one name: {listing(a.name for a in axes)}.")
    return replace(groups, axes=tuple(axes))


def _in_time(groups: Groups, name: str, what: str) -> tuple[int, Ints]:
    at = _place(groups, name, what)
    if groups.codes[at].max() >= len(groups.axes[at].labels):
        raise InputError(f"{what} needs the finest labels of {name} or a level, not subtotals.")
    return at, positions(groups.axes[at], what)


def _place(groups: Groups, name: str, what: str) -> int:
    if name not in groups.names:
        keys = f"is by {listing(groups.names)}" if groups.axes else "has no groups"
        raise InputError(
            f"{what} needs the key {name!r}, but the expression {keys}. Add it to by=."
        )
    return groups.names.index(name)
