"""Objectives that are sums of terms, against the solution of their optimality conditions."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import constraintcube as cc
from constraintcube.conflicts.elastic import Relaxation
from constraintcube.estimation.objectives import ObjectiveBuilder, Term
from constraintcube.solving.engine import Engine
from constraintcube.solving.program import Squares


@pytest.mark.parametrize("backend", ["native", "highs", "cvxpy"])
def test_a_sum_of_terms_is_minimised_over_the_unknown_cells(backend):
    table = pd.DataFrame({"item": range(6), "value": [np.nan, 4, np.nan, np.nan, 9, np.nan]})
    cube = cc.Cube(table, ["item"], "value", lower=None)
    system = cc.Model(cube).add(cube.sum() == 40)._problem.system
    rng = np.random.default_rng(0)
    matrix, centre, weight = rng.normal(size=(8, 6)), rng.normal(size=8), rng.uniform(1, 3, 8)
    terms = [
        Term(sparse.csr_array(matrix[rows]), Squares(centre[rows], weight[rows]))
        for rows in (slice(3), slice(3, None))
    ]
    engine = Engine(backend)
    cells = ObjectiveBuilder(Relaxation(system), engine).sum_of(terms).solve(engine)

    rows = np.vstack([np.ones(6), np.eye(6)[[1, 4]]])
    conditions = np.block([[matrix.T * weight @ matrix, rows.T], [rows, np.zeros((3, 3))]])
    expected = np.linalg.solve(conditions, np.append(matrix.T * weight @ centre, [40, 4, 9]))
    assert cells == pytest.approx(expected[:6], rel=1e-6)
