"""Figures with a few decimals are whole numbers of their last place."""

import numpy as np
import pandas as pd
import pytest

import constraintcube as cc
from constraintcube.linear.decimals import in_last_places

NAN = np.nan


def lines(*rows, **options):
    """One independent sum for each row, whose last figure is the total."""
    records = [
        (at, "all" if place == len(row) - 1 else f"k{place}", value)
        for at, row in enumerate(rows)
        for place, value in enumerate(row)
    ]
    frame = pd.DataFrame(records, columns=["line", "k", "v"])
    return cc.Model(cc.Cube(frame, ["line", "k"], "v", total_labels={"k": "all"}, **options))


def test_each_block_has_its_own_scale():
    model = lines([4.5, NAN, 7.5], [0.07, NAN, 1.1], [1 / 3, NAN, 1.0], [1e12, NAN, 1e12 + 1])
    polytope, scale = in_last_places(model._problem.system)
    assert scale[model._problem.hidden].tolist() == [10, 100, 1, 1]
    assert np.count_nonzero(polytope.error) == 1


@pytest.mark.parametrize("seed", range(3))
def test_arbitrary_reals_do_not_pass_for_decimals(seed):
    parts = 10 ** np.random.default_rng(seed).uniform(9, 13, (300, 2))
    model = lines(*([known, NAN, known + hidden] for known, hidden in parts))
    assert in_last_places(model._problem.system)[0].error.all()


def test_ranges_of_decimals_are_exact_beside_figures_that_are_not():
    model = lines([4.5, NAN, 7.5], [0.1, NAN, 0.1 + 0.2], [1 / 3, NAN, 1.0], [1e-9, NAN, 3e-9])
    ends = model.bounds()[["lower", "upper"]].to_numpy()
    assert ends[[0, 1, 3]].tolist() == [[3, 3], [0.2, 0.2], [2e-9, 2e-9]]
    assert ends[2, 0] < 2 / 3 < ends[2, 1] < ends[2, 0] + 1e-14
    assert model.bounds(model.cube.sum(line=[0, 1], k="k1")) == (3.2, 3.2)


@pytest.mark.parametrize("large", [512345678901.37, 9876543210987.65, 1e13 / 3])
def test_a_zero_beside_a_large_amount_is_disclosed(large):
    (row,) = cc.audit(lines([large, NAN, large])).table.itertuples()
    assert (row.lower, row.status) == (0, "exact")
    assert row.upper == 0 or large > 1e12
