"""The options of solve, and what a solution tells."""

import pickle

import cvxpy as cp
import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from hypothesis import given
from scipy.optimize import minimize

import constraintcube as cc
from benchmarks import published
from constraintcube.solving import engine
from constraintcube.solving.program import Result, Status
from tests.random_tables import seeds
from tests.tables_by_hand import by_k, close, filled, line, on_cells, paper, two_way

NAN = np.nan


@given(seed=seeds)
def test_normalised_entropy_matches_a_general_optimiser(seed):
    random = np.random.default_rng(seed)
    truth, prior = random.uniform(1, 9, (2, 5))
    rows = np.array([[1, 1, 0, 0, 0], [1, 0, 1, 1, 0], [0, 1, 0, 1, 0]])
    cube = line([NAN] * 5)
    model = cc.Model(cube)
    for row in rows:
        model.add(cube.sum(weights=by_k(*row)) == row @ truth)
    ours = filled(model.solve("cross_entropy", prior=by_k(*prior), normalize=True))

    def distance(x):
        return x @ np.log(x / x.sum() / prior) / x.sum()

    held = {"type": "eq", "fun": lambda x: rows @ (x - truth)}
    best = minimize(distance, truth, bounds=[(1e-9, None)] * 5, constraints=held, tol=1e-14)
    close(ours, best.x, 1e-4)


@pytest.mark.parametrize(
    ("constraint", "message"),
    [
        (lambda cube: cube.sum() <= 10, "scale of the answer free"),
        (lambda cube: cube.sum(k="a") == 2 * cube.sum(k="b"), "scale of the answer free"),
        (lambda cube: cube.sum(k="a") - cube.sum(k="b") == 1, "grow without limit"),
    ],
)
def test_shares_with_no_best_value_are_refused(constraint, message):
    cube = line([NAN, NAN])
    with pytest.raises(cc.InputError, match=message):
        cc.Model(cube).add(constraint(cube)).solve("max_entropy")


def test_negative_cells_keep_their_sign_as_in_gras():
    prior = np.array([[7.0, 3, -3], [2, 9, 1], [-2, 4, 2]])
    model = two_way(np.full((3, 3), NAN), [9, 14, 2], [8, 18, -1], lower=None)
    cells = filled(model.solve("cross_entropy", prior=on_cells(model, prior))).reshape(3, 3)
    close([cells.sum(axis=1), cells.sum(axis=0)], [[9, 14, 2], [8, 18, -1]], 1e-9)
    # GRAS: positive cells are scaled by r_i s_j, and negative ones by its inverse.
    factors = np.log(cells / prior) * np.sign(prior)
    close(factors - factors[:, :1] - factors[:1] + factors[0, 0], np.zeros((3, 3)), 1e-8)


def test_entropy_refuses_totals_that_need_other_signs():
    cube = line([NAN, NAN], lower=None)
    with pytest.raises(cc.InputError, match="keeps the sign"):
        cc.Model(cube).add(cube.sum() == -3).solve("cross_entropy", prior=by_k(1, 2))


def test_reconciling_without_limits_is_the_pseudo_inverse():
    random = np.random.default_rng(0)
    matrix, targets = random.integers(0, 2, (7, 3)), random.normal(0, 10, 7)
    matrix = np.c_[matrix, matrix[:, 0]]
    cube = line([NAN] * 4, lower=None)
    model = cc.Model(cube)
    for row, target in zip(matrix, targets, strict=True):
        model.add(cube.sum(weights=by_k(*row)) == target)
    close(filled(model.solve("least_squares", reconcile=True)), np.linalg.pinv(matrix) @ targets)


@pytest.mark.parametrize("method", ["least_squares", "max_entropy", "cross_entropy"])
def test_inequalities_averages_and_limits(method):
    cube = line([NAN, NAN, NAN, NAN, 10], upper=40)
    model = cc.Model(cube).add(cube.avg() == 22).add(cube.cells(k="a").between(0, 5))
    model.add(cube.sum(k="b") >= 0.35 * cube.sum()).add(cube.max(k=["c"]) <= 20)
    close(filled(model.solve(method)), [5, 38.5, 20, 36.5, 10])


def test_a_tolerance_is_used_only_as_far_as_needed():
    cube = line([NAN, NAN])
    model = cc.Model(cube).add(cube.sum() == 10, tolerance=2).add(cube.sum() == 13, tolerance=2)
    solution = model.solve("least_squares")
    close(filled(solution), [5.75, 5.75])
    assert solution.violations.empty
    assert model.bounds(cube.sum()) == (11, 12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "entropy"}, "no method 'entropy'. Did you mean"),
        ({"reconcile": "fewer"}, "Did you mean 'fewest'"),
        ({"backend": "cvxpi"}, "Did you mean 'cvxpy'"),
        ({"solver": "clarabell"}, "Did you mean 'clarabel'"),
        ({"prior": "last_year"}, "neither a column"),
        ({"method": "max_entropy", "prior": "mean"}, "takes no prior"),
        ({"scale": "prior"}, "goes with least_squares"),
        ({"time_limit": -1}, "number of seconds"),
        ({"executor": 4}, "executor must be"),
    ],
)
def test_bad_options_say_what_is_allowed(options, message):
    with pytest.raises(cc.InputError, match=message):
        paper().solve(**options)


