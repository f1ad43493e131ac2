"""Blank totals, subtotals across the top, recap blocks, exclusions and files of totals."""

import sqlite3

import pandas as pd
import pytest
from click.testing import CliRunner

import constraintcube as cc
from benchmarks import describing
from constraintcube.cli import main

OUTLINE = {
    "outline": {"line": ["province", "level"]},
    "subtotals": "after",
    "total_labels": {"line": "Total"},
    "marks": "x",
}


def run(*arguments):
    return CliRunner().invoke(main, ["bounds", "-q", *map(str, arguments)])


def test_a_blank_label_can_be_the_total(saved, ranges):
    text = "Notes\tCounty\tn\n\tAlder\t40\n\tBirch\tSuppressed\n\tCedar\t25\nTotal\t\t100\n---\n"
    with pytest.raises(cc.InputError, match=r"total_labels=\{'County': ''\} if a blank stands"):
        cc.read_cube(saved(text), "County", "n", marks="Suppressed")
    cube = cc.read_cube(saved(text), "County", "n", marks="Suppressed", total_labels={"County": ""})
    assert ranges(cube) == {"Birch": (35, 35)}
    frame = pd.DataFrame({"k": ["a", "b", None], "n": [1, None, 3]})
    assert ranges(cc.Cube(frame, "k", "n", total_labels={"k": ""})) == {"b": (2, 2)}


@pytest.mark.parametrize(
    ("dims", "options"),
    [
        (["region", "district"], {"total_labels": {"region": "", "district": ""}}),
        ("district", {"total_labels": {"district": ""}, "hierarchies": {"district": ["region"]}}),
        ("area", {"nested": {"area": ["region", "district"]}}),
    ],
)
def test_blank_levels(saved, ranges, dims, options):
    path = saved("region,district,n\n,,100\nEast,,100\nEast,Alder,40\nEast,Birch,c\n")
    assert list(ranges(cc.read_cube(path, dims, "n", marks="c", **options)).values()) == [(60, 60)]


def test_an_empty_total_label_with_no_blanks_says_that_there_is_no_total(saved):
    cube = cc.read_cube(saved("k,n\nAll Saints,1\nb,2\n"), "k", "n", total_labels={"k": ""})
    assert "2 cells" in repr(cube)


def test_a_last_row_with_no_label_is_not_filled_down(saved, ranges):
    path = saved("region,town,2020\nEast,a,4\n,b,\nWest,c,1\n,,9\n")
    nested = {"area": ["region", "town"]}
    cube = cc.read_cube(path, ["area", "year"], "n", across="year", nested=nested)
    assert ranges(cube) == {("East / b", "2020"): (4, 4)}


YEARS = "area,2020,,,2021,,\n,H1,H2,2020 Total,H1,H2,2021 Total\nN,4,x,10,3,3,6\nS,x,5,12,2,x,9\n"
RAGGED = "area,2020,,,,,\n,Q1,,,Q2,,2020 Total\n,Jan,Feb,Q1 Total,Apr,Q2 Total,\nN,4,x,10,x,x,13\n"


def test_a_years_subtotal_stands_under_it(saved, ranges):
    options = {"measure": "n", "across": ["year", "half"], "marks": "x"}
    with pytest.raises(cc.InputError, match=r"total_labels=\{'half': 'Total'\}"):
        cc.read_cube(saved(YEARS), ["area", "year", "half"], **options)
    options["total_labels"] = {"half": "Total"}
    assert ranges(cc.read_cube(saved(YEARS), ["area", "year", "half"], **options)) == {
        ("N", "2020", "H2"): (6, 6),
        ("S", "2020", "H1"): (7, 7),
        ("S", "2021", "H2"): (7, 7),
    }


def test_levels_nest_across_the_top(saved, ranges):
    nested = {"period": ["year", "quarter", "month"]}
    cube = cc.read_cube(
        saved(RAGGED), ["area", "period"], "n", across="period", nested=nested, marks="x"
    )
    assert {period: ends for (_, period), ends in ranges(cube).items()} == {
        "2020 / Q1 / Feb": (6, 6),
        "2020 / Q2 / Apr": (3, 3),
        "2020 / Q2": (3, 3),
    }
    levels = nested["period"]
    totals = dict.fromkeys(levels[1:], "Total")
    options = {"across": levels, "total_labels": totals, "marks": "x", "absent": "zero"}
    cube = cc.read_cube(saved(RAGGED), ["area", *levels], "n", **options)
    assert ranges(cube)["N", "2020", "Q2", "Apr"] == (3, 3)


