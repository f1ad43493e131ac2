"""Tables that withhold subtotals are filled by one model of all their published figures."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import constraintcube as cc
from benchmarks import accuracy, published
from constraintcube.priors import select
from constraintcube.priors.design import Layout
from constraintcube.priors.gaussian import solve_roughly
from constraintcube.priors.nesting import Nesting
from tests.priors.tables import holes, long, trends

GROUP = 4  # labels of the first dimension under each parent


def with_subtotals(truth, sizes=1.0):
    """The cells, with groups and a total in the first dimension, and a total in the second."""
    cells, dims = long(truth, n=sizes)
    parents = {f"a{at}": f"g{at // GROUP}" for at in range(len(truth))}
    ways = product([cells.a, cells.a.map(parents), "all"], [cells.b, "all"])
    sums = [cells.assign(a=a, b=b).groupby(dims, as_index=False).sum() for a, b in ways]
    tree = parents | dict.fromkeys(parents.values(), "all")
    options = {"dims": dims, "hierarchies": {"a": tree}, "total_labels": {"b": "all"}}
    return pd.concat(sums, ignore_index=True), options


def model_without(frame, hidden, options, **more):
    return cc.Model(cc.Cube(frame.assign(y=frame.y.mask(hidden)), measure="y", **options, **more))


def error_ratio(model, frame, scored):
    found = [model.solve(prior=prior).table.y for prior in ("auto", "loglinear")]
    errors = [(each - frame.y)[scored].abs().sum() for each in found]
    return errors[0] / errors[1]


def quarterly(seed=0):
    """Industries by areas by quarters: each series has its own level, and hardly moves."""
    rng = np.random.default_rng(seed)
    return np.exp(rng.normal(4, 1, (40, 4, 1)) + rng.normal(0, 0.02, (40, 4, 4)))


def suppressed(seed=0):
    """Most series are withheld throughout, and half of the subtotals quarter by quarter."""
    truth = quarterly(seed)
    frame, options = with_subtotals(truth)
    lost = np.broadcast_to(holes((40, 4, 1), 0.7, seed), truth.shape)
    cells = long(lost)[0].merge(frame, on=options["dims"], how="right").y_x
    subtotals = cells.isna() & holes(len(frame), 0.5, seed)
    return frame, cells.eq(True) | subtotals, subtotals, options


@pytest.fixture
def fits(monkeypatch):
    """A list that gains an entry whenever the mixed model is fitted."""
    calls, fit = [], select.fit_mixed_model
    monkeypatch.setattr(select, "fit_mixed_model", lambda *given: calls.append(1) or fit(*given))
    return calls


def test_a_subtotal_informs_other_periods_though_no_cell_beneath_it_is_known():
    frame, hidden, subtotals, options = suppressed(1)
    assert error_ratio(model_without(frame, hidden, options), frame, subtotals) < 0.06


def test_cells_of_few_units_take_what_the_totals_leave_over(fits):
    rng = np.random.default_rng(0)
    sizes = rng.choice([1.0, 3.0, 60.0], (120, 6))
    rates = np.exp(rng.normal(2, 1, (30, 1, 6))).repeat(GROUP, axis=1).reshape(sizes.shape)
    frame, options = with_subtotals(rates * rng.gamma(2 * sizes, 0.5), sizes)
    hidden = holes(len(frame), 0.5)
    assert error_ratio(model_without(frame, hidden, options, size="n"), frame, hidden) < 0.5
    assert fits


def test_ranges_of_withheld_figures_inform_other_periods(fits):
    frame, hidden, _, options = suppressed()
    flagged = hidden & (frame.c == "c0")
    ends = np.where(flagged, [frame.y * 0.9, frame.y * 1.1], [[0], [np.inf]])
    told = model_without(frame.assign(l=ends[0], u=ends[1]), hidden, options, lower="l", upper="u")
    assert error_ratio(told, frame, hidden & ~flagged) < 0.1
    assert fits


def test_it_depends_on_neither_the_order_of_the_rows_nor_the_unit():
    frame, hidden, _, options = suppressed()
    first = model_without(frame, hidden, options).solve().table.y
    other = frame.assign(y=frame.y * 2**20).sample(frac=1, random_state=0)
    again = model_without(other, hidden, options).solve().table.y.sort_index() / 2**20
    assert (again - first).abs().sum() < 0.005 * first[hidden].sum()


def test_added_constraints_of_any_form_still_hold(fits):
    frame, hidden, _, options = suppressed()
    model, cells = model_without(frame, hidden, options), quarterly()
    gap = model.cube.sum(a="a0") - 2 * model.cube.sum(a="a5")
    model.add(gap == cells[0].sum() - 2 * cells[5].sum())
    model.add(model.cube.avg(a="a9") <= 1.01 * cells[9].mean())
    assert model.solve().value(gap) == pytest.approx(cells[0].sum() - 2 * cells[5].sum())
    assert fits


@pytest.mark.parametrize(
    "truth",
    [
        pytest.param(trends(), id="long series"),
        pytest.param(np.outer(np.arange(1.0, 41), np.arange(2.0, 12)), id="main effects"),
        pytest.param(quarterly() - 20, id="negative cells"),
        pytest.param(quarterly()[:4], id="few figures"),
    ],
)
def test_other_models_keep_the_tables_that_they_suit(truth, fits):
    frame, options = with_subtotals(truth)
    lower = None if truth.min() < 0 else 0
    model_without(frame, holes(len(frame), 0.6), options, lower=lower).solve()
    assert not fits


def test_nested_sums_are_those_over_each_groups_members():
    frame, options = with_subtotals(quarterly())
    cube, rng = model_without(frame, frame.y < 0, options).cube, np.random.default_rng(0)
    cells = np.flatnonzero(holes(cube._data.cell_count, 0.4))
    nesting, layout = Nesting(Layout.of(cube._data), cells), Layout.of(cube._data)
    values = rng.random(len(cells))
    sums = nesting.over_cells(values)
    for depths, groups in zip(nesting.depths, nesting.groups, strict=True):
        keys = [each[d - 1][cells] for each, d in zip(layout.columns, depths, strict=True) if d]
        expected = pd.Series(values).groupby([0 * cells, *keys]).sum()
        assert np.sort(sums[groups]) == pytest.approx(np.sort(expected))
    assert nesting.over_groups(sums) == pytest.approx(nesting.members @ sums)


def test_more_steps_of_minres_never_leave_a_larger_residual():
    rng = np.random.default_rng(0)
    roots, target = rng.normal(size=(60, 60)), rng.normal(size=60)
    matrix = roots @ roots.T + 0.01 * np.eye(60)
    tries = [solve_roughly(matrix.dot, np.ones(60), target, 0 * target, n) for n in range(1, 150)]
    residuals = np.linalg.norm(tries @ matrix - target, axis=1)
    assert (np.diff(residuals[:30]) <= 0).all()
    assert residuals[-1] < 5e-3 * residuals[0]


@pytest.mark.usefixtures("data")
def test_qcew_by_quarter():
    cube, error_of = accuracy.further_hidden(published.qcew(quarter=None), 0.3, seed=0)
    errors = [error_of(cc.Model(cube).solve(prior=prior)) for prior in ("auto", "loglinear")]
    assert errors[0] < 0.25 * errors[1]
