"""The presets for formats whose dimensions differ from table to table."""

import io
import zipfile

import numpy as np
import pytest

import constraintcube as cc

SEXES = [("_T", 2020, 100), ("F", 2020, ""), ("M", 2020, 40)]
SEXES += [("_T", 2021, 61), ("F", 2021, 31), ("M", 2021, 30)]
SDMX_FORMS = {
    "DATAFLOW,SEX,TIME_PERIOD,OBS_VALUE,OBS_STATUS": "A:B(1.0),{},{},{},A",
    "STRUCTURE;STRUCTURE_ID;ACTION;SEX;TIME_PERIOD;OBS_VALUE": "dataflow;A:B;I;{};{};{}",
    "STRUCTURE,STRUCTURE_ID,SEX: Sex,TIME_PERIOD: Time,OBS_VALUE: Value": "dataflow,B,{}: x,{},{}",
    "STRUCTURE,STRUCTURE_ID,STRUCTURE_NAME,SEX,Sex,TIME_PERIOD,Time,OBS_VALUE,Value": (
        "dataflow,A:B,Jobs,{},x,{},,{},"
    ),
}


def lines(header, form, rows):
    return "\n".join([header, *(form.format(*row) for row in rows)]) + "\n"


@pytest.mark.parametrize(("header", "form"), SDMX_FORMS.items())
def test_sdmx(saved, ranges, header, form):
    cube = cc.read_cube(saved(lines(header, form, SEXES)), preset="sdmx")
    assert ranges(cube) == {("F", "2020"): (59, 61)}


def test_sdmx_takes_no_mean_for_a_sum(saved, ranges):
    means = [*SEXES[:3], ("_T", 2021, 31), *SEXES[4:]]
    cube = cc.read_cube(saved(lines(*next(iter(SDMX_FORMS.items())), means)), preset="sdmx")
    assert ranges(cube) == {("F", "2020"): (-np.inf, np.inf)}
    with pytest.raises(cc.InputError, match="may overlap"):
        cube.sum()


def test_sdmx_data_that_cannot_exist(saved, ranges):
    text = lines(*next(iter(SDMX_FORMS.items())), SEXES).replace("2020,40,A", "2020,NaN,M")
    assert ranges(cc.read_cube(saved(text), preset="sdmx")) == {("F", "2020"): (99.5, 100.5)}


METADATA = """"Cube Title","Product Id"
"Farms","32100001"

"Dimension ID","Member Name","Classification Code","Member ID","Parent Member ID",Terminated
1,Canada,[11124],1,,
2,Fruit,,1,,
2,Berries,,2,1,
2,Other,,3,2,
2,Grapes,,4,2,
2,Other,,10,1,

Symbol Legend
"""
FRUIT = {"1": (100, 90), "2": (60, 50), "3": ("", 20), "4": (25, 30), "10": (40, 40)}
NAMES = {"1": "Fruit", "2": "Berries", "3": "Other", "4": "Grapes", "10": "Other"}
STATCAN = lines(
    "REF_DATE,GEO,DGUID,Crop,UOM,SCALAR_FACTOR,COORDINATE,VALUE,STATUS,DECIMALS",
    "{},Canada,2016A000011124,{},Acres,units,1.{},{},{},0",
    [
        (2020 + at, NAMES[member], member, value, "E" if value else "x")
        for member, values in FRUIT.items()
        for at, value in enumerate(values)
    ],
)


@pytest.mark.parametrize("zipped", [True, False])
def test_statcan_takes_its_hierarchy_from_the_metadata(saved, ranges, zipped):
    files = {"32100001.csv": STATCAN, "32100001_MetaData.csv": METADATA}
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, "\ufeff" + text)
    paths = [saved(text, name) for name, text in files.items() if not zipped]
    source = saved(packed.getvalue(), "32100001-eng.zip") if zipped else paths[0]
    found = ranges(cc.read_cube(source, preset="statcan"))
    assert found == {("Canada", "Other [3]", "2020"): (34, 36)}


def test_statcan_refuses_mixed_units(saved):
    saved(METADATA, "t_MetaData.csv")
    with pytest.raises(cc.InputError, match=r"differ in UOM .* where="):
        cc.read_cube(saved(STATCAN.replace("Acres", "Percent", 1), "t.csv"), preset="statcan")


WONDER = """"Notes"\t"County"\t"County Code"\t"Sex"\t"Sex Code"\tDeaths\tCrude Rate
\t"Kent County, DE"\t"10001"\t"Female"\t"F"\t40\t1.5
\t"Kent County, DE"\t"10001"\t"Male"\t"M"\tSuppressed\tSuppressed
"Total"\t"Kent County, DE"\t"10001"\t\t\tSuppressed\tSuppressed
\t"Sussex County, DE"\t"10005"\t"Male"\t"M"\tSuppressed\tSuppressed
"Total"\t\t\t\t\t55\tUnreliable
"---"
"Dataset: Underlying Cause of Death, 1999-2020"
"Show Zero Values: False"
"Show Suppressed: True"
"---"
"""


def test_wonder(saved, ranges):
    found = ranges(cc.read_cube(saved(WONDER, "deaths.txt"), preset="wonder"))
    assert found["10001", "Male"] == found["10005", "Male"] == (6, 9)
    assert found["10001", "Total"] == (46, 49)
    with pytest.raises(cc.InputError, match="leaves out its suppressed rows"):
        cc.read_cube(saved(WONDER.replace(": True", ": False")), preset="wonder")


def test_wonder_joins_a_coarser_export(saved, ranges):
    by_county = '"Notes"\t"County"\t"County Code"\tDeaths\n\t"Kent County, DE"\t"10001"\t47\n'
    cube = cc.read_cube([saved(WONDER, "a.txt"), saved(by_county, "b.txt")], preset="wonder")
    assert ranges(cube)["10005", "Male"] == (8, 8)


EES = lines(
    "time_period,time_identifier,geographic_level,country_code,country_name,region_code,"
    "region_name,sex,pupil_count,pupil_percent",
    "202324,Academic year,{},E92000001,England,{},,{},{},z",
    [
        ("Regional" if region else "National", region, sex, count)
        for region, counts in {"": (101, 50, 51), "E1": (71, 38, 33), "E2": (30, "c", "c")}.items()
        for sex, count in zip(["Total", "Female", "Male"], counts, strict=True)
    ],
)


def test_ees(saved, ranges):
    cube = cc.read_cube(saved(EES), preset="ees", measure="pupil_count")
    assert ranges(cube) == {
        ("E2", "Female", "202324"): (12, 12),
        ("E2", "Male", "202324"): (18, 18),
    }


def test_ees_names_a_level_that_does_not_nest(saved):
    path = saved(EES + "202324,Academic year,Ward,E92000001,England,,,Total,3,z\n")
    with pytest.raises(cc.InputError, match="level 'Ward' in row 11"):
        cc.read_cube(path, preset="ees", measure="pupil_count")
    where = {"geographic_level": ["National", "Regional"]}
    assert len(cc.read_cube(path, preset="ees", measure="pupil_count", where=where).frame) == 9
