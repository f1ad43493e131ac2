"""The real files, as their publishers ship them."""

import pytest

import constraintcube as cc
from benchmarks import published

pytestmark = pytest.mark.usefixtures("data")


def test_qcew_gives_the_expected_ranges():
    assert published.range_errors("qcew").tolist() == [0] * 4364


def test_texas_has_the_expected_hidden_figures_and_a_sector_bounds_them():
    """All of Texas is too slow here; ``python -m benchmarks.published`` compares every range."""
    expected = published.expected_ranges("texas")
    frame = published.texas().frame
    assert set(frame[frame["employment"].isna()].set_index(["county", "naics"]).index) == set(
        expected.index
    )
    retail = published.texas(where={"naics": lambda code: code[:2] in ("44", "45")})
    found = cc.Model(retail).bounds(refine=False).set_index(["county", "naics"])
    slack = (found[["lower", "upper"]] - expected.loc[found.index]) * [-1, 1]
    assert (slack >= 0).all(axis=None)
    assert (slack == 0).all(axis="columns").mean() > 0.5


@pytest.mark.parametrize(
    ("read", "hidden"),
    [
        (lambda: published.qcew("total_qtrly_wages", quarter=None), 17_502),
        (lambda: published.cbp_states(size_classes=False), 33_083),
        (published.cbp_states, 33_083 + 293_698),
        (published.cbp_nation, 26_161),
        (lambda: published.cbp_nation(measure="ap"), 21_858),
        (published.bea, 21_148 + 18),
        (published.statcan, 6_494),
        (lambda: published.statcan("Farms reporting"), 0),
        (published.ircc, 348),
    ],
)
def test_no_false_conflict(read, hidden):
    assert len(cc.Model(read()).bounds(refine=False)) == hidden


def test_statcan_adds_up_only_within_rounding():
    with pytest.raises(cc.ConflictError):
        cc.Model(published.statcan(rounding=None)).bounds(refine=False)


def test_eurostat_has_real_conflicts_in_some_countries_only():
    with pytest.raises(cc.ConflictError, match="TOTAL_HH"):
        cc.Model(published.eurostat(where={"geo": "NL"})).bounds(refine=False)
    assert len(cc.Model(published.eurostat(where={"geo": "AT"})).bounds(refine=False))
