"""The presets on small files in each agency's layout."""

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


def test_qcew(saved, ranges):
    rows = qcew_rows("10000", 3) + qcew_rows("10001", 1, ["311", "332"])
    rest = qcew_rows("10999", 2, ["311"])
    cube = cc.read_cube(saved(QCEW_HEADER + rows + rest), preset="qcew", measure="month1_emplvl")
    assert ranges(cube)["10001", "5", "332"] == (60, 60)
    assert cube._data.size == "qtrly_estabs"
    with pytest.raises(cc.InputError, match=r"counties of area 10000 .* fewer establishments"):
        cc.read_cube(saved(QCEW_HEADER + rows), preset="qcew", measure="month1_emplvl")


def test_qcew_refuses_all_ownerships_beside_only_some(saved):
    rows = "".join(f"10001,{own},10,2016,1,,{n},{n}\n" for own, n in [(0, 5), (3, 1), (5, 4)])
    options = {"preset": "qcew", "measure": "month1_emplvl", "where": {"own_code": [0, 5]}}
    with pytest.raises(cc.InputError, match=r"keeps own_code '0' .* but not '3'"):
        cc.read_cube(saved(QCEW_HEADER + rows), **options)


def test_qcew_quarters_are_a_dimension_when_there_are_several(saved):
    path = saved(QCEW_HEADER + qcew_rows("10001", 1) + qcew_rows("10001", 1, quarter=2))
    options = {"preset": "QCEW", "measure": "month1_emplvl"}
    assert cc.read_cube(path, **options).dims[3:] == ("qtr",)
    assert cc.read_cube(path, where={"qtr": 2}, **options).dims[3:] == ()


@pytest.mark.parametrize(
    ("preset", "measure"), [("qcew", "avg_wkly_wage"), ("qcew", None), ("cbp", "censtate")]
)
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


def test_cbp_refuses_the_layout_in_which_absent_is_not_zero(saved):
    with pytest.raises(cc.InputError, match="not from 2016 or earlier"):
        cc.read_cube(saved(CBP.replace("N1_4", "N<5")), preset="cbp")


def test_bea(saved, ranges):
    rows = [("13000", 100), ("13001", 40), ("13003", "(D)")]
    text = "GeoFIPS,TableName,LineCode,Unit,2018\n" + "".join(
        f' "{area}",CAGDP2,1,Thousands of dollars,{value}\n' for area, value in rows
    )
    cube = cc.read_cube(saved(text + "Note: See the footnotes.\n"), preset="bea")
    assert ranges(cube) == {("13003", "1", "2018"): (59, 61)}
    with pytest.raises(cc.InputError, match="chained 2012 dollars' do not add up"):
        cc.read_cube(saved(text.replace("of dollars", "of chained 2012 dollars")), preset="bea")


def test_eurostat(saved, ranges):
    text = (
        "unit,sex,geo\\TIME_PERIOD\t2020 \t2021 \n"
        "NR,T,AT\t10 p\t20 \nNR,F,AT\t: c\t: z\nNR,M,AT\t4 be\t: \nNR,T,BE\t7 \t8 \n"
        "THS,T,AT\t1.5 \t2.5 \nPC,T,AT\t100.0 \t100.0 \n"
    )
    path = saved(text, "data.tsv")
    with pytest.raises(cc.InputError, match="unit PC do not add up"):
        cc.read_cube(path, preset="eurostat")
    found = ranges(cc.read_cube(path, preset="eurostat", where={"unit": ["NR", "THS"]}))
    assert found["NR", "F", "AT", "2020"] == pytest.approx((5, 7))
    assert found["NR", "M", "AT", "2021"] == pytest.approx((19.5, 20.5))
    assert found["NR", "F", "BE", "2020"] == pytest.approx((0, 7.5))  # no row, which is not zero
    assert found["THS", "F", "AT", "2020"] == pytest.approx((0, 1.55))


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
