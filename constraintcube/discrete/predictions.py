"""The prior probability of each unlabeled record's cells, predicted from its other columns."""

import numpy as np
import pandas as pd

from ..cube.data import CubeData
from ..cube.unlabeled import Unlabeled
from ..linear.arrays import Floats, Ints, Mask, entries_of
from .records import RecordClasses

DENSE = 5_000_000  # probabilities that are held at once


def predict_classes(cube: CubeData, unlabeled: Unlabeled) -> tuple[RecordClasses, Floats]:
    """Classes of records that also have the same probabilities, and each candidate's.

    Labels that are blank together are predicted together, as one column, so that their
    combination is a likely one.
    """
    entries, sizes = entries_of(unlabeled.reach, unlabeled.pattern)
    cells, record = unlabeled.reach.indices[entries], np.repeat(np.arange(len(sizes)), sizes)
    starts, prior = np.cumsum(sizes) - sizes, np.zeros(len(cells))
    # Dimensions by rows: the node of each label, and -1 where it is blank.
    figures = cube.figures.of_row.copy()
    figures[unlabeled.rows] = cells[starts]
    nodes = np.stack([codes[figures] for codes in cube.codes]).astype(np.int64)
    record_of, dimension = np.nonzero(unlabeled.blank[unlabeled.pattern])
    nodes[dimension, unlabeled.rows[record_of]] = -1
    kinds, kind = np.unique(unlabeled.blank, axis=0, return_inverse=True)
    for at, blank in enumerate(kinds):
        strides = np.array(cube.grid.strides)[blank]
        training = (figures < cube.cell_count) & (nodes[blank] >= 0).all(axis=0)
        members = kind[unlabeled.pattern] == at
        pairs = np.flatnonzero(members[record])
        if training.any():
            targets = strides @ np.stack([codes[cells[pairs]] for codes in cube.codes])[blank]
            table = _predictors(cube, blank).assign(target=strides @ nodes[blank])
            asked = table.iloc[unlabeled.rows[members]]
            place = (np.cumsum(members) - 1)[record[pairs]]
            prior[pairs] = _predict(table[training], asked, place, targets)
        # What n examples have never shown may still happen about once in n + 1.
        prior[pairs] += 1 / (np.count_nonzero(training) + 1) / sizes[record[pairs]]
    prior /= np.add.reduceat(prior, starts)[record]
    # A random projection is equal exactly where the probabilities are.
    probe = np.random.default_rng(0).random(unlabeled.reach.nnz)[entries]
    classes = RecordClasses(unlabeled, np.add.reduceat(np.log(prior) * probe, starts))
    shift = (starts[classes.first] - classes.starts)[classes.owner]
    return classes, prior[shift + np.arange(len(shift))]


def _predictors(cube: CubeData, blank: Mask) -> pd.DataFrame:
    """The other columns. The blank labels' own levels have narrowed the cells already."""
    frame, columns = cube.frame, [cube.printed]  # never the values that hide= hides
    lost = {name for name, is_blank in zip(cube.dims, blank, strict=True) if is_blank}
    left_out = {cube.measure, *(a.name for a in cube.axes.values() if a.dimension in lost)}
    columns += [column.array for name, column in frame.items() if name not in left_out]
    return pd.DataFrame({f"column {at}": values for at, values in enumerate(columns)})


def _predict(known: pd.DataFrame, asked: pd.DataFrame, place: Ints, targets: Ints) -> Floats:
    """The probability of each of the ``targets`` for the row of ``asked`` at its ``place``."""
    from ..categorical import FDImputer  # scikit-learn takes a second to import

    imputer, found = FDImputer("target").fit(known), np.zeros(len(place))
    step = max(DENSE // known["target"].nunique(), 1)
    for start in range(0, len(asked), step):
        table = imputer.predict_proba(asked.iloc[start : start + step], "target")
        span = slice(*np.searchsorted(place, [start, start + step]))
        column = table.columns.get_indexer(pd.Index(targets[span]))
        found[span] = np.where(column < 0, 0.0, table.to_numpy()[place[span] - start, column])
    return found
