"""Words that say what a dimension's codes stand for, so that a reader can search by them."""

import numpy as np
import pandas as pd

from ..cube.data import CubeData
from ..cube.labels import factorize, show
from ..linear.arrays import Ints

SAMPLE = 500  # rows that rule most columns out cheaply
DISTINCT = 0.6  # a subtotal with one child shares its name, so names are fewer than codes


def captions(cube: CubeData, at: int) -> list[str]:
    """For each node of a dimension: its name, if a column holds one, and its levels."""
    dimension = cube.dimensions[at]
    parts: list[list[str]] = [[] for _ in range(dimension.count)]
    for node, name in _names(cube, cube.codes[at][cube.figures.of_row]).items():
        parts[node].append(name)
    for level in dimension.levels:
        labels = [show(label) for label in level.labels]
        for leaf in np.flatnonzero(level.of_leaf >= 0).tolist():
            parts[leaf].append(labels[level.of_leaf[leaf]])
    return [", ".join(words) for words in parts]


def _names(cube: CubeData, nodes: Ints) -> dict[int, str]:
    """The first column of words that has one value for each node, and tells most nodes apart."""
    frame, distinct = cube.frame, len(np.unique(nodes))
    # Every column follows from a lone dimension, and an unlabeled record has no node.
    if len(cube.dims) == 1 or (cube.figures.of_row < 0).any():
        return {}
    for name, column in frame.items():
        is_text = column.dtype == "category" or pd.api.types.is_string_dtype(column.dtype)
        if name in cube.axes or name == cube.measure or not is_text:
            continue
        sample = column.iloc[:SAMPLE].astype("str")
        if not (sample.str.contains(r"[A-Za-z]{2}|[^\x00-\x7f]").any() and _follows(sample, nodes)):
            continue
        column = column.astype("str")
        if _follows(column, nodes) and column.nunique() >= max(2, DISTINCT * distinct):
            named = pd.Series(column.array, index=nodes).dropna()
            return dict(named[~named.index.duplicated()].items())  # type: ignore[arg-type]
    return {}


def _follows(column: pd.Series[str], nodes: Ints) -> bool:
    codes, nodes = factorize(column)[0], nodes[: len(column)]
    of_node = np.empty(nodes.max() + 1, dtype=codes.dtype)
    of_node[nodes] = codes
    return bool((of_node[nodes] == codes).all())
