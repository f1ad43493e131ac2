"""Cross-tabs, hierarchies, totals and filters."""

import datetime

import pandas as pd
import pytest

import constraintcube as cc

TOTALS = {"region": "Total", "sex": "All"}
LONG = pd.DataFrame(
    [
        (region, year, sex, value)
        for region, values in {
            "North": [1, 2, 3, 4, 5, 9],
            "South": [6, 7, 13, 8, 9, 17],
            "Total": [7, 9, 16, 12, 14, 26],
        }.items()
        for (year, sex), value in zip(
            [(y, s) for y in ("2020", "2021") for s in ("F", "M", "All")], values, strict=True
        )
    ],
    columns=["region", "year", "sex", "n"],
)
BODY = "North,1,2,3,4,5,9\nSouth,6,7,13,8,9,17\nTotal,7,9,16,12,14,26\n"


def figures(cube):
    return (
        cube.frame.astype(dict.fromkeys(cube.dims, str)).set_index(list(cube.dims))["n"].to_dict()
    )


def crossed(source, **options):
    return cc.read_cube(source, ["region", "year", "sex"], "n", total_labels=TOTALS, **options)


@pytest.mark.parametrize(
    "header",
    [
        "People\n,2020,,,2021,,\nregion,F,M,All,F,M,All\n",
        "region,2020,,,2021,,\n,F,M,All,F,M,All\n",
        "Region,2020,2020,2020,2021,2021,2021\nRegion,F,M,All,F,M,All\n",
        "year,2020,2020,2020,2021,2021,2021\nsex,F,M,All,F,M,All\nregion,,,,,,\n",
    ],
)
def test_several_header_rows(saved, header):
    assert figures(crossed(saved(header + BODY), across=["year", "sex"])) == figures(crossed(LONG))


def test_a_column_of_totals_with_one_heading_for_both_rows(saved):
    path = saved(",2020,,2020 Total,Total\nregion,F,M,,\nNorth,1,2,3,3\n")
    totals = {"year": "Total", "sex": "All"}
    cube = cc.read_cube(
        path, ["region", "year", "sex"], "n", across=["year", "sex"], total_labels=totals
    )
    assert list(figures(cube))[2:] == [("North", "2020", "All"), ("North", "Total", "All")]


def test_a_pivoted_frame():
    wide = LONG.pivot(index="region", columns=["year", "sex"], values="n")
    assert figures(crossed(wide, across=["year", "sex"])) == figures(crossed(LONG))


def test_a_blank_corner_needs_a_name(saved):
    path = saved("People\n,2020,,,2021,,\n,F,M,All,F,M,All\n" + BODY)
    with pytest.raises(cc.InputError, match="has no column 'region'"):
        crossed(path, across=["year", "sex"])
    assert figures(crossed(path, across=["year", "sex"], names="region")) == figures(crossed(LONG))


def test_columns_by_pattern_or_by_dict(saved):
    names = {f"n{y}_{s}": (y, s) for y in (2020, 2021) for s in ("F", "M", "All")}
    path = saved(f"region,{','.join(names)},rank\n" + BODY.replace("\n", ",1\n"))
    for columns in (r"n(\d+)_(.+)", names):
        cube = crossed(path, across=["year", "sex"], columns=columns)
        assert figures(cube) == figures(crossed(LONG))


@pytest.mark.parametrize(
    "body",
    [
        "North,F,1,4\n,M,2,5\n,All,3,9\nSouth,F,6,8\n,M,7,9\n,All,13,17\nTotal,All,16,26\n",
        "North,F,1,4\n,M,2,5\nNorth Total,,3,9\nSouth,F,6,8\n,M,7,9\nSouth Total,,13,17\n"
        "Total,,16,26\n",
        "North,,,\n,F,1,4\n,M,2,5\n,All,3,9\nSouth,,,\n,F,6,8\n,M,7,9\n,All,13,17\n"
        "Total,All,16,26\n",
    ],
)
def test_labels_written_once_for_a_block(saved, body):
    expected = crossed(LONG[(LONG["region"] != "Total") | (LONG["sex"] == "All")])
    cube = crossed(saved("region,sex,2020,2021\n" + body), across="year")
    assert figures(cube) == figures(expected)