def test_a_subtotal_with_no_parts_in_an_outline_is_a_cell(saved, ranges):
    text = "province,level,n\n,School,4\n,College,x\nNorth Total,,10\nUnknown Total,,x\nTotal,,13\n"
    found = ranges(cc.read_cube(saved(text), "line", "n", **OUTLINE))
    assert found == {"North Total / College": (6, 6), "Unknown": (3, 3)}


BLOCKS = "province,level,n\n,School,4\n,College,x\nNorth,,10\n,School,x\n,College,x\nSouth,,9\n"


@pytest.mark.parametrize(
    "recap",
    [
        "Total,,19\n,,\nSchool,,7\nCollege,,12\n",
        "Total,,19\nSchool,,7\n",
        "Total,,x\n,School,7\n,College,x\nTotal - All,,19\n",
        "School,,7\nCollege,,12\nTotal,,19\n",
    ],
)
def test_a_recap_block_is_the_other_margin(saved, ranges, recap):
    found = ranges(cc.read_cube(saved(BLOCKS + recap), "line", "n", **OUTLINE))
    assert (found["South / School"], found["South / College"]) == ((3, 3), (6, 6))


def test_a_recap_counts_the_rows_that_are_not_split(saved, ranges):
    text = BLOCKS + "Unknown,,2\nTotal,,21\nSchool,,7\nCollege,,14\n"
    found = ranges(cc.read_cube(saved(text), "line", "n", **OUTLINE))
    assert found["South / School"] == (1, 3)


def test_another_row_below_the_total_is_refused(saved):
    with pytest.raises(cc.InputError, match=r"'Memo' in row 9 .* follows the total"):
        cc.read_cube(saved(BLOCKS + "Total,,19\nMemo,,7\n"), "line", "n", **OUTLINE)


REGIONS = "region,n\nNorth,5\nLondon,8\nInner,x\nOuter,3\nTotal,13\n"
FLAGS = ["--dims", "region", "--measure", "n", "--mark", "x", "--total-label", "region=Total"]


def test_where_leaves_out_a_region_that_repeats_its_halves(saved):
    assert "Inner,5,5" in run(saved(REGIONS), *FLAGS, "--where", "region!=London").stdout


def test_where_cannot_leave_out_what_may_be_a_part(saved):
    result = run(saved(REGIONS.replace("13", "21")), *FLAGS, "--where", "region!=London")
    assert "but not 'London'" in result.stderr


def test_a_flag_picks_the_column_of_a_file_of_totals(saved):
    path = saved("Date,North,South\n2021-01-01,*,8\n")
    flags = ["--dims", "Date,board", "--across", "board", "--measure", "patients", "--mark", "*"]
    flags += ["--totals", saved("Date,patients,in care\n2021-01-01,11,9\n", "all.csv")]
    assert "--totals-column patients" in run(path, *flags).stderr
    assert "North,3,3" in run(path, *flags, "--totals-column", "patients").stdout
    assert "North,1,1" in run(path, *flags, "--totals-column", "in care").stdout
    saved("day,patients\n2021-01-01,11\n", "all.csv")
    assert "the column 'day'" in run(path, *flags, "--totals-column", "patients").stderr


@pytest.mark.parametrize(("total", "ends"), [(50, "25,35"), (51, "28.5,33.5")])
def test_totals_in_a_file_are_rounded_unless_they_cannot_be(saved, total, ends):
    flags = ["--dims", "k", "--measure", "n", "--rounding", 5]
    totals = saved(f"n\n{total}\n", "all.csv")
    assert f"b,{ends}," in run(saved("k,n\na,20\nb,\n"), *flags, "--totals", totals).stdout


def test_a_total_for_a_label_with_no_row_suggests_labels(saved):
    totals = saved("day,n\n2026-01-02,5\n", "all.csv")
    result = run(saved("day,n\n2026-01-01,1\n"), "--dims=day", "--measure=n", "--totals", totals)
    assert "--labels day=2026-01-02" in result.stderr


def test_columns_cannot_pick_a_total_without_a_part(saved):
    path, options = saved("k,a,b,c,Total\nx,1,2,,9\n"), {"total_labels": {"j": "Total"}}
    with pytest.raises(cc.InputError, match="picks a total but not 'b'"):
        cc.read_cube(path, ["k", "j"], "n", across="j", columns=["a", "c", "Total"], **options)


