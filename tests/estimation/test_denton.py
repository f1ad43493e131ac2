"""Denton-Cholette benchmarking, against tempdisagg and hand-written programs."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from click.testing import CliRunner
from constraintcube_backends import native

import constraintcube as cc
from constraintcube.cli import main

NAN = np.nan
BACKENDS = ["native", "highs", "cvxpy", "pyomo"]
VARIANTS = {
    "proportional": {"prior": "indicator"},
    "additive": {"prior": "indicator", "criterion": "additive"},
    "no_indicator": {},
}


def by(name, values):
    return pd.Series(values).rename_axis(name)


def panel(indicator, values=NAN, **options):
    """Quarterly series, one in each row of the indicator."""
    indicator = np.atleast_2d(indicator).astype(float)
    series, quarter = np.indices(indicator.shape).reshape(2, -1)
    table = pd.DataFrame({"series": series, "quarter": quarter, "year": quarter // 4})
    table["indicator"] = indicator.ravel()
    for name, given in {"x": values, "cap": options.pop("cap", np.inf)}.items():
        table[name] = np.broadcast_to(given, indicator.shape).ravel().astype(float)
    trees = {"quarter": ["year"]}
    return cc.Cube(table, ["series", "quarter"], "x", hierarchies=trees, upper="cap", **options)


def by_year(values):
    return values @ np.kron(np.eye(values.shape[1] // 4), np.ones((4, 1)))


def benchmarked(cube, truth):
    annual = pd.DataFrame(by_year(truth)).stack().rename_axis(["series", "year"])
    return cc.Model(cube).add(cube.sum(by=["series", "year"]) == annual)


def random_series(seed, count, quarters=12):
    random = np.random.default_rng(seed)
    truth = random.lognormal(4, 1, (count, 1)) * random.lognormal(0, 0.2, (count, quarters))
    return truth, truth * random.lognormal(0, 0.1, truth.shape)


def solved(model, variant="proportional", **options):
    return model.solve("denton", along="quarter", **VARIANTS[variant], **options).table.x.to_numpy()


def by_hand(x, indicator, variant, constraints):
    path = {"proportional": x / indicator * 100, "additive": x - indicator, "no_indicator": x}
    objective = cp.Minimize(cp.sum_squares(cp.diff(path[variant], axis=1)))
    cp.Problem(objective, constraints).solve("CLARABEL", tol_gap_rel=1e-13, tol_gap_abs=1e-13)
    return x.value.ravel()


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("variant", VARIANTS)
def test_swiss_pharma_sales_are_those_of_tempdisagg(data, variant, backend):
    table = pd.read_csv(data / "expected" / "denton_swisspharma.csv").assign(sales=NAN)
    cube = cc.Cube(table, ["year", "quarter"], "sales", lower=None)
    model = cc.Model(cube).add(cube.sum(by="year") == table.groupby("year").annual.first())
    found = model.solve("denton", along=["year", "quarter"], backend=backend, **VARIANTS[variant])
    assert found.table.sales.to_numpy() == pytest.approx(table[variant], abs=1e-6)
    assert found.info.method == "denton"


@pytest.mark.parametrize(
    ("backend", "count"), [*((backend, 3) for backend in BACKENDS), ("native", 40)]
)
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_system_with_known_cells_limits_and_inequalities(backend, count, variant):
    truth, indicator = random_series(count, count)
    truth[0, 4:8] /= 200  # a year so poor that the path would go below zero
    known, cap = np.zeros(truth.shape, dtype=bool), truth.max(axis=1, keepdims=True)
    known[1, [2, 5]] = True
    cube = panel(indicator, np.where(known, truth, NAN), cap=cap)
    model = benchmarked(cube, truth).add(cube.sum(by="quarter") == by("quarter", truth.sum(axis=0)))
    model.add(cube.sum(series=2, quarter=[3, 4]) <= truth[2, 3:5].sum())

    x = cp.Variable(truth.shape, nonneg=True)
    constraints = [by_year(x) == by_year(truth), x.sum(axis=0) == truth.sum(axis=0), x <= cap]
    constraints += [x[known] == truth[known], x[2, 3:5].sum() <= truth[2, 3:5].sum()]
    found = solved(model, variant, backend=backend)
    assert found == pytest.approx(by_hand(x, indicator, variant, constraints), abs=1e-3)
    assert (found == 0).any()


@pytest.mark.parametrize("seed", range(6))
def test_the_active_set_method_needs_no_fallback_where_many_limits_bind(seed, monkeypatch):
    monkeypatch.delattr(native, "interior_point")
    truth, indicator = random_series(seed, 35)
    annual = pd.DataFrame(by_year(truth)).stack().rename_axis(["series", "year"])
    cube = panel(indicator, cap=1.05 * truth)
    sums, model = cube.sum(by=["series", "year"]), cc.Model(cube)
    model.add(sums >= 0.99 * annual).add(sums <= 1.01 * annual)
    model.add(cube.sum(by="quarter") == by("quarter", truth.sum(axis=0)))

    x = cp.Variable(truth.shape, nonneg=True)
    constraints = [x <= 1.05 * truth, x.sum(axis=0) == truth.sum(axis=0)]
    constraints += [cp.abs(by_year(x) / by_year(truth) - 1) <= 0.01]
    best = by_hand(x, indicator, "proportional", constraints)
    roughness = [
        (np.diff(each.reshape(truth.shape) / indicator) ** 2).sum()
        for each in (solved(model), best)
    ]
    assert roughness[0] == pytest.approx(roughness[1], rel=1e-6)


def test_known_cells_alone_interpolate_the_ratio_and_carry_it_on():
    cube = panel([1, 2, 4, 2, 1, 3], [NAN, 20, NAN, NAN, 16, NAN])
    assert solved(cc.Model(cube)) == pytest.approx([10, 20, 48, 28, 16, 48])


def test_the_smoothest_path_across_a_long_gap_is_a_straight_line():
    table = pd.DataFrame({"minute": range(30_000)})
    table["x"] = table.minute.where(table.minute.isin([0, 29_999]))
    found = cc.Model(cc.Cube(table, "minute", "x")).solve("denton").table.x
    assert (found - table.minute).abs().max() < 1e-4


def test_a_known_cell_with_no_indicator_is_stepped_over():
    cube = panel([1, 1, NAN, 0, 1], [10, NAN, 99, 0, 18])
    assert solved(cc.Model(cube)) == pytest.approx([10, 12, 99, 0, 18])


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_series_with_no_benchmark_stays_as_near_its_indicator_as_it_may(backend):
    cube = panel([[1, 2, 3, 4]] * 3)
    model = cc.Model(cube).add(cube.sum(series=0) == 30).add(cube.sum(series=1) >= 20)
    assert solved(model, backend=backend) == pytest.approx(
        np.outer([3, 2, 1], [1, 2, 3, 4]).ravel()
    )


def test_series_that_only_their_sum_constrains_share_it_evenly():
    cube = panel(np.ones((2, 4)))
    model = cc.Model(cube).add(cube.sum(by="quarter") == by("quarter", [4, 8, 6, 2]))
    assert solved(model, "no_indicator") == pytest.approx([2, 4, 3, 1] * 2)


def test_a_limit_on_the_ratio_of_extremes_holds():
    cube = panel([1, 2, 3, 4])
    model = cc.Model(cube).add(cube.sum() == 100).add(cube.max() <= 2 * cube.min())
    x, indicator = cp.Variable((1, 4)), np.array([[1, 2, 3, 4]])
    expected = by_hand(x, indicator, "proportional", [x.sum() == 100, x.max() <= 2 * x.min()])
    assert solved(model) == pytest.approx(expected)


def test_soft_totals_give_way_before_movement_is_considered():
    cube = panel([1, 2, 3, 4])
    model = cc.Model(cube).add(cube.sum() == 20, priority=1).add(cube.sum() == 40, priority=1)
    assert solved(model) == pytest.approx([3, 6, 9, 12])


def test_whole_numbers_meet_the_benchmarks():
    truth, indicator = random_series(0, 3)
    truth = truth.round()
    real = solved(benchmarked(panel(indicator), truth))
    whole = solved(benchmarked(panel(indicator, integer=True), truth))
    assert (whole == whole.round()).all()
    assert np.abs(whole - real).max() < 1
    assert (by_year(whole.reshape(3, -1)) == by_year(truth)).all()


def test_the_order_of_the_rows_changes_nothing():
    truth, indicator = random_series(0, 3)
    cube = panel(indicator)
    table = cube.frame.sample(frac=1, random_state=0)
    shuffled = cc.Cube(table, ["quarter", "series"], "x", hierarchies={"quarter": ["year"]})
    expected = solved(benchmarked(cube, truth))[table.index]
    assert solved(benchmarked(shuffled, truth)) == pytest.approx(expected)


def test_a_measure_with_no_indicator_follows_those_that_have_one():
    table = pd.DataFrame({"quarter": range(4), "orders": [1, 2, 3, 4], "staff": [2, 1, 1, 2]})
    measures = ["revenue", "cost", "margin"]
    cube = cc.Cube(table.assign(**dict.fromkeys(measures, NAN)), "quarter", measures, lower=None)
    revenue, cost, margin = (cube[name] for name in measures)
    model = cc.Model(cube).add(revenue.cells() - cost.cells() == margin.cells())
    model.add(revenue.sum() == 1000)
    found = model.solve("denton", prior={"revenue": "orders", "cost": "staff"}).table
    assert found.revenue.tolist() == pytest.approx([100, 200, 300, 400])
    assert found.margin.tolist() == pytest.approx([98, 199, 299, 398])


def test_a_quarterly_cube_is_benchmarked_to_a_linked_annual_one():
    truth, indicator = random_series(0, 1)
    cube = panel(indicator)
    years = cc.Cube(pd.DataFrame({"year": range(3), "sales": by_year(truth)[0]}), "year", "sales")
    model = cc.Model(cube, years).add(cube.sum(by="year") == years.sum(by="year"))
    found = model.solve("denton", prior={cube: "indicator"}, along="quarter")[cube].table.x
    assert found.to_numpy() == pytest.approx(solved(benchmarked(cube, truth)))


def test_exports_hold_the_same_objective_and_can_be_extended():
    truth, indicator = random_series(0, 2)
    cube = panel(indicator, np.where(np.arange(12) == 1, truth, NAN))
    model, first = benchmarked(cube, truth), cube.sum(quarter=[0, 1])
    options, most = {"prior": "indicator", "along": "quarter"}, 0.8 * truth[:, :2].sum()
    expected = solved(benchmarked(cube, truth).add(first <= most))

    export = model.to_cvxpy("denton", **options)
    limits = [*export.problem.constraints, export.expression(first) <= most]
    cp.Problem(export.problem.objective, limits).solve("CLARABEL")
    assert export.solution().table.x.to_numpy() == pytest.approx(expected, rel=1e-4)

    export = model.to_pyomo("denton", **options)
    export.problem.limit = pyo.Constraint(expr=export.expression(first) <= most)
    pyo.SolverFactory("highs").solve(export.problem)
    assert export.solution().table.x.to_numpy() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("output", ["filled.parquet", "parts/ --part-rows 2 --workers 1"])
def test_the_command_joins_the_years_even_in_a_job_of_parts(output, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = ["2023,1,,1", "2023,2,,1", "2023,All,6,", "2024,1,,1", "2024,2,,1", "2024,All,18,"]
    (tmp_path / "x.csv").write_text("\n".join(["year,half,x,survey", *rows]))
    line = "fill x.csv --dims year,half --measure x --total-label half=All --method denton "
    result = CliRunner().invoke(main, f"{line} --prior survey --along year,half -o {output}")
    assert result.exit_code == 0, result.output
    assert pd.read_parquet(output.split()[0]).x.tolist() == pytest.approx([2, 4, 6, 8, 10, 18])


def test_benchmarks_that_disagree_are_a_conflict():
    truth, indicator = random_series(0, 35)
    cube = panel(indicator)
    across = by("quarter", truth.sum(axis=0) + np.r_[1, 0, 0, 0, -1, np.zeros(7)])
    with pytest.raises(cc.ConflictError):
        solved(benchmarked(cube, truth).add(cube.sum(by="quarter") == across))


@pytest.mark.parametrize("bad", [0, -1])
def test_only_the_additive_criterion_takes_an_indicator_that_is_not_positive(bad):
    cube = panel([1, bad, 3, 4])
    model = cc.Model(cube).add(cube.sum() == 16 + bad)
    with pytest.raises(cc.InputError, match=r"x\[series=0, quarter=1\].*criterion='additive'"):
        solved(model)
    assert solved(model, "additive") == pytest.approx([3, bad + 2, 5, 6])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {},
            "pass along= with one of 'series'.*'quarter'",
        ),
        ({"along": "quater"}, "no dimension.*quarter"),
        ({"along": "year"}, "is a level.*along='quarter'"),
        ({"along": ["quarter", "quarter"]}, "twice"),
        ({"along": "quarter", "criterion": "ratio"}, "no criterion"),
        ({"along": "quarter", "prior": "auto"}, "takes an indicator"),
        ({"along": "quarter", "normalize": True}, "not denton"),
        ({"along": "quarter", "method": "least_squares"}, "go with the method 'denton'"),
    ],
)
def test_bad_options_are_refused_with_the_remedy(options, message):
    with pytest.raises(cc.InputError, match=message):
        cc.Model(panel([1, 2, 3, 4])).solve(**{"method": "denton", **options})


def test_quarters_within_years_must_be_joined():
    table = pd.DataFrame({"year": [1, 1, 2, 2], "half": [1, 2, 1, 2], "x": [1, NAN, NAN, 4]})
    model = cc.Model(cc.Cube(table, ["year", "half"], "x"))
    with pytest.raises(cc.InputError, match=r"along=\['year', 'half'\]"):
        model.solve("denton", along="half")
    assert model.solve("denton", along=["year", "half"]).table.x.tolist() == pytest.approx(
        [1, 2, 3, 4]
    )


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["spring", "summer", "winter"], "labels in order"),
        (["2024-01", "2024-02", "2024-04"], "gap"),
    ],
)
def test_periods_must_be_in_order_and_have_no_gap(labels, message):
    cube = cc.Cube(pd.DataFrame({"period": labels, "x": [1, NAN, 3]}), "period", "x")
    with pytest.raises(cc.InputError, match=message):
        cc.Model(cube).solve("denton")