def test_a_long_table_is_filled_down_only_when_asked(saved):
    once = LONG.assign(**{c: LONG[c].mask(LONG[c] == LONG[c].shift()) for c in ("region", "year")})
    path = saved(once.to_csv(index=False))
    with pytest.raises(cc.InputError, match="region is blank"):
        crossed(path)
    assert figures(crossed(path, fill_down=True)) == figures(crossed(LONG))


def test_a_cross_tab_keeps_a_column_of_names_and_refuses_doubtful_ones(saved):
    def read(text):
        return cc.read_cube(saved(text), ["code", "year"], "n", across="year")

    cube = read("code,name,2020,2021\n01,Kent,1,2\n02,Essex,3,4\n")
    assert cube.frame["name"].tolist() == ["Kent", "Kent", "Essex", "Essex"]
    with pytest.raises(cc.InputError, match=r"'2021' .* holds only 'secret'"):
        read("code,2020,2021\n01,1,secret\n02,3,secret\n")
    with pytest.raises(cc.InputError, match="blank or repeated"):
        read("code,2020,2020\n01,1,2\n02,3,4\n")


def test_a_cross_tab_read_as_long_suggests_across(saved):
    with pytest.raises(cc.InputError, match="across='year'"):
        cc.read_cube(saved("code,2020,2021\n01,1,2\n"), ["code", "year"], "n")


TREE = "code,up,n\n1,,20\n11,1,12\n111,11,\n112,11,5\n12,1,\n"


def test_parents_from_a_column_a_file_prefixes_or_a_dict(saved, ranges):
    links = saved("Code;Title;Parent code\n111;a;11\n112;b;11\n11;c;1\n12;d;1\n1;e;1\n", "up.csv")
    for options in [
        {"parents": {"code": "UP"}},
        {"parents": {"code": links}},
        {"prefixes": "code"},
        {"hierarchies": {"code": {111: 11, 112: 11, 11: 1, 12: 1}}},
        {"hierarchies": {"code": lambda code: code[:-1] or None}},
    ]:
        cube = cc.read_cube(saved(TREE), "code", "n", **options)
        assert ranges(cube) == {"111": (7, 7), "12": (8, 8)}


def test_two_parents_are_refused(saved):
    with pytest.raises(cc.InputError, match=r"'111' has the parent '11' in row 4 .* and '12'"):
        cc.read_cube(saved(TREE + "111,12,3\n"), "code", "n", parents={"code": "up"})


@pytest.mark.parametrize(
    ("codes", "rule"),
    [
        (["------", "11----", "113///", "1141//", "21----"], True),
        (["", "31-33", "311", "3321", "42"], True),
        (["10000", "10100", "10110", "10111", "10200"], [2, 3]),
    ],
)
def test_padded_codes_and_ranges_of_sectors(ranges, codes, rule):
    frame = pd.DataFrame({"code": [c or "All" for c in codes], "n": [20, 12, None, 5, None]})
    totals = {} if codes[0] else {"code": "All"}
    cube = cc.read_cube(frame, "code", "n", prefixes={"code": rule}, total_labels=totals)
    assert ranges(cube) == {codes[2]: (7, 7), codes[4]: (8, 8)}


def test_level_columns(saved, ranges):
    text = "city,State,n\na,X,\nb,X,2\nTotal,X,5\nc,Y,\nTotal,,9\n"
    options = {"hierarchies": {"city": ["state"]}, "total_labels": {"city": "Total"}}
    assert ranges(cc.read_cube(saved(text), "city", "n", **options)) == {"a": (3, 3), "c": (4, 4)}


def test_codes_that_repeat_under_different_parents_and_subtotals_that_cross(saved, ranges):
    rows = "0,0,0,30\n1,0,0,20\n1,1,0,8\n1,1,1,\n1,1,2,\n1,2,0,12\n1,2,1,\n1,2,2,9\n2,1,1,\n"
    options = {"nested": {"area": ["a", "b", "c"]}, "total_labels": {"area": 0}}
    found = ranges(cc.read_cube(saved("a,b,c,n\n" + rows), "area", "n", **options))
    assert found["1 / 1 / 1"] == (0, 8)
    assert (found["1 / 2 / 1"], found["2 / 1 / 1"]) == ((3, 3), (10, 10))
    found = ranges(cc.read_cube(saved("a,b,c,n\n1,0,1,4\n" + rows), "area", "n", **options))
    assert (found["1 / 1 / 1"], found["1 / 1 / 2"]) == ((1, 1), (7, 7))


