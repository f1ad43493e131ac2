"""What diagnoses, errors and reconciled solutions say."""

import pickle

import numpy as np
import pandas as pd
import pytest

import constraintcube as cc
from benchmarks import published
from benchmarks.conflicts import mistyped_cube, mistyped_texas
from benchmarks.random_cubes import random_model
from constraintcube.bounds.queries import RangeSolver
from constraintcube.conflicts import hitting_set
from tests.tables_by_hand import close, filled, line, paper, two_way

NAN = np.nan


def test_the_three_scenarios():
    under, ideal, over = (paper(name).diagnose() for name in ("under", "ideal", "over"))
    assert (
        str(under) == "Under-constrained: 3 missing cells, 2 constraints, 0 cells pinned exactly."
    )
    assert (ideal.scenario, ideal.missing, ideal.constraints, ideal.pinned) == ("ideal", 3, 3, 3)
    assert str(over).splitlines()[:8] == [
        "Over-constrained: 3 missing cells, 4 constraints, 1 conflict.",
        "Conflict 1: 6.5 against 7, a gap of 0.5",
        "  at most 6.5:",
        "    2.5  1/2 x ab = 5",
        "    1.5  1/2 x ac = 3",
        "    2.5  1/2 x bc = 5",
        "  at least 7:",
        "    7  abc = 7",
    ]
    assert over.to_frame()["name"].tolist() == ["ab", "ac", "abc", "bc"]


def test_each_trouble_spot_is_found():
    cube = line([NAN] * 4)
    model = cc.Model(cube)
    for name, cells, total in [("p", "ab", 5), ("q", "a", 7), ("r", "cd", 1), ("s", "cd", 11)]:
        model.add(cube.sum(k=list(cells)) + 1 == total + 1, name=name)
    conflicts = model.diagnose().conflicts
    assert [(c.gap, [t.name for t in c.constraints]) for c in conflicts] == [
        (10, ["r", "s"]),
        (2, ["p", "q"]),
    ]
    assert [str(term) for term in conflicts[1].limits] == ["v[k=b] >= 0"]


def with_total(values, **options):
    frame = pd.DataFrame({"k": [*"abcdefg"[: len(values) - 1], "all"], "v": values})
    return cc.Model(cc.Cube(frame, "k", "v", total_labels={"k": "all"}, **options))


def test_gaps_that_look_like_rounding_name_the_cure():
    with pytest.raises(cc.ConflictError, match="look like rounding: rounding=5 on the cube"):
        with_total([15, 20, 35, 75]).solve()
    assert with_total([15, 20, 35, 75], rounding=5).diagnose().scenario == "ideal"
    assert with_total([15, 20, 35, 175]).diagnose().hint == ""


def test_a_published_subtotal_bends_and_the_table_keeps_what_was_printed():
    solution = with_total([15, 20, NAN, 30]).solve(reconcile=True)
    close(filled(solution), [15, 20, 0, 30])
    close(solution.adjusted["v"], [15, 20, 0, 35])
    bent = solution.violations.iloc[0]
    assert (bent["constraint"], bent["labels"], bent["target"]) == ("v", "k=all", 30)
    close(bent[["achieved", "residual"]], [35, -5])
    assert "conditional_upper" in solution.with_bounds()


def test_required_constraints_never_bend():
    cube = line([NAN, NAN])
    model = cc.Model(cube).add(cube.sum() == 10, priority="required").add(cube.sum() == 20)
    close(filled(model.solve(reconcile=True)), [5, 5])
    with pytest.raises(cc.ConflictError, match="never relaxed"):
        model.add(cube.sum() == 11, priority="required").solve(reconcile=True)


def test_weights_share_a_level_and_never_cross_one():
    cube = line([NAN])
    model = cc.Model(cube).add(cube.sum() == 10, weight=3).add(cube.sum() == 20, priority="strong")
    model.add(cube.sum() == 1000, priority="weak", weight=1e9)
    solution = model.solve()
    close(filled(solution), [12.5])
    assert solution.violations["priority"].tolist() == ["strong", "strong", "weak"]
    assert model.bounds(cube.sum()) == (0, np.inf)
    close(solution.conditional_bounds(cube.sum()), [12.5, 12.5])
    assert "upper" in solution.with_bounds()


def test_a_residual_is_in_the_units_written():
    cube = line([NAN, NAN])
    model = cc.Model(cube).add(cube.avg() == 10, weight=1).add(cube.sum() == 30, weight=1)
    close(model.solve().value(cube.sum()), 28)  # minimises (s / 2 - 10)^2 + (s - 30)^2


def test_fewest_says_when_time_ran_out_or_others_tie():
    model = two_way(np.full((2, 3), NAN), [40, 60], [50, 31, 20])
    assert model.solve(reconcile="fewest").info.tied
    hurried = model.solve(reconcile="fewest", time_limit=0)
    assert (hurried.info.proven, hurried.info.tied, len(hurried.violations)) == (False, None, 1)


