"""Whole models on every installed backend and solver, against independent references."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from constraintcube_backends.cvxpy import OPTIONS
from scipy.optimize import LinearConstraint, milp

import constraintcube as cc
from benchmarks import published
from benchmarks.random_cubes import random_model
from constraintcube.solving.engine import load_backend
from constraintcube.solving.program import Program, Status
from tests.tables_by_hand import (
    SOLVERS,
    by_k,
    close,
    filled,
    line,
    on_cells,
    pairings,
    paper,
    two_way,
)

NAN = np.nan
squares = pytest.mark.parametrize(("backend", "solver"), pairings("squares"))
entropy = pytest.mark.parametrize(("backend", "solver"), pairings("entropy"))
linear = pytest.mark.parametrize(("backend", "solver"), pairings("linear"))


@squares
@pytest.mark.parametrize(
    ("scenario", "options", "expected"),
    [
        ("ideal", {}, [1, 4, 2]),
        ("under", {}, [8 / 3, 7 / 3, 1 / 3]),
        ("over", {"reconcile": True}, [11 / 7, 25 / 7, 11 / 7]),
        ("under", {"prior": by_k(5, 0, 0)}, [3, 2, 0]),
        ("under", {"prior": by_k(2, 2, 4), "scale": "prior"}, [1.8, 3.2, 1.2]),
    ],
)
def test_least_squares(backend, solver, scenario, options, expected):
    solution = paper(scenario).solve("least_squares", backend=backend, solver=solver, **options)
    close(filled(solution), expected)
    assert (solution.info.backend, solution.info.solver) == (backend, solver)


@entropy
@pytest.mark.parametrize(
    ("scenario", "method", "options", "expected"),
    [
        ("ideal", "max_entropy", {}, [1, 4, 2]),
        ("under", "max_entropy", {}, [1.76839, 3.23161, 1.23161]),
        ("under", "cross_entropy", {"prior": by_k(1, 4, 2)}, [1, 4, 2]),
        ("under", "cross_entropy", {"prior": 2.33}, [1.747805, 3.252195, 1.252195]),
        ("under", "cross_entropy", {"prior": by_k(2, 2, 4)}, [1.417424, 3.582576, 1.582576]),
        (
            "under",
            "cross_entropy",
            {"prior": by_k(2, 2, 4), "normalize": True},
            [1.403651, 3.596349, 1.596349],
        ),
        ("over", "cross_entropy", {"reconcile": True}, [11 / 7, 25 / 7, 11 / 7]),
    ],
)
def test_entropy(backend, solver, scenario, method, options, expected):
    solution = paper(scenario).solve(method, backend=backend, solver=solver, **options)
    close(filled(solution), expected)


@linear
def test_ranges(backend, solver):
    model = paper()
    ranges = model.bounds(backend=backend, solver=solver)
    close(ranges[["lower", "upper"]], [[0, 3], [2, 5], [0, 3]])
    close(model.bounds(model.cube.sum(k=["b", "c"]), backend=backend, solver=solver), [2, 8])


def by_cvxpy(model, prior, objective):
    """The optimum over the missing cells, by hand-written CVXPY."""
    view = model._problem.system.cell_form()
    rows, x = view.polytope, cp.Variable(len(view.columns), nonneg=True)
    bounded = np.isfinite(rows.row_lower)
    limits = [
        rows.matrix @ x <= rows.row_upper,
        rows.matrix[bounded] @ x >= rows.row_lower[bounded],
    ]
    cp.Problem(cp.Minimize(objective(x, prior)), limits).solve(solver="CLARABEL", tol_feas=1e-10)
    return x.value, view.columns


def three_way(seed=0, shape=(4, 4, 3), hidden=0.75):
    random = np.random.default_rng(seed)
    truth = np.rint(random.lognormal(3, 1, shape))
    cube = cc.Cube.from_array(np.where(random.random(shape) < hidden, NAN, truth), dims=list("ijk"))
    frame = cube.frame.assign(value=truth.ravel())
    model = cc.Model(cube)
    for by in (["i", "j"], ["i", "k"], ["j", "k"]):
        model.add(cube.sum(by=by) == frame.groupby(by)["value"].sum())
    model.add(cube.sum(i=0, j=[0, 1], k=0) <= truth[0, :2, 0].sum() + 1)
    return model


@linear
def test_ranges_on_a_cube_equal_plain_lps(backend, solver):
    model = three_way()
    ranges, rows = model.bounds(backend=backend, solver=solver), model._problem.system.cell_form()
    limits = LinearConstraint(
        rows.polytope.matrix, rows.polytope.row_lower, rows.polytope.row_upper
    )
    for sign, side in ((1, "lower"), (-1, "upper")):
        costs = sign * np.eye(len(ranges))[::4]
        close(ranges[side][::4], [sign * milp(cost, constraints=limits).fun for cost in costs])
    assert ranges["tight"].all()


@pytest.mark.parametrize(
    ("method", "backend", "solver"),
    [("least_squares", *pair) for pair in pairings("squares")]
    + [("cross_entropy", *pair) for pair in pairings("entropy")],
)
def test_estimates_on_a_cube_equal_hand_written_cvxpy(method, backend, solver):
    objective = {
        "least_squares": lambda x, prior: cp.sum_squares(x - prior),
        "cross_entropy": lambda x, prior: cp.sum(cp.kl_div(x, prior)),
    }
    expected, cells = by_cvxpy(three_way(), 20, objective[method])
    solution = three_way().solve(method, prior=20, backend=backend, solver=solver)
    close(filled(solution)[cells], expected, 2e-3)


@entropy
def test_a_cell_forced_to_zero_is_exactly_zero(backend, solver):
    model = two_way([[NAN, 0, NAN], [0, NAN, NAN]], [4, 8], [4, 2, 6])
    solution = model.solve("cross_entropy", backend=backend, solver=solver)
    assert filled(solution).tolist() == [4, 0, 0, 0, 2, 6]


@entropy
def test_raking_a_prior_of_whole_ones(backend, solver):
    model = two_way(np.full((2, 2), NAN), [3, 4], [2, 5])
    prior = on_cells(model, np.ones(4, dtype=int))
    solution = model.solve("cross_entropy", prior=prior, backend=backend, solver=solver)
    close(filled(solution), np.array([6, 15, 8, 20]) / 7)


@squares
def test_a_conflict_is_never_an_answer(backend, solver):
    model = two_way(np.full((2, 3), NAN), [40, 60], [50, 31, 20])
    with pytest.raises(cc.ConflictError, match="100 against 101"):
        model.solve("least_squares", backend=backend, solver=solver)


@squares
def test_priorities(backend, solver):
    model = paper("ideal")
    model.add(model.cube.sum(k=["b", "c"]) == 5, priority="weak", weight=1e9)
    close(filled(model.solve("least_squares", backend=backend, solver=solver)), [1, 4, 2])


@squares
@pytest.mark.parametrize("norm", ["least_absolute", "fewest"])
def test_other_norms(backend, solver, norm):
    cube = line([NAN, NAN])
    model = cc.Model(cube)
    for total in (10, 10, 30):
        model.add(cube.sum() == total)
    solution = model.solve("least_squares", reconcile=norm, backend=backend, solver=solver)
    close(filled(solution), [5, 5])


@pytest.mark.parametrize(
    "row", SOLVERS.to_dict("records"), ids=lambda r: f"{r['backend']}-{r['solver']}"
)
def test_what_a_solver_cannot_do_is_refused(row):
    choice = {"backend": row["backend"], "solver": row["solver"].upper()}
    calls = {
        "linear": lambda: paper().bounds(**choice),
        "squares": lambda: paper().solve("least_squares", **choice),
        "entropy": lambda: paper().solve("max_entropy", **choice),
    }
    for kind, call in calls.items():
        if row[kind]:
            assert isinstance(call(), pd.DataFrame | cc.Solution)
        else:
            with pytest.raises(cc.InputError, match=r"cannot solve .* These can: "):
                call()


@pytest.mark.parametrize(("backend", "solver"), pairings("squares")[1:])  # the first is the default
def test_least_squares_agrees_on_a_thousand_cells(backend, solver):
    model, options = random_model((60, 40), 0.4), {"method": "least_squares", "prior": "loglinear"}
    close(
        filled(model.solve(**options, backend=backend, solver=solver)),
        filled(model.solve(**options)),
    )


@pytest.mark.parametrize(
    ("method", "backend", "solver"),
    [("least_squares", *pair) for pair in pairings("squares")[1:]]
    + [
        ("cross_entropy", *pair) for pair in pairings("entropy")[1:] if pair[1] != "scs"
    ],  # too slow
)
def test_estimates_agree_on_a_published_table(data, method, backend, solver):
    model = cc.Model(published.qcew())
    close(
        model.solve(method, prior="loglinear", backend=backend, solver=solver)._cells,
        model.solve(method, prior="loglinear")._cells,
    )


@linear
def test_a_time_limit_holds_for_its_own_call_only(backend, solver):
    model, choice = three_way(), {"backend": backend, "solver": solver}
    model.bounds(model.cube.sum(i=0, j=[1, 2], k=1), time_limit=1e-3, **choice)
    close(model.bounds(**choice)[["lower", "upper"]], three_way().bounds()[["lower", "upper"]])


@pytest.mark.parametrize("backend", ["highs", "cvxpy", "pyomo"])
def test_a_handle_forgets_the_last_time_limit(backend):
    polytope = random_model((12, 10, 8), 0.8)._problem.system.cell_form().polytope
    cost = np.random.default_rng(0).random(polytope.shape[1])
    handle = load_backend(backend).open(Program(polytope, cost), "highs")
    handle.solve(time_limit=0)
    assert handle.solve().status is Status.OPTIMAL


def test_an_iteration_limit_is_no_time_limit(monkeypatch):
    monkeypatch.setitem(OPTIONS, "OSQP", {"max_iter": 1})
    polytope = three_way()._problem.system.cell_form().polytope
    handle = load_backend("cvxpy").open(Program(polytope, np.ones(polytope.shape[1])), "osqp")
    assert handle.solve(time_limit=1e6).status is Status.FAILED
