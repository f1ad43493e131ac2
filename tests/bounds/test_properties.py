"""Ranges on random hierarchical tables, against the truth and against plain LPs."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

import constraintcube as cc
from tests.random_tables import random_table, rounded, seeds
from tests.tables_by_hand import close


def ends(frame):
    return frame[["lower", "upper"]].to_numpy()


@pytest.mark.parametrize("kind", ["counts", "reals", "negative", "rounded"])
@given(seed=seeds)
def test_ranges_equal_a_plain_lp_per_cell(kind, seed):
    table = random_table(
        seed, values="reals" if kind == "reals" else "counts", negative=kind == "negative"
    )
    options, plain = {}, {}
    if kind == "negative":
        options = plain = {"lower": None}
    if kind == "rounded":
        table, options, plain = rounded(table, 5), {"rounding": 5}, {"reach": 2.5}
    ranges = cc.Model(table.cube(**options)).bounds()
    some = np.random.default_rng(seed).permutation(len(ranges))[:6]
    expected = [table.plain_range(cost, **plain) for cost in table.members[table.hidden][some]]
    close(ends(ranges)[some], np.reshape(expected, (-1, 2)), 1e-6)
    assert ranges["tight"].all()
    truth = table.values[table.hidden]
    assert ((ranges["lower"] <= truth) & (truth <= ranges["upper"])).all()


@pytest.mark.parametrize("values", ["wages", "wild"])
@given(seed=seeds)
def test_the_truth_is_never_cut_out(values, seed):
    table = random_table(seed, values=values)
    model, truth = cc.Model(table.cube()), table.values[table.hidden]
    for options in ({"refine": False}, {"time_limit": 0}, {}):
        ranges = model.bounds(**options)
        assert ((ranges["lower"] <= truth) & (truth <= ranges["upper"])).all()


def weighted(table, cube, weights):
    index = pd.MultiIndex.from_frame(table.frame[table.dims][: len(weights)])
    return cube.sum(weights=pd.Series(weights, index=index))


@given(seed=seeds)
def test_any_linear_query(seed):
    table, random = random_table(seed), np.random.default_rng(seed)
    model = cc.Model(table.cube())
    for _ in range(2):
        weights = random.choice([0, 0, 1, 1, -1, 0.3, 7], len(table.truth))
        found = model.bounds(weighted(table, model.cube, weights) / 3 + 2)
        close(found, np.array(table.plain_range(weights)) / 3 + 2, 1e-6)
        assert found.tight
        rough = model.bounds(weighted(table, model.cube, weights) / 3 + 2, refine=False)
        assert rough.lower <= found.lower + 1e-6
        assert rough.upper >= found.upper - 1e-6


def lp_with(table, cost, rows, limits):
    """Minimise over the cells and one more variable, with extra rows `rows @ (x, t) <= limits`."""
    from scipy.optimize import linprog

    shown = np.pad(table.members[~table.hidden], [(0, 0), (0, 1)])
    printed = table.frame["v"].dropna().to_numpy()
    return linprog(cost, A_ub=rows, b_ub=limits, A_eq=shown, b_eq=printed)


@given(seed=seeds)
def test_the_range_of_a_maximum(seed):
    table = random_table(seed)
    model, count = cc.Model(table.cube()), len(table.truth)
    least = lp_with(
        table, np.eye(count + 1)[-1], np.c_[np.eye(count), -np.ones(count)], np.zeros(count)
    )
    most = max(table.plain_range(cost)[1] for cost in np.eye(count))
    close(model.bounds(model.cube.max()), [least.fun, most], 1e-6)
    assert table.truth.min() in model.bounds(model.cube.min())


@given(seed=seeds)
def test_the_range_of_a_share(seed):
    from scipy.optimize import linprog

    table, random = random_table(seed), np.random.default_rng(seed)
    model, count = cc.Model(table.cube()), len(table.truth)
    top, bottom = random.integers(0, 2, (2, count)).astype(float)
    if not bottom @ table.truth:
        return
    found = model.bounds(weighted(table, model.cube, top) / weighted(table, model.cube, bottom))
    assert top @ table.truth / (bottom @ table.truth) in found
    # Charnes and Cooper: y = x / bottom and t = 1 / bottom make the share linear.
    rows = np.c_[table.members[~table.hidden], -table.frame["v"].dropna().to_numpy()]
    rows, totals = np.vstack([rows, np.append(bottom, 0)]), np.append(np.zeros(len(rows)), 1)
    expected = []
    for sign in (1, -1):
        result = linprog(
            sign * np.append(top, 0), A_eq=rows, b_eq=totals, options={"presolve": False}
        )
        expected.append(sign * (result.fun if result.status == 0 else -np.inf))
    close(found, expected, 1e-6)


@pytest.mark.parametrize("values", ["counts", "wages", "wild"])
@given(seed=seeds)
def test_each_explanation_holds_in_exact_arithmetic(values, seed):
    table = random_table(seed, values=values)
    model = cc.Model(table.cube())
    cell = int(np.argmax(table.hidden[: len(table.truth)]))
    query = model.cube.sum(table.frame[table.dims].iloc[cell].to_dict())
    explanation, found = model.explain(query), model.bounds(query)
    labels = [
        ", ".join(f"{d}={row[d]}" for d in table.dims) for row in table.frame.to_dict("records")
    ]
    for proof, side, end in (
        (explanation.lower, 1, found.lower),
        (explanation.upper, -1, found.upper),
    ):
        if np.isinf(end):
            assert proof.bound == end
            continue
        identity, total = np.zeros(len(table.truth), dtype=object), Fraction()
        for term in proof.terms:
            row = labels.index(term.labels)
            identity += term.factor * table.members[row].astype(int)
            if table.hidden[row]:  # only "a cell is not negative" may be assumed
                assert row < len(table.truth)
                assert side * term.factor > 0
            else:
                total += term.factor * Fraction(table.frame["v"][row])
        assert identity.tolist() == np.eye(len(identity))[cell].tolist()
        assert proof.bound == float(total)
        assert abs(proof.bound - end) <= 1e-9 * table.truth.sum()


@given(seed=seeds)
def test_row_order_and_label_type_change_nothing(seed):
    table = random_table(seed)
    shuffled = table.frame.sample(frac=1, random_state=seed).astype(
        dict.fromkeys(table.dims, "category")
    )
    results = []
    for frame in (table.frame, shuffled):
        solution = cc.Model(table.cube(frame)).solve("cross_entropy", prior="loglinear")
        results.append(solution.with_bounds().sort_index()[["v", "lower", "upper"]])
    close(*results)
