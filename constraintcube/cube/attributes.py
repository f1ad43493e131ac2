"""Keys that were not declared with the cube: its other columns, masks and crosswalks."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, listing
from ..linear.arrays import Ints, Mask, entries_of
from .data import CubeData
from .dimension import Attribute, Axis, Dimension
from .inputs import as_frame, column_of
from .labels import as_index, declared_order, factorize, label_order, show


def key_of(cube: CubeData, name: Any) -> Axis:
    """The dimension or level of that name, or else the column, which every cell must have.

    A column that follows from one dimension is a level of that dimension.
    """
    if (
        not isinstance(name, Hashable)
        or name in {*cube.axes, cube.measure}
        or name not in cube.frame
    ):
        return cube.axis(name)
    return _attribute(cube, name)


def _attribute(cube: CubeData, name: Any) -> Axis:
    if cube.stored:
        remedy = "Make it a dimension or, if it follows from one, declare it in hierarchies=."
        raise cube.stored.refusal(f"Selecting or grouping by the column {name!r}", remedy)
    column = column_of(cube.frame, name, "by")
    codes, labels, order = _coded(column)
    advice = "Fill it in or, if it follows from a dimension, declare it in hierarchies=."
    of_cell = _per_cell(cube, codes, f"The column {name!r}", advice)
    used, of_cell = np.unique(of_cell, return_inverse=True)
    for dimension, leaves in zip(cube.dimensions, cube.codes, strict=True):
        of_leaf = np.full(dimension.size, -1)
        of_leaf[leaves[: cube.cell_count]] = of_cell
        if (of_leaf[leaves[: cube.cell_count]] == of_cell).all() and of_leaf.min() >= 0:
            family = dimension.family
            return Axis(name, dimension.name, labels[used], of_leaf, family=family, order=order)
    keys = cube.figures.sums.keys[: cube.cell_count]
    return Attribute(name, name, labels[used], of_cell, cube.grid, keys, order=order)


def cells_in_mask(cube: CubeData, mask: Any) -> Mask:
    """The finest cells whose rows a boolean Series or array marks."""
    if cube.stored:
        raise cube.stored.refusal("A mask of rows", "Select by dimension or level instead.")
    index = cube.frame.index
    if not isinstance(mask, pd.Series):
        mask = pd.Series(np.asarray(mask), index) if len(mask) == len(index) else pd.Series()
    elif not mask.index.equals(index) and mask.index.is_unique and index.is_unique:
        mask = mask.reindex(index).convert_dtypes()
    if not (mask.index.equals(index) and pd.api.types.is_bool_dtype(mask.dtype)):
        raise InputError("where= takes true or false for each row of the cube's table.")
    codes = mask.astype("Int8").fillna(-1).to_numpy(int)
    return _per_cell(cube, codes, "The mask", "Select by dimension or level instead.") > 0


def is_crosswalk(axis: Axis, given: Any) -> bool:
    """Whether the value in ``by={name: value}`` maps labels to groups, rather than lists some."""
    if isinstance(given, pd.Series):
        listed = given.index.name is None and isinstance(given.index, pd.RangeIndex)
        return not listed or bool((axis.find(given.array) < 0).any())
    if callable(given):  # a test gives true or false, or a match or None
        groups = (given(label) for label in axis.labels)
        return any(
            pd.api.types.is_scalar(g) and not isinstance(g, bool | np.bool_ | None) for g in groups
        )
    return isinstance(given, Mapping | pd.DataFrame) or hasattr(given, "schema")


def crosswalk(axis: Axis, given: Any, taken: Mapping[str, Axis]) -> Axis:
    """A level made of the groups that some labels are mapped to. Other labels are in none."""
    pairs = _pairs(axis, given)
    what = f"The crosswalk of {axis.name}"
    codes = axis.find(pairs.index)
    _refuse_misspelt(axis, as_index(pairs.index), codes, what)
    groups, labels, order = _coded(pairs[codes >= 0])
    codes, groups = codes[codes >= 0][groups >= 0], groups[groups >= 0]
    if isinstance(axis, Dimension):  # a subtotal's label stands for its leaves
        entries, counts = entries_of(axis.members, codes)
        codes, groups = axis.members.indices[entries], np.repeat(groups, counts)
    of_code = np.full(axis.count + 1, -1)
    of_code[codes] = groups
    if len(twice := np.flatnonzero(of_code[codes] != groups)):
        code, group = codes[twice[0]], groups[twice[0]]
        raise InputError(
            f"{what} puts {show(axis.labels[code])!r} in both {show(labels[group])!r} and "
            f"{show(labels[of_code[code]])!r}. To split a label, use sum with weights=."
        )
    name = pairs.name if isinstance(pairs.name, str) and pairs.name not in taken else axis.name
    of_leaf = of_code[axis.of_leaf]
    if isinstance(axis, Attribute):
        raise InputError(f"{what} needs a dimension or level. Map that column in the table itself.")
    return Axis(name, axis.dimension, labels, of_leaf, family=axis.family, order=order)


def _pairs(axis: Axis, given: Any) -> pd.Series[Any]:
    if isinstance(given, pd.Series):
        return given
    if callable(given):
        return pd.Series([given(label) for label in axis.labels], axis.labels)
    if isinstance(given, Mapping):
        if any(isinstance(group, list | set) for group in given.values()):
            raise InputError(f"A crosswalk maps each {axis.name} to its group, not the reverse.")
        return pd.Series(list(given.values()), as_index(list(given)))
    frame = as_frame(given)
    if frame.shape[1] != 2 or axis.name not in frame:
        raise InputError(f"A crosswalk has two columns: {axis.name}, and its group.")
    return frame.set_index(axis.name).iloc[:, 0]


def _refuse_misspelt(axis: Axis, listed: pd.Index[Any], codes: Ints, what: str) -> None:
    """A label that is left out for its spelling would silently be in no group."""

    def plain(label: object) -> str:
        return show(label).strip().casefold().removesuffix(".0").lstrip("0")

    unknown = {plain(label): label for label in listed[codes < 0]}
    left_out = axis.labels[np.setdiff1d(np.arange(len(axis.labels)), codes)]
    for label in left_out if unknown else ():
        if (other := unknown.get(plain(label))) is not None:
            raise InputError(
                f"{what} has {other!r} where the table has {label!r}. Spell them alike."
            )
    if (codes < 0).all():
        raise InputError(
            f"{what} names none of its labels: it has {listing(map(show, listed[:5]), len(listed))}"
            f", and the table has {listing(map(show, axis.labels[:5]), len(axis.labels))}."
        )


def _coded(column: pd.Series[Any]) -> tuple[Ints, pd.Index[Any], pd.Index[Any] | None]:
    """Codes into the labels in their order, the labels, and any order that was declared."""
    codes, labels = factorize(column)
    order = label_order(labels, column.dtype)
    ranks = np.append(np.argsort(order), -1)
    return ranks[codes], labels[order], declared_order(column.dtype)


def _per_cell(cube: CubeData, by_row: Ints, what: str, advice: str) -> Ints:
    """Each finest cell's code, given each row's; -1 is blank."""
    of_row, count = cube.figures.of_row, cube.cell_count
    if cube.unlabeled is not None:
        raise InputError(f"{what} cannot select or group cells while some records have no label.")
    cells, codes = of_row[of_row < count], by_row[of_row < count]
    of_cell = np.full(count, -1)
    of_cell[cells] = codes
    if len(mixed := cells[of_cell[cells] != codes]):
        raise InputError(
            f"{what} differs between the rows of {cube.name(int(mixed[0]))}. Make it a dimension."
        )
    if len(lost := np.flatnonzero(of_cell < 0)):
        names = listing(map(cube.name, lost[:5]), len(lost))
        raise InputError(f"{what} says nothing of {names}. {advice}")
    return of_cell
