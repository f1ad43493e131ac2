"""How likely each cell is for an unlabeled record, going by the record's other columns."""

import numpy as np
import pandas as pd

from ..language.cube import Cube
from ..language.unlabeled import Unlabeled
from ..linear.arrays import Floats, Ints, Mask, entries_of

DENSE = 5_000_000  # probabilities that are held at once


def likelihoods(cube: Cube, unlabeled: Unlabeled) -> tuple[Floats, Ints]:
    """The chance of each cell in reach, record after record, and where each record's begin.

    Labels that are blank together are predicted together, as one column, so that their
    combination is a likely one.
    """
    entries, sizes = entries_of(unlabeled.reach, unlabeled.pattern)
    cells, record = unlabeled.reach.indices[entries], np.repeat(np.arange(len(sizes)), sizes)
    starts = np.cumsum(sizes) - sizes
    nodes = _nodes_by_row(cube, unlabeled)
    finest = cube.figures.of_row < cube.cell_count
    chances = np.zeros(len(cells))
    kinds, kind = np.unique(unlabeled.blank, axis=0, return_inverse=True)
    for at, blank in enumerate(kinds):
        strides = np.array(cube.grid.strides)[blank]
        taught = finest & (nodes[blank] >= 0).all(axis=0)
        mine = kind[unlabeled.pattern] == at
        options = np.flatnonzero(mine[record])
        if taught.any():
            wanted = strides @ np.stack([codes[cells[options]] for codes in cube.codes])[blank]
            table = _predictors(cube, nodes, blank).assign(target=strides @ nodes[blank])
            asked = table.iloc[unlabeled.rows[mine]]
            place = (np.cumsum(mine) - 1)[record[options]]
            chances[options] = _predict(table[taught], asked, place, wanted)
        # What n examples have never shown may still happen about once in n + 1.
        chances[options] += 1 / (np.count_nonzero(taught) + 1) / sizes[record[options]]
    return chances / np.add.reduceat(chances, starts)[record], starts


def _nodes_by_row(cube: Cube, unlabeled: Unlabeled) -> Ints:
    """Dimensions by rows: the node of each label, and -1 where it is blank."""
    figures, reach = cube.figures.of_row.copy(), unlabeled.reach
    figures[unlabeled.rows] = reach.indices[reach.indptr[unlabeled.pattern]]
    nodes = np.stack([codes[figures] for codes in cube.codes]).astype(np.int64)
    nodes[:, unlabeled.rows] = np.where(
        unlabeled.blank[unlabeled.pattern].T, -1, nodes[:, unlabeled.rows]
    )
    return nodes


def _predictors(cube: Cube, nodes: Ints, blank: Mask) -> pd.DataFrame:
    """The other columns. The blank labels' own levels have narrowed the cells already."""
    frame, columns = cube.frame, [cube.printed]  # never the values that hide= hides
    lost = {name for name, is_blank in zip(cube.dims, blank, strict=True) if is_blank}
    left_out = {cube.measure, *(a.name for a in cube.axes.values() if a.dimension in lost)}
    columns += [column.array for name, column in frame.items() if name not in left_out]
    return pd.DataFrame({f"column {at}": values for at, values in enumerate(columns)})


def _predict(known: pd.DataFrame, asked: pd.DataFrame, place: Ints, wanted: Ints) -> Floats:
    """The chance of each ``wanted`` target for the row of ``asked`` at its ``place``."""
    from ..categorical import FDImputer  # scikit-learn takes a second to import

    imputer, chances = FDImputer("target").fit(known), np.zeros(len(place))
    step = max(DENSE // known["target"].nunique(), 1)
    for start in range(0, len(asked), step):
        table = imputer.predict_proba(asked.iloc[start : start + step], "target")
        span = slice(*np.searchsorted(place, [start, start + step]))
        column = table.columns.get_indexer(pd.Index(wanted[span]))
        chances[span] = np.where(column < 0, 0.0, table.to_numpy()[place[span] - start, column])
    return chances
