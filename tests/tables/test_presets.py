"""The presets on small files in each agency's layout."""

import numpy as np
import pandas as pd
import pytest

import constraintcube as cc

QCEW_HEADER = (
    "area_fips,own_code,industry_code,year,qtr,disclosure_code,qtrly_estabs,month1_emplvl\n"
)


def qcew_rows(area, factor, hidden=(), quarter=1):
    lines = {"10": 10, "101": 10, "1013": 10, "31-33": 10, "311": 4, "332": 6}
    return "".join(
        f"{area},5,{code},2016,{quarter},{'N' * (code in hidden)},{n * factor},"
        f"{0 if code in hidden else 10 * n * factor}\n"
        for code, n in lines.items()
    )


def qcew_cube(saved, rows, **options):
    return cc.read_cube(
        saved(QCEW_HEADER + rows), preset="qcew", measure="month1_emplvl", **options
    )


def total_of(cube, **selection):
    return tuple(cc.Model(cube).bounds(cube.sum(**selection)))


def test_qcew(saved, ranges):
    rows = qcew_rows("10000", 3) + qcew_rows("10001", 1, ["311", "332"])
    cube = qcew_cube(saved, rows + qcew_rows("10999", 2, ["311"]))
    assert ranges(cube)["10001", "5", "332"] == (60, 60)
    assert len(cube.frame) == 18


def test_a_county_that_was_not_read_is_a_remainder(saved, ranges):
    cube = qcew_cube(saved, qcew_rows("10000", 3) + qcew_rows("10001", 1, ["311", "332"]))
    assert ranges(cube)["10001", "5", "332"] == (0, 100)
    assert ranges(cube)["10000 (rest)", "5", "332"] == (80, 180)
    assert cube.frame["qtrly_estabs"].tolist()[-2:] == [8, 12]
    assert total_of(cube) == (300, 300)


@pytest.mark.parametrize("by_where", [False, True])
def test_an_industry_that_was_not_read_is_a_remainder(saved, ranges, by_where):
    lines = qcew_rows("10001", 1, ["311"]).splitlines(keepends=True)
    where = {"industry_code": ["10", "311"]} if by_where else {}
    cube = qcew_cube(saved, "".join(lines if by_where else [lines[0], lines[4]]), where=where)
    assert ranges(cube)["10001", "5", "311"] == (0, 100)
    assert total_of(cube) == (100, 100)


@pytest.mark.parametrize("seed", range(12))
def test_ranges_hold_the_truth_whichever_rows_are_left_out(seed, ranges):
    rng = np.random.default_rng(seed)
    areas = {"10001": ["10000", "US000"], "10003": ["10000", "US000"], "11001": ["11000", "US000"]}
    industries = {"621": ["62"], "622": ["62"], "623": ["62"], "611": ["61"], "612": ["61"]}
    records = [
        (county, code, count, count * rng.integers(1, 50))
        for county in areas
        for code in industries
        if (count := rng.integers(0, 4))
    ]
    names = ["area_fips", "industry_code", "qtrly_estabs", "month1_emplvl"]
    rolled = [
        (area, industry, count, jobs)
        for county, code, count, jobs in records
        for area in (county, *areas[county])
        for industry in (code, *industries[code], "1025")
    ]
    truth = pd.DataFrame(rolled, columns=names).groupby(names[:2]).sum()
    kept = truth[rng.random(len(truth)) < rng.uniform(0.4, 0.9)].reset_index()
    hidden = rng.random(len(kept)) < 0.4
    kept = kept.assign(own_code="5", disclosure_code=np.where(hidden, "N", ""))
    found = ranges(cc.read_cube(kept, preset="qcew", measure="month1_emplvl"))
    for area, industry in kept.loc[hidden, names[:2]].to_numpy():
        lower, upper = found[area, "5", industry]
        assert lower <= truth["month1_emplvl"][area, industry] <= upper


def test_rounded_counts_do_not_vouch_for_a_small_part(saved, ranges):
    text = "area_fips,own_code,industry_code,disclosure_code,annual_avg_estabs,total_annual_wages\n"
    text += "10001,5,62,,10,900\n10001,5,621,,7,500\n10001,5,622,N,2,0\n"
    cube = cc.read_cube(saved(text), preset="qcew", measure="total_annual_wages")
    assert ranges(cube)["10001", "5", "622"] == (0, 400)


def test_the_nation_is_its_states_without_the_territories(saved, ranges):
    rows = qcew_rows("US000", 3) + qcew_rows("10000", 1, ["311", "332"]) + qcew_rows("11000", 2)
    assert total_of(qcew_cube(saved, rows)) == (300, 300)
    assert ranges(qcew_cube(saved, rows + qcew_rows("72000", 5)))["10000", "5", "311"] == (40, 40)


