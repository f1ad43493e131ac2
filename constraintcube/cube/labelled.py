"""Read a number, Series or DataFrame as figures on labelled groups."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, is_real, listing, suggestion
from ..linear.arrays import Floats, Ints
from ..linear.keys import group_ids
from .dimension import Axis
from .groups import Groups, pair_up
from .inputs import as_frame, numbers, precision
from .labels import factorize


@dataclass(frozen=True)
class Labelled:
    """One value for each group. Groups whose value was blank are left out."""

    groups: Groups
    values: Floats
    precision: float

    def on(self, groups: Groups, what: str) -> Floats:
        """The value for each of ``groups``, or NaN. Every key must follow from theirs."""
        if not self.groups.axes:
            return np.full(groups.size, self.values[0])
        if extra := [axis.name for axis in self.groups.axes if groups.codes_on(axis) is None]:
            raise InputError(f"{what} has a value for each {listing(extra)}, but no such groups.")
        values = np.full(groups.size, np.nan)
        ours, theirs = pair_up(groups, self.groups)
        values[ours] = self.values[theirs]
        return values


def is_number(data: Any) -> bool:
    """Whether the data is a single figure, with no labels."""
    in_array = getattr(data, "ndim", None) == 0 and data.dtype.kind in "iuf"
    return is_real(data) or isinstance(data, Decimal) or in_array


def read_labelled(
    data: Any, axes: Mapping[str, Axis], near: Groups, what: str, *, totals: bool = False
) -> Labelled:
    """Match the data's labels with the cube's. An unnamed index is matched among ``near``."""
    axes = {
        **axes,
        **{n: a for key in near.axes for n, a in [*key.family.items(), (key.name, key)]},
    }
    if is_number(data):
        if np.isnan(value := float(data)):
            raise InputError(f"{what} is NaN.")
        return Labelled(Groups(), np.array([value]), precision(data))
    if isinstance(data, Mapping):
        data = pd.Series(data)
        if isinstance(data.index, pd.RangeIndex):  # evenly spaced keys, which are still labels
            data.index = pd.Index(data.index.to_numpy())
    elif hasattr(data, "coords"):  # an xarray.DataArray
        data = data.to_series()
    elif hasattr(data, "schema"):  # a Polars or Arrow table
        data = as_frame(data)
    if isinstance(data, pd.DataFrame):
        data = _as_series(data, axes, what)
    if not isinstance(data, pd.Series):
        raise InputError(
            f"{what} must be a number, or a Series or DataFrame with labels, not "
            f"{type(data).__name__}: figures are matched by label, never by position."
        )
    values = numbers(data, what, allow_infinite=True)
    levels = _levels(data.index)
    names = list(data.index.names)
    chosen = [
        _axis_for(name, labels, axes, near, names, what)
        for name, (_, labels) in zip(names, levels, strict=True)
    ]
    if len(set(chosen)) < len(chosen):
        raise InputError(f"Name the index levels of {what.lower()}: {listing(near.names)}.")
    if any((codes < 0).any() for codes, _ in levels):
        raise InputError(f"{what} has a blank label in its index.")
    codes = tuple(a.find(labels)[at] for a, (at, labels) in zip(chosen, levels, strict=True))
    if (stray := np.any([each < 0 for each in codes], axis=0)).any():
        # No cell has that label, so a total of zero for it is met, and any other is a mistake.
        wrong = stray if stray.all() or not totals else stray & (np.nan_to_num(values) != 0)
        for axis, (at, labels) in zip(chosen, levels, strict=True):
            axis.codes(labels[np.unique(at[wrong])])
        codes, values = tuple(each[~stray] for each in codes), values[~stray]
    groups = Groups(tuple(chosen), codes, len(values))
    keys, _ = group_ids(codes, len(values))
    if len(keys) and (counts := np.bincount(keys)).max() > 1:
        twice = int(np.argmax(counts[keys] > 1))
        raise InputError(f"{what} has more than one value for ({groups.describe(twice)}).")
    filled = np.flatnonzero(~np.isnan(values))
    if not len(filled):
        raise InputError(f"{what} has no values.")
    return Labelled(groups[filled], values[filled], precision(data))


def _levels(index: pd.Index[Any]) -> list[tuple[Ints, pd.Index[Any]]]:
    if not isinstance(index, pd.MultiIndex):
        return [factorize(index)]
    index = index.remove_unused_levels()
    return [(np.asarray(c), labels) for c, labels in zip(index.codes, index.levels, strict=True)]


def _axis_for(
    name: Any,
    labels: pd.Index[Any],
    axes: Mapping[str, Axis],
    near: Groups,
    named: list[Any],
    what: str,
) -> Axis:
    if name is not None:
        if name not in axes:
            for axis in near.axes:  # a crosswalk with no name of its own takes any
                if axis.family.get(axis.name, axis) is not axis and (axis.find(labels) >= 0).any():
                    return axis
            raise InputError(
                f"{what} is indexed by {name!r}, which is no dimension or level of the cube. "
                + suggestion(name, axes)
            )
        return axes[name]
    candidates = [axis for axis in near.axes if axis.name not in named]
    if isinstance(labels, pd.RangeIndex):
        candidates = []  # positions, not labels, even if a dimension is numbered from 0
    elif len(candidates) > 1:
        candidates = [axis for axis in candidates if (axis.find(labels) >= 0).all()]
    if len(candidates) != 1:
        raise InputError(
            f"{what} has an index with no name ({listing(labels[:3], len(labels))}). Name it "
            f"after a dimension or level ({listing(near.names or axes)}), with rename_axis: "
            "figures are matched by label, never by position."
        )
    return candidates[0]


def _as_series(frame: pd.DataFrame, axes: Mapping[str, Axis], what: str) -> pd.Series[Any]:
    """A long frame has key columns and one of values; a wide one has labels across the top."""
    keys = [column for column in frame.columns if column in axes]
    if keys:
        frame = frame.set_index(keys, append=any(name in axes for name in frame.index.names))
        if frame.shape[1] != 1:
            raise InputError(
                f"{what} needs one column of values beside {listing(keys)}, "
                f"and has {listing(frame.columns) or 'none'}."
            )
    across = any(name in axes for name in frame.columns.names) or any(
        (axis.find(frame.columns) >= 0).all() for axis in axes.values()
    )
    if frame.shape[1] == 1 and (keys or not across):
        return frame.iloc[:, 0]
    stacked: Any = frame.stack(list(range(frame.columns.nlevels)))
    return stacked  # type: ignore[no-any-return]
