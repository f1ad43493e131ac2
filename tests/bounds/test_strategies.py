"""Flows, projections and LPs each give the ranges of a plain loop, wherever they run."""

import os
import signal
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

import constraintcube as cc
from benchmarks import published
from benchmarks.peers import PlainLP
from benchmarks.random_cubes import random_model
from constraintcube.bounds import batches, network, projection
from constraintcube.bounds.simplex import Simplex
from tests.random_tables import random_table, rounded, seeds
from tests.tables_by_hand import close, filled

ENDS = ["lower", "upper"]


@pytest.fixture(autouse=True)
def _compiled_loops(monkeypatch):
    monkeypatch.setattr(batches, "COMPILED_FROM", 0)


def count_tight(monkeypatch, owner, name):
    """How many objectives one strategy settles, as a list that grows."""
    counts, original = [], getattr(owner, name)

    def counted(*arguments, **options):
        outcome = original(*arguments, **options)
        counts.append(outcome.tight.sum())
        return outcome

    monkeypatch.setattr(owner, name, counted)
    return counts


@pytest.mark.parametrize("values", ["counts", "reals", "wages", "wild", "rounded"])
@given(seed=seeds)
def test_flows_agree_with_lps(values, seed):
    table = random_table(seed, values=values.replace("rounded", "counts"))
    options = {"rounding": 5} if values == "rounded" else {}
    cube = (rounded(table, 5) if options else table).cube(**options)
    by_flows, by_lps = (cc.Model(cube).bounds(backend=name) for name in ("auto", "highs"))
    noise = 1e-6 + 1e-12 * table.truth.sum()
    np.testing.assert_allclose(by_flows[ENDS], by_lps[ENDS], rtol=1e-6, atol=noise)
    truth = table.values[table.hidden]
    assert ((by_flows["lower"] <= truth) & (truth <= by_flows["upper"])).all()


@pytest.mark.parametrize(
    ("shape", "hidden", "owner", "way"),
    [
        ((30, 20), 0.12, network.Network, "minimise"),
        ((12, 9), 0.6, network.Network, "minimise"),
        ((12, 10, 10), 0.4, projection.Projection, "minimise"),
        ((6, 5, 5), 0.6, Simplex, "minimise"),
    ],
)
def test_each_strategy_equals_a_plain_loop(monkeypatch, shape, hidden, owner, way):
    counts, model = count_tight(monkeypatch, owner, way), random_model(shape, hidden)
    ranges = model.bounds()
    close(ranges[ENDS], PlainLP(model).warm_loop(model._problem.hidden)[2], 1e-7)
    assert ranges["tight"].all()
    assert sum(counts) > 0


@pytest.mark.parametrize(("shape", "rounding"), [((9, 8, 7), 5), ((10, 9, 8), 1)])
def test_a_rounded_cube_equals_a_plain_loop(shape, rounding):
    model = random_model(shape, 0.3, rounding=rounding)
    ranges, rough = model.bounds(), random_model(shape, 0.3, rounding=rounding).bounds(time_limit=0)
    narrowed = (ranges[ENDS] != rough[ENDS]).any(axis=1).to_numpy()
    some = np.append(np.flatnonzero(narrowed)[:15], np.flatnonzero(~narrowed)[:15])
    close(ranges[ENDS].iloc[some], PlainLP(model).warm_loop(model._problem.hidden[some])[2], 1e-7)
    assert ranges["tight"].all()
    assert narrowed.any()


@pytest.mark.parametrize("seed", range(4))
def test_a_network_with_a_few_crossing_totals_equals_a_plain_loop(seed):
    model = random_model((30, 20), 0.15, seed)
    truth = model.solve(prior="prior")
    for corner in ({"i": range(4), "j": range(9)}, {"i": range(2, 7), "j": range(5, 12)}):
        total = model.cube.sum({name: list(labels) for name, labels in corner.items()})
        model.add(total == round(truth.value(total)))
    ranges = model.bounds()
    close(ranges[ENDS], PlainLP(model).warm_loop(model._problem.hidden)[2], 1e-7)
    assert ranges["tight"].all()


def test_flows_find_a_conflict_that_propagation_misses():
    model = random_model((30, 20), 0.6)
    model.add(model.cube.sum() == model.bounds(model.cube.sum()).lower + 1)
    with pytest.raises(cc.ConflictError, match="a gap of 1\n"):
        model.bounds()


@pytest.mark.parametrize("backend", ["auto", "highs"])
def test_qcew_equals_the_expected_ranges(data, backend):
    assert_expected(
        cc.Model(published.qcew()).bounds(backend=backend),
        data / "expected" / "qcew_de_2016q1_month3_ranges.csv.gz",
    )


def test_texas_equals_the_expected_ranges(data):
    assert_expected(
        cc.Model(published.texas()).bounds(), data / "expected" / "texas_2006_ranges.csv.gz"
    )


def assert_expected(ranges, path):
    expected = pd.read_csv(path, dtype=str, keep_default_na=False)
    keys = [name for name in expected.columns if name not in ENDS]
    both = expected.merge(ranges.astype(dict.fromkeys(keys, str)), on=keys, suffixes=("_", ""))
    assert len(both) == len(expected) == len(ranges)
    assert (both[ENDS].to_numpy() == both[["lower_", "upper_"]].to_numpy(dtype=float)).all()
    assert ranges["tight"].all()


def test_a_time_limit_leaves_valid_ranges_that_a_later_call_tightens():
    model, exact = random_model((8, 8, 7), 0.4), random_model((8, 8, 7), 0.4).bounds()
    hurried = model.bounds(time_limit=0)
    assert not hurried["tight"].all()
    assert ((hurried["lower"] <= exact["lower"]) & (hurried["upper"] >= exact["upper"])).all()
    close(model.bounds()[ENDS], exact[ENDS], 1e-9)


def test_a_progress_bar_goes_to_stderr(capsys):
    random_model((8, 8, 7), 0.4).bounds(progress=True)
    printed = capsys.readouterr()
    assert ("Ranges" in printed.err, printed.out) == (True, "")


def many_blocks():
    """Forty separate two-way tables."""
    whole = random_model((40, 25, 20), 0.6)
    model, truth = cc.Model(whole.cube), whole.solve(prior="prior")
    for by in (["i", "j"], ["i", "k"]):
        model.add(whole.cube.sum(by=by) == truth.value(whole.cube.sum(by=by)).round())
    return model


def assert_same_on(executor):
    for make in (many_blocks, lambda: random_model((8, 8, 7), 0.4)):
        close(make().bounds(executor=executor)[ENDS], make().bounds()[ENDS], 1e-9)
    model = many_blocks()
    close(*(filled(model.solve(prior="prior", executor=where)) for where in (executor, None)), 1e-8)


def test_any_executor_gives_the_same_answers():
    for pool in (ThreadPoolExecutor(2), ProcessPoolExecutor(1, get_context("spawn"))):
        with pool:
            assert_same_on(pool)


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_answers():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        distributed.LocalCluster(host="127.0.0.1", **options) as cluster,
        cluster.get_client() as client,
    ):
        remote, submitted = client.get_executor(pure=False), []

        class LosesAWorker(Executor):
            def submit(self, *task):
                submitted.append(remote.submit(*task))
                if len(submitted) == 4:
                    os.kill(cluster.workers[0].pid, signal.SIGKILL)
                return submitted[-1]

        close(
            many_blocks().bounds(executor=LosesAWorker())[ENDS], many_blocks().bounds()[ENDS], 1e-9
        )
        assert len(submitted) > 4
        assert_same_on(client)
