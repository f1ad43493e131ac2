"""Which finest cells a selection covers, and which group each of them falls in."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..cube.attributes import cells_in_mask, crosswalk, is_crosswalk, key_of
from ..cube.data import CubeData
from ..cube.dimension import Attribute, Axis, Dimension
from ..cube.grid import refuse_excess
from ..cube.groups import Groups
from ..cube.inputs import as_names
from ..cube.labels import date_span, is_dated, show, start_times
from ..errors import InputError, listing
from ..linear.arrays import Floats, Ints, Mask, Matrix, entries_of, matrix_of, sums_by


@dataclass(frozen=True)
class Selection:
    """``members`` is groups by cells. ``sizes`` counts the absent zeros of each group too.

    ``masks`` has the selected leaves of some dimensions, and ``splits`` a matrix of leaves by
    groups for each that is grouped by. The groups are their product, the last running fastest.
    """

    groups: Groups
    members: Matrix
    sizes: Floats
    masks: Mapping[str, Mask]
    splits: Mapping[str, Matrix]


MASK = "where"  # the key of a selection that holds a mask of rows


def joined(where: Any, keywords: Mapping[str, Any]) -> dict[Any, Any]:
    """One selection from a dict or a mask, and keywords."""
    if where is None and isinstance(keywords.get(MASK), Mapping):
        keywords = dict(keywords)
        where = keywords.pop(MASK)
    if getattr(where, "shape", None):
        where = {MASK: where}
    if where is not None and not isinstance(where, Mapping):
        raise InputError(
            "The first argument selects, and is a dict such as {dimension: label}. To group, "
            f"write by={where!r}."
        )
    if twice := [name for name in where or {} if name in keywords]:
        raise InputError(f"{twice[0]} is selected twice: in the dict, and as a keyword.")
    pairs = {**(where or {}), **keywords}.items()
    return {name: list(it) if isinstance(it, Iterator) else it for name, it in pairs}


def select(cube: CubeData, where: Mapping[Any, Any], by: Any, disjoint: bool = True) -> Selection:
    """Apply a selection and a grouping to the cube; ``disjoint`` refuses labels that overlap."""
    masks: dict[str, Mask] = {}  # of each dimension's leaves
    of_cells: list[Mask] = []
    for name, wanted in where.items():
        if name == MASK and name not in cube.axes:
            of_cells.append(cells_in_mask(cube, wanted))
            continue
        axis = key_of(cube, name)
        mask = axis.leaves_under(_chosen(axis, wanted)) & masks.get(axis.dimension, True)
        if not mask.any():
            raise InputError(f"The selection {describe_selection(where)} covers no cell.")
        if isinstance(axis, Attribute):
            of_cells.append(mask)
        else:
            masks[axis.dimension] = mask
    keys = _keys(cube, by)
    attributes = [key for key in keys if isinstance(key[0], Attribute)]
    split = {axis.dimension for axis, _ in keys}
    for name in sorted(cube.overlapping.keys() - {*masks, *split}):
        if disjoint and (labels := cube.axis(name).labels).size > 1:
            raise InputError(
                f"The labels of {name} ({listing(map(show, labels))}) may overlap, so they cannot "
                f"be taken together. Group by {name}, or select labels that do not overlap."
            )
    for dimension in cube.dimensions:
        if not dimension.counted.all() and dimension.name not in {*masks, *split}:
            masks[dimension.name] = dimension.counted

    cells = _cells_within(cube, masks)
    of_cells += [axis.leaves_under(nodes) for axis, nodes in attributes if nodes is not None]
    if of_cells and not len(cells := cells[np.all(of_cells, axis=0)[cells]]):
        raise InputError(f"The selection {describe_selection(where)} covers no cell.")
    group = np.zeros(len(cells), dtype=np.int32)
    sizes = np.ones(1)
    tables: list[dict[Axis, Ints]] = []
    shape: list[int] = []
    splits: dict[str, Matrix] = {}
    for name in dict.fromkeys([axis.dimension for axis, _ in keys] + list(cube.dims)):
        if name not in cube.dims:
            (axis,) = (axis for axis, _ in attributes if axis.name == name)
            used, part = np.unique(axis.of_leaf[cells], return_inverse=True)
            tables.append({axis: used})
            shape.append(len(used))
            refuse_excess(math.prod(shape), "One group for each combination")
            group, sizes = group * np.int32(len(used)) + part, np.repeat(sizes, len(used))
            continue
        dimension = cube.dimensions[at := cube.dims.index(name)]
        mask = masks.get(name, np.ones(dimension.size, dtype=bool))
        if name not in split:
            sizes *= np.count_nonzero(mask)
            continue
        table, of_leaf = _split(dimension, [k for k in keys if k[0].dimension == name], mask)
        tables.append(table)
        splits[name] = of_leaf
        shape.append(of_leaf.shape[1])
        refuse_excess(math.prod(shape), "One group for each combination")
        sizes = np.outer(sizes, of_leaf.sum(axis=0)).ravel()
        leaves = cube.codes[at][cells]
        if (np.diff(of_leaf.indptr)[mask] == 1).all():
            part = of_leaf.indices[of_leaf.indptr[:-1].clip(max=of_leaf.nnz - 1)][leaves]
        else:  # groups that overlap, or leave some leaves out
            entries, counts = entries_of(of_leaf, leaves)
            cells, group = np.repeat(cells, counts), np.repeat(group, counts)
            part = of_leaf.indices[entries]
        group = group * np.int32(shape[-1]) + part
    if not len(sizes):
        raise InputError(f"The selection {describe_selection(where)} has no cell in any group.")

    if of_cells or attributes:  # an absent zero has no row, and so is in no such group
        sizes = sums_by(group, None, len(sizes))
    places = np.unravel_index(np.arange(len(sizes)), shape) if shape else ()
    codes = {a: c[p] for table, p in zip(tables, places, strict=True) for a, c in table.items()}
    axes = tuple(axis for axis, _ in keys)
    groups = Groups(axes, tuple(codes[axis] for axis in axes), len(sizes))
    members = matrix_of(group, cells, 1.0, (len(sizes), cube.cell_count))
    return Selection(groups, members, sizes, masks, splits)


def describe_selection(where: Mapping[Any, Any], by: Any = None) -> str:
    """The arguments of a selection, short enough for a message."""

    def short(wanted: Any) -> str:
        if isinstance(wanted, slice):
            return ":".join("" if e is None else show(e) for e in (wanted.start, wanted.stop))
        if callable(wanted):
            return "<test>"
        if isinstance(wanted, Mapping):
            pairs = [f"{name}: {short(it)}" for name, it in islice(wanted.items(), 4)]
            return f"{{{', '.join(pairs)}{', ...' * (len(wanted) > 4)}}}"
        if isinstance(wanted, Iterable) and not isinstance(wanted, str):
            labels = [short(label) for label in islice(wanted, 5)]
            return f"[{', '.join(labels[:4])}{', ...' * (len(labels) > 4)}]"
        return show(wanted)

    parts = [
        f"{name}={'<mask>' if name == MASK and hasattr(wanted, 'shape') else short(wanted)}"
        for name, wanted in where.items()
    ]
    return f"({', '.join(parts + ([f'by={short(by)}'] if by is not None else []))})"


def _chosen(axis: Axis, wanted: Any) -> Ints:
    """The codes that a label, list, slice or predicate picks."""
    if isinstance(wanted, slice):
        return _between(axis, wanted)
    if callable(wanted):
        return np.flatnonzero([bool(wanted(label)) for label in axis.labels])
    if isinstance(wanted, tuple) and axis.find([wanted])[0] >= 0:
        return axis.codes([wanted])
    single = isinstance(wanted, str) or not isinstance(wanted, Iterable)
    labels = [wanted] if single else list(wanted)
    if not is_dated(axis.labels):
        return axis.codes(labels)
    found = [np.empty(0, dtype=int)]
    for label, code in zip(labels, axis.find(labels), strict=True):
        spans = code < len(axis.labels) and date_span(label) is not None
        within = _between(axis, slice(label, label)) if spans else found[0]
        found.append(within if len(within) else axis.codes([label]))
    return np.concatenate(found)


def _between(axis: Axis, ends: slice) -> Ints:
    """The labels from one end to the other, both included."""
    if ends.step is not None:
        raise InputError(f"A slice of {axis.name} takes no step; pass a list of labels instead.")
    count, rising = len(axis.labels), axis.labels.is_monotonic_increasing
    kept = np.ones(count, dtype=bool)
    for side, (end, reaches) in enumerate(
        [(ends.start, np.less_equal), (ends.stop, np.greater_equal)]
    ):
        if end is None:
            continue
        if is_dated(axis.labels) and (span := date_span(end)):
            moments = start_times(axis.labels)
            kept &= moments <= span[1] if side else moments >= span[0]
        elif isinstance(end, Real) and axis.labels.dtype.kind in "iuf" and rising:
            kept &= reaches(np.asarray(end), axis.labels.to_numpy())
        else:
            under = np.flatnonzero(axis.leaves_under(codes := axis.codes([end])))
            edge = codes[0] if codes[0] < count else under[-side]
            kept &= reaches(edge, np.arange(count))
    return np.flatnonzero(kept)


def _keys(cube: CubeData, by: Any) -> list[tuple[Axis, Ints | None]]:
    """The axes to group by, each with the nodes wanted on it, if they are not simply all."""
    keys: list[tuple[Axis, Ints | None]] = []
    for item in as_names(by):
        for name, nodes in item.items() if isinstance(item, Mapping) else [(item, None)]:
            axis = key_of(cube, name)
            if is_crosswalk(axis, nodes):
                keys.append((crosswalk(axis, nodes, cube.axes), None))
            elif isinstance(nodes, Integral) and isinstance(axis, Dimension):
                if int(nodes) < 0:
                    raise InputError(f"A depth in {name} counts down from 0 at the top: {nodes}.")
                keys.append((axis, axis.at_depth(int(nodes))))
            else:
                keys.append((axis, None if nodes is None else np.unique(_chosen(axis, nodes))))
    if len({axis.name for axis, _ in keys}) < len(keys):
        raise InputError("by= names the same dimension or level twice.")
    return keys


def _split(
    dimension: Dimension, keys: list[tuple[Axis, Ints | None]], mask: Mask
) -> tuple[dict[Axis, Ints], Matrix]:
    """One dimension's groups: their code on each key, and a matrix of leaves by groups."""
    leaves = np.flatnonzero(mask)
    columns: list[Ints] = []
    for axis, nodes in keys:
        if axis is dimension and nodes is not None:
            above = dimension.members[nodes].T.tocsr()
            entries, counts = entries_of(above, leaves)
            codes = nodes[above.indices[entries]]
        else:
            codes = axis.of_leaf[leaves]
            counts = (codes >= 0 if nodes is None else np.isin(codes, nodes)).astype(int)
            codes = codes[counts > 0]
        leaves = np.repeat(leaves, counts)
        columns = [np.repeat(column, counts) for column in columns] + [codes]
    joint = np.ravel_multi_index(columns, [axis.count for axis, _ in keys])
    _, first, group = np.unique(joint, return_index=True, return_inverse=True)
    table = {axis: column[first] for (axis, _), column in zip(keys, columns, strict=True)}
    return table, matrix_of(leaves, group, 1.0, (dimension.size, len(first)))


def _cells_within(cube: CubeData, masks: Mapping[str, Mask]) -> Ints:
    """Start from the dimension that selects least, so a small selection costs little."""
    if not masks:
        return np.arange(cube.cell_count, dtype=np.int32)
    narrowest = min(masks, key=lambda name: masks[name].mean())
    index = cube.cells_by_leaf(narrowest)
    cells: Ints = index.indices[entries_of(index, np.flatnonzero(masks[narrowest]))[0]]
    for name, mask in masks.items():
        if name != narrowest:
            cells = cells[mask[cube.codes[cube.dims.index(name)][cells]]]
    return np.sort(cells)