@pytest.mark.parametrize("area", ["USMSA", "USNMS", "C2010", "CS428"])
def test_areas_that_overlap_the_states_are_not_summed_with_them(saved, area):
    cube = qcew_cube(saved, qcew_rows("US000", 3) + qcew_rows("10000", 3) + qcew_rows(area, 1))
    with pytest.raises(cc.InputError, match=r"labels of area_fips .* may overlap"):
        cube.sum()
    assert total_of(cube, area_fips="US000") == (300, 300)


METRO = {"area_fips": {"10001": "C2010", "10003": "C2010", "24015": "C3798", "10005": "C3798"}}


def test_a_metropolitan_total_crosses_the_state(saved, ranges):
    hidden = ["311", "332"]
    rows = qcew_rows("10000", 7, hidden) + qcew_rows("10001", 1, hidden) + qcew_rows("10003", 2)
    rows += qcew_rows("10005", 4, hidden) + qcew_rows("C2010", 3)
    assert ranges(qcew_cube(saved, rows))["10001", "5", "311"] == (0, 100)
    cube = qcew_cube(saved, rows, crosswalks=METRO)
    assert ranges(cube)["10001", "5", "311"] == (40, 40)
    assert total_of(cube) == (700, 700)
    # Of an area that reaches into Maryland, only an upper limit is left.
    partial = qcew_cube(saved, rows + qcew_rows("C3798", 5), crosswalks=METRO)
    assert ranges(partial)["10005", "5", "311"] == (100, 200)


def test_detail_that_nothing_is_known_of_is_not_listed_nor_zero(saved):
    cube = qcew_cube(saved, qcew_rows("10001", 1) + "10001,3,10,2016,1,,2,25\n")
    assert len(cube.frame) == 7
    assert total_of(cube, industry_code="31-33") == (100, 125)


def test_the_single_file_is_filled_in_parts(saved, tmp_path):
    sizes = {"US000": 9, "10000": 7, "10001": 1, "10003": 2, "10005": 4, "24000": 2, "24015": 2}
    sizes |= {"C2010": 3, "C3798": 6, "C9999": 1}
    rows = "".join(qcew_rows(a, n, ["311", "332"] * (a in "US000 10001")) for a, n in sizes.items())
    path = saved(QCEW_HEADER + rows + "USMSA,0,10,2016,1,,80,800\n")
    done = cc.fill_parts(path, tmp_path / "panel", preset="qcew", crosswalks=METRO, workers=1)
    assert done.summary["part"].tolist() == ["10", "24", "C3798", "US000", "C9999", "USMSA"]
    panel = pd.read_parquet(tmp_path / "panel")
    assert len(panel) == 61
    filled = panel[panel["month1_emplvl_imputed"]]
    assert filled["month1_emplvl"].tolist() == pytest.approx([40, 60, 360, 540])


def test_an_area_that_is_published_for_all_ownerships_only(saved, ranges):
    rows = qcew_rows("10001", 1) + "10001,3,10,2016,1,N,2,0\n10001,0,10,2016,1,N,12,0\n"
    crosswalk = {"area_fips": {"10001": "C1458"}}
    cube = qcew_cube(saved, rows + "C1458,0,10,2016,1,,12,125\n", crosswalks=crosswalk)
    assert ranges(cube)["10001", "3", "10"] == (25, 25)


def test_a_crosswalk_that_does_not_fit_is_refused(saved):
    rows = qcew_rows("10001", 1) + qcew_rows("10003", 2, ["311"]) + qcew_rows("C2010", 2)
    with pytest.raises(cc.InputError, match=r"row 14 .* less than its parts"):
        qcew_cube(saved, rows, crosswalks=METRO)


def test_qcew_fills_jobs_and_wages_together_unless_told(saved):
    text = "area_fips,own_code,industry_code,disclosure_code,annual_avg_estabs,annual_avg_emplvl,"
    text += "total_annual_wages\n10001,5,62,,3,30,900\n10001,5,621,,2,10,400\n10001,5,622,N,1,0,0\n"
    found = cc.Model(cc.read_cube(saved(text), preset="qcew")).bounds().set_index("measure")
    assert found.loc["annual_avg_emplvl", ["lower", "upper"]].tolist() == [19, 21]
    assert found.loc["total_annual_wages", ["lower", "upper"]].tolist() == [500, 500]


