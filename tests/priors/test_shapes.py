"""The default against the priors that an analyst would write, on holes of each shape."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import constraintcube as cc
from benchmarks import cubes, shapes
from constraintcube.priors import design
from constraintcube.priors.features import reverse_flows
from constraintcube.priors.holdout import find_shapes
from constraintcube.priors.observed import with_absent_zeros
from constraintcube.priors.time_axis import find_time
from tests.priors.tables import holes


def timetable(days=63, dates=None):
    """Routes that fly on weekdays of their own. Most pairs of carrier and city are never flown."""
    rng = np.random.default_rng(0)
    rates = rng.gamma(2, 20, (4, 8)) * (rng.random((4, 8)) < 0.5) * rng.uniform(0.2, 1, (7, 4, 8))
    dates = pd.date_range("2026-01-01", periods=days) if dates is None else dates
    labels = {"date": dates, "carrier": list("ABCD"), "city": range(8)}
    frame = pd.MultiIndex.from_product(labels.values(), names=labels).to_frame(index=False)
    frame["month"] = frame.date.dt.month
    frame["flights"] = rng.poisson(rates[dates.day_of_week]).ravel()
    levels = {"date": ["month"], "carrier": [], "city": []}
    return shapes.Panel(cubes.Table("timetable", frame, levels), "date", 7)


def error(panel, hidden, **options):
    estimate = cubes.filled(panel.model(hidden).solve(**options))
    return cubes.weighted_error(estimate[hidden], panel.table.truth[hidden])


@pytest.mark.parametrize(
    ("shape", "most"), [("middle", 0.7), ("last", 0.7), ("block", 0.7), ("mixture", 1)]
)
def test_it_beats_the_best_simple_prior(shape, most):
    panel = timetable()
    hidden = panel.hidden(shape, 0)
    best = min(error(panel, hidden, prior=each) for each in panel.simple_priors(hidden).values())
    assert error(panel, hidden) < most * best


@pytest.mark.parametrize("name", ["own mean", "interpolation"])
def test_the_priors_of_a_series_are_those_of_pandas(name):
    panel = timetable()
    hidden = panel.hidden("block", 0) | holes(len(panel.table.frame), 0.1)
    expected = error(panel, hidden, prior=panel.simple_priors(hidden)[name])
    assert error(panel, hidden, prior=name.replace(" ", "_")) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("zeros", ["written", "absent"])
def test_a_lost_week_puts_nothing_on_routes_never_flown(zeros):
    panel = timetable()
    frame = panel.table.frame.assign(lost=panel.hidden("middle", 0))
    frame["never"] = frame.groupby(panel.others).flights.transform("sum") == 0
    rows = frame if zeros == "written" else frame[frame.lost | (frame.flights > 0)]
    cube = cc.Cube(rows, ["date", *panel.others], "flights", hide="lost", absent="zero")
    totals = [cube.sum(by=dim) == frame.groupby(dim).flights.sum() for dim in panel.others]
    filled = cc.Model(cube).add(totals).solve().table.query("lost")
    assert filled.flights[filled.never].sum() < 0.005 * filled.flights.sum()
    assert cubes.weighted_error(filled.flights, frame.flights[filled.index]) < 0.2


def test_a_lost_series_that_began_late_is_not_taken_for_one_of_zeros():
    frame = timetable().table.frame.query("carrier == 'A' and (city != 1 or month > 1)")
    frame = frame.assign(flights=frame.flights + 1, lost=frame.city == 1)
    cube = cc.Model(
        cc.Cube(frame, ["date", "city"], "flights", hide="lost", absent="zero")
    )._problem.cube
    assert with_absent_zeros(design.Layout.of(cube), cube.missing).cells == len(frame)


def test_a_long_table_is_cut_to_the_periods_around_its_holes(monkeypatch):
    panel = timetable(200)
    hidden = panel.hidden("middle", 0)
    whole = error(panel, hidden)
    monkeypatch.setattr(design, "CONFIG", replace(design.CONFIG, neighbourhood=2000))
    cube = panel.model(hidden)._problem.cube
    cells, _ = design.Layout.of(cube).around(cube.missing)
    assert len(cells) <= 2000
    assert cube.missing[cells].sum() == hidden.sum()
    assert error(panel, hidden) < 1.15 * whole


def test_periods_of_which_a_few_cells_are_left():
    panel = timetable(6)
    hidden = panel.table.frame.date.dt.day.isin([3, 4]).to_numpy(copy=True)
    hidden[[64 + 1, 96 + 1]] = False
    assert error(panel, hidden) < error(panel, hidden, prior="loglinear")


def test_cells_are_held_out_in_runs_as_long_as_the_real_ones():
    panel = timetable()
    cube = panel.model(panel.hidden("middle", 0))._problem.cube
    (shape,) = find_shapes(design.Layout.of(cube), cube.missing)
    assert set(shape.groups.sums()) == {7 * 32}


@pytest.mark.parametrize(
    ("labels", "period"),
    [
        (pd.bdate_range("2026-01-01", periods=40), 5),
        (pd.date_range("2026-01-01", periods=72, freq="h"), 24),
        (pd.period_range("2020-01", periods=30, freq="M").astype(str), 12),
        (pd.period_range("2020Q1", periods=9, freq="Q").astype(str), 4),
        (pd.date_range("2000-01-01", periods=9, freq="YS"), None),
        (range(70), 7),
    ],
)
def test_seasons_come_from_the_calendar_or_else_from_the_values(labels, period):
    index = pd.MultiIndex.from_product([list("abcd"), labels], names=["shop", "when"])
    values = np.outer([1, 10, 100, 1000], 1 + np.arange(len(labels)) % 7).ravel()
    frame = pd.Series(1.0 * values, index, name="y").reset_index()
    time = find_time(cc.Model(cc.Cube(frame, ["shop", "when"], "y"))._problem.cube)
    assert time.dimension.name == "when"
    assert period == (None if time.seasons is None else time.seasons.max() + 1)


@pytest.mark.parametrize("symmetric", [False, True])
def test_numbered_dimensions_are_origin_and_destination_only_if_the_values_say_so(symmetric):
    logs = np.random.default_rng(0).normal(size=(20, 20))
    logs = logs + symmetric * logs.T
    layout = design.Layout.of(
        cc.Model(cc.Cube.from_array(np.exp(logs), dims=["a", "b"]))._problem.cube
    )
    assert (reverse_flows(layout, logs.ravel(), np.full(400, True)) is not None) == symmetric
