"""Draws meet the constraints, and spread as the truth does."""

import numpy as np
import pandas as pd
import pytest

import constraintcube as cc
from constraintcube.sampling.correlation import VarianceComponents
from tests.priors.tables import holes, long, model_of, trends


@pytest.fixture(scope="module")
def lost_series():
    """Each series has a level of its own, which no total reveals once the series is lost."""
    rng = np.random.default_rng(0)
    logs = rng.normal(4, 0.3, (24, 15, 1)) + rng.normal(0, 0.1, (24, 15, 5))
    truth, hidden = np.exp(logs), np.broadcast_to(holes((24, 15, 1), 0.4), logs.shape)
    model = model_of(truth, hidden)
    return model, truth, hidden, model.sample(59)


def coverage(ranges, truth):
    return ((ranges.lower <= truth) & (truth <= ranges.upper)).mean()


def test_every_draw_meets_the_totals_and_keeps_the_known_cells(lost_series):
    model, truth, hidden, draws = lost_series
    assert np.allclose(draws.value(model.cube.sum(by="a")), truth.sum(axis=(1, 2)), rtol=1e-7)
    last = draws[-1].table.y.to_numpy().reshape(truth.shape)
    assert (last[~hidden] == truth[~hidden]).all()
    assert last.min() >= 0
    assert last.sum(axis=(0, 1)) == pytest.approx(truth.sum(axis=(0, 1)))
    assert draws.value(model.cube.sum(a="a0", b="b1")).iloc[-1] == pytest.approx(last[0, 1].sum())


def test_ranges_hold_their_share_of_cells_and_of_sums_along_a_series(lost_series):
    model, truth, hidden, draws = lost_series
    cells, sums = draws.interval(), draws.interval(model.cube.sum(by=["a", "b"]))
    assert cells[list("abc")].equals(model.bounds(refine=False)[list("abc")])
    assert coverage(cells, truth[hidden]) == pytest.approx(0.9, abs=0.06)
    assert coverage(draws.interval(level=0.5), truth[hidden]) == pytest.approx(0.5, abs=0.1)
    # Independent errors would give these sums ranges under half as wide.
    lost = hidden[..., 0].ravel()
    assert coverage(sums[lost], truth.sum(axis=2).ravel()[lost]) == pytest.approx(0.9, abs=0.07)


def test_a_ratio_with_no_groups_gets_a_pair(lost_series):
    model, _, _, draws = lost_series
    share = model.cube.sum(a="a0", c="c0") / model.cube.sum(a="a0")
    values = np.sort(draws.value(share))
    assert draws.interval(share) == pytest.approx((values[2], values[-3]))  # the 3rd of 59 is 5%
    assert repr(draws) == f"<Draws: 59 draws of {len(draws.interval())} missing cells>"


def test_the_seed_decides_each_draw_however_many_there_are():
    model = model_of(trends(10, 8), holes((10, 8)))
    few, more, other = (
        model.sample(n, seed=s, prior="loglinear") for n, s in [(2, 0), (3, 0), (2, 1)]
    )
    assert [each.table.equals(more[1].table) for each in few] == [False, True]
    assert not other[1].table.equals(more[1].table)


def test_whole_numbers_and_true_zeros():
    rng = np.random.default_rng(0)
    truth = 1.0 * rng.poisson(rng.gamma(3, 5, (40, 1)) * (rng.random((40, 1)) < 0.6), (40, 12))
    hidden = holes(truth.shape)
    model = model_of(truth, hidden, 0, integer=True)
    model.add(model.cube.sum() == truth.sum())
    values = model.sample(10).value(model.cube.sum(by=["a", "b"])).to_numpy()
    assert (values == np.rint(values)).all()
    assert (values.sum(axis=1) == truth.sum()).all()
    never = (hidden & ~truth.any(axis=1, keepdims=True)).ravel()
    assert np.mean(values[:, never] == 0) > 0.95


