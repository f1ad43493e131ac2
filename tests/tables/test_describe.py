"""``describe`` proposes what the figures confirm, and asks about the rest."""

import io
import re
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import constraintcube as cc
from constraintcube.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples" / "data"


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def describe(text, **hints):
    return cc.describe(io.StringIO(text), **hints)


def asked(found):
    return {".".join(question.key) for question in found.questions}


def ends(cube):
    found = cc.Model(cube).bounds()
    return sorted(zip(found["lower"].round(6), found["upper"].round(6), strict=True))


def with_examples(job):
    """The job file with each question answered as its example is."""
    return re.sub(r'# For example: (.*)\n.* = "\?\?\?"', r"\1", job)


@pytest.mark.parametrize("name", ["cancellations.csv", "cancellations_wide.csv"])
def test_a_job_file_runs_once_its_questions_are_answered(tmp_path, name):
    job = tmp_path / "job.toml"
    assert "1 question" in run("describe", EXAMPLES / name, "-o", job).stderr
    assert "equals the sum of the other labels in 1 of 1 complete line" in job.read_text()
    refused = run("fill", "--config", job)
    assert (refused.exit_code, "open questions: marks.(D)" in refused.stderr) == (2, True)
    job.write_text(with_examples(job.read_text()))
    assert re.search(r"Delta,EWR,.*,13,114,", run("fill", "--config", job).stdout)
    assert "File exists" in run("describe", EXAMPLES / name, "-o", job).stderr


def test_python_needs_the_answers_too():
    found = cc.describe(pd.read_csv(EXAMPLES / "cancellations.csv"))
    with pytest.raises(cc.InputError, match=r"still open:\n  marks.\(D\): What does '\(D\)' mean"):
        found.read()
    assert ends(found.read(marks="(D)"))[0] == (0, 101)


def random_table(seed):
    """Towns in regions by sector, with all subtotals and some figures hidden."""
    random = np.random.default_rng(seed)
    sectors = ["Farms", "Mills", "Shops"]
    towns = [(f"Region {'ABC'[n // 3]}", f"Town {'klmnopqrs'[n]}") for n in range(9)]
    index = pd.MultiIndex.from_tuples(towns, names=["region", "town"])
    cells = pd.DataFrame(random.integers(100, 9000, (9, 3)), index, sectors)
    blocks = [
        pd.concat([block.sum().to_frame((region, "Total")).T, block])
        for region, block in cells.groupby("region")
    ]
    table = pd.concat([cells.sum().to_frame(("Total", "Total")).T, *blocks])
    table = table.assign(Total=table.sum(axis="columns")).rename_axis(index.names).astype(str)
    for row in random.choice([2, 3, 6, 7, 10, 11], 4, replace=False):
        table.iloc[row, :2] = "x"
    return table.reset_index()


def codes(table):
    region = table["region"].map({"Total": "", "Region A": "1", "Region B": "2", "Region C": "3"})
    return (region + table["town"].str[5:].str.upper()).replace("", "XX")


def names(table):
    return table["town"].where(table["town"] != "Total", table["region"]).replace("Total", "Utopia")


def figures(table):
    return table.drop(columns=["region", "town"])


def outline(table):
    is_town = table["town"] != "Total"
    return table.assign(region=table["region"].mask(is_town), town=table["town"].where(is_town))


def long(table, keys):
    return table.melt(keys, var_name="sector", value_name="jobs")


