"""Small cases that trip other tools."""

import numpy as np
import pandas as pd
import pytest

import constraintcube as cc
from tests.tables_by_hand import by_k, close, filled, line, on_cells, two_way

NAN = np.nan
METHODS = ["auto", "least_squares", "max_entropy", "cross_entropy"]
every_method = pytest.mark.parametrize("method", METHODS)


@every_method
def test_margins_that_disagree_are_a_conflict(method):
    with pytest.raises(cc.ConflictError, match="100 against 101") as caught:
        two_way(np.full((2, 3), NAN), [40, 60], [50, 31, 20]).solve(method)
    (conflict,) = caught.value.conflicts
    assert [term.name for term in conflict.constraints] == ["rows"] * 2 + ["columns"] * 3


def test_a_zero_prior_is_named_in_the_conflict():
    model = two_way(np.full((3, 3), NAN), [1, 1, 1], [1, 1, 1])
    with pytest.raises(cc.ConflictError, match=r"(?s)prior is zero.*columns\[column=c0\] = 1"):
        model.solve("cross_entropy", prior=on_cells(model, [[0, 1, 1]] * 3))


@pytest.mark.parametrize("method", ["auto", "least_squares", "cross_entropy"])
def test_a_prior_that_meets_the_totals_is_returned_unchanged(method):
    prior = np.array([[1.5, 2.5], [3.25, 7]])
    model = two_way(np.full((2, 2), NAN), prior.sum(axis=1), prior.sum(axis=0))
    assert filled(model.solve(method, prior=on_cells(model, prior))).tolist() == list(prior.flat)


def test_totals_in_another_order_give_the_same_answer():
    truth = np.random.default_rng(0).integers(1, 50, (3, 4, 2)).astype(float)
    cube = cc.Cube.from_array(np.full(truth.shape, NAN), dims=list("ijk"))
    totals = cube.frame.assign(value=truth.ravel()).groupby(["i", "j"])["value"].sum()
    answers = [
        filled(cc.Model(cube).add(cube.sum(by=["i", "j"]) == figures).solve())
        for figures in (totals, totals.swaplevel().sample(frac=1, random_state=0))
    ]
    close(answers[0], np.repeat(totals, 2) / 2)
    close(*answers)


def test_a_nan_in_the_prior_names_its_cell():
    model = two_way(np.full((2, 2), NAN), [3, 4], [2, 5])
    with pytest.raises(cc.InputError, match=r"value\[row=r1, column=c0\]"):
        model.solve(prior=on_cells(model, [1, 1, NAN, 1]))


@every_method
def test_weights_that_cannot_reach_their_total(method):
    cube = line([NAN] * 3)
    model = cc.Model(cube).add(cube.sum() == 1100)
    model.add(cube.sum(weights=by_k(15000, 500, 250)) == 165000)
    with pytest.raises(cc.ConflictError):
        model.solve(method)


@every_method
def test_known_cells_that_leave_nothing_or_less(method):
    def solve(c, d):
        cube = line([NAN, NAN, c, d])
        return cc.Model(cube).add(cube.sum(k=list("abc")) == cube.sum(k="d")).solve(method)

    assert filled(solve(5, 5)).tolist() == [0, 0, 5, 5]
    with pytest.raises(cc.ConflictError):
        solve(10, 9)


def test_a_total_over_known_cells_can_conflict_too():
    cube = line([1, 2, NAN])
    model = cc.Model(cube).add(cube.sum(k=["a", "b"]) == 4, name="ab")
    for call in (model.solve, model.bounds):
        with pytest.raises(cc.ConflictError, match="3 against 4"):
            call()
    assert model.diagnose().scenario == "over"


def test_fewest_blames_the_one_typo_among_totals_of_every_size():
    random = np.random.default_rng(0)
    truth = random.integers(10, 50, (4, 4, 4)).astype(float)
    truth[:2, :2] *= 1e8
    cube = cc.Cube.from_array(np.full(truth.shape, NAN), dims=list("ijk"))
    model, frame = cc.Model(cube), cube.frame.assign(value=truth.ravel())
    for by in (["i", "j"], ["i", "k"], ["j", "k"]):
        totals = frame.groupby(by)["value"].sum()
        totals.iloc[1] *= 10 if by == ["i", "j"] else 1
        model.add(cube.sum(by=by) == totals)
    solution = model.solve(reconcile="fewest")
    assert solution.violations["labels"].tolist() == ["i=0, j=1"]
    close(solution.violations["achieved"], [truth[0, 1].sum()], 1e-12)
    assert (solution.info.proven, solution.info.tied) == (True, False)


def test_whole_numbers_total_twenty():
    cube = line([NAN] * 3, integer=True)
    assert sorted(cc.Model(cube).add(cube.sum() == 20).solve().table["v"]) == [6, 7, 7]


@every_method
def test_float32_is_no_false_conflict(method):
    tenths = np.random.default_rng(0).integers(1, 10**6, (30, 20))
    cells = (tenths / 10).astype(np.float32)
    cells[:4, :3] = NAN
    cube = cc.Cube.from_array(cells, dims=["i", "j"])
    model, margins = cc.Model(cube), {}
    for name, axis in (("i", 1), ("j", 0)):
        totals = (tenths.sum(axis=axis) / 10).astype(np.float32)
        margins[name] = pd.Series(totals, index=pd.Index(np.arange(len(totals)), name=name))
        model.add(cube.sum(by=name) == margins[name])
    solution, ranges = model.solve(method), model.bounds()
    for name, totals in margins.items():
        close(solution.value(cube.sum(by=name)), totals, 1e-5)
    assert (
        (ranges["lower"] <= tenths[:4, :3].ravel() / 10)
        & (ranges["upper"] >= tenths[:4, :3].ravel() / 10)
    ).all()


