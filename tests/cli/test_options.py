"""Flags, files of settings, files of totals, and messages."""

from pathlib import Path

import pandas as pd
import pytest

from constraintcube.cli import main, options
from constraintcube.cli.output import with_flags


def test_the_syntax_of_flags():
    assert options.marks(["(D)", "<5=0:4", "-=0", "<=3=:3", "z=n/a"]) == {
        "(D)": None,
        "<5": (0, 4),
        "-": 0,
        "<=3": (None, 3),
        "z": "n/a",
    }
    assert options.labels_by_name(['a="Kent, DE", b', "a=c"]) == {"a": ["Kent, DE", "b", "c"]}
    assert options.hierarchies(["d=w", "d=m,y"]) == {"d": [["w"], ["m", "y"]]}
    assert options.prefixes(["naics", "fips=2"]) == {"naics": True, "fips": [2]}
    assert options.rounding(["5", "k=Total:100"]) == [5, {"unit": 100, "where": {"k": ["Total"]}}]
    assert options.grouping(["a,b=1"]) == ["a", {"b": 1}]
    assert (options.limit(["None"]), options.absent(["0:4"])) == (None, (0, 4))


@pytest.mark.parametrize(
    ("message", "rewritten"),
    [
        ("Pass lower=None if so.", "Pass --lower none if so."),
        (
            "Say absent='zero' or absent=(low, high): now",
            "Say --absent zero or --absent LOW:HIGH: now",
        ),
        ("Use marks={'<5': (0, 4)}.", "Use --mark '<5=0:4'."),
        ("Try reconcile=True, or dims= and so on", "Try --reconcile, or --dims and so on"),
        ("n[a=1, size=5] and (size=large)", "n[a=1, size=5] and (size=large)"),
        (
            "(a=1, size=5, b=2) and n[size=5, lower=3, b=2]",
            "(a=1, size=5, b=2) and n[size=5, lower=3, b=2]",
        ),
    ],
)
def test_messages_name_flags_and_leave_labels_alone(message, rewritten):
    assert with_flags(message, main.commands["fill"]) == rewritten


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("--mark (D)", ""), "--mark '(D)' for nothing known"),
        (("--total-label airport=Total", ""), "Pass --total-label airport=Total if"),
        (("--total-label airport=Total", "--total-label Total"), "not of the form NAME=VALUE"),
        (("--mark (D)", "--mark (D)=few"), "'few' is not a number"),
        (("--measure flights", ""), "with --dims and --measure, or give a --preset"),
        (("cancellations.csv", "gone.csv"), "Cannot read gone.csv"),
        (("cancellations.csv", ""), "Name a file to read"),
        (("--mark", "--backend cvx --mark"), "Did you mean 'cvxpy'"),
        (("--mark", "--method entropy --mark"), "no method 'entropy'"),
        (("--mark", "--prior last_year --mark"), "last_year"),
        (("--mark", "--absent zero --absent missing --mark"), "'--absent': it takes one value"),
        (("--mark", "--method auto --method max_entropy --mark"), "it takes one value"),
        (("--mark", "--reconcile --reconcile fewest --mark"), "it takes one value"),
        (("--mark", "--rounding 5 --rounding 10 --mark"), "it takes one value"),
        (("--mark", "--mark (D)=0 --mark"), "'(D)' takes one value"),
        (("--mark", "--prefixes airline=1.5 --mark"), "'1.5' is not a whole number"),
        (("--mark", "--preset qcw --mark"), "Did you mean 'qcew'"),
    ],
)
def test_a_mistake_gets_a_message(run, example, change, message):
    result = run(f"fill {example.replace(*change)}", code=2)
    assert message in result.stderr
    assert result.stdout == ""


JOB = """
source = "../cancellations.csv"
output = "out.csv"
dims = ["airline", "airport"]
measure = "flights"
method = "least_squares"
total-label = ["airline=Total", "airport=Total"]
marks = { "(D)" = [0, 100] }
"""