def test_a_solver_alone_picks_its_backend():
    assert paper().solve("least_squares", solver="SCS").info.backend == "cvxpy"


@pytest.mark.parametrize("point", [[1, 1, 1], [1, 4, 2]], ids=["infeasible", "not optimal"])
def test_a_wrong_answer_never_leaves(monkeypatch, point):
    wrong = Result(Status.OPTIMAL, np.array(point, dtype=float), np.zeros(2))
    monkeypatch.setattr(engine.Session, "attempt", lambda *_, **__: wrong)
    monkeypatch.setattr(
        "constraintcube.solving.minimise.feasible_point", lambda *_: np.array([1.0, 4, 2])
    )
    with pytest.raises(cc.SolverError, match="native/newton failed on least squares"):
        paper().solve("least_squares")


def test_an_output_name_never_overwrites_a_column():
    frame = pd.DataFrame({"lower": ["a", "b"], "v": [1, NAN], "imputed": ["x", "y"]})
    model = cc.Model(cube := cc.Cube(frame, "lower", "v")).add(cube.sum() == 3)
    table = model.solve().with_bounds()
    assert table.columns.tolist() == [*frame, "imputed_", "lower_", "upper", "tight"]
    assert table["imputed"].tolist() == ["x", "y"]


def test_a_solution_outlives_changes_to_its_model_and_pickles():
    model = paper()
    solution = model.solve("least_squares")
    model.add(model.cube.sum() == 7)
    close(solution.with_bounds()["upper"], [3, 5, 3])
    close(filled(pickle.loads(pickle.dumps(model)).solve()), [1, 4, 2])
    close(filled(pickle.loads(pickle.dumps(solution))), filled(solution))


def test_results_convert_to_xarray():
    array = two_way([[NAN, 1], [2, NAN]], [4, 9], [5, 8]).solve().to_xarray()
    assert array.sel(row="r1", column="c1") == 7


def test_a_cvxpy_export_can_be_extended_and_read_back():
    model = paper()
    export = model.to_cvxpy("least_squares")
    with pytest.raises(cc.InputError, match="The exported problem has no solution"):
        export.solution()
    export.problem.solve()
    close(filled(export.solution()), [8 / 3, 7 / 3, 1 / 3], 1e-4)
    more = export.expression(model.cube.sum(k="c") * 2 + 1) >= 3
    cp.Problem(export.problem.objective, [*export.problem.constraints, more]).solve()
    close(filled(export.solution()), [2, 3, 1], 1e-4)


def test_an_exported_normalised_form_has_the_same_optimum():
    export = paper().to_cvxpy("max_entropy")
    export.problem.solve()
    close(filled(export.solution()), [1.76839, 3.23161, 1.23161], 1e-3)


def test_a_pyomo_export_can_be_extended_and_read_back():
    from pyomo.contrib.solver.common.factory import SolverFactory

    model = paper()
    export = model.to_pyomo("least_squares")
    export.problem.more = pyo.Constraint(expr=export.expression(model.cube.sum(k="c")) >= 1)
    SolverFactory("highs").solve(export.problem, solver_options={"output_flag": False})
    close(filled(export.solution()), [2, 3, 1], 1e-4)


def test_an_export_with_nothing_left_to_choose_still_solves():
    cube = line([NAN, 2])
    export = cc.Model(cube).add(cube.sum() == 5).to_cvxpy()
    export.problem.solve()
    assert export.expression(cube.sum(k="a")).value == 3
    assert filled(export.solution()).tolist() == [3, 2]


@pytest.mark.parametrize("measure", ["month3_emplvl", "total_qtrly_wages"])
def test_qcew_is_filled_additively_in_whole_numbers(data, measure):
    table = cc.Model(published.qcew(measure, integer=True)).solve(prior="loglinear").with_bounds()
    hidden = table[table["imputed"]]
    assert hidden[measure].between(hidden["lower"], hidden["upper"]).all()
    assert table[measure].dtype == np.int64
    is_state = table["area_fips"] == "10000"
    keys = ["own_code", "industry_code"]
    counties = table[~is_state].groupby(keys)[measure].sum()
    state = table[is_state].set_index(keys)[measure]
    assert (state[counties.index] == counties).all()


def test_a_soft_total_gives_way_to_whole_numbers():
    cube = line([NAN] * 3, integer=True)
    solution = cc.Model(cube).add(cube.avg() == 3.5, priority="weak").solve()
    assert solution.table["v"].sum() in (10, 11)
    assert len(solution.violations) == 1


def test_whole_numbers_are_found_far_from_the_estimate():
    cube = line([NAN] * 2, integer=True)
    assert filled(cc.Model(cube).add(cube.sum(weights=by_k(7, 11)) == 63).solve()).tolist() == [
        9,
        0,
    ]


def test_a_negative_prior_needs_cells_that_may_be_negative():
    with pytest.raises(cc.InputError, match=r"prior is negative for v\[k=b\]"):
        paper().solve(prior=by_k(1, -1, 1))


@pytest.mark.parametrize("unit", [1e-12, 1e20])
def test_the_unit_of_the_measure_changes_nothing(unit):
    rows, columns = np.array([4, 6]) * unit, np.array([5, 4, 2]) * unit
    solution = two_way(np.full((2, 3), NAN), rows, columns).solve(reconcile=True)
    close(np.abs(solution.violations["residual"]) / unit, [0.2] * 5)
