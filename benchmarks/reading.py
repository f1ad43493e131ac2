"""Reading and compiling a table, beside ``pandas.read_csv`` on the same file.

python -m benchmarks.reading
"""

import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import constraintcube as cc
from benchmarks import published

REPEATS = 3
TOTALS = {"county": "Total", "industry": "All"}


def synthetic(counties: int, *, fractions: bool = False, seed: int = 0) -> pd.DataFrame:
    """Counties by 99 industries by 10 years, with both totals and a fifth of the cells hidden."""
    random = np.random.default_rng(seed)
    cells = np.exp(random.normal(5, 1.5, (counties - 1, 99, 10))).round(2 if fractions else 0)
    for axis in (0, 1):
        cells = np.concatenate([cells, cells.sum(axis=axis, keepdims=True)], axis=axis)
    labels = {
        "county": [*(f"{code:05}" for code in range(1, counties)), "Total"],
        "industry": [*(f"industry {code}" for code in range(99)), "All"],
        "year": range(2010, 2020),
    }
    index = pd.MultiIndex.from_product(list(labels.values()), names=list(labels))
    figures = pd.Series(cells.ravel(), index).map(("{:.2f}" if fractions else "{:.0f}").format)
    return figures.mask(random.random(len(figures)) < 0.2, "(D)").rename("jobs").reset_index()


def cases(folder: Path) -> dict[str, tuple[Path, Callable[[], cc.Cube]]]:
    """Each case's file, and how to read it."""
    found: dict[str, tuple[Path, Callable[[], cc.Cube]]] = {}
    for counties, fractions in [(100, False), (100, True), (1000, False), (1000, True)]:
        path = folder / f"{counties}-{fractions}.csv"
        synthetic(counties, fractions=fractions).to_csv(path, index=False)
        options: dict[str, Any] = {"total_labels": TOTALS, "marks": {"(D)": None}}
        read = partial(cc.read_cube, path, ["county", "industry", "year"], "jobs", **options)
        found[f"synthetic, {'two decimals' if fractions else 'counts'}, {counties} counties"] = (
            path,
            read,
        )
    if published.PUBLISHED.is_dir():
        for name, file, real in [
            ("Texas", "texas_2006.csv.gz", published.texas),
            ("CBP states, totals", "cbp06st.zip", partial(published.cbp_states, False)),
            ("CBP states, size classes", "cbp06st.zip", published.cbp_states),
        ]:
            found[name] = published.PUBLISHED / file, real
    return found


def main() -> None:
    """Print the best of several runs, taken in turn so that both meet the same load."""
    print("| File | Rows | Figures | `read_csv` | Read | Compile | Ratio |\n" + "|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for name, (path, read) in cases(Path(folder)).items():
            runs = []
            for _ in range(REPEATS):
                baseline, frame = timed(partial(quietly_read_csv, path))
                reading, cube = timed(read)
                compiling, _ = timed(lambda cube=cube: cc.Model(cube)._problem)
                runs.append((baseline, reading, compiling))
            baseline, reading, compiling = np.min(runs, axis=0)
            print(
                f"| {name} | {len(frame):,} | {len(cube.frame):,} | {baseline:.3f} s "
                f"| {reading:.3f} s | {compiling:.3f} s | {(reading + compiling) / baseline:.1f} |"
            )


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    """Processor time, which counts every thread of a parser, and the call's answer."""
    start = time.process_time()
    answer = call()
    return time.process_time() - start, answer


def quietly_read_csv(path: Path) -> pd.DataFrame:
    """With its defaults, under which a column of numbers and marks draws a warning."""
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        return pd.read_csv(path)


if __name__ == "__main__":
    main()
