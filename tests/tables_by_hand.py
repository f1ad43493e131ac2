"""Small models that several test files share."""

import numpy as np
import pandas as pd

import constraintcube as cc

SOLVERS = cc.solvers()


def pairings(*kinds):
    """The backends and solvers that can solve all these kinds of problem."""
    able = SOLVERS[SOLVERS[list(kinds)].all(axis=1)]
    return list(zip(able["backend"], able["solver"], strict=True))


def line(values, **options):
    """A cube of one dimension, k, with labels a, b, c..."""
    labels = list("abcdefghijklmnopqrstuvwxyz"[: len(values)])
    return cc.Cube(pd.DataFrame({"k": labels, "v": np.array(values, float)}), "k", "v", **options)


def paper(scenario="under", **options):
    """The paper's example: a + b = 5 and a + c = 3, then a + b + c = 7, then b + c = 5."""
    cube = line([np.nan] * 3, **options)
    model = cc.Model(cube)
    model.add(cube.sum(k=["a", "b"]) == 5, name="ab")
    model.add(cube.sum(k=["a", "c"]) == 3, name="ac")
    if scenario != "under":
        model.add(cube.sum() == 7, name="abc")
    if scenario == "over":
        model.add(cube.sum(k=["b", "c"]) == 5, name="bc")
    return model


def by_k(*values):
    return pd.Series(values, index=pd.Index(list("abcdefgh"[: len(values)]), name="k"))


def two_way(cells, rows, columns, **options):
    """A matrix with row and column totals."""
    cells = np.array(cells, dtype=float)
    labels = {"row": [f"r{at}" for at in range(len(rows))]}
    labels["column"] = [f"c{at}" for at in range(len(columns))]
    cube = cc.Cube.from_array(cells, labels, **options)
    model = cc.Model(cube)
    for name, totals in (("row", rows), ("column", columns)):
        figures = pd.Series(totals, index=pd.Index(labels[name], name=name))
        model.add(cube.sum(by=name) == figures, name=f"{name}s")
    return model


def on_cells(model, values):
    """A matrix as a Series by the cube's labels."""
    index = pd.MultiIndex.from_frame(model.cube.frame[list(model.cube.dims)].astype(str))
    return pd.Series(np.ravel(values), index=index)


def filled(solution):
    return solution.table[solution.cube.measure].to_numpy(dtype=float)


def close(actual, expected, tolerance=1e-5):
    actual, expected = np.asarray(actual, float), np.asarray(expected, float)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)
