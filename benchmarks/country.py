"""QCEW's jobs and wages for every county and industry: accuracy, plausibility, time and memory.

``python -m benchmarks.country`` prints the holdout's errors, how often filled cells look odd, a
check of ranges under metropolitan totals against plain LPs, and Georgia's time. With ``--whole`` it
also fills the national file in parts, with and without metropolitan totals. ``--release PYTHON``
names an interpreter with an earlier version, whose time for Georgia is printed beside ours.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import linprog

import constraintcube as cc
from benchmarks.data import DATA

NATIONAL = DATA / "published" / "qcew_us_2016.parquet"
METROS = DATA / "published" / "qcew_metros.csv"
SERIES = ["area_fips", "own_code", "industry_code"]
MONTHS = ["month1_emplvl", "month2_emplvl", "month3_emplvl"]
WAGES = "total_qtrly_wages"
# The errors of version 0.1 in the third month's jobs and in wages, each filled on its own.
BEFORE = {
    "10": (0.023, 0.019),
    "23": (0.095, 0.103),
    "24": (0.099, 0.096),
    "32": (0.041, 0.034),
    "45": (0.133, 0.149),
    "49": (0.082, 0.076),
}
TIMED = """
import sys, time, pandas, constraintcube as cc
rows = pandas.read_parquet(sys.argv[1])
start = time.process_time()
for measure in sys.argv[2:] or [None]:
    cc.Model(cc.read_cube(rows, preset="qcew", measure=measure)).solve().with_bounds()
