"""Repair a lost week in a DuckDB table, beside the SQL that an engineer would write.

Run `python -m benchmarks.warehouse`, or with `--rows 1e7 1e8` and `--folder` for the files. The
table has 100 stores by 100 products a day, so 70,000 rows are lost whatever its length. Finance
knows each day's total, and each store's and each product's by month. Each contender runs in a
process of its own, which gives its peak memory.
"""

import argparse
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd

from constraintcube import Cube, Model

DIMS = ["day", "store", "product"]
MARGINS = [["day"], ["month", "store"], ["month", "product"]]
ROUNDS = 10  # of raking

# Each series has its own level, its own weekend effect and a slow cycle, under log-normal noise.
BUILD = """
SET enable_progress_bar = false;
CREATE MACRO uniform(a, b) AS (hash(a * 8 + b) % 1000003 + 0.5) / 1000003;
CREATE TABLE sales AS
SELECT day, date_trunc('month', day)::DATE AS month, store, product,
    round(4 * exp(1.5 * uniform(store, 1) + 2 * uniform(product, 2) + uniform(i % 10000, 3)
        + (0.8 * uniform(store, 4) + 0.6 * uniform(product, 5) - 0.5) * (isodow(day) > 5)::INTEGER
        + 0.3 * sin(i // 10000 / 58 + 6.28 * uniform(i % 10000, 6))
        + 0.6 * (uniform(i, 7) - 0.5)))::INTEGER AS units
FROM (
    SELECT i, DATE '2026-06-30' - ({days} - 1 - i // 10000)::INTEGER AS day,
        (i // 100 % 100)::INTEGER AS store, (i % 100)::INTEGER AS product
    FROM range({days} * 10000) numbers(i)
);
CREATE TABLE by0 AS SELECT day, sum(units)::BIGINT AS total FROM sales GROUP BY ALL;
CREATE TABLE by1 AS SELECT month, store, sum(units)::BIGINT AS total FROM sales GROUP BY ALL;
CREATE TABLE by2 AS SELECT month, product, sum(units)::BIGINT AS total FROM sales GROUP BY ALL;
CREATE TABLE truth AS FROM sales WHERE day BETWEEN '2026-05-11' AND '2026-05-17';
UPDATE sales SET units = NULL WHERE day BETWEEN '2026-05-11' AND '2026-05-17';
CHECKPOINT;
"""


def by_hand(connection: Any, steps: dict[str, float]) -> pd.DataFrame:
    """What each total leaves for the holes, each series' mean, and raking. It gives no ranges."""
    statements = [
        """CREATE TEMP TABLE guess AS SELECT day, month, store, product, mean AS units
        FROM (SELECT * EXCLUDE units FROM sales WHERE units IS NULL)
        JOIN (SELECT store, product, avg(units) AS mean FROM sales GROUP BY ALL)
        USING (store, product)"""
    ]
    margins = [(at, ", ".join(keys)) for at, keys in enumerate(MARGINS)]
    statements += [
        f"""CREATE TEMP TABLE rest{at} AS SELECT {keys}, total - coalesce(known, 0) AS rest
        FROM by{at} JOIN (SELECT {keys}, sum(units) AS known FROM sales GROUP BY ALL)
        USING ({keys})"""
        for at, keys in margins
    ]
    statements += [
        f"""CREATE OR REPLACE TEMP TABLE guess AS SELECT day, month, store, product,
        units * rest / sum(units) OVER (PARTITION BY {keys}) AS units
        FROM guess JOIN rest{at} USING ({keys})"""
        for at, keys in margins
    ] * ROUNDS
    connection.execute(";".join(statements)).fetchall()
    return connection.table("guess").df()


def repaired(connection: Any, steps: dict[str, float], **how: Any) -> pd.DataFrame:
    """The filled rows with their guaranteed ranges."""
    marks = {"": time.perf_counter()}
    cube = Cube(
        connection.table("sales"), DIMS, "units", hierarchies={"day": ["month"]}, **how.pop("cube")
    )
    marks["cube"] = time.perf_counter()
    model = Model(cube)
    for at, keys in enumerate(MARGINS):
        model.add(cube.sum(by=keys) == connection.table(f"by{at}").df().set_index(keys)["total"])
    marks["totals"] = time.perf_counter()
    solution = model.solve(**how)
    marks["estimate"] = time.perf_counter()
    rows = solution.with_bounds()
    marks["ranges"] = time.perf_counter()
    steps.update(zip(list(marks)[1:], np.diff(list(marks.values())), strict=True))
    return rows


CONTENDERS = {
    "hand-written SQL": (by_hand, {}),
    "default": (repaired, {"cube": {}}),
    "keys trusted, own_mean": (
        repaired,
        {"cube": {"duplicates": "sum", "absent": "zero"}, "prior": "own_mean"},
    ),
}


def measured(path: Path, name: str) -> dict[str, Any]:
    """One contender's time, memory and error."""
    run, options = CONTENDERS[name]
    with duckdb.connect(path, read_only=True, config={"memory_limit": "1GB"}) as connection:
        connection.execute("SET enable_progress_bar = false").fetchall()
        steps: dict[str, float] = {}
        wall, cpu = time.perf_counter(), time.process_time()
        rows = run(connection, steps, **options)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        truth = connection.table("truth").df()
    both = rows.assign(day=pd.to_datetime(rows["day"])).merge(
        truth, on=DIMS, suffixes=("", "_true")
    )
    assert len(both) == len(truth) == 70_000
    true = both["units_true"]
    if "lower" in both:
        assert true.between(both["lower"], both["upper"]).all()
    return {
        "contender": name,
        "seconds": wall,
        "CPU seconds": cpu,
        "peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
        "error %": 100 * (both["units"] - true).abs().sum() / true.sum(),
        **steps,
    }


def build(path: Path, rows: float) -> None:
    """Write the tables."""
    with duckdb.connect(path) as connection:
        connection.execute(BUILD.format(days=int(rows) // 10_000)).fetchall()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=float, nargs="+", default=[1e7, 1e8])
    parser.add_argument("--folder", help="Where the database is built, and then deleted.")
    arguments = parser.parse_args()
    for rows in arguments.rows:
        with (
            tempfile.TemporaryDirectory(dir=arguments.folder) as folder,
            ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh,
        ):
            fresh.submit(build, path := Path(folder) / "warehouse.duckdb", rows).result()
            table = pd.DataFrame(fresh.submit(measured, path, n).result() for n in CONTENDERS)
        for at, name in ((2, "seconds"), (4, "CPU seconds")):
            table.insert(at, "/ SQL", table[name] / table[name][0], allow_duplicates=True)
        print(f"{rows:,.0f} rows", table.round(2).to_string(index=False, na_rep=""), sep="\n")


if __name__ == "__main__":
    main()
