"""The real published tables, read as cubes. Tests and other benchmarks start from these."""

from typing import Any

import constraintcube as cc
from benchmarks.data import DATA

PUBLISHED = DATA / "published"


def qcew(measure: str = "month3_emplvl", quarter: str | None = "1", **options: Any) -> cc.Cube:
    """Delaware in 2016 by area, ownership and industry; all four quarters for ``None``."""
    where = {} if quarter is None else {"qtr": quarter}
    folder = PUBLISHED / "qcew-de-2016q"
    return cc.read_cube(folder, preset="qcew", measure=measure, where=where, **options)


def texas(**options: Any) -> cc.Cube:
    """Employment by county and industry in 2006: one block of 100,449 hidden figures."""
    return cc.read_cube(
        PUBLISHED / "texas_2006.csv.gz",
        dims=["county", "naics"],
        measure="employment",
        total_labels={"county": "Texas"},
        parents={"naics": "naics_parent"},
        absent="zero",
        size="establishments",
        **options,
    )


def cbp_states(size_classes: bool = True, **options: Any) -> cc.Cube:
    """Employment by state, industry and size class in 2006."""
    preset = "cbp" if size_classes else "cbp-totals"
    return cc.read_cube(PUBLISHED / "cbp06st.zip", preset=preset, **options)


def cbp_nation(size_classes: bool = True, **options: Any) -> cc.Cube:
    """US employment by industry, legal form and size class in 2012."""
    preset = "cbp" if size_classes else "cbp-totals"
    return cc.read_cube(PUBLISHED / "cbp12us.txt.gz", preset=preset, **options)


def bea(**options: Any) -> cc.Cube:
    """Georgia's GDP by county, industry and year, rounded to thousands of dollars."""
    return cc.read_cube(PUBLISHED / "CAGDP2_GA_2001_2018.csv.gz", preset="bea", **options)


def eurostat(**options: Any) -> cc.Cube:
    """Waste by activity, kind, country and year. Some of its totals really conflict."""
    return cc.read_cube(PUBLISHED / "waste_gen_eu.tsv.gz", preset="eurostat", **options)


def statcan(unit: str = "Acres", **options: Any) -> cc.Cube:
    """Canada's fruit by area in 2006, in ``"Acres"``, ``"Hectares"`` or ``"Farms reporting"``."""
    total = "Total area of fruits, berries and nuts (producing and non-producing)"
    levels = [
        "Province",
        "Census Agricultural Region",
        "Census Division",
        "Census Consolidated Subdivision",
    ]
    if unit == "Farms reporting":  # a farm may grow several fruits
        options = {"total_labels": {"area": "0"}, "distinct_totals": {"fruit": total}, **options}
    else:
        options = {"total_labels": {"area": "0", "fruit": total}, "rounding": 1, **options}
    return cc.read_cube(
        PUBLISHED / "statcan_fruit_2006.csv",
        dims=["area", "fruit"],
        measure=unit.lower(),
        nested={"area": levels},
        across="fruit",
        columns=f"(.+?)(?: total area)? - {unit}",
        marks={"x": None},
        encoding="latin-1",
        **options,
    )


def ircc(**options: Any) -> cc.Cube:
    """Canadian work permits by province, programme and year, rounded to 5."""
    levels = ["province", "group", "stream"]
    return cc.read_cube(
        PUBLISHED / "ircc_work_permits.xlsx",
        dims=["program", "year"],
        measure="permits",
        names=levels,
        outline={"program": levels},
        subtotals="after",
        across="year",
        total_labels={"program": "Total"},
        marks={"--": (0, 5)},
        rounding=5,
        **options,
    )