def test_measures_that_go_missing_together_are_drawn_and_backtested_together():
    rng = np.random.default_rng(0)
    units = rng.gamma(10, 10, (30, 10))
    frame, dims = long(units, revenue=units * rng.normal(5, 0.05, units.shape))
    lost = frame.assign(**frame[["y", "revenue"]].mask(pd.Series(holes(len(frame))), axis=0))
    model = cc.Model(cube := cc.Cube(lost, dims, ["y", "revenue"], size={"revenue": "y"}))
    for measure in cube.measures:
        model.add(cube[measure].sum(by="a") == frame.groupby("a")[measure].sum())
    draws = model.sample(19)
    drawn = [draws.value(cube[measure].sum(by=dims)).to_numpy() for measure in cube.measures]
    assert np.corrcoef([(each - each.mean(axis=0)).ravel() for each in drawn])[0, 1] > 0.8
    found = cc.backtest(model, candidates={}, repeats=1)
    assert found.table.measure.tolist() == ["y"] * 3 + ["revenue"] * 3
    assert list(found.likely_ranges(0.5).columns) == [
        *dims,
        "measure",
        "estimate",
        "lower",
        "upper",
    ]


def test_linked_cubes_agree_in_every_draw():
    one = trends(12, 8)
    other = np.random.default_rng(1).dirichlet([30] * 9, 8).T * one.sum(axis=0)
    first, second = (
        cc.Cube.from_array(np.where(holes(each.shape), np.nan, each), dims=[name, "year"])
        for each, name in ((one, "age"), (other, "region"))
    )
    draws = (
        cc.Model(first, second)
        .add(first.sum(by="year") == second.sum(by="year"))
        .sample(4, prior="loglinear")
    )
    by_age, by_region = (draws.value(cube.sum(by="year")) for cube in (first, second))
    assert np.allclose(by_age, by_region)
    assert by_age.std().max() > 1


def test_a_limit_on_the_spread_of_the_cells_holds_in_every_draw():
    truth = np.random.default_rng(0).uniform(10, 20, (10, 8))
    model = model_of(truth, holes(truth.shape))
    draws = model.add(model.cube.max() <= 2 * model.cube.min()).sample(5, prior="mean")
    assert (draws.value(model.cube.max()) <= 2.000001 * draws.value(model.cube.min())).all()


def test_a_table_that_the_totals_pin_gives_the_same_draw_every_time():
    truth = trends(5, 4)
    model = model_of(truth, truth == truth[0, 0])
    assert model.sample(19).interval().iloc[0, -2:].tolist() == pytest.approx([truth[0, 0]] * 2)


def test_variance_components_recover_known_shares():
    rng = np.random.default_rng(0)
    rows, columns = np.divmod(np.arange(300 * 40), 40)
    errors = rng.normal(0, 0.5**0.5, 300)[rows] + rng.normal(0, 0.5**0.5, len(rows))
    components = VarianceComponents([[rows], [columns]], np.ones(len(rows)))
    found = components.updated(np.zeros(2), components.moments(errors))
    assert found == pytest.approx([0.5, 0], abs=0.05)


def test_bad_input(lost_series, monkeypatch):
    model, truth, _, draws = lost_series
    for call, message in [
        (lambda: model.sample(0), "number of draws is a whole number from 1 up, not 0"),
        (lambda: model.sample(seed=-1), "seed is a whole number from 0 up"),
        (lambda: model_of(truth, truth > 0).sample(), "hides known cells, and y has none"),
        (lambda: draws.interval(level=90), "level is a share between 0 and 1"),
        (lambda: draws.interval(level=0.99), "need 199 draws, and there are 59"),
        (lambda: draws.value("y"), "value takes an expression"),
    ]:
        with pytest.raises(cc.InputError, match=message):
            call()
    monkeypatch.setattr("constraintcube.sampling.draws.MOST_VALUES", 100)
    with pytest.raises(cc.InputError, match="past the limit of 100 values"):
        draws.interval()
