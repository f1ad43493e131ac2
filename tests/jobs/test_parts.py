"""A job in parts gives the ranges of the whole table, and keeps its work."""

import gzip
import os
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import constraintcube as cc
from constraintcube.jobs import chunks, part
from constraintcube.jobs.job import Job
from constraintcube.tables import Preset

DIMS = ["area", "product", "year"]
OPTIONS = {"prefixes": ["area", "product"], "absent": "zero", "rounding": 0}
QUICK = {"solve": {"prior": "mean"}, "part_rows": 1, "workers": 1}


def regions(seed=0, absent=0.0):
    """Regions A to C with two areas each, by a tree of products, in two years."""
    random = np.random.default_rng(seed)
    areas, products = [r + n for r in "ABC" for n in "12"], ["p11", "p12", "p21", "p22"]
    cells = pd.MultiIndex.from_product([areas, products, ["2020", "2021"]], names=DIMS).to_frame(
        False
    )
    cells["n"] = random.integers(1, 50, len(cells)).astype(float)
    levels = [
        cells.assign(area=cells["area"].str[:a], product=cells["product"].str[:p])
        for a in (1, 2)
        for p in (1, 2, 3)
    ]
    table = pd.concat(levels).groupby(DIMS, as_index=False)["n"].sum()
    table.loc[random.random(len(table)) < 0.45, "n"] = np.nan
    lost = (random.random(len(table)) < absent) | (absent > 0) & (table["product"] == "p22")
    return table[~lost | (table["area"] == "A1")].reset_index(drop=True)


def ranges(table):
    table = table[table["imputed"]].astype(dict.fromkeys(DIMS, "str"))
    return table.set_index(DIMS)[["lower", "upper"]].sort_index()


def whole(table, totals=(), constraints=(), **options):
    cube = cc.read_cube(table, DIMS, "n", **OPTIONS | options)
    return Job(options, totals, constraints).model(cube).solve(prior="mean").with_bounds()


def in_parts(table, folder, **options):
    return cc.fill_parts(table, folder, DIMS, "n", **QUICK | OPTIONS | options)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("absent", "options"),
    [
        (0, {}),
        (0.1, {"absent": "missing"}),
        (0, {"where": {"year": "2021", "area": lambda area: area[0] != "B"}}),
    ],
)
def test_parts_have_the_ranges_of_the_whole(tmp_path, absent, options):
    table = regions(1, absent).sample(frac=1, random_state=0)
    done = in_parts(table, tmp_path, **options)
    assert (done.column, list(done.summary["part"]), done.failures) == ("area", list("ABC"), ())
    expected, found = whole(table, **options), pd.read_parquet(tmp_path)
    assert len(found) == len(expected) == done.summary["rows"].sum()
    assert done.summary["filled"].sum() == expected["imputed"].sum()
    pd.testing.assert_frame_equal(ranges(found), ranges(expected), atol=1e-6)


@pytest.mark.parametrize(
    ("totals", "rule", "column"),
    [
        ("area,year,n,tolerance\nA1,2020,100,99\nC2,2021,100,99\n", None, "area"),
        ("year,n,tolerance\n2020,600,300\n", None, "year"),
        ("area,year,n,tolerance\nA1,,200,190\n,2021,600,300\n", None, None),
        (None, 'sum(by=["area", "year"]) <= 190', "area"),
        (None, 'sum(by="year") <= 900', "year"),
        (None, 'sum(area="A1") <= 9 * sum(area="B1")', None),
    ],
)
def test_totals_and_constraints_decide_what_is_independent(tmp_path, totals, rule, column):
    stated = {"constraints": [rule]}
    if totals:
        (tmp_path / "totals.csv").write_text(totals)
        stated = {"totals": [tmp_path / "totals.csv"]}
    done = in_parts(regions(), tmp_path / "out", **stated)
    assert (done.column, done.failures) == (column, ())
    found, expected = pd.read_parquet(done.folder), whole(regions(), **stated)
    pd.testing.assert_frame_equal(ranges(found), ranges(expected), atol=1e-6)


