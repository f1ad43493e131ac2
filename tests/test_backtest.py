import numpy as np
import pandas as pd
import pytest

import constraintcube as cc
from constraintcube.backtesting.run import scores
from constraintcube.sampling.trials import Hider
from tests.priors.tables import holes, interacting, long, model_of, trends


@pytest.fixture(scope="module")
def tested():
    truth = interacting((14, 12, 10))
    hidden = holes(truth.shape)
    model = model_of(truth, hidden)
    return model, truth[hidden], cc.backtest(model, repeats=4)


def with_subtotals(seed=0):
    """Products in groups of one to three, by place. Small figures are hidden at every level."""
    truth = np.rint(trends(24, 12, seed))
    frame, dims = long(truth)
    parent = {f"a{at}": f"g{group}" for at, group in enumerate(np.repeat(range(12), [1, 2, 3] * 4))}
    groups = frame.assign(a=frame.a.map(parent)).groupby(dims, as_index=False).y.sum()
    totals = frame.groupby("b", as_index=False).y.sum().assign(a="all")
    frame = pd.concat([frame, groups, totals], ignore_index=True)
    frame["secret"] = holes(len(frame), 0.35, seed) & (frame.a != "all")
    options = {"hierarchies": {"a": parent}, "total_labels": {"a": "all"}, "hide": "secret"}
    return cc.Model(cc.Cube(frame, dims, "y", **options)), frame.y[frame.secret].to_numpy()


def coverage(ranges, truth):
    return ((ranges.lower <= truth) & (truth <= ranges.upper)).mean()


def test_the_three_measures():
    found = scores(np.array([3.0, 1, 6]), np.array([2.0, 0, 8]))
    assert found == pytest.approx({"weighted_error": 0.4, "rerr": 0.375, "sse": 2})


def test_the_ranking_runs_from_the_learned_prior_to_mean_substitution(tested):
    table = tested[2].table
    assert list(table.columns) == ["candidate", "weighted_error", "rerr", "sse", "note"]
    assert table.candidate.iloc[[0, -1]].tolist() == ["auto", "mean substitution"]
    assert table.weighted_error.is_monotonic_increasing
    assert {"loglinear alone", "max_entropy", "least_squares"} < set(table.candidate)


def test_it_foretells_the_real_error(tested):
    model, truth, found = tested
    real = np.abs(model.solve().table.query("imputed").y - truth).sum() / truth.sum()
    assert found.table.weighted_error[0] == pytest.approx(real, rel=0.25)


def test_the_repr(tested):
    lines = repr(tested[2]).splitlines()
    assert (
        lines[0]
        == f"<Backtest: {tested[2].cells} known cells hidden in 4 rounds; the totals pinned 0>"
    )
    assert lines[1].split() == ["candidate", "weighted_error", "rerr", "sse"]


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_likely_ranges_hold_their_share_of_the_truth(tested, level):
    _, truth, found = tested
    assert coverage(found.likely_ranges(level), truth) == pytest.approx(level, abs=0.06)


def test_likely_ranges_surround_the_estimate_inside_the_guaranteed_ones(tested):
    model, _, found = tested
    likely, sure = found.likely_ranges(), model.bounds()
    assert likely[list("abc")].equals(sure[list("abc")])
    assert likely.estimate.to_numpy() == pytest.approx(model.solve().table.query("imputed").y)
    ends = np.array([sure.lower, likely.lower, likely.estimate, likely.upper, sure.upper])
    assert (np.diff(ends, axis=0) >= 0).all()
    assert (likely.upper - likely.lower).sum() < 0.05 * (sure.upper - sure.lower).sum()


def test_hidden_subtotals_get_likely_ranges_too():
    model, truth = with_subtotals(seed=1)
    likely = cc.backtest(model, candidates={}, repeats=6).likely_ranges()
    loose = (model.bounds().eval("upper - lower") > 0).to_numpy()
    assert likely.a[loose].str.startswith("g").sum() > 10
    assert 0.8 < coverage(likely[loose], truth[loose]) < 0.99
    assert coverage(likely[~loose], truth[~loose]) == 1


def test_a_subtotal_that_repeats_a_newly_hidden_cell_is_hidden_with_it():
    model, _ = with_subtotals()
    problem, figures = Hider(model._problem, model.solve()._cells, 0).draw(0.3)
    truth, is_cell = (
        model._problem.variables.limits.printed[figures],
        figures < problem.system.cells,
    )
    assert np.isin(truth[~is_cell], truth[is_cell]).any()
    assert len(problem.hidden) == len(model._problem.hidden) + len(figures)