def test_what_stays_withheld_is_blank(saved):
    text = QCEW_HEADER.replace("\n", ",avg_wkly_wage,oty_disclosure_code,oty_month1_emplvl_chg\n")
    text += "10001,5,62,2016,1,,3,30,700,N,0\n10001,5,622,2016,1,N,3,0,0,N,0\n"
    frame = cc.read_cube(saved(text), preset="qcew", measure="month1_emplvl").frame
    assert frame["avg_wkly_wage"].isna().tolist() == [False, True]
    assert frame["oty_month1_emplvl_chg"].isna().all()


def test_qcew_refuses_all_ownerships_beside_only_some(saved):
    rows = "".join(f"10001,{own},10,2016,1,,{n},{n}\n" for own, n in [(0, 5), (3, 1), (5, 4)])
    with pytest.raises(cc.InputError, match="own_code '0' has more establishments than its parts"):
        qcew_cube(saved, rows, where={"own_code": [0, 5]})


def test_qcew_without_establishments_must_be_declared_whole(saved):
    path = saved((QCEW_HEADER + qcew_rows("10001", 1)).replace("qtrly_estabs", "other"))
    with pytest.raises(cc.InputError, match="lacks qtrly_estabs_count"):
        cc.read_cube(path, preset="qcew", measure="month1_emplvl")
    assert len(cc.read_cube(path, preset="qcew", measure="month1_emplvl", counts="").frame) == 6


def test_qcew_quarters_are_a_dimension_when_there_are_several(saved):
    path = saved(QCEW_HEADER + qcew_rows("10001", 1) + qcew_rows("10001", 1, quarter=2))
    options = {"preset": "QCEW", "measure": "month1_emplvl"}
    assert cc.read_cube(path, **options).dims[3:] == ("qtr",)
    assert cc.read_cube(path, where={"qtr": 2}, **options).dims[3:] == ()


@pytest.mark.parametrize(("preset", "measure"), [("qcew", "avg_wkly_wage"), ("cbp", "censtate")])
def test_a_measure_that_does_not_add_is_refused(preset, measure):
    with pytest.raises(cc.InputError, match=f"{preset} needs a measure that adds up"):
        cc.read_cube("never opened.csv", preset=preset, measure=measure)


CBP = """FIPSTATE,NAICS,EMPFLAG,EMP,AP,EST,F1_4,E1_4,A1_4,N1_4,F5_9,E5_9,A5_9,N5_9
01,------,,30,900,5,D,0,0,2,D,0,0,3
01,31----,B,0,0,4,D,0,0,1,D,0,0,3
01,332///,B,0,0,4,D,0,0,1,D,0,0,3
01,42----,A,0,0,1,D,0,0,1,,0,0,0
"""


def test_cbp_ranges_hold_for_employment_only(saved, ranges):
    path = saved(CBP)
    assert ranges(cc.read_cube(path, preset="cbp-totals"))["01", "332///"] == (20, 30)
    with_classes = ranges(cc.read_cube(path, preset="cbp"))
    assert with_classes["01", "332///", "All"] == (26, 30)
    assert with_classes["01", "332///", "5-9"] == (22, 27)
    assert ranges(cc.read_cube(path, preset="cbp", measure="ap"))["01", "332///", "All"] == (0, 900)


def test_cbp_keeps_other_columns_and_blanks_what_is_withheld(saved):
    text = CBP.replace("\n", ",Alabama\n").replace("Alabama", "name", 1)
    frame = cc.read_cube(saved(text), preset="cbp").frame
    assert set(frame["name"]) == {"Alabama"}
    assert frame["ap"].dropna().tolist() == ["900"]


COUNTIES = """fipstate,fipscty,naics,empflag,emp,qp1,est,n1_4,n5_9,n1000,n1000_1
1,1,------,,1250,9,4,1,2,1,1
1,1,42----,A,0,0,3,1,2,0,0
1,1,62----,G,0,0,1,0,0,1,1
1,3,------,,7,9,1,0,1,0,0
1,3,42----,A,0,0,1,0,1,0,0
"""


def test_cbp_counties_have_class_limits(saved, ranges):
    found = ranges(cc.read_cube(saved(COUNTIES), preset="cbp"))
    assert found["01", "001", "42----"] == (10, 19)
    assert found["01", "001", "62----"] == (1231, 1240)


def test_cbp_payroll_goes_with_jobs(saved):
    table = (
        cc.Model(cc.read_cube(saved(COUNTIES), preset="cbp", measure=["emp", "qp1"])).solve().table
    )
    small, large = table.iloc[1], table.iloc[2]
    assert 10 <= small["emp"] <= 19
    assert small["qp1"] / large["qp1"] == pytest.approx(small["emp"] / large["emp"], rel=0.01)


