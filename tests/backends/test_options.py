"""``solver_options`` reach the solver, on every backend."""

import pytest

import constraintcube as cc
from tests.backends.test_agreement import three_way
from tests.tables_by_hand import close, filled, pairings, paper

# For each solver, options that stop it at once.
STOPPING = {
    ("native", "newton"): {"max_iterations": 1, "method": "newton"},
    ("highs", "highs"): {"qp_iteration_limit": 1},
    ("cvxpy", "clarabel"): {"max_iter": 1},
    ("cvxpy", "highs"): {"qp_iteration_limit": 1},
    ("cvxpy", "osqp"): {"max_iter": 1, "polishing": False},
    ("cvxpy", "scs"): {"max_iters": 1},
    ("pyomo", "highs"): {"qp_iteration_limit": 1},
    ("pyomo", "pounce"): {"max_iter": 1},
}


@pytest.mark.parametrize(("backend", "solver"), STOPPING)
def test_an_iteration_limit_stops_the_solver_for_that_call(backend, solver):
    model, choice = three_way(), {"backend": backend, "solver": solver}
    with pytest.raises(cc.SolverError, match=f"{backend}/{solver} failed"):
        model.solve("least_squares", solver_options=STOPPING[backend, solver], **choice)
    assert model.solve("least_squares", **choice).info.residual < 1e-12


@pytest.mark.parametrize(("backend", "solver"), pairings("squares"))
def test_an_unknown_option_is_refused(backend, solver):
    with pytest.raises(cc.InputError, match=rf"{backend}/{solver} refuses .*: .*no_such"):
        paper().solve(
            "least_squares", backend=backend, solver=solver, solver_options={"no_such": 1}
        )


@pytest.mark.parametrize(("backend", "solver"), STOPPING)
def test_a_value_of_the_wrong_type_is_refused(backend, solver):
    options = {next(iter(STOPPING[backend, solver])): "many"}
    with pytest.raises(cc.InputError, match=f"{backend}/{solver} refuses"):
        paper().solve("least_squares", backend=backend, solver=solver, solver_options=options)


@pytest.mark.parametrize(("backend", "solver"), pairings("linear"))
def test_ranges_refuse_a_bad_option_even_if_they_need_no_lp(backend, solver):
    with pytest.raises(cc.InputError, match="refuses"):
        paper().bounds(backend=backend, solver=solver, solver_options={"no_such": 1})


def test_options_reach_the_lps_of_ranges(capfd):
    model = three_way()
    query = model.cube.sum(i=[0, 1], j=[1, 2], k=1)
    found = model.bounds(query, solver_options={"output_flag": True, "solver": "simplex"})
    assert capfd.readouterr().out.count("Model status") > 1
    assert found.tight


@pytest.mark.parametrize("method", ["newton", "interior"])
def test_the_native_methods_agree(method):
    solution = paper().solve("max_entropy", solver_options={"method": method})
    close(filled(solution), [1.76839, 3.23161, 1.23161])


def test_options_are_a_dict_and_a_slip_is_named():
    with pytest.raises(cc.InputError, match="must be a dict"):
        paper().solve(solver_options="verbose")
    with pytest.raises(cc.InputError, match="Did you mean 'max_iterations'"):
        paper().solve(solver_options={"max_iter": 5})
    with pytest.raises(cc.InputError, match="Did you mean 'presolve'"):
        paper().bounds(solver_options={"presolv": "off"})
