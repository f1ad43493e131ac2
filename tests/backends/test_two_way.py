"""The dense factor for full two-way tables."""

import numpy as np
import pytest
from constraintcube_backends.native.two_way import TwoWayEquations, equations_for
from scipy import sparse


@pytest.mark.parametrize("damping", [0.0, 0.5])
def test_the_step_solves_the_normal_equations_under_weights_of_any_size(damping):
    random = np.random.default_rng(0)
    ones = np.ones((1, 90))
    margins = sparse.vstack([sparse.kron(sparse.eye(90), ones), sparse.kron(ones, sparse.eye(90))])
    slacks = -sparse.eye(180, 20)  # columns of one entry
    matrix = sparse.csr_array(sparse.hstack([margins * 2, slacks]))
    system = equations_for(matrix)
    assert isinstance(system, TwoWayEquations)
    for _ in range(2):
        curvature = random.lognormal(0, 4, matrix.shape[1])
        normal = (matrix * curvature @ matrix.T).toarray() + damping * np.eye(180)
        residual = normal @ random.normal(size=180)
        system.prepare(curvature, np.full(180, damping))
        step = system.solve(residual, np.ones(180), 1e-12)
        assert system.direct
        assert (np.abs(normal @ step - residual) <= 1e-10 * normal.diagonal()).all()