def test_a_typo_among_the_margins_of_a_real_cube(data):
    frame = pd.read_csv(data / "cubes" / "korea_migration_od.csv.gz", dtype=str)
    *dims, measure = frame.columns
    frame[measure] = frame[measure].astype(float)
    hide = np.random.default_rng(0).random(len(frame)) < 0.3
    cube = cc.Cube(frame.assign(hide=hide), dims, measure, hide="hide")
    model = cc.Model(cube)
    for dropped in dims:
        by = [dim for dim in dims if dim != dropped]
        totals = frame.groupby(by)[measure].sum()
        if dropped == dims[-1]:
            totals.iloc[20] *= 10
            typo = ", ".join(f"{d}={label}" for d, label in zip(by, totals.index[20], strict=True))
        model.add(cube.sum(by=by) == totals)
    conflicts = model.diagnose().conflicts
    assert conflicts
    assert all(typo in [term.labels for term in each.constraints] for each in conflicts)
    solution = model.solve(prior="loglinear", reconcile="fewest")
    assert solution.violations["labels"].tolist() == [typo]


def test_five_typos_in_texas_are_each_named(data):
    model, typos = mistyped_texas()
    named = {term.labels for each in model.diagnose().conflicts for term in each.terms}
    assert set(typos) <= named


def test_the_broken_groups_in_eurostat_are_named(data):
    cube = published.eurostat()
    others = [dim for dim in cube.dims if dim != "nace_r2"]
    wide = cube.frame.pivot(index=others, columns="nace_r2", values=cube.measure)
    parts = wide[[*"ABCDEF", "G-U_X_G4677", "G4677", "EP_HH"]].sum(axis=1, skipna=False)
    broken = wide.index[(wide["TOTAL_HH"] - parts).abs() > 100]
    conflicts = cc.Model(cube).diagnose().conflicts
    named = {term.labels for each in conflicts for term in each.constraints}
    assert len(broken) > 50
    for group in broken:
        labels = dict(zip(others, group, strict=True), nace_r2="TOTAL_HH")
        assert ", ".join(f"{dim}={labels[dim]}" for dim in cube.dims) in named


@pytest.mark.parametrize("values", [[10, 0, 20], [1e-12, 1e-12, 3e-12]])
def test_a_gap_as_large_as_the_figures_is_not_called_rounding(values):
    diagnosis = with_total(values).diagnose()
    assert (diagnosis.scenario, diagnosis.hint) == ("over", "")


def test_diagnose_finds_no_range_until_asked_what_is_pinned(monkeypatch):
    asked, of_figures = [], RangeSolver.of_figures

    def counting(self, figures, options):
        asked.append(len(figures) * options.refine)
        return of_figures(self, figures, options)

    monkeypatch.setattr(RangeSolver, "of_figures", counting)
    model = random_model((40, 30), 0.6)
    diagnosis = model.diagnose()
    assert (diagnosis.consistent, asked) == (True, [])
    assert str(diagnosis).endswith(" missing cells, 70 constraints, no conflict.")
    assert diagnosis.scenario == "under"
    assert 0 < max(asked) <= 3
    ranges = model.bounds()
    assert diagnosis.pinned == (ranges["lower"] == ranges["upper"]).sum()


def test_a_diagnosis_out_of_time_claims_nothing():
    diagnosis = random_model((6, 5, 4), 0.8).diagnose(time_limit=0)
    assert (diagnosis.consistent, diagnosis.scenario, diagnosis.pinned) == (None, "undecided", 0)
    assert str(diagnosis).startswith("Undecided: ")


def test_a_diagnosis_out_of_time_keeps_the_conflicts_that_it_found():
    diagnosis = two_way(np.full((2, 3), NAN), [40, 60], [50, 31, 20]).diagnose(time_limit=0)
    assert (diagnosis.scenario, diagnosis.conflicts[0].gap) == ("over", 1)


def test_diagnose_shows_its_progress(capsys):
    two_way(np.full((2, 2), NAN), [3, 4], [2, 5]).diagnose(progress=True)
    assert "Conflicts" in capsys.readouterr().err


def test_a_diagnosis_pickles_before_it_has_counted():
    diagnosis = two_way([[NAN, 1], [NAN, NAN]], [3, 4], [2, 5]).diagnose()
    assert pickle.loads(pickle.dumps(diagnosis)).pinned == 3


def test_one_typo_among_many_totals_is_dropped_with_no_lp_over_the_table(monkeypatch):
    monkeypatch.delattr(hitting_set, "minimise_violation")
    model, typo = mistyped_cube((20, 15, 12), 1)
    solution = model.solve(prior="mean", reconcile="fewest")
    assert set(solution.violations["labels"]) == typo
    assert (solution.info.proven, solution.info.tied) == (True, False)