def test_cbp_counties_with_their_state(saved, ranges):
    state = "fipstate,naics,empflag,emp,qp1,est,f1_4,e1_4,n1_4\n"
    state += "01,------,,1257,18,5,D,0,1\n01,42----,,21,9,4,D,0,1\n01,62----,G,0,0,1,,0,0\n"
    cube = cc.read_cube([saved(COUNTIES, "co.csv"), saved(state, "st.csv")], preset="cbp")
    assert cube.dims == ("fips", "naics")
    assert ranges(cube)["01001", "42----"] == (14, 14)


def test_cbp_years_come_from_the_names_of_the_files(saved):
    cube = cc.read_cube([saved(CBP, "cbp99st.txt"), saved(CBP, "cbp06st.txt")], preset="cbp")
    assert cube.frame["year"].unique().tolist() == ["1999", "2006"]
    assert cube.dims[-1] == "year"
    with pytest.raises(cc.InputError, match="several years, keep the Census Bureau's file names"):
        cc.read_cube([saved(CBP, "a.txt"), saved(CBP, "b.txt")], preset="cbp")


def test_cbp_from_2017_leaves_out_cells_that_are_not_zero(saved, ranges):
    text = "fipstate,fipscty,naics,emp_nf,emp,est,n<5,n5_9\n72,1,------,G,90,9,6,3\n"
    text += "72,1,42----,G,50,4,N,N\n72,1,62----,S,0,3,3,N\n"
    found = ranges(cc.read_cube(saved(text), preset="cbp"))
    assert found == {("72", "001", "62----"): (0, 40), ("72", "001", "------ (rest)"): (0, 40)}


def test_cbp_cut_to_some_industries(saved, ranges):
    cut = "".join(line for line in CBP.splitlines(keepends=True) if "42----" not in line)
    assert ranges(cc.read_cube(saved(cut), preset="cbp-totals"))["01", "332///"] == (20, 30)


def bea_text(rows):
    return "GeoFIPS,GeoName,TableName,LineCode,Unit,2018\n" + "".join(
        f' "{area}",Doña Ana,CAGDP2,{line},Thousands of dollars,{value}\n'
        for line, values in rows.items()
        for area, value in zip(["13000", "13001", "13003"], values, strict=True)
    )


def test_bea(saved, ranges):
    text = bea_text({1: [500, 300, 200], 83: [100, 40, "(D)"]}) + "Note: See the footnotes.\n"
    cube = cc.read_cube(saved(text.encode("cp1252")), preset="bea")
    assert ranges(cube)["13003", "83", "2018"] == (59, 61)
    assert set(cube.frame["GeoName"]) == {"Doña Ana"}
    with pytest.raises(cc.InputError, match="chained 2012 dollars' do not add up"):
        cc.read_cube(saved(text.replace("of dollars", "of chained 2012 dollars")), preset="bea")


@pytest.mark.parametrize("top", [{1: [900, 300, 200]}, {}])
def test_bea_counties_are_all_there_only_if_the_top_line_shows_it(saved, ranges, top):
    cube = cc.read_cube(saved(bea_text({**top, 83: [100, 40, "(D)"]})), preset="bea")
    assert ranges(cube)["13003", "83", "2018"] == (0, 61)


def test_bea_not_meaningful_is_not_hidden(saved, ranges):
    assert not ranges(cc.read_cube(saved(bea_text({1: [300, 300, "(NM)"]})), preset="bea"))


def test_bea_jobs_have_two_breakdowns(saved, ranges):
    lines = {10: 100, 20: "(D)", 40: 30, 50: "(L)", 60: "(D)", 70: "(D)", 80: 85}
    text = "GeoFIPS,LineCode,Unit,2018\n"
    text += "".join(f"13001,{line},Number of jobs,{jobs}\n" for line, jobs in lines.items())
    cube = cc.read_cube(saved(text), preset="bea")
    found = {line: ends for (_, line, _), ends in ranges(cube).items()}
    assert [found[line] for line in ("20", "60", "70")] == [(70, 70), (20, 30), (15, 15)]
    assert (cube.measure, total_of(cube)) == ("jobs", (100, 100))


def eurostat(saved, lines, heading="unit,sex,geo", **options):
    periods = "".join(f"\t{2020 + n} " for n in range(lines[0].count("\t")))
    text = "\n".join([f"{heading}\\TIME_PERIOD{periods}", *lines])
    return cc.read_cube(saved(text, "data.tsv"), preset="eurostat", **options)