def test_a_single_child_chain_is_counted_once():
    frame = pd.DataFrame({"k": ["a", "b", "A", "AA", "all"], "v": [NAN, 3, NAN, NAN, 10]})
    tree = {"a": "A", "A": "AA", "AA": "all", "b": "all"}
    solution = cc.Model(cc.Cube(frame, "k", "v", hierarchies={"k": tree})).solve()
    assert filled(solution).tolist() == [7, 3, 7, 7, 10]


@pytest.mark.parametrize("rows", [3, 4])
def test_a_blank_subtotal_carries_no_objective(rows):
    frame = pd.DataFrame({"k": ["a", "b", "c", "ab"][:rows], "v": NAN})
    cube = cc.Cube(frame, "k", "v", hierarchies={"k": {"a": "ab", "b": "ab"}})
    close(filled(cc.Model(cube).add(cube.sum() == 12).solve("least_squares"))[:3], [4, 4, 4])


@every_method
def test_rounded_figures_stay_put_when_they_can(method):
    frame = pd.DataFrame({"k": [*map(str, range(21)), "all"], "v": [50] * 20 + [NAN, 1060]})
    model = cc.Model(cc.Cube(frame, "k", "v", total_labels={"k": "all"}, rounding=5))
    close(filled(model.solve(method))[20], 60, 1e-9)
    assert model.bounds()[["lower", "upper"]].to_numpy().tolist() == [[7.5, 112.5]]


def test_a_tiny_cell_beside_a_huge_one_is_in_its_range():
    cube = line([1e12, NAN])
    found = cc.Model(cube).add(cube.sum() == 1e12 + 0.001).bounds(cube.sum(k="b"))
    assert found.lower <= 0.001 <= found.upper < 0.01


@pytest.mark.parametrize("call", ["solve", "bounds"])
def test_whole_numbers_conflict_by_one_at_any_size(call):
    model = two_way(np.full((3, 3), NAN), [1e12] * 3, [1e12, 1e12, 1e12 + 1])
    with pytest.raises(cc.ConflictError, match="a gap of 1\n"):
        getattr(model, call)()


def test_a_blank_among_summed_repeats_is_an_unknown():
    frame = pd.DataFrame({"k": ["a", "a", "b"], "v": [20, NAN, NAN]})
    cube = cc.Cube(frame, "k", "v", duplicates="sum")
    model = cc.Model(cube).add(cube.sum() == 50)
    assert model.bounds()[["lower", "upper"]].to_numpy().tolist() == [[20, 50], [0, 30]]
    rows = model.solve("least_squares").with_bounds()
    close(rows["v"], [20, 5, 25])
    assert rows[["lower", "upper"]][1:].to_numpy().tolist() == [[0, 30], [0, 30]]


@pytest.mark.parametrize("call", ["solve", "bounds"])
def test_halves_are_no_whole_numbers(call):
    cube = line([NAN] * 3, integer=True)
    model = cc.Model(cube)
    for pair in ("ab", "bc", "ac"):
        model.add(cube.sum(k=list(pair)) == 1)
    with pytest.raises(cc.ConflictError, match="no whole number"):
        getattr(model, call)()


def test_a_negative_total_is_no_conflict_without_a_lower_limit():
    cube = line([NAN, NAN], lower=None)
    model = cc.Model(cube).add(cube.sum() == -3)
    close(filled(model.solve()), [-1.5, -1.5])
    solution = model.solve(prior=by_k(1, 2))
    close(filled(solution), [-2, -1])
    assert solution.info.method == "least_squares"


def test_a_day_with_no_rows_is_filled():
    days = pd.DataFrame({"day": pd.date_range("2026-01-26", periods=14)})
    days["week"], days["month"] = days["day"].dt.isocalendar().week, days["day"].dt.month
    truth = days.assign(v=np.arange(14.0))
    cube = cc.Cube(
        truth.drop(index=6),
        "day",
        "v",
        hierarchies={"day": [["week"], ["month"]]},
        labels={"day": days},
        absent="missing",
    )
    model = cc.Model(cube)
    for level in ("week", "month"):
        model.add(cube.sum(by=level) == truth.groupby(level)["v"].sum())
    last = model.solve().table.iloc[-1]
    assert last.tolist() == [pd.Timestamp("2026-02-01"), 5, 2, 6, True]


@every_method
def test_a_cube_with_nothing_missing_simply_works(method):
    model = cc.Model(line([1, 2]))
    assert filled(model.solve(method)).tolist() == [1, 2]
    assert model.bounds().empty
    assert model.diagnose().scenario == "ideal"


@every_method
def test_a_cube_with_no_constraint_simply_works(method):
    model = cc.Model(line([4, NAN]))
    if method == "max_entropy":
        with pytest.raises(cc.InputError, match="scale of the answer free"):
            model.solve(method)
    else:
        close(filled(model.solve(method)), [4, 0 if method == "least_squares" else 4])
        assert model.solve(method).info.untouched == 1
    assert model.bounds()[["lower", "upper"]].to_numpy().tolist() == [[0, np.inf]]