def test_totals_by_a_level_keep_its_labels_together(tmp_path):
    table = pd.DataFrame({"shop": list("abcd"), "city": list("XYXY"), "n": [None, None, 3, 4]})
    (totals := tmp_path / "cities.csv").write_text("city,n\nX,10\nY,20\n")
    options = {"hierarchies": {"shop": "city"}, "totals": [totals], **QUICK}
    done = cc.fill_parts(table, tmp_path / "out", "shop", "n", **options)
    assert done.summary["rows"].tolist() == [2, 2]
    assert pd.read_parquet(done.folder).sort_values("shop")["n"].tolist() == [7, 16, 3, 4]


def conflicting():
    table = regions()
    top = (table["product"] == "p") & (table["year"] == "2020")
    table.loc[top & table["area"].str.startswith("B"), "n"] = [1, 100, 100]
    return table


@pytest.mark.parametrize("size", [1, 1000], ids=["apart", "packed together"])
def test_a_conflict_loses_only_its_own_rows(tmp_path, size):
    done = in_parts(conflicting(), tmp_path, part_rows=size)
    assert [(failure.part, failure.kind) for failure in done.failures] == [("B", "conflict")]
    assert set(pd.read_parquet(tmp_path)["area"].str[0]) == {"A", "C"}
    assert in_parts(conflicting(), tmp_path, part_rows=size).failures == done.failures


def test_bisection_stops_at_its_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(part, "MOST_SPLITS", 1)
    assert [one.part for one in in_parts(conflicting(), tmp_path, part_rows=999).failures] == [
        "B to C"
    ]
    assert set(pd.read_parquet(tmp_path)["area"].str[0]) == {"A"}


def test_conditional_ranges_stand_in_columns_of_their_own(tmp_path):
    in_parts(conflicting(), tmp_path, solve={"prior": "mean", "reconcile": True})
    table = pd.read_parquet(tmp_path).query("imputed")
    bent = table["area"].str.startswith("B")
    assert table["conditional_upper"].notna().equals(bent)
    assert table["upper"].isna().equals(bent)


def test_a_second_run_fills_only_what_changed(tmp_path):
    table = regions()
    in_parts(table, tmp_path)
    first = contents(tmp_path)
    (tmp_path / "B.parquet").unlink()
    (tmp_path / ".constraintcube-left-by-a-killed-run").mkdir()
    assert in_parts(table, tmp_path).summary["reused"].tolist() == [True, False, True]
    assert contents(tmp_path) == first
    table.loc[table["area"] == "C1", "n"] = np.nan
    assert in_parts(table, tmp_path).summary["reused"].tolist() == [True, True, False]
    assert not in_parts(table, tmp_path, upper=500).summary["reused"].any()
    in_parts(table, tmp_path, part_rows=1000)
    assert list(contents(tmp_path)) == ["A-to-C.parquet"]


def test_a_mistaken_option_or_a_foreign_file_destroys_nothing(tmp_path):
    in_parts(regions(), tmp_path)
    first = contents(tmp_path)
    failed = in_parts(regions(), tmp_path, solve={"method": "entropy"}).failures
    assert [failure.kind for failure in failed] == ["input"] * 3
    assert contents(tmp_path) == first
    with pytest.raises(cc.InputError, match="written over the input"):
        in_parts(tmp_path / "A.parquet", tmp_path)
    regions().to_parquet(tmp_path / "mine.parquet")
    with pytest.raises(cc.InputError, match=r"holds mine\.parquet, which is no part"):
        in_parts(regions(), tmp_path)


def test_a_part_that_crashes_is_filled_by_the_next_run(tmp_path, monkeypatch):
    real = part._results

    def crash(task, table, components):
        if "B" in components:
            raise MemoryError("no room")
        return real(task, table, components)

    with monkeypatch.context() as patched, ThreadPoolExecutor(2) as executor:
        patched.setattr(part, "_results", crash)
        done = in_parts(regions(), tmp_path, executor=executor, workers=2)
    assert [(one.part, one.message) for one in done.failures] == [("B", "MemoryError: no room")]
    assert in_parts(regions(), tmp_path).summary["reused"].tolist() == [True, False, True]


