"""``tight`` and the chosen labels at the data's own precision, in any order of the rows."""

import os
from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest

import constraintcube as cc

SEEDS = range(3, 3 + int(os.environ.get("CONSTRAINTCUBE_SEEDS", "1")))
SIZES = pytest.mark.parametrize(
    ("size", "steps"), [(10**3, 100), (10**6, 100), (10**9, 1), (10**12, 1), (10**12, 100)]
)


def model_of(shops, units, **options):
    frame = pd.DataFrame({"shop": shops, "units": units})
    cube = cc.Cube(frame, "shop", "units", duplicates="sum", unlabeled="assign", **options)
    return cube, cc.Model(cube)


def assert_honest(found, exact, steps):
    """``exact`` is in steps. A double near 1e12 is itself off by a hundredth of a cent."""
    for (lower, upper, tight), (least, most) in zip(
        found[["lower", "upper", "tight"]].to_numpy(), exact, strict=True
    ):
        slack = least - Fraction(lower) * steps, Fraction(upper) * steps - most
        assert min(slack) >= -4e-16 * most
        assert not tight or max(slack) < (0.25 if steps > 1 else 1e-9)


@SIZES
@pytest.mark.parametrize("seed", SEEDS)
def test_records_that_differ_in_the_last_place(size, steps, seed):
    units = size * steps + np.random.default_rng(seed).permutation(9)[:6]
    sums = np.array([np.bincount([0, 1, 2, *to], units) for to in product(range(3), repeat=3)])
    total = units[0] + units[4]
    cube, model = model_of([*"abc", None, None, None], units / steps)
    model.add(cube.sum(shop="a") == total / steps)
    labels = model.solve().labels["shop"]
    assert (labels == "a").tolist() == [False, True, False]
    sums = sums[sums[:, 0] == total]
    found = model.bounds()
    assert_honest(found, zip(sums.min(0).astype(int), sums.max(0).astype(int), strict=True), steps)
    assert found["tight"].all() or size > 10**3
    assert model.diagnose().scenario == "under"


@SIZES
def test_an_extreme_a_few_steps_above_the_mean(size, steps):
    cube = cc.Cube(pd.DataFrame({"shop": [*"abc"], "units": np.nan}), "shop", "units")
    middle = size * steps + 1
    model = cc.Model(cube).add(cube.sum() == 3 * middle / steps)
    model.add(cube.cells(shop=["b", "c"]) <= (middle + 30) / steps)
    model.add(cube.max() >= (middle + 40) / steps)
    found = model.bounds()
    exact = [(middle + 40, 3 * middle), (0, middle + 30), (0, middle + 30)]
    assert_honest(found, exact, steps)
    assert found["tight"].all() or size > 10**6
    assert model.solve().table["units"][0] * steps >= middle + 39.5


@pytest.mark.parametrize("unit", [0.01, np.pi, 1e11 + 1])
def test_cells_that_the_only_labelling_pins_are_disclosed(unit):
    cube, model = model_of([*"abc", None, None], unit * np.array([4, 6, 1, 3, 5]))
    model.add(cube.sum(shop="a") >= 6.5 * unit).add(cube.sum(shop="a") <= 8 * unit)
    model.add(cube.sum(shop="b") >= 7 * unit)
    found = model.bounds()
    for side in ("lower", "upper"):
        assert found[side].to_numpy() == pytest.approx(unit * np.array([7, 11, 1]), rel=1e-13)
    assert found["tight"].all()
    assert model.diagnose().scenario == "ideal"
    assert "safe" not in cc.audit(model).table["status"].tolist()


def test_a_ratio_is_tight_only_at_its_exact_ends():
    cube, model = model_of([*"abc", None, None], [4, 6, 1, 3, 5])
    share = cube.sum(shop="a") / cube.sum()
    assert model.bounds(share).tight
    found = model.add(cube.sum(shop="a") >= 5).bounds(share)
    assert 7 / 19 - 1e-4 < found.lower <= 7 / 19
    assert not found.tight or found.lower == pytest.approx(7 / 19, rel=1e-8)


@pytest.mark.parametrize("rows", [20, 600])
def test_the_order_of_the_rows_changes_no_label(rows):
    random = np.random.default_rng(rows)
    clerk = random.integers(3, size=rows)
    shop = np.where(random.random(rows) < 0.6, clerk, random.integers(3, size=rows))
    truth = pd.DataFrame({"shop": shop, "clerk": clerk, "id": np.arange(rows), "units": 1})
    holes = truth.assign(shop=truth["shop"].astype("Int64").mask(random.random(rows) < 0.3))
    labels = []
    for frame in (holes, holes.sample(frac=1, random_state=0)):
        cube = cc.Cube(frame, "shop", "units", duplicates="sum", unlabeled="assign")
        model = cc.Model(cube).add(cube.cells() == truth.groupby("shop")["units"].sum())
        labels.append(model.solve().labels.sort_index())
    pd.testing.assert_frame_equal(*labels)
