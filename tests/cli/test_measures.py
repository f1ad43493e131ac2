"""Several measures, units and variances, through every command."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from constraintcube.cli import options

BOOKS = """\
region,shop,revenue,cost,margin
N,a,,6.00,
N,b,,,-1.50
N,Total,20.01,15.00,5.01
S,a,,1.00,2.00
S,b,5.00,,
S,Total,8.00,4.00,4.00
"""


@pytest.fixture
def books():
    Path("books.csv").write_text(BOOKS)
    return (
        "books.csv --dims region,shop --measure revenue,cost --measure margin --unit 0.01 "
        "--total-label shop=Total --lower margin=none --constraint 'revenue - cost == margin'"
    )


def test_the_syntax_for_measures():
    assert options.measures(["Value, USD"]) == "Value, USD"
    assert options.measures(['a,"b, c"', "d"]) == ["a", "b, c", "d"]
    assert options.ByMeasure(options.limit)(["a=none", "b=2"]) == {"a": None, "b": 2}
    assert options.rounding(["wages=1000"]) == {"wages": 1000}
    with pytest.raises(ValueError, match="'1' is not of the form NAME=VALUE"):
        options.ByMeasure(options.number)(["1", "b=2"])


def test_fill_keeps_the_identity_between_measures(run, books):
    result = run(f"fill {books} --report r.html")
    table = result.table()
    assert table["revenue"].tolist() == [12.51, 7.5, 20.01, 3, 5, 8]
    assert table["margin"].tolist() == [6.51, -1.5, 5.01, 2, 2, 4]
    assert table["cost_imputed"].tolist() == [False, True, False, False, True, False]
    assert table["revenue_upper"][0] == 12.51
    assert "Filled 7 figures" in result.stderr
    assert "7 ranges: 7 pinned" in result.stderr
    run(f"fill {books} -o out --part-rows 3 --workers 1")
    assert pd.read_parquet("out/N.parquet")["revenue"].tolist() == [12.51, 7.5, 20.01]


def test_bounds_diagnose_and_audit(run, books):
    assert run(f"bounds {books}").table()["measure"].value_counts()["revenue"] == 3
    queries = "--query measure=cost,shop=b --query 'margin.sum(shop=\"a\")'"
    assert run(f"bounds {books} {queries}").table()["upper"].tolist() == [12, 8.51]
    assert "Every missing cell has one possible value" in run(f"diagnose {books}").stdout
    audit = run(f"audit {books}", code=5).table()
    assert (len(audit), set(audit["status"])) == (7, {"exact"})


def test_options_by_measure_in_a_job_file(run, books):
    Path("job.toml").write_text(
        """source = "books.csv"
        dims = ["region", "shop"]
        measure = ["revenue", "cost", "margin"]
        total_labels = { shop = "Total" }
        unit = 0.01
        lower = { margin = "none" }
        constraints = ["revenue - cost == margin"]"""
    )
    assert run("fill --config job.toml").stdout == run(f"fill {books}").stdout


def test_a_job_files_measure_may_hold_a_comma(run):
    Path("t.csv").write_text('k,"a,b"\nx,\ny,1\nTotal,3\n')
    Path("job.toml").write_text('dims = "k"\nmeasure = "a,b"\ntotal-label = "k=Total"')
    assert run("fill t.csv --config job.toml").table()["a,b"][0] == 2


@pytest.fixture
def grid():
    """Two measures on a 9 x 9 grid with totals by row. A third of the cells are hidden."""
    random = np.random.default_rng(0)
    table = pd.DataFrame([(r, c) for r in range(9) for c in range(9)], columns=["r", "c"])
    table["a"] = random.poisson(50, 81)
    table["b"] = random.poisson(10 * table["a"])
    totals = table.groupby("r", as_index=False).sum().assign(c="Total")
    table.loc[(table["r"] + table["c"]) % 3 == 0, ["a", "b"]] = np.nan
    pd.concat([table, totals]).to_csv("grid.csv", index=False)
    return "grid.csv --dims r,c --total-label c=Total"


def test_draws_are_stacked_and_each_meets_the_totals(run, grid):
    line = f"fill {grid} --measure a --prior loglinear --draws 19"
    table = run(f"{line} --report r.html").table()
    sums = table[table["c"] != "Total"].groupby(["draw", "r"])["a"].sum()
    assert sums.tolist() == pytest.approx(table[table["c"] == "Total"]["a"].tolist())
    filled = table[table["imputed"]]
    assert filled["a"].between(filled["lower"], filled["upper"]).all()
    assert (filled.groupby(["r", "c"])["a"].nunique() == 19).all()
    assert "Likely (90%)" in Path("r.html").read_text(encoding="utf-8")
    assert "take no --method" in run(f"{line} --method least_squares", code=2).stderr


def test_backtest_ranks_methods_for_each_measure(run, grid):
    ranking = run(f"backtest {grid} --measure a,b --size b=a --repeats 1").table()
    assert ranking["measure"].value_counts().nunique() == 1
    assert set(ranking["measure"]) == {"a", "b"}


def test_a_solver_option_reaches_the_solver(run, example):
    line = f"fill {example} --method least_squares --backend cvxpy --solver scs --no-bounds"
    assert options.solver_options(["a=5", "b=True", "c=x"]) == {"a": 5, "b": True, "c": "x"}
    run(f"{line} --solver-option max_iters=5000")
    assert "no_such" in run(f"{line} --solver-option no_such=1", code=2).stderr


def test_figures_move_by_their_variance(run):
    Path("t.csv").write_text("k,n,v\na,10,1\nb,10,3\nTotal,24,0\n")
    line = "fill t.csv --dims k --measure n --total-label k=Total --variance v --adjusted"
    assert run(line).table()["n"].tolist() == pytest.approx([11, 13, 24])


def test_denton_keeps_the_movement_of_an_indicator(run):
    Path("t.csv").write_text("quarter,year,n,index\n1,A,,1\n2,A,,3\n3,B,,2\n4,B,,4\n")
    Path("years.csv").write_text("year,n\nA,40\nB,60\n")
    table = "t.csv --dims quarter --measure n --hierarchy quarter=year --totals years.csv"
    filled = run(f"fill {table} --method denton --prior index --along quarter").table()
    assert filled["n"].tolist() == pytest.approx([10, 30, 20, 40])