def test_one_error_lists_all_that_is_undeclared(saved):
    path = saved("k,j,n\na,p,x\na,All,3\nb,q,-1\nTotal,p,(D)\nDraft,Source: survey,\n")
    with pytest.raises(cc.InputError, match="6 things need an answer") as caught:
        cc.read_cube(path, ["k", "j"], "n")
    for remedy in ["notes=", "'x'", "'(D)'", "{'k': 'Total'}", "{'j': 'All'}", "lower=", "absent="]:
        assert remedy in str(caught.value)


@pytest.mark.parametrize("units", ["name,thousands", ",(000s)"])
def test_a_row_of_units_is_named(saved, units):
    path, opening = saved(f"k,n\n{units}\na,1\nb,2\n"), units.lstrip(",").split(",")[0]
    with pytest.raises(cc.InputError, match=r"If row 2 of .* holds units") as caught:
        cc.read_cube(path, "k", "n")
    assert f"notes={[opening]}" in str(caught.value)
    assert cc.read_cube(path, "k", "n", notes=opening).frame["n"].tolist() == [1, 2]


@pytest.mark.parametrize("twin", ["North.", "North*", "north"])
def test_two_spellings_of_a_label_are_named(saved, twin):
    with pytest.raises(cc.InputError, match=r"k is 'North' in row 2 .* in row 3 .* Spell them"):
        cc.read_cube(saved(f"k,j,n\nNorth,a,1\n{twin},b,2\n"), ["k", "j"], "n", absent="zero")


def test_another_format_is_named(saved, tmp_path):
    with sqlite3.connect(tmp_path / "t.db") as database:
        database.execute("create table t (k, n)")
    database.close()
    for path, kind in [
        (tmp_path / "t.db", "an SQLite database"),
        (saved('CHARSET="ANSI";\nSTUB="k";\nDATA=\n1 2;', "t.px"), r"a PC-Axis \(PX\) file"),
        (saved('[{"k": "a", "n": 1}]', "t.json"), "JSON"),
    ]:
        with pytest.raises(cc.InputError, match=f"is {kind}"):
            cc.read_cube(path, "k", "n")


def test_what_tells_repeated_keys_apart_is_named(saved):
    with pytest.raises(cc.InputError, match=r"differ in year. Add 'year' to dims"):
        cc.read_cube(saved("k,year,n\na,2020,1\nb,2020,2\na,2021,3\n"), "k", "n")
    years = [saved("k,n\na,1\nb,2\n", f"{year}.csv") for year in (2005, 2006)]
    with pytest.raises(cc.InputError, match="The files have the same keys"):
        cc.read_cube(years, "k", "n")


@pytest.mark.usefixtures("data")
def test_the_study_permits_conflict_where_a_year_falls_short_of_its_months():
    line = "Newfoundland and Labrador Total / Post Secondary"
    cube = cc.read_cube(
        describing.PUBLISHED / "ircc_study_permits.xlsx",
        **describing.STUDY_PERMITS,
        where={"program": line},
    )
    assert len(cube.frame) == 127 + 43 + 11  # months, quarters and years
    # Its months of 2015 are printed with a sum of 1,420, each to within 2.5, and the year as 1,375.
    conflicts = [str(conflict) for conflict in cc.Model(cube).diagnose().conflicts]
    assert any("1,377.5 against 1,390" in one and "period=2015]" in one for one in conflicts)


@pytest.mark.parametrize("twin", ["school", "School.", "\uff33chool"])
def test_two_spellings_in_an_outline_or_a_file_of_parents_are_named(saved, twin):
    text = BLOCKS.replace("School", twin, 1) + "Total,,19\nSchool,,7\nCollege,,12\n"
    with pytest.raises(cc.InputError, match=r"level is .* in row . of .* Spell them alike"):
        cc.read_cube(saved(text), "line", "n", **OUTLINE)
    parents = {"k": saved(f"k,parent\n{twin},Both\nCollege,Both\n", "up.csv")}
    with pytest.raises(cc.InputError, match=f"'School' in the table and '{twin}' in its hierarchy"):
        cc.read_cube(saved("k,n\nSchool,\nCollege,\nBoth,5\n"), "k", "n", parents=parents)