def test_worker_processes_write_the_same_files_and_a_lost_one_costs_its_part(tmp_path):
    in_parts(regions(), tmp_path / "serial")
    main = os.getpid()

    def refine(whole, table, options):
        if "B" in set(table.frame["area"]) and os.getpid() != main:
            os._exit(1)
        return {}

    done = in_parts(regions(), tmp_path / "out", workers=2, preset=Preset("t", refine=refine))
    assert [(failure.part, failure.kind) for failure in done.failures] == [("B", "solver")]
    expected = pd.read_parquet(tmp_path / "serial").query("~area.str.startswith('B')")
    pd.testing.assert_frame_equal(pd.read_parquet(done.folder), expected.reset_index(drop=True))


def test_a_preset_may_name_parts_that_share_labels(tmp_path):
    named = {"first": ["A", "A1", "A2"], "second": ["A", "A1", "A2", "B", "B1", "B2"]}
    preset = Preset("t", parts=lambda skeleton, options: ("area", named))
    done = in_parts(regions(), tmp_path, preset=preset)
    assert done.unplaced == ("C", "C1", "C2")
    assert set(pd.read_parquet(tmp_path / "second.parquet")["area"]) == {"B", "B1", "B2"}


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.zip", "t.parquet"])
def test_a_file_read_in_chunks_gives_the_same(tmp_path, monkeypatch, name):
    table = regions().assign(remark='two\nlines, "quoted"')
    in_parts(table, tmp_path / "expected")
    text, path = ("A title\n" + table.to_csv(index=False)).encode(), tmp_path / name
    if name.endswith("parquet"):
        table.to_parquet(path)
    elif name.endswith("zip"):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("inner.csv", text)
    else:
        path.write_bytes(gzip.compress(text) if name.endswith("gz") else text)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 1001)
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 30)
    assert len(list(chunks.read_chunks(Job({"dims": DIMS, "measure": "n"}).reader(), path))) > 3
    assert in_parts(path, tmp_path / "out").failures == ()
    pd.testing.assert_frame_equal(*(pd.read_parquet(tmp_path / n) for n in ("out", "expected")))


def test_a_message_has_the_row_number_in_the_whole_file(tmp_path, monkeypatch):
    table = regions().astype({"n": object})
    table.loc[100, "n"] = "?"
    table.to_csv(tmp_path / "t.csv", index=False)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 300)
    (failure,) = in_parts(tmp_path / "t.csv", tmp_path / "out").failures
    assert "row 102 of" in failure.message


def _by_parents(table):
    above = table["area"].str[0].where(table["area"].str.len() > 1)
    return table.assign(above=above), {"prefixes": ["product"], "parents": {"area": "above"}}


def _nested(table):
    table = table.assign(region=table["area"].str[0], town=table["area"].str[1:])
    options = {"prefixes": ["product"], "nested": {"area": ["region", "town"]}}
    return table.drop(columns="area"), options


def _two_breakdowns(table):
    """Each region also splits into x and y, which have no cell in common with its areas."""
    tops = table[table["area"].str.len() == 1]
    kinds = [
        tops.assign(area=tops["area"] + "x", n=np.nan),
        tops.assign(area=tops["area"] + "y", n=0),
    ]
    trees = [{r + part: r for r in "ABC" for part in parts} for parts in ("12", "xy")]
    return pd.concat([table, *kinds]), {"prefixes": ["product"], "hierarchies": {"area": trees}}


@pytest.mark.parametrize("restated", [_by_parents, _nested, _two_breakdowns])
def test_other_ways_to_state_a_hierarchy(tmp_path, restated):
    table, options = restated(regions().astype({"year": int}))
    done = in_parts(table, tmp_path, **options)
    assert (done.column, len(done.summary), done.failures) == ("area", 3, ())
    found = pd.read_parquet(tmp_path)
    assert found["year"].dtype == "int64"
    pd.testing.assert_frame_equal(ranges(found), ranges(whole(table, **options)), atol=1e-6)
