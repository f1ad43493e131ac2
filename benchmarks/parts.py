"""A job in parts: the gain from a second worker, and a run that is killed and restarted.

The table is some states of the national QCEW file. Times are by the wall clock, so the machine
must be otherwise idle. Run it with ``python -m benchmarks.parts``.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq

from .data import DATA

STATES = "02,09,10,15,23,32,50,56"


def command(source, folder, *flags):
    fill = [sys.executable, "-m", "constraintcube", "fill", source, "--preset", "qcew", "-q"]
    return [*map(str, fill), "-o", str(folder), *flags]


def seconds(arguments):
    started = time.perf_counter()
    subprocess.run(arguments, check=True)
    return time.perf_counter() - started


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def on_dask(source, folder, workers, flags):
    from distributed import LocalCluster

    local = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": 0}
    with LocalCluster(n_workers=workers, threads_per_worker=1, **local) as cluster:
        return seconds(command(source, folder, "--scheduler", cluster.scheduler_address, *flags))


def killed_and_restarted(source, folder, flags):
    """How many files were there at the kill, and the seconds to finish."""
    with subprocess.Popen(command(source, folder, *flags)) as process:
        while process.poll() is None and len(list(folder.glob("*.parquet"))) < 3:
            time.sleep(0.05)
        process.kill()
    return len(list(folder.glob("*.parquet"))), seconds(command(source, folder, *flags))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--states", default=STATES, help="their codes, with commas")
    parser.add_argument("--measure", default="month3_emplvl")
    arguments = parser.parse_args()
    flags = ["--measure", arguments.measure]
    wanted = pc.utf8_slice_codeunits(pc.field("area_fips"), 0, 2).isin(arguments.states.split(","))
    table = pq.read_table(DATA / "published" / "qcew_us_2016.parquet", filters=wanted)
    print(f"{table.num_rows:,} rows")
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        pq.write_table(table, source := work / "states.parquet")
        local = [
            seconds(command(source, work / f"local{n}", "--workers", str(n), *flags))
            for n in (1, 2)
        ]
        dask = [on_dask(source, work / f"dask{n}", n, flags) for n in (1, 2)]
        print("| Workers | One | Two | Ratio |\n|---|---|---|---|")
        for kind, (one, two) in {"Local": local, "Dask": dask}.items():
            print(f"| {kind} | {one:.1f} s | {two:.1f} s | {one / two:.2f} |")
        done, rest = killed_and_restarted(source, work / "killed", flags)
        expected = contents(work / "local2")
        print(f"Killed after {done} of {len(expected)} files; the restart took {rest:.1f} s.")
        print(f"With nothing to do: {seconds(command(source, work / 'local2', *flags)):.1f} s.")
        for run in ("killed", "local1", "dask1", "dask2"):
            print(f"The same bytes as an unbroken run, {run}: {contents(work / run) == expected}")


if __name__ == "__main__":
    main()