@pytest.mark.parametrize(("subtotals", "step"), [("before", 1), ("after", -1)])
def test_an_outline(saved, ranges, subtotals, step):
    rows = ["Total,,20", "North,,12", ",farms,x", ",mills,5", "Unknown,,1", "South,,x", ",farms,x"]
    cube = cc.read_cube(
        saved("\n".join(["Place and trade,,n", *rows[::step]])),
        "line",
        "n",
        names=["place", "trade"],
        outline={"line": ["place", "trade"]},
        subtotals=subtotals,
        total_labels={"line": "Total"},
        marks="x",
    )
    assert ranges(cube) == {"North / farms": (7, 7), "South": (7, 7), "South / farms": (7, 7)}


@pytest.mark.parametrize(
    "label", ["Total", "ALL", "Grand Total", "All ages", "Kent, total", "Sub-total", "TOTAL_HH"]
)
def test_an_undeclared_total_is_never_a_cell(label):
    frame = pd.DataFrame({"k": ["a", "b", label], "n": [1, None, 3]})
    with pytest.raises(cc.InputError, match=f"'{label}' in row 2, which looks like a total"):
        cc.read_cube(frame, "k", "n")
    assert cc.read_cube(frame, "k", "n", total_labels={"k": None})._data.cell_count == 3


def test_labels_that_only_resemble_totals_are_cells():
    frame = pd.DataFrame({"k": ["Allen", "All other crops", "Totally", "Sumter"], "n": 1})
    assert cc.read_cube(frame, "k", "n")._data.cell_count == 4


def test_a_misspelt_total_label_is_refused():
    frame = pd.DataFrame({"k": ["a", "b", "Texas"], "n": [1, None, 3]})
    with pytest.raises(cc.InputError, match=r"no label 'Texsa'.*Did you mean 'Texas'"):
        cc.read_cube(frame, "k", "n", total_labels={"k": "Texsa"})


def test_a_total_that_counts_units_once(ranges):
    frame = pd.DataFrame({"fruit": ["apples", "pears", "All"], "farms": [6, None, 10]})
    cube = cc.read_cube(frame, "fruit", "farms", distinct_totals={"fruit": "all"})
    assert ranges(cube) == {"pears": (4, 10)}


def test_where_takes_a_label_a_list_or_a_test():
    for wanted in (2021, ["2021"], lambda year: year > "2020"):
        cube = cc.read_cube(
            LONG, ["region", "sex"], "n", total_labels=TOTALS, where={"Year": wanted}
        )
        assert cube.frame["n"].tolist() == LONG["n"][LONG["year"] == "2021"].tolist()
    with pytest.raises(cc.InputError, match="where asks for year '2031', which no row has"):
        crossed(LONG, where={"year": 2031})


def test_where_cannot_leave_a_total_short_of_parts(saved, ranges):
    with pytest.raises(cc.InputError, match=r"keeps region 'Total' .* but not 'South'"):
        crossed(LONG, where={"region": ["North", "Total"]})
    assert crossed(LONG, where={"region": "Total"})._data.cell_count == 4

    def tree(codes):
        return cc.read_cube(saved(TREE), "code", "n", parents={"code": "up"}, where={"code": codes})

    assert ranges(tree([1, 11, 12])) == {"12": (8, 8)}
    assert ranges(tree([11, 111, 112])) == {"111": (7, 7)}
    assert ranges(tree([1, 111, 112, 12])) == {"111": (0, 15), "12": (0, 15)}
    with pytest.raises(cc.InputError, match="but not '112'"):
        tree([11, 111])


def test_where_keeps_a_part_that_has_no_row(saved, ranges):
    tree = {"111": "11", "112": "11", "113": "11", "11": "1", "12": "1"}
    options = {"hierarchies": {"code": tree}, "where": {"code": [11, 111, 112]}}
    cube = cc.read_cube(saved(TREE), "code", "n", absent="missing", **options)
    assert ranges(cube) == {"111": (0, 7), "113": (0, 7)}


def test_a_label_that_a_filter_on_another_dimension_empties_stays_in_its_total(saved, ranges):
    path = saved("k,year,n\na,1,\nTotal,1,5\nb,2,3\n")
    options = {"total_labels": {"k": "Total"}, "where": {"year": 1}}
    cube = cc.read_cube(path, ["k", "year"], "n", absent="missing", **options)
    assert ranges(cube) == {("a", "1"): (0, 5), ("b", "1"): (0, 5)}
    assert ranges(cc.read_cube(path, ["k", "year"], "n", absent="zero", **options)) == {
        ("a", "1"): (5, 5)
    }