def test_a_file_of_settings_serves_every_command_and_flags_win(run, folder):
    (folder / "jobs").mkdir()
    Path("jobs/job.toml").write_text(JOB)
    assert "by least_squares" in run("fill --config jobs/job.toml").stderr
    first = pd.read_csv("jobs/out.csv").loc[0, ["flights", "lower", "upper"]]
    assert first.tolist() == pytest.approx([66.5, 39, 100])
    assert run("bounds --config jobs/job.toml -o -").table()["upper"][0] == 100
    assert run("bounds --config jobs/job.toml -o - --mark (D)").table()["upper"][0] == 114


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("mesure = 'x'", "no such option as 'mesure'. Did you mean 'measure'"),
        ("time_limit = 'soon'", "time_limit in job.toml: 'soon' is not"),
        ("where = 3", "where must be a dict"),
        ("mark = 'x'\nmarks = 'y'", "gives marks twice"),
        ("backend = [1]", "backend in job.toml"),
        ("backend = ", "job.toml is not valid TOML"),
    ],
)
def test_a_mistake_in_a_file_of_settings(run, example, line, message):
    Path("job.toml").write_text(line)
    assert message in run(f"fill {example} --config job.toml", code=2).stderr


@pytest.fixture
def sales():
    Path("sales.csv").write_text(
        "store;city;month;units;last\na;X;1;;1,5\nb;X;1;;4,5\nc;Y;1;5;1\na;X;2;;1\nb;X;2;2;1\nc;Y;2;;1\n"
    )
    return "sales.csv --dims store,month --measure units --hierarchy store=city"


def test_totals_from_several_files(run, sales):
    Path("cities.csv").write_text(
        "Sales\nCity,Month,Units,Note\nX,1,8,audited\nX,2,(D),\nY,All,<9,\n"
    )
    Path("grand.csv").write_text("units,tolerance\n25,1\n")
    line = f"{sales} --totals cities.csv --totals grand.csv --mark (D) --mark '<9=:8'"
    table = run(f"bounds {line}").table()
    assert table[["lower", "upper"]].to_numpy().tolist() == [[0, 8], [0, 8], [6, 11], [0, 3]]
    assert run(f"fill {line} --prior last").table()["units"][:2].tolist() == pytest.approx([2, 6])


def test_totals_with_priorities_and_weights(run, sales):
    Path("totals.csv").write_text(
        "store,month,units,priority,weight\n"
        "a,2,10,strong,\na,2,99,weak,\nc,2,10,2,3\nc,2,20,2,1\n,1,13,,\n"
    )
    result = run(f"fill {sales} --totals totals.csv")
    assert result.table()["units"][[3, 5]].tolist() == pytest.approx([10, 12.5])
    assert result.table()["upper"][[0, 3]].tolist() == [8, float("inf")]


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("citty,units\nX,8\n", "", "column 'citty', which is no dimension"),
        ("city,units\nZ,8\n", "", "In totals.csv: city has no label 'Z'"),
        ("city,units\nX,x\n", "", "'x': 1 time, first in row 2 of totals.csv"),
        ("city,units,priority\nX,8,urgent\n", "", "urgent"),
        ("city,units\nX,8\n", "--where month=1", "totals over every month"),
    ],
)
def test_a_mistake_in_a_file_of_totals(run, sales, text, flags, message):
    Path("totals.csv").write_text(text)
    assert message in run(f"fill {sales} --totals totals.csv {flags}", code=2).stderr


def test_constraints_in_a_file_and_as_flags_all_hold(run, example):
    Path("job.toml").write_text(
        """constraints = [
            'sum(airline="Delta", airport="EWR") >= 20',
            { rule = 'sum(airline="Delta", by="airport") == {"EWR": 30}', priority = "weak" },
        ]"""
    )
    flag = """--constraint '0 <= flights.sum(airline="Delta", airport="EWR") <= 90'"""
    first = run(f"fill {example} --config job.toml {flag}").table().loc[0]
    assert first[["flights", "lower", "upper"]].tolist() == pytest.approx([30, 20, 90])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("'sum()'", "needs one of ==, <= and >="),
        ("'sum() < 5'", "needs one of ==, <= and >="),
        ("'1 == 1'", "Cannot read the constraint"),
        ("'flihgts <= 5'", "no measure 'flihgts'. Did you mean 'flights'"),
        ("""'sum(airline="Delat") <= 5'""", "Did you mean 'Delta'"),
        ("""'sum(airline="Delta", airline="United") <= 5'""", "selected twice"),
        ("'sum().evaluate() <= 5'", "Cannot read the constraint"),
        ("{ rule = 'sum() <= 5', priorty = 1 }", "any of name, tolerance, priority, weight"),
    ],
)
def test_a_mistake_in_a_constraint(run, example, text, message):
    Path("job.toml").write_text(f"constraints = [{text}]")
    assert message in run(f"fill {example} --config job.toml", code=2).stderr
