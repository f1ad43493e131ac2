import datetime
import json
from decimal import Decimal
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import constraintcube as cc

HIDDEN = [39, 100, 74, 77, 44, 75, 26]  # from examples/data/README.md


def mistype():
    path = Path("cancellations.csv")
    path.write_text(path.read_text().replace("Total,Total,2164", "Total,Total,2209"))


def test_fill_writes_estimates_beside_ranges_and_a_summary_apart(run, example):
    result = run(f"fill {example}")
    table = result.table()
    assert list(table) == ["airline", "airport", "flights", "imputed", "lower", "upper", "tight"]
    filled = table[table["imputed"]]
    assert ((filled["lower"] <= HIDDEN) & (filled["upper"] >= HIDDEN)).all()
    cells = table[(table["airline"] != "Total") & (table["airport"] != "Total")]
    assert cells.groupby("airport")["flights"].sum().tolist() == pytest.approx([623, 485, 1056])
    assert "Delta,LGA,210,False,,,\n" in result.stdout
    assert result.stderr.startswith("Filled 7 figures by ")
    assert result.stderr.endswith("7 ranges: 3 pinned to one value.\n")
    assert run(f"fill {example} -q").stderr == ""


def test_a_cross_tab_and_standard_input_give_the_same(run, example):
    expected = run(f"fill {example}").stdout
    assert run(f"fill {example.replace('.csv', '_wide.csv')} --across airport").stdout == expected
    piped = example.replace("cancellations.csv", "-")
    assert run(f"fill {piped}", stdin=Path("cancellations.csv").read_text()).stdout == expected


@pytest.mark.parametrize(
    ("flags", "solver"),
    [("--backend cvxpy --solver SCS", "cvxpy/scs"), ("--backend native", "native/newton")],
)
def test_fill_takes_a_method_and_a_solver(run, example, flags, solver):
    result = run(f"fill {example} --method least_squares {flags}")
    assert f"by least_squares on {solver}" in result.stderr
    # The shortest (x, 139 - x, 114 - x, x - 13) has x = 66.5.
    assert result.table().loc[0, ["flights", "lower"]].tolist() == pytest.approx([66.5, 13], 1e-3)


def test_whole_numbers_without_ranges(run, example):
    table = run(f"fill {example} --integer --no-bounds").table()
    assert list(table)[-2:] == ["flights", "imputed"]
    assert table["flights"].dtype == "int64"
    assert table["flights"][:3].sum() == 349


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet", "out.json"])
def test_output_by_extension(run, example, name):
    assert run(f"bounds {example} -o {name}").stdout == ""
    read = getattr(pd, f"read_{name[4:]}", partial(pd.read_excel, engine="openpyxl"))
    assert read(name)["upper"].tolist() == [114, 126, 74, 77, 44, 101, 101]


def test_an_input_is_never_written_over(run, example):
    before = Path("cancellations.csv").read_bytes()
    Path("t.csv").write_text("flights\n2164\n")
    assert "the input" in run(f"fill {example} -o ./cancellations.csv", code=2).stderr
    assert "the input" in run(f"fill {example} --totals t.csv -o t.csv", code=2).stderr
    assert Path("cancellations.csv").read_bytes() == before


def test_a_conflict_has_its_own_exit_code_and_can_be_reconciled(run, example):
    mistype()
    for command in ("fill", "bounds", "audit"):
        result = run(f"{command} {example} -o out.csv", code=3)
        assert "a gap of 45" in result.stderr
    assert not Path("out.csv").exists()
    result = run(f"fill {example} --reconcile fewest")
    assert list(result.table())[-3:-1] == ["conditional_lower", "conditional_upper"]
    assert "2,209 to 2,164" in result.stderr
    assert "conditional, not guaranteed" in result.stderr
    assert result.table()["flights"][19] == 2209
    assert run(f"fill {example} --reconcile fewest --adjusted").table()["flights"][19] == 2164


def test_a_solver_failure_has_its_own_exit_code(run, example, monkeypatch):
    def fail(*_, **__):
        raise cc.SolverError("it gave up")

    monkeypatch.setattr(cc.Model, "solve", fail)
    assert run(f"fill {example}", code=4).stderr == "Error: it gave up\n"


def test_diagnose(run, example):
    assert run(f"diagnose {example}").stdout.startswith("Under-constrained: 7 missing cells")
    mistype()
    assert run(f"diagnose {example}", code=3).stdout.startswith("Over-constrained")
    assert set(run(f"diagnose {example} --format csv", code=3).table()["gap"]) == {45}


