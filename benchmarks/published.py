"""The real published tables, read as cubes. Tests and other benchmarks start from these.

``python -m benchmarks.published`` checks each for conflicts, and compares every range of QCEW and
Texas with ranges that were computed independently.
"""

from typing import Any

import numpy as np
import pandas as pd

import constraintcube as cc
from benchmarks.data import DATA

PUBLISHED = DATA / "published"
EXPECTED = {"qcew": "qcew_de_2016q1_month3_ranges.csv.gz", "texas": "texas_2006_ranges.csv.gz"}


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


def cbp_counties(name: str = "cbp05pr_mun.csv.gz", **options: Any) -> cc.Cube:
    """Puerto Rico's employment by municipality and industry."""
    return cc.read_cube(PUBLISHED / name, preset="cbp", **options)


def cbp_2017(**options: Any) -> cc.Cube:
    """The same in 2017, when cells of fewer than three establishments have no row."""
    return cbp_counties("cbp17pr_co.csv.gz", **options)


def broken_class_limits() -> tuple[int, int]:
    """How many of Puerto Rico's six-digit estimates are impossible, and how many there are."""
    ends = {"1_4": (0, 4), "5_9": (5, 9), "10_19": (10, 19), "20_49": (20, 49), "50_99": (50, 99)}
    ends |= {"100_249": (100, 249), "250_499": (250, 499), "500_999": (500, 999)}
    ends |= {"1000": (1000, 10**9)}
    table = cc.Model(cbp_counties()).solve().table
    filled = table[table["imputed"] & table["naics"].str.isdecimal()]
    counts = filled[[f"n{end}" for end in ends]].astype(int).to_numpy()
    low, high = (counts @ np.array(list(ends.values()))).T
    return int((~filled["emp"].between(low - 1e-6, high + 1e-6)).sum()), len(filled)


def bea(**options: Any) -> cc.Cube:
    """Georgia's GDP by county, industry and year, rounded to thousands of dollars."""
    return cc.read_cube(PUBLISHED / "CAGDP2_GA_2001_2018.csv.gz", preset="bea", **options)


def bea_jobs(**options: Any) -> cc.Cube:
    """Georgia's jobs by county and year, by industry and by kind of job."""
    return cc.read_cube(PUBLISHED / "CAEMP25N_GA_2001_2018.csv.gz", preset="bea", **options)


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
        encoding="cp850",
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


def expected_ranges(name: str) -> pd.DataFrame:
    """The exact ranges of ``"qcew"`` or ``"texas"``, indexed by label."""
    frame = pd.read_csv(DATA / "expected" / EXPECTED[name], dtype=str)
    return frame.set_index(list(frame.columns[:-2])).astype(float)


def range_errors(name: str) -> pd.Series[float]:
    """How far each range is from the expected one; NaN for a figure that only one side has."""
    expected = expected_ranges(name)
    found = cc.Model({"qcew": qcew, "texas": texas}[name]()).bounds()
    found = found.astype(dict.fromkeys(expected.index.names, str)).set_index(expected.index.names)
    gaps = (found[["lower", "upper"]] - expected).abs()
    return gaps.max(axis="columns", skipna=False)


def main() -> None:
    """Print what each table holds, and whether it adds up."""
    print("| Table | Figures | Hidden | Conflict |\n|---|---|---|---|")
    for read in (
        qcew,
        texas,
        cbp_states,
        cbp_nation,
        cbp_counties,
        cbp_2017,
        bea,
        bea_jobs,
        statcan,
        ircc,
        eurostat,
    ):
        cube, conflict = read(), "no"
        try:
            cc.Model(cube).bounds(refine=False)
        except cc.ConflictError:
            conflict = "yes"
        hidden = cube.frame[cube.measure].isna().sum()
        print(f"| {read.__name__} | {len(cube.frame):,} | {hidden:,} | {conflict} |")
    print("CBP counties: {:,} of {:,} estimates break class limits".format(*broken_class_limits()))
    for name in EXPECTED:
        errors = range_errors(name)
        print(f"{name}: {(errors <= 1e-6).sum():,} of {len(errors):,} ranges are as expected")


if __name__ == "__main__":
    main()