def test_a_filter_on_a_title_cannot_leave_a_total_short_of_parts(saved, ranges):
    path = saved("k,title,n\n1,Farms,x\n2,Mines,x\n3,Mills,4\nTotal,Everything,10\n")

    def read(*titles):
        where = {"title": titles}
        return cc.read_cube(path, "k", "n", marks="x", total_labels={"k": "Total"}, where=where)

    with pytest.raises(cc.InputError, match=r"keeps k 'Total' .* but not '2'"):
        read("Farms", "Mills", "Everything")
    assert ranges(read("Farms", "Mills")) == {"1": (0, float("inf"))}


def test_a_filter_cannot_turn_rows_inside_a_table_into_zeros(ranges):
    frame = LONG.assign(status=["draft"] + ["final"] * 17)
    with pytest.raises(cc.InputError, match="where drops row 0 of the table from the middle"):
        crossed(frame, where={"status": "final"}, absent="zero")
    cube = crossed(frame, where={"status": "final"}, absent="missing")
    assert ranges(cube) == {("North", "2020", "F"): (1, 1)}


def test_a_column_of_undeclared_words_among_the_figures_is_not_dropped(saved):
    path = saved("k,a,b,c,Total\nx,1,withheld,,9\ny,2,unreliable,3,8\n")
    with pytest.raises(cc.InputError, match="not declared"):
        cc.read_cube(path, ["k", "j"], "n", across="j", total_labels={"j": "Total"})


def test_a_cube_refuses_an_undeclared_total_too():
    frame = pd.DataFrame({"k": ["a", "b", "Total"], "n": [1, None, 3]})
    with pytest.raises(cc.InputError, match="'Total' in row 2, which looks like a total"):
        cc.Cube(frame, "k", "n")
    assert "3 cells" in repr(cc.Cube(frame, "k", "n", total_labels={"k": None}))


@pytest.mark.parametrize("options", [{"prefixes": "code"}, {"parents": {"code": "up"}}])
def test_a_lone_hidden_part_is_not_taken_for_its_whole_subtotal(saved, ranges, options):
    def read(rows, **more):
        return cc.read_cube(
            saved("code,up,n\n62,,100\n622,62,\n" + rows), "code", "n", **options, **more
        )

    with pytest.raises(cc.InputError, match="'622' is the only part of '62'"):
        read("")
    assert ranges(read("", absent="zero"))["622"] == (100, 100)
    assert ranges(read("", labels={"code": ["622"]}))["622"] == (100, 100)
    assert ranges(read("71,,5\n711,71,5\n"))["622"] == (100, 100)


def test_a_listed_code_with_no_row_takes_its_place_among_the_prefixes(saved, ranges):
    options = {"prefixes": "code", "labels": {"code": [621, 622]}, "absent": "missing"}
    cube = cc.read_cube(saved("code,n\n62,100\n622,\n"), "code", "n", **options)
    assert ranges(cube) == {"621": (0, 100), "622": (0, 100)}


def test_listed_labels_take_the_type_of_a_frames():
    days = [datetime.date(2026, 3, day) for day in (1, 2, 3)]
    frame = pd.DataFrame({"day": days[::2], "store": 7, "n": 1})
    labels = {"day": ["2026-03-02"], "store": [8]}
    cube = cc.read_cube(frame, ["day", "store"], "n", labels=labels, absent=(1, 1))
    table = cc.Model(cube).solve().table
    assert (sorted(set(table["day"])), sorted(set(table["store"]))) == (days, [7, 8])


def test_two_breakdowns_of_one_total_from_a_file_of_parents_or_two_columns(saved, ranges):
    rows = ["all,,,10", "wage,all,,x", "own,all,,3", "farm,,all,x", "other,,all,6"]
    path = saved("\n".join(["line,parent by type,parent by industry,n", *rows]))
    for parents in (path, ["parent by type", "parent by industry"]):
        cube = cc.read_cube(path, "line", "n", parents={"line": parents}, marks="x")
        assert ranges(cube) == {"wage": (7, 7), "farm": (4, 4)}
        assert cc.Model(cube).bounds(cube.sum()) == (10, 10)