@pytest.mark.parametrize(
    ("query", "ends"),
    [
        ("airline=Delta,airport=EWR", [13, 114]),
        ("airline=Delta,US Airways,airport=EWR", [114, 114]),
        ('airport=EWR,airline="US Airways",airline=JetBlue', [74, 175]),
        ('sum(airline="Delta", airport="EWR") / sum(airline="Delta")', [13 / 349, 114 / 349]),
        ('1 + -2 * avg({"airline": "Delta"}, airport=["EWR", "LGA"])', [-323, -222]),
        ('max(airline="US Airways")', [562, 562]),
    ],
)
def test_queries(run, example, query, ends):
    table = run(f"bounds {example} --query '{query}'").table()
    assert table["query"].tolist() == [query]
    assert table.loc[0, ["lower", "upper"]].tolist() == pytest.approx(ends)


def test_grouped_and_repeated_queries(run, example):
    grouped = json.loads(
        run(f"bounds {example} --query airline=Delta --by airport --format json").stdout
    )
    assert grouped[0] == {"airport": "EWR", "lower": 13, "upper": 114, "tight": True}
    both = run(f"bounds {example} --query airport=EWR --query airport=JFK").table()
    assert both["upper"].tolist() == [623, 485]


def test_a_query_can_be_explained(run, example):
    assert "686" in run(f"bounds {example} --query airline=United,airport=JFK --explain").stderr


def test_a_query_is_never_run_as_python(run, example):
    result = run(f"""bounds {example} --query 'sum() + open("made", "w")'""", code=2)
    assert "Cannot read the query" in result.stderr
    assert not Path("made").exists()


def test_audit_exit_codes(run, example):
    table = run(f"audit {example}", code=5).table()
    assert table["status"].tolist() == ["safe", "safe", "exact", "exact", "exact", "safe", "safe"]
    Path("t.csv").write_text("k,n,secret\na,2,yes\nb,8,yes\nTotal,10,no\n")
    small = "audit t.csv --dims k --measure n --total-label k=Total --hide secret"
    assert "2 safe" in run(f"{small} --protection 20%").stderr
    assert run(f"{small} --protection 0.3", code=5).table()["status"].tolist() == ["safe", "narrow"]
    assert "2 within the margin" in run(f"{small} --margin 3", code=5).stderr


def test_an_undecided_audit_is_not_safe(run, example):
    path = Path("cancellations.csv")
    text = path.read_text()
    for figure in ("210", "315", "435", "207", "562"):
        text = text.replace(f",{figure}\n", ",(D)\n")
    path.write_text(text)
    run(f"audit {example}")
    assert "undecided" in set(run(f"audit {example} --time-limit 0", code=6).table()["status"])


def test_backtest_ranks_methods_or_gives_likely_ranges(run):
    frame = pd.DataFrame([(r, c, (r + 1) * (c + 2)) for r in range(8) for c in range(8)])
    frame[2] = frame[2].mask((frame[0] + frame[1]) % 4 == 0)
    frame.to_csv("t.csv", header=["r", "c", "n"], index=False)
    Path("total.csv").write_text("n\n1584\n")
    line = "backtest t.csv --dims r,c --measure n --totals total.csv --share 0.3 --repeats 3"
    ranking = run(line).table()
    assert ranking["weighted_error"].is_monotonic_increasing
    assert "mean substitution" in set(ranking.iloc[3:, 0])
    likely = run(f"{line} --level 0.9").table()
    assert len(likely) == 16
    assert likely["estimate"].between(likely["lower"], likely["upper"]).all()


def test_fill_chooses_blank_labels(run):
    Path("t.csv").write_text("city,kind,n\nX,a,1\nY,a,2\nTotal,a,9\nX,b,5\nY,b,1\n,b,4\nX,,\n")
    Path("cities.csv").write_text("city,n\nX,12\nY,7\n")
    line = "fill t.csv --dims city,kind --measure n --total-label city=Total --totals cities.csv"
    assert "--unlabeled assign" in run(line, code=2).stderr
    result = run(f"{line} --unlabeled assign --duplicates sum")
    chosen = result.table().loc[5:, ["city", "kind", "n"]].to_numpy().tolist()
    assert chosen == [["Y", "b", 4], ["X", "a", pytest.approx(6)]]
    assert "Filled 1 figure " in result.stderr
    assert "Chose labels for 2 records." in result.stderr


