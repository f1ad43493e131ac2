"""What ranges, explanations and audits say."""

from copy import copy

import numpy as np
import pandas as pd
import pytest

import constraintcube as cc
from tests.tables_by_hand import by_k, close, line, paper, two_way

NAN = np.nan


def test_a_scalar_query_gives_a_range_and_a_grouped_one_a_frame():
    model = two_way(np.full((2, 2), NAN), [3, 4], [2, 5])
    cube = model.cube
    found = model.bounds(cube.avg(row="r0", column="c0"))
    assert (repr(found), found.tight, 1.5 in found) == ("Range(lower=0.0, upper=2.0)", True, True)
    grouped = model.bounds(cube.sum(column="c1", by="row"))
    assert grouped.to_numpy().tolist() == [["r0", 1, 3, True], ["r1", 2, 4, True]]
    shares = model.bounds(cube.sum(column="c1", by="row") / cube.sum(by="row"))
    close(shares[["lower", "upper"]], [[1 / 3, 1], [0.5, 1]], 1e-8)
    close(model.bounds(cube.min(by="row"))[["lower", "upper"]], [[0, 1.5], [0, 2]])


def test_without_refining_a_query_adds_up_the_cells_ranges():
    model = paper()
    query = model.cube.sum(k=["b", "c"])
    assert model.bounds(query) == (2, 8)
    cube = line([NAN] * 3)
    model = cc.Model(cube).add(cube.sum() == 6)
    rough = model.bounds(cube.sum(k=["a", "b"]), refine=False)
    assert (rough, rough.tight) == ((0, 12), False)
    assert model.bounds(cube.sum(k=["a", "b"])) == (0, 6)


def test_whole_numbers_round_a_range_inward():
    cube = line([NAN, NAN], integer=True)
    model = cc.Model(cube).add(cube.sum(weights=by_k(2, 3)) <= 7)
    assert model.bounds()["upper"].tolist() == [3, 2]
    assert model.bounds(cube.avg()).upper == 1.5


def test_a_new_constraint_is_seen_by_the_next_question():
    model = paper()
    assert model.bounds(model.cube.sum()) == (5, 8)
    assert model.add(model.cube.sum() <= 6).bounds(model.cube.sum()) == (5, 6)


def test_an_explanation_is_a_sum_to_check_by_hand():
    model = paper()
    assert str(model.explain(model.cube.cells(k="b"))).splitlines() == [
        "v[k=b] >= 2, because it equals",
        "  + 5  ab = 5",
        "  - 3  ac = 3",
        "  + 0  v[k=c] >= 0",
        "v[k=b] <= 5, because it equals",
        "  + 5  ab = 5",
        "  - 0  v[k=a] >= 0",
    ]


def test_an_explanation_with_awkward_coefficients_is_exact():
    cube = line([NAN] * 3, lower=None)
    model = cc.Model(cube).add(cube.sum(weights=by_k(0.123457, 0.765431, 0)) == 1)
    model.add(cube.sum(weights=by_k(0.987653, 0.314159, 0)) == 2)
    proof = model.explain(cube.sum(k="a")).lower
    close(proof.bound, np.linalg.solve([[0.123457, 0.765431], [0.987653, 0.314159]], [1, 2])[0])
    assert [term.kind for term in proof.terms] == ["constraint"] * 2
    assert model.explain(cube.sum(k="c")).upper.bound == np.inf


def published_table(hidden):
    cells = np.array([[20, 50, 10], [8, 19, 22], [17, 32, 12]])
    rows = np.vstack([cells, cells.sum(axis=0)])
    full = np.c_[rows, rows.sum(axis=1)]
    index = pd.MultiIndex.from_product([[*"abc", "all"], [*"xyz", "all"]], names=["r", "c"])
    frame = pd.DataFrame({"v": full.ravel()}, index=index).reset_index()
    return frame.assign(hide=(frame["r"] + frame["c"]).isin(hidden))