def test_trials_favour_small_cells_if_the_real_holes_do():
    truth = trends()
    small = truth < np.median(truth)
    model = model_of(truth, small & holes(truth.shape, 0.5))
    _, figures = Hider(model._problem, truth.ravel(), 0).draw(0.1)
    assert small.ravel()[figures].mean() > 0.75  # a third of the known cells are small


def test_where_the_last_periods_are_missing_the_last_known_ones_are_hidden():
    truth = trends()
    periods = np.broadcast_to(np.arange(20), truth.shape)
    model = model_of(truth, periods >= 18)
    _, figures = Hider(model._problem, truth.ravel(), 0).draw(0.1)
    assert set(periods.ravel()[figures]) == {16, 17}
    found = cc.backtest(model, candidates={})
    assert (found.repeats, found.cells) == (1, 80)


def test_newly_hidden_cells_get_size_classes_like_the_real_ones():
    truth = trends()
    low = 2 ** np.floor(np.log2(truth))
    limits = {"low": low, "high": 2 * low}
    model = model_of(truth, holes(truth.shape), 0, limits, lower="low", upper="high")
    problem, figures = Hider(model._problem, truth.ravel(), 0).draw(0.1)
    borrowed = problem.cube.figures.intervals.lower[figures]
    assert np.mean(borrowed == low.ravel()[figures]) > 0.8


def test_the_seed_decides_and_the_model_is_left_alone():
    model = model_of(trends(8, 6), holes((8, 6)))
    before = model.bounds()
    tables = [cc.backtest(model, repeats=1, seed=seed).table for seed in (0, 0, 1)]
    assert tables[0].equals(tables[1])
    assert not tables[0].equals(tables[2])
    assert model.bounds().equals(before)


def test_a_complete_table_with_a_candidate_of_ones_own():
    truth = trends(10, 6)
    model = model_of(truth, truth < 0, 0, {"last": truth * 1.01})
    found = cc.backtest(model, candidates={"last": {"prior": "last"}}, repeats=2)
    assert found.table.set_index("candidate").rerr["last"] == pytest.approx(0.01)
    assert found.likely_ranges().empty


def test_a_method_that_refuses_is_listed_last_with_its_reason():
    model = model_of(trends(8, 6), holes((8, 6)))
    last = cc.backtest(model, candidates={"x": {"prior": "nope"}}, repeats=1).table.iloc[-1]
    assert np.isnan(last.weighted_error)
    assert last.note.startswith("prior='nope' is neither a column")


@pytest.mark.parametrize(
    "options", [{"integer": True}, {"rounding": 1}, {"lower": None}, {"duplicates": "sum"}]
)
def test_other_kinds_of_cube(options):
    truth = np.rint(trends(20, 10))
    hidden = holes(truth.shape)
    model = model_of(truth, hidden, **options)
    model.add(model.cube.max() <= truth.max())
    found = cc.backtest(model, candidates={}, repeats=4)
    assert found.table.candidate[0] == "auto"
    assert coverage(found.likely_ranges(), truth[hidden]) > 0.75


def test_conflicts_raise_unless_reconciled():
    model = model_of(trends(12, 8), holes((12, 8), 0.4))
    model.add(model.cube.sum() == 1.001 * trends(12, 8).sum())
    with pytest.raises(cc.ConflictError):
        cc.backtest(model)
    likely = cc.backtest(model, candidates={}, repeats=3, reconcile=True).likely_ranges(0.5)
    assert likely.estimate.between(likely.lower, likely.upper).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"share": 10}, "share is between 0 and 1, such as 0.1, not 10"),
        ({"repeats": 0}, "repeats is a whole number from 1 up, not 0"),
        ({"seed": None}, "seed is a whole number from 0 up, not None"),
        ({"candidates": ["mean"]}, "candidates is a dict from names to arguments"),
        ({"candidates": {"auto": {}}}, "'auto' is always tried"),
        ({"candidates": {"x": {"prio": "mean"}}}, "cannot set 'prio'. Did you mean 'prior'"),
    ],
)
def test_bad_options(tested, options, message):
    with pytest.raises(cc.InputError, match=message):
        cc.backtest(tested[0], **options)


def test_too_little_to_go_on(tested):
    truth = trends(4, 4)
    with pytest.raises(cc.InputError, match="hides known cells, and y has none"):
        cc.backtest(model_of(truth, truth > 0))
    with pytest.raises(cc.InputError, match="level is a share between 0 and 1"):
        tested[2].likely_ranges(90)
    with pytest.raises(cc.InputError, match=r"Ranges at level 0\.9999 need 9,999 hidden cells"):
        tested[2].likely_ranges(0.9999)
