"""The ordinary cube that an assignment of the unlabeled records stands for."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..linear.arrays import Ints, mask_of
from .cube import Cube
from .intervals import Intervals, merge_repeats
from .labels import factorize


def assigned(cube: Cube, cells: Ints) -> Cube:
    """The cube with each record in the given cell. Figures keep their numbers."""
    unlabeled, figures = cube.unlabeled, cube.figures
    assert unlabeled is not None
    of_row = figures.of_row.copy()
    of_row[unlabeled.rows] = cells
    merged, _ = merge_repeats(unlabeled.table, of_row, figures.count, "sum")
    has_row, own = mask_of(of_row, figures.count), unlabeled.own
    intervals = Intervals(
        np.where(has_row, merged.printed, own.printed),
        np.where(has_row, merged.lower, own.lower),
        np.where(has_row, merged.upper, own.upper),
    )
    added = figures.added[~has_row[figures.added]]
    figures = replace(figures, intervals=intervals, of_row=of_row, added=added)
    return cube.relabelled(_labelled_frame(cube, unlabeled.rows, cells), figures)


def _labelled_frame(cube: Cube, rows: Ints, cells: Ints) -> pd.DataFrame:
    """The table with the records' blank labels filled in, and the levels above them."""
    frame = cube.frame
    for dimension, codes in zip(cube.dimensions, cube.codes, strict=True):
        for axis in (dimension, *dimension.levels):
            if axis.name not in frame:
                continue
            chosen = axis.of_leaf[codes[cells]]
            wanted = (factorize(frame[axis.name].iloc[rows])[0] < 0) & (chosen >= 0)
            if wanted.any():
                labels = axis.labels[chosen[wanted]]
                frame[axis.name] = _with_labels(frame[axis.name], rows[wanted], labels)
    return frame


def _with_labels(column: pd.Series[Any], rows: Ints, labels: pd.Index[Any]) -> Any:
    """The column's values with some replaced, in its own dtype wherever that can hold them."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        fresh = labels.unique().difference(column.dtype.categories, sort=False)
        column = column.cat.add_categories(fresh)
    filled = column.copy()
    try:
        filled.iloc[rows] = labels.to_numpy()
    except TypeError, ValueError:  # an empty column's dtype is an accident of reading it
        filled = column.astype(object)
        filled.iloc[rows] = labels.astype(object).to_numpy()
        filled = filled.infer_objects()
    return filled.array