def audited(frame, **options):
    totals = {"r": "all", "c": "all"}
    cube = cc.Cube(frame, ["r", "c"], "v", total_labels=totals, hide="hide", duplicates="same")
    return cc.audit(cc.Model(cube), **options)


def test_an_audit_finds_exact_and_narrow_disclosure():
    result = audited(published_table(["ax", "ay", "bx", "by", "cz"]), protection="20%")
    assert result.table[["value", "lower", "upper", "status"]].to_numpy().tolist() == [
        [20, 1, 28, "safe"],
        [50, 42, 69, "narrow"],  # 19 above is enough, 8 below is not
        [8, 0, 27, "safe"],
        [19, 0, 27, "safe"],
        [12, 12, 12, "exact"],
    ]
    assert (result.safe, len(result.disclosed)) == (False, 2)


def test_linked_tables_are_audited_together():
    first, second = (
        published_table(cells) for cells in (["ax", "ay", "bx", "by"], ["ax", "az", "cx", "cz"])
    )
    assert audited(first).safe
    assert audited(second).safe
    both = audited(pd.concat([first, second], ignore_index=True))
    assert both.counts["exact"] == len(both.table) == 7


def test_a_range_that_is_not_tight_is_never_safe():
    frame = published_table([r + c for r in "abc" for c in "xyz"])
    assert audited(frame).safe
    assert audited(frame, time_limit=0).counts["undecided"] == 9


def test_a_protection_that_is_no_share_is_refused():
    with pytest.raises(cc.InputError, match="pass margin="):
        audited(published_table(["ax"]), protection=10)


@pytest.mark.parametrize("large", [1e11, 1e13, 1e11 + 0.37, 1e11 / 3])
def test_a_large_cell_that_bridges_two_patterns_is_disclosed(large, strategies):
    cells = np.random.default_rng(0).integers(1, 10, (6, 6)).astype(float)
    hide = np.kron(np.eye(2), np.ones((3, 3))) > 0
    cells[0, 3], hide[0, 3] = large, True
    model = two_way(np.where(hide, NAN, cells), cells.sum(axis=1), cells.sum(axis=0))
    table = cc.audit(model).table.set_index(["row", "column"])
    bridge = table.loc["r0", "c3"]
    assert (bridge["status"], bridge["tight"]) == ("exact", True)
    assert large - 0.01 < bridge["lower"] <= large <= bridge["upper"] < large + 0.01
    assert (table["status"] == "safe").sum() == 18


def test_a_changed_range_keeps_its_tightness():
    changed = cc.Range(1.0, 2.0, tight=False)._replace(lower=0.0)
    assert (changed, changed.tight) == ((0, 2), False)


def test_a_solver_that_stops_on_its_own_limit_does_not_end_the_sweep():
    model = two_way(np.full((3, 3), NAN), [3, 4, 50], [2, 5, 50])
    exact, found = copy(model).bounds(), model.bounds(backend="cvxpy", solver="osqp")
    assert ((found["lower"] <= exact["lower"]) & (found["upper"] >= exact["upper"])).all()
    close(found[["lower", "upper"]], exact[["lower", "upper"]], 1e-3)


def test_a_cell_that_only_whole_numbers_pin_is_not_safe():
    cube = line([NAN] * 5, integer=True)
    model = cc.Model(cube).add(cube.sum(weights=by_k(2, 3, 0, 0, 0)) == 7)  # only 2 and 1 will do
    model.add(cube.sum(weights=by_k(0, 0, 2, 3, 0)) == 12)
    assert cc.audit(model).status.tolist() == ["undecided"] * 2 + ["safe"] * 3
    assert cc.audit(model, margin=2).status.tolist()[:4] == ["narrow", "narrow", "safe", "safe"]


def test_a_network_of_whole_numbers_is_audited_without_integer_programs(monkeypatch):
    monkeypatch.delattr("constraintcube.auditing.seen_on_grid")
    frame = published_table(["ax", "ay", "bx", "by"])
    totals = {"r": "all", "c": "all"}
    assert cc.audit(cc.Cube(frame, ["r", "c"], "v", total_labels=totals, hide="hide", unit=1)).safe