LAYOUTS = {
    "cross-tab": lambda t: t,
    "long": lambda t: long(t, ["region", "town"]),
    "blank totals": lambda t: long(t, ["region", "town"]).replace("Total", ""),
    "labels written once": lambda t: t.assign(region=t["region"].mask(t["region"].duplicated())),
    "outline": outline,
    "outline with subtotals after": lambda t: outline(t)[::-1],
    "codes and titles": lambda t: pd.concat(
        [codes(t).rename("code"), names(t).rename("title"), figures(t)], axis="columns"
    ),
    "names alone": lambda t: figures(t).set_axis(names(t).rename("area")).reset_index(),
    "names alone, from the bottom": lambda t: LAYOUTS["names alone"](t)[::-1],
    "no label like a total's": lambda t: LAYOUTS["names alone"](t).rename(
        columns={"Total": "Jobs"}
    ),
    "parents, shuffled": lambda t: long(
        figures(t).assign(area=names(t), up=t["region"].where(t["town"] != "Total", "Utopia")),
        ["area", "up"],
    ).sample(frac=1, random_state=0),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_the_ranges_of_the_options_written_by_hand(layout, seed):
    table = random_table(seed)
    expected = cc.read_cube(
        table,
        ["area", "sector"],
        "jobs",
        across="sector",
        nested={"area": ["region", "town"]},
        total_labels={"area": "Total", "sector": "Total"},
        marks="x",
    )
    body = LAYOUTS[layout](table).to_csv(index=False, sep=",;"[seed])
    found = describe(f"Jobs, 2024\n\n{body}\nSource: made up\n")
    assert asked(found) == {"marks.x"}, found
    assert ends(found.read(marks="x")) == ends(expected)


def test_a_mean_is_not_proposed_as_a_sum():
    found = describe("sex,2023,2024\nTotal,31000,32000\nMen,30000,x\nWomen,32000,33000\n")
    assert "total_labels" not in found.options
    question = next(one for one in found.questions if one.key == ("total_labels", "sex"))
    assert "in 0 of 1 complete line" in question.evidence
    assert question.value is None


@pytest.mark.parametrize("seed", range(5))
def test_no_sum_is_found_among_unrelated_figures(seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        random.integers(0, 4 * 10 ** (seed % 3), (30, 3)), columns=[2021, 2022, 2023]
    )
    found = cc.describe(table.set_axis([f"item {n}" for n in range(30)]).reset_index())
    assert found.options.keys() == {"dims", "across", "measure"}


def test_rounding_is_proposed_where_lines_miss_and_asked_where_none_is_complete():
    found = describe("k,2023,2024,2025\na,105,110,x\nb,215,220,35\nc,45,55,60\nTotal,370,385,125\n")
    assert found.options["rounding"] == 5
    assert "rounding" in asked(describe("k,v\na,1.5\nb,x\nTotal,4.5\n"))


def test_absent_rows_and_marks_are_questions_with_evidence():
    rows = "a,p,11\nb,p,23\nTotal,p,34\na,q,7\nTotal,q,7\na,r,-\nb,r,5\nTotal,r,5\n"
    evidence = {one.key: one.evidence for one in describe("k,j,v\n" + rows).questions}
    assert "1 of 1 line add up" in evidence["absent",]
    assert "1 of the 1 line that it completes" in evidence["marks", "-"]


def test_flags_remarks_and_several_measures():
    found = describe("k,flag,v\na,N,0\nb,,3\nc,,4 p\nTotal,,12\n")
    assert found.options["flags"] == "flag"
    assert {"marks.N", "marks.p"} <= asked(found)
    text = "k,jobs,pay\na,x,x\nb,3,40\nTotal,12,90\n"
    assert "measure" in asked(describe(text))
    assert describe(text, measure="pay").options["measure"] == "pay"


def test_an_encoding_is_asked_and_not_guessed(saved):
    assert "encoding" in asked(cc.describe(saved("k,v\nKöln,1\nBonn,2\n".encode("cp1252"))))


def test_odd_labels_stay_text_in_the_job_file(saved, tmp_path):
    path = saved('"area, name",v\n"All\nx = 1 \x1b",9\n"a ""b""",4\nc,"#\x7f"\nd,1\n')
    job = with_examples(repr(cc.describe(path)))
    assert "\x1b" not in job
    assert tomllib.loads(job)["marks"] == {"#\x7f": "missing"}
    assert "c,4,4" in run("bounds", "--config", saved(job, "job.toml")).stdout


@pytest.mark.parametrize("text", ["", "a,b\nc,d\n", "Just a sentence.\n"])
def test_a_file_with_no_figures_is_refused(text):
    with pytest.raises(cc.InputError, match="figures"):
        describe(text)


def test_columns_that_group_a_dimension_are_its_levels():
    rows = [f"{town},{town // 2 + 10}th,{'NS'[town // 4]}-side,{town + 20}.5" for town in range(8)]
    found = describe("\n".join(["id,county,region,v", *rows]))
    assert found.options["hierarchies"] == {"id": ["county", "region"]}


def test_two_breakdowns_of_one_total_are_found_by_their_figures():
    rows = ["Jobs,9071,8214,7730", "Wage,6050,x,5105", "Own,3021,2107,2625"]
    rows += ["Farm,1033,x,987", "Other,8038,7002,6743"]
    found = describe("\n".join(["line,2021,2022,2023", *rows]))
    assert len(found.options["hierarchies"]["line"]) == 2
    assert ends(found.read(marks="x")) == [(1212, 1212), (6107, 6107)]


def test_sections_with_headings_and_named_subtotals():
    goods = "Goods,,\nFood,120,131\nFuel,x,77\nTotal goods,190,208\n"
    services = "Services,,\nRent,300,321\nCare,x,44\nTotal services,341,365\n"
    found = describe(f"Item,2022,2023\n{goods}{services}Total,531,573\n")
    assert asked(found) == {"marks.x", "notes"}
    assert ends(found.read(marks="x", notes=["Goods", "Services"])) == [(41, 41), (70, 70)]