def test_eurostat(saved, ranges):
    lines = ["NR,T,AT\t10 p\t20 \t30 ", "NR,F,AT\t: c\t: z\t14 ", "NR,M,AT\t4 be\t: \t16 e@N"]
    lines += ["NR,T,BE\t7 \t8 \t9 ", "THS,T,AT\t1.5 \t2.5 \t3.5 ", "PC,T,AT\t100.0 \t100.0 \t: "]
    with pytest.raises(cc.InputError, match="unit PC do not add up"):
        eurostat(saved, lines)
    found = ranges(eurostat(saved, lines, where={"unit": "NR"}, lower=0))
    assert found["NR", "F", "AT", "2020"] == pytest.approx((5, 7))
    assert found["NR", "M", "AT", "2021"] == pytest.approx((19.5, 20.5))
    assert found["NR", "F", "BE", "2020"] == pytest.approx((0, 7.5))  # no row, which is not zero
    both = {"where": {"unit": ["NR", "THS"]}, "lower": 0}
    with pytest.raises(cc.InputError, match="does not settle it for every figure"):
        eurostat(saved, lines, **both)
    found = ranges(eurostat(saved, lines, total_labels={"sex": "T"}, **both))
    assert found["THS", "F", "AT", "2020"] == pytest.approx((0, 1.55))


def test_eurostat_counts_the_unknown_sex(saved, ranges):
    lines = ["NR,T,AT\t100\t60", "NR,F,AT\t: @C\t30", "NR,M,AT\t40\t20", "NR,UNK,AT\t25\t10"]
    assert ranges(eurostat(saved, lines))["NR", "F", "AT", "2020"] == (33.5, 36.5)
    with pytest.raises(cc.InputError, match="but not 'UNK'"):
        eurostat(saved, lines, where={"sex": ["T", "F", "M"]})
    assert ranges(eurostat(saved, lines[:3]))["NR", "F", "AT", "2020"] == (-np.inf, np.inf)


@pytest.mark.parametrize(("heading", "key"), [("unit,sex", "EUR,"), ("sex", "")])
def test_eurostat_means_are_not_sums(saved, ranges, heading, key):
    lines = [f"{key}T\t31000\t32001", f"{key}F\t: c\t33000", f"{key}M\t30000\t31000"]
    assert list(ranges(eurostat(saved, lines, heading, lower=0)).values()) == [(0, np.inf)]
    with pytest.raises(cc.InputError, match=r"Is sex 'T' the sum of 'F'.*total_labels"):
        eurostat(saved, [line.rpartition("\t")[0] for line in lines], heading)


def test_eurostat_counts_may_be_negative(saved, ranges):
    lines = ["NR,T,AT\t10\t60", "NR,F,AT\t: c\t31", "NR,M,AT\t40\t29"]
    assert ranges(eurostat(saved, lines)) == {("NR", "F", "AT", "2020"): (-31, -29)}


def test_eurostat_data_that_cannot_exist(saved, ranges):
    lines = ["NR,T,AT\t10\t60", "NR,F,AT\t: c\t31", "NR,M,AT\t: m\t29"]
    assert ranges(eurostat(saved, lines)) == {("NR", "F", "AT", "2020"): (9.5, 10.5)}


def test_eurostat_aggregates_are_not_summed_with_their_members(saved):
    lines = ["NR,EU27_2020\t11", "NR,AT\t4", "NR,BE\t7"]
    with pytest.raises(cc.InputError, match=r"labels of geo .* may overlap"):
        eurostat(saved, lines, "unit,geo").sum()
    assert total_of(eurostat(saved, lines[1:], "unit,geo")) == (10, 12)


def test_a_preset_of_ones_own(saved, ranges):
    preset = saved(
        """dims = ["k"]
        total_labels = { k = "Sum" }
        marks = { x = "missing", "<5" = [0, 4] }
        [measures]
        jobs = {}
        pay = { rounding = 10 }
        """,
        "agency.toml",
    )
    path = saved("k,jobs,pay,mean\na,<5,x,1\nb,x,30,2\nSum,9,50,3\n")
    assert ranges(cc.read_cube(path, preset=preset, measure="jobs")) == {"a": (0, 4), "b": (5, 9)}
    assert ranges(cc.read_cube(path, preset=preset, measure="pay")) == {"a": (10, 30)}
    overruled = cc.read_cube(path, preset=preset, measure="jobs", marks={"<5": (1, 4)})
    assert ranges(overruled)["b"] == (5, 8)
    with pytest.raises(cc.InputError, match="agency needs a measure that adds up"):
        cc.read_cube(path, preset=preset, measure="mean")