def test_solvers(run):
    pd.testing.assert_frame_equal(run("solvers --format csv").table(), cc.solvers())
    assert run("solvers").stdout.split()[:3] == ["backend", "solver", "linear"]


ORDERS = "id;Country ;currency;note;note\n" + "".join(
    f'00{n};{country};{currency};" =x;{n % 2}";1,50\n'
    for n, (country, currency) in enumerate([("NA", "NAD"), ("FR", "EUR"), ("US", "USD")] * 5)
)


def test_impute_fills_the_holes_and_changes_nothing_else(run):
    Path("orders.csv").write_text(ORDERS.replace("NAD", "", 1).replace("EUR", "?", 1))
    result = run("impute orders.csv --mark ?")
    assert result.stdout == ORDERS
    assert "currency from Country, exactly: expected accuracy 100.0%" in result.stderr
    assert "Filled 2 holes and left 0." in result.stderr


def test_impute_fills_only_the_named_columns_and_only_when_sure(run):
    text = ORDERS + "99;BR;;;1,50\n"
    Path("orders.csv").write_text(text)
    result = run("impute orders.csv --columns CURRENCY --min-confidence 0.9")
    assert result.stdout == text
    assert "no column 'curency'" in run("impute orders.csv --columns curency", code=2).stderr


def test_impute_leaves_amounts_alone_unless_they_are_named(run):
    Path("t.csv").write_text(text := "size,price\n" + "S,1.50\nL,2.50\n" * 4 + "L,\n")
    assert run("impute t.csv").stdout == text
    assert run("impute t.csv --columns price").stdout.endswith("L,2.50\nL,2.50\n")


def test_impute_keeps_a_workbooks_types(run):
    day = pd.Timestamp("2026-03-01")
    frame = pd.DataFrame({"zip": ["01", "02"] * 4, "zone": [1, 2] * 4, "day": day, "x": 0.25})
    frame.assign(zone=frame["zone"].mask(frame.index == 7)).to_excel("in.xlsx", index=False)
    run("impute in.xlsx -o out.xlsx")
    assert list(openpyxl.load_workbook("out.xlsx").active.values)[-1] == ("02", 2, day, 0.25)


def test_impute_gives_nobody_another_customers_email(run):
    text = (
        "id,email,country\nc1,a@example.org,FR\nc2,,FR\nc3,c@example.org,JP\nc4,d@example.org,JP\n"
    )
    Path("t.csv").write_text(text)
    result = run("impute t.csv")
    assert result.stdout == text
    assert "Name it in --columns" in result.stderr


def test_impute_invents_no_record_and_counts_no_phantom_column(run):
    text = "region,zone,weight,\n,,kg,\n" + "North,N,1,\nSouth,S,2,\n" * 3 + "North,,3,\n"
    Path("t.csv").write_text(text)
    result = run("impute t.csv")
    assert result.stdout == text.replace("North,,", "North,N,")
    assert "holds units" in result.stderr
    assert "Filled 1 hole and left 0." in result.stderr


def test_a_file_that_a_preset_reads_is_never_written_over(run):
    Path("t.csv").write_text("k,n\na,\nb,2\nAll,5\n")
    Path("up.csv").write_text(parents := "k,parent\na,All\nb,All\n")
    Path("mine.toml").write_text('dims = ["k"]\nmeasure = "n"\nparents = { k = "up.csv" }\n')
    assert run("fill t.csv --preset mine.toml").table()["n"][0] == 3
    assert "the input up.csv" in run("fill t.csv --preset mine.toml -o up.csv", code=2).stderr
    assert Path("up.csv").read_text() == parents