print(time.process_time() - start)
"""


def state(code: str, metros: tuple[str, ...] = ()) -> pd.DataFrame:
    """The rows of one state and its counties, and of some metropolitan areas."""
    own = [("area_fips", ">=", f"{code}000"), ("area_fips", "<=", f"{code}999")]
    areas = [[("area_fips", "in", metros)]] if metros else []
    return pd.read_parquet(NATIONAL, filters=[own, *areas])


def holdout(code: str) -> tuple[list[float], pd.DataFrame]:
    """The weighted absolute errors in jobs and wages on withheld series, and the filled table."""
    truth = state(code)
    series = pd.read_csv(DATA / "expected" / "qcew_2016_holdout.csv.gz", dtype=str)
    held = pd.MultiIndex.from_frame(truth[SERIES]).isin(pd.MultiIndex.from_frame(series))
    rows = truth.assign(disclosure_code=truth["disclosure_code"].mask(held, "N"))
    table = cc.Model(cc.read_cube(rows, preset="qcew")).solve().table
    scored = held & (truth["agglvl_code"] == "78") & (truth["disclosure_code"] != "N")
    errors = [
        (table[name] - truth[name])[scored].abs().sum() / truth[name][scored].sum()
        for name in (MONTHS[2], WAGES)
    ]
    return errors, table


def oddities(table: pd.DataFrame) -> pd.DataFrame:
    """For six-digit county cells with a job or more: whether each is filled, and how it is odd."""
    jobs = table[MONTHS].astype(float).mean(axis="columns")
    table = table.assign(pay=table[WAGES].astype(float) / jobs, jobs=jobs)
    table = table.astype(dict.fromkeys([*SERIES, "qtr"], str))
    cells = table[(table["agglvl_code"] == "78") & (jobs >= 1)]
    found = {"filled": cells["disclosure_code"] == "N"}
    for name, level, keys in [("state", "55", SERIES[1:]), ("county", "75", SERIES)]:
        usual = table[table["agglvl_code"] == level].set_index([*keys, "qtr"])["pay"]
        above = cells.assign(industry_code=cells["industry_code"].str[:3])[[*keys, "qtr"]]
        ratio = cells["pay"] / usual.reindex(pd.MultiIndex.from_frame(above)).to_numpy()
        found[f"pay against the {name}"] = (ratio > 3) | (ratio < 1 / 3)
    first, middle, last = (cells[name].astype(float) for name in MONTHS)
    apart = [(middle - other).abs() > np.maximum(3, other / 4) for other in (first, last)]
    found["middle month"] = apart[0] & apart[1] & ((middle - first) * (middle - last) > 0)
    return pd.DataFrame(found)


def plain_ranges(rows: pd.DataFrame, crosswalk: pd.Series[str], sample: pd.Index[int]) -> Any:
    """Ranges of private jobs by one LP for each end, with sums built from the codes alone."""
    rows = rows.reset_index(drop=True)
    codes, areas = rows["industry_code"], rows["area_fips"]
    sectors = {"32": "31", "33": "31", "45": "44", "49": "48"}
    stems = codes.str[:2].replace(sectors).where(rows["agglvl_code"].str[1] == "5", codes.str[:-1])
    stems = stems.where(rows["agglvl_code"].str[1] != "4")
    place = pd.MultiIndex.from_arrays([areas, codes.str.partition("-")[0]])
    state_of = (areas.str[:2] + "000").where(rows["agglvl_code"].str[0] == "7")
    blocks = []
    for above in [
        (areas, stems),
        *((a, place.get_level_values(1)) for a in (state_of, areas.map(crosswalk))),
    ]:
        parent = place.get_indexer(pd.MultiIndex.from_arrays(above))
        child = np.flatnonzero(parent >= 0)
        sums = sparse.csr_array((np.ones(len(child)), (parent[child], child)), (len(rows),) * 2)
        blocks.append((sums - sparse.eye_array(len(rows))).tocsr()[np.unique(parent[child])])
    hidden = (rows["disclosure_code"] == "N").to_numpy()
    matrix = sparse.vstack(blocks).tocsc()
    right = -matrix[:, ~hidden] @ rows[MONTHS[2]].to_numpy(float)[~hidden]
    ends = [
        sign
        * linprog(sign * (np.flatnonzero(hidden) == at), A_eq=matrix[:, hidden], b_eq=right).fun
        for at in sample
        for sign in (1.0, -1.0)
    ]
    return np.reshape(ends, (-1, 2))


def metro_ranges(code: str = "49", metro: str = "C4162", count: int = 20) -> dict[str, float]:
    """What one area's totals do to its counties' ranges, and how many of a sample equal LPs."""
    crosswalk = pd.read_csv(METROS, dtype=str).set_index("area_fips")["metro"]
    rows = state(code, (metro,)).query("qtr == '1' and own_code == '5'")
    rows = rows[rows["agglvl_code"].str[1] >= "4"].reset_index(drop=True)  # sectors and below
    inside = (rows["area_fips"].map(crosswalk) == metro) & (rows["disclosure_code"] == "N")
    found = {}
    for name, crossing in [("without", {}), ("with", {"area_fips": METROS})]:
        cube = cc.read_cube(rows, preset="qcew", measure=MONTHS[2], crosswalks=crossing)
        ranges = cc.Model(cube).bounds().astype(dict.fromkeys(SERIES, str)).set_index(SERIES)
        ranges = ranges.reindex(pd.MultiIndex.from_frame(rows[SERIES]))[["lower", "upper"]]
        found[name] = float(np.median(np.diff(ranges.to_numpy()[inside])))
    sample = rows[inside].sample(count, random_state=0).index
    same = np.isclose(plain_ranges(rows, crosswalk, sample), ranges.to_numpy()[sample], atol=1e-5)
    return found | {"equal": int(same.all(axis=1).sum()), "sample": count}


def seconds(python: str, path: Path, measures: list[str]) -> float:
    """CPU time to read a state, fill it and find its ranges, in a process of its own."""
    command = [python, "-c", TIMED, str(path), *measures]
    return float(subprocess.run(command, capture_output=True, check=True, cwd=path.parent).stdout)


def whole_file(folder: Path, metros: bool) -> None:
    """Fill the national file by the command. Memory is that of all its processes together."""
    import psutil

    levels = ",".join(f"{first}{second}" for first in "57" for second in range(9))
    flags = (
        ["--crosswalk", f"area_fips={METROS}"] if metros else ["--where", f"agglvl_code={levels}"]
    )
    command = [sys.executable, "-m", "constraintcube", "fill", str(NATIONAL), "--preset", "qcew"]
    start, before, peak = time.time(), resource.getrusage(resource.RUSAGE_CHILDREN), 0
    process = psutil.Popen([*command, *flags, "-o", str(folder)])
    while process.poll() is None:
        try:
            peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children(True)]))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.5)
    cpu = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before.ru_utime
    print(
        f"Whole file {'with' if metros else 'without'} metropolitan totals: exit code "
        f"{process.returncode}, {time.time() - start:.0f} s ({cpu:.0f} s of CPU), "
        f"{peak / 1e9:.1f} GB"
    )


def main() -> None:
    """Print the figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--states", nargs="*", default=list(BEFORE), choices=BEFORE)
    parser.add_argument("--release", metavar="PYTHON")
    parser.add_argument("--whole", action="store_true")
    arguments = parser.parse_args()

    print("| State | Jobs | Before | Wages | Before |\n|---|---|---|---|---|")
    ratios, odd = [], []
    for code in arguments.states:
        (jobs, wages), table = holdout(code)
        print(f"| {code} | {jobs:.3f} | {BEFORE[code][0]} | {wages:.3f} | {BEFORE[code][1]} |")
        ratios.append(np.divide([jobs, wages], BEFORE[code]))
        odd.append(oddities(table))
    if ratios:
        print(
            "Geometric mean against before: jobs {:.3f}, wages {:.3f}".format(
                *np.exp(np.log(ratios).mean(0))
            )
        )
        print(
            "Percent that are odd:",
            (100 * pd.concat(odd).groupby("filled").mean()).round(2),
            sep="\n",
        )
    print(
        "Median range around Salt Lake City: {without:g} jobs, and {with:g} with its totals. "
        "{equal} of {sample} ranges equal plain LPs.".format(**metro_ranges())
    )
    with tempfile.TemporaryDirectory() as scratch:
        state("13").to_parquet(path := Path(scratch, "georgia.parquet"))
        ours = seconds(sys.executable, path, [])
        print(f"Georgia, four measures with ranges: {ours:.1f} s of CPU")
        if arguments.release:
            theirs = seconds(arguments.release, path, [*MONTHS, WAGES])
            print(
                f"The earlier version, one after another: {theirs:.1f} s; ratio {ours / theirs:.2f}"
            )
        for metros in (False, True) if arguments.whole else ():
            whole_file(Path(scratch, f"panel{metros:d}"), metros)


if __name__ == "__main__":
    main()
