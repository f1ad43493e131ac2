"""Unlabeled records that nothing tells apart, counted together."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..cube.data import CubeData
from ..cube.labels import factorize
from ..cube.limits import CellLimits, merge_repeats
from ..cube.unlabeled import Unlabeled
from ..linear.arrays import Floats, Ints, entries_of, mask_of


@dataclass(frozen=True, eq=False)
class RecordClasses:
    """A *lot* is some records with one pattern and one measure; an *option* is a lot and a cell.

    Only how many of a lot go to each cell has to be chosen, which removes the symmetry that
    stalls an integer program. A lot's options are adjacent.
    """

    of_record: Ints
    first: Ints  # a record of each lot
    pattern: Ints
    count: Floats
    lower: Floats  # of the measure of one of its records
    upper: Floats
    owner: Ints  # of each option
    cell: Ints
    starts: Ints  # the first option of each lot

    def total(self, values: Floats) -> Floats:
        """For each option, the sum of a value over its lot's options."""
        return np.add.reduceat(values, self.starts)[self.owner]

    def best(self, values: Floats) -> Floats:
        """For each option, the largest value among its lot's options."""
        return np.maximum.reduceat(values, self.starts)[self.owner]

    def candidates_of(self, counts: Floats) -> Ints:
        """The option of each record, given how many records take each. Earlier go to earlier."""
        chosen = np.empty(len(self.of_record), dtype=int)
        ordered = np.repeat(np.arange(len(counts)), np.rint(counts).astype(int))
        chosen[np.argsort(self.of_record, kind="stable")] = ordered
        return chosen


def find_record_classes(unlabeled: Unlabeled, apart: Any = 0) -> RecordClasses:
    """Group the records. Those that differ in ``apart`` are kept in different lots."""
    amounts = unlabeled.amounts
    traits = {"pattern": unlabeled.pattern, "low": amounts.lower, "high": amounts.upper}
    of_record = pd.DataFrame({**traits, "apart": apart}).groupby([*traits, "apart"]).ngroup()
    _, first, count = np.unique(of_record, return_index=True, return_counts=True)
    entries, sizes = entries_of(unlabeled.reach, unlabeled.pattern[first])
    return RecordClasses(
        np.asarray(of_record, dtype=np.int64),
        first,
        unlabeled.pattern[first],
        count.astype(float),
        amounts.lower[first],
        amounts.upper[first],
        np.repeat(np.arange(len(first)), sizes),
        unlabeled.reach.indices[entries],
        np.cumsum(sizes) - sizes,
    )


# The ordinary cube that an assignment of the unlabeled records stands for.


def assigned(cube: CubeData, cells: Ints) -> CubeData:
    """The cube with each record in the given cell. Figures keep their numbers."""
    unlabeled, figures = cube.unlabeled, cube.figures
    assert unlabeled is not None
    of_row = figures.of_row.copy()
    of_row[unlabeled.rows] = cells
    merged, _ = merge_repeats(unlabeled.table, of_row, figures.count, "sum")
    has_row, own = mask_of(of_row, figures.count), unlabeled.own
    intervals = CellLimits(
        np.where(has_row, merged.printed, own.printed),
        np.where(has_row, merged.lower, own.lower),
        np.where(has_row, merged.upper, own.upper),
    )
    added = figures.added[~has_row[figures.added]]
    figures = replace(figures, intervals=intervals, of_row=of_row, added=added)
    return cube.relabelled(_labelled_frame(cube, unlabeled.rows, cells), figures)


def _labelled_frame(cube: CubeData, rows: Ints, cells: Ints) -> pd.DataFrame:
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