def test_a_report_on_a_table_with_very_many_labels(run):
    rows = "".join(f"r{n},c{n},{n or ''}\n" for n in range(8000))
    Path("t.csv").write_text("r,c,n\n" + rows)
    Path("total.csv").write_text(f"n\n{sum(range(8000)) + 7}\n")
    line = "fill t.csv --dims r,c --measure n --absent zero --totals total.csv --prior mean"
    run(f"{line} -o out.csv --report r.html")
    assert pd.read_csv("out.csv")["n"][0] == 7
    assert "8,000 figures" in Path("r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("step", ["with_bounds", "report"])
def test_a_late_failure_keeps_the_estimates(run, example, monkeypatch, step):
    def fail(*_, **__):
        raise cc.SolverError("it gave up")

    monkeypatch.setattr(cc.Solution, step, fail)
    run(f"fill {example} -o out.csv --report r.html", code=4)
    assert pd.read_csv("out.csv")["flights"].notna().all()


def test_one_time_limit_covers_the_estimate_and_the_ranges(run, example, monkeypatch):
    clock, limits = iter([100, 102, 107]), []
    monkeypatch.setattr("constraintcube.cli.config.time", SimpleNamespace(monotonic=clock.__next__))
    for owner, name in (cc.Model, "solve"), (cc.Solution, "with_bounds"):

        def spy(*args, real=getattr(owner, name), **options):  # noqa: B008
            limits.append(options["time_limit"])
            return real(*args, **options)

        monkeypatch.setattr(owner, name, spy)
    run(f"fill {example} --time-limit 10")
    assert limits == [8, 3]


@pytest.mark.parametrize("command", ["diagnose", "fill", "bounds"])
def test_a_label_cannot_control_the_terminal(run, command):
    Path("t.csv").write_text("k,n\na\x1b]0;title\x07,9\nb,\nTotal,5\n")
    result = run(f"{command} t.csv --dims k --measure n --total-label k=Total", code=3)
    assert r"a\x1b]0;title\x07" in result.output
    assert "\x1b" not in result.output


@pytest.mark.parametrize(
    ("figures", "kind"),
    [
        ([1, None, 6], pa.int32()),
        ([Decimal("1.10"), None, Decimal("6.35")], pa.decimal128(12, 2)),
    ],
)
@pytest.mark.parametrize("absent", [False, True], ids=["blank", "absent"])
def test_parquet_keeps_types_and_values(run, figures, kind, absent):
    whole = pa.table(
        {
            "day": [datetime.date(2020, 1, 1)] * 3,
            "shop": pa.array(["1", "2", "0"], pa.large_string())
            if absent
            else pa.array([1, 2, 0], pa.int16()),
            "n": pa.array(figures, kind),
            "id": [2**60 + 1, None, 2**60 + 3],
            "open": [True, None, False],
            "price": pa.array([Decimal("0.10"), None, Decimal("1e17")], pa.decimal128(20, 2)),
        }
    )
    pq.write_table(whole.take([0, 2]) if absent else whole, "in.parquet")
    line = "fill in.parquet --dims day,shop --measure n --total-label shop=0 -o out.parquet"
    run(line + " --absent missing --labels shop=1,2" * absent)
    out = pq.read_table("out.parquet").select(whole.column_names)
    filled = pa.array([figures[0], figures[2] - figures[0], figures[2]], kind)
    assert out.take([0, 2, 1] if absent else [0, 1, 2]).equals(whole.set_column(2, "n", filled))


def test_a_published_integer_past_floats_is_kept_beside_a_fractional_estimate(run):
    table = {"g": list("xxxxyy"), "k": list("abcTaT"), "n": [None, None, 2, 5, *[2**60 + 1] * 2]}
    pq.write_table(pa.table(table), "in.parquet")
    line = "--dims g,k --measure n --total-label k=T --absent zero --method max_entropy"
    run(f"fill in.parquet {line} -o out.parquet")
    figures = pq.read_table("out.parquet")["n"].to_pylist()
    assert (float(figures[0]), figures[4]) == (pytest.approx(1.5), 2**60 + 1)


def test_a_folder_is_filled_in_parts_and_a_conflict_is_named(run):
    Path("t.csv").write_text("g,k,n\nx,a,\nx,b,2\nx,T,5\ny,a,\ny,b,9\ny,T,5\nz,a,\nz,b,1\nz,T,7\n")
    line = "fill t.csv --dims g,k --measure n --total-label k=T -o out --part-rows 3 --workers 1"
    result = run(line, code=3)
    assert "Error in g y: " in result.stderr
    assert "2 figures filled in 6 rows: 2 files in out; 1 failure." in result.stderr
    assert pd.read_parquet("out").query("imputed")["n"].tolist() == [3, 6]
    assert "2 from an earlier run" in run(line, code=3).stderr
    assert "--report needs the table in one piece" in run(f"{line} --report r.html", code=2).stderr
    assert "--part-rows is for a job in parts" in run(line.replace("out", "o.csv"), code=2).stderr
