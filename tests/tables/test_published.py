"""The real files, as their publishers ship them."""

import pytest

import constraintcube as cc
from benchmarks import country, published

pytestmark = pytest.mark.usefixtures("data")


@pytest.mark.parametrize(("name", "hidden"), [("qcew", 4_364), ("texas", 100_449)])
def test_the_ranges_are_those_computed_independently(name, hidden):
    errors = published.range_errors(name)
    assert len(errors) == hidden
    assert (errors <= 1e-6).all()


@pytest.mark.parametrize(
    ("read", "hidden"),
    [
        (lambda: published.qcew("total_qtrly_wages", quarter=None), 17_502),
        (lambda: published.cbp_states(size_classes=False), 33_083),
        (published.cbp_states, 33_083 + 293_698),
        (published.cbp_nation, 26_161),
        (lambda: published.cbp_nation(measure="ap"), 21_858),
        (published.bea, 21_148 + 18),
        (published.bea_jobs, 17_249),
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


def test_qcew_cut_to_two_industries_as_the_industry_files_are():
    whole = published.qcew().frame
    cut = whole[whole["industry_code"].isin(["62", "622"])]
    found = cc.Model(cc.read_cube(cut, preset="qcew", measure="month3_emplvl")).bounds()
    sussex = found.set_index(["area_fips", "own_code", "industry_code"]).loc["10005", "5", "622"]
    assert sussex["lower"] <= 4286 < 4314 <= sussex["upper"] < 11382


def test_no_estimate_breaks_its_class_limits():
    assert published.broken_class_limits() == (0, 9_657)


def test_jobs_and_wages_together_beat_each_alone():
    (jobs, wages), table = country.holdout("10")
    assert jobs < country.BEFORE["10"][0]
    assert wages < 1.05 * country.BEFORE["10"][1]
    odd = country.oddities(table).groupby("filled").mean()
    assert odd.loc[True, "middle month"] < 0.01


def test_ranges_under_a_metropolitan_total_equal_plain_lps():
    found = country.metro_ranges("32", "C1618", count=3)
    assert found["equal"] == 3
