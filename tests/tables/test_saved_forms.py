"""The example table gives one result however it was saved, or a message that names the cause."""

import datetime
import gzip
import io
import re
import zipfile
from decimal import Decimal
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest

import constraintcube as cc
from constraintcube.tables import files

EXAMPLE = Path(__file__).parents[2] / "examples" / "data" / "cancellations.csv"
TEXT = EXAMPLE.read_text()
HEADER, *ROWS = TEXT.splitlines(keepends=True)
OPTIONS = {
    "dims": ["airline", "airport"],
    "measure": "flights",
    "total_labels": {"airline": "Total", "airport": "Total"},
    "marks": {"(D)": None},
}
SEMICOLONS = TEXT.replace(",", ";")


def read(source, **options):
    return cc.read_cube(source, **{**OPTIONS, **options})


def assert_same_as_example(cube):
    def figures(one):
        frame = one.frame[["airline", "airport", "flights"]].astype(
            {"airline": str, "airport": str}
        )
        return frame.sort_values(["airline", "airport"], ignore_index=True)

    pd.testing.assert_frame_equal(figures(cube), figures(read(EXAMPLE)))
    assert cube._data.cell_count == 12


def thousands(text, sign):
    return re.sub(r"(\d)(\d{3})\b", sign, text)


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


CELLS = [[int(c) if c.isdigit() else c for c in line.split(",")] for line in TEXT.splitlines()]


def test_the_example_gives_the_ranges_worked_out_by_hand(ranges):
    assert ranges(read(EXAMPLE)) == {
        ("Delta", "EWR"): (13, 114),
        ("Delta", "JFK"): (25, 126),
        ("JetBlue", "EWR"): (74, 74),
        ("JetBlue", "LGA"): (77, 77),
        ("United", "JFK"): (44, 44),
        ("US Airways", "EWR"): (0, 101),
        ("US Airways", "JFK"): (0, 101),
    }


FORMS = {
    "crlf": TEXT.replace("\n", "\r\n"),
    "old mac": TEXT.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + TEXT,
    "no last line end": TEXT.rstrip(),
    "semicolons": SEMICOLONS,
    "tabs": TEXT.replace(",", "\t"),
    "pipes": TEXT.replace(",", "|"),
    "excel's separator line": "sep=;\n" + SEMICOLONS,
    "decimal commas": re.sub(r"(\d)\n", r"\1,00\n", SEMICOLONS),
    "decimal points": re.sub(r"(\d)\n", r"\1.0\n", TEXT),
    "german": re.sub(r"(\d)\n", r"\1,0\n", thousands(SEMICOLONS, r"\1.\2")),
    "thousands commas": thousands(TEXT, r'"\1,\2"'),
    "thousands spaces": thousands(SEMICOLONS, "\\1\u202f\\2"),
    "swiss": thousands(SEMICOLONS, r"\1'\2"),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', TEXT),
    "spaces before quotes": re.sub(r",([A-Z]\w+),", r', "\1",', TEXT),
    "stray spaces": TEXT.replace(",", " ,\u00a0").replace("\n", " \n"),
    "header case": HEADER.upper() + "".join(ROWS),
    "mark case": TEXT.replace("(D)", "(d)"),
    "blank for the mark": TEXT.replace("(D)", ""),
    "trailing blanks trimmed": TEXT.replace(",(D)", ""),
    "title": "Cancelled flights, 2013\n\nNew York,,\n" + TEXT,
    "long preamble": "# exported\n" * 40 + TEXT,
    "empty rows": HEADER + "\n".join(ROWS) + ",,\n\n",
    "footnotes": TEXT + "\n(D),Withheld\nSource: BTS, table 3, 2013, and others\nSee the web\n",
    "footnote with no gap": TEXT + "Figures are provisional,,\n",
    "trailing delimiters": TEXT.replace("\n", ",\n"),
    "trailing delimiters below the header": HEADER + "".join(ROWS).replace("\n", ",\n"),
    "pandas index": "," + HEADER + "".join(f"{at},{row}" for at, row in enumerate(ROWS)),
    "header repeated": HEADER + "".join(ROWS[:8]) + HEADER + "".join(ROWS[8:]),
    "rows reversed": HEADER + "".join(reversed(ROWS)),
    "columns reversed": "".join(",".join(r.split(",")[::-1]) + "\n" for r in TEXT.splitlines()),
}


@pytest.mark.parametrize("form", FORMS)
def test_text_forms(saved, form):
    assert_same_as_example(read(saved(FORMS[form])))


def test_the_letter_case_of_a_total_label_does_not_matter(saved, ranges):
    assert ranges(read(saved(TEXT.replace("Total", "TOTAL")))) == ranges(read(EXAMPLE))


def test_containers(saved, tmp_path):
    frame = pd.read_csv(EXAMPLE)
    frame.to_parquet(tmp_path / "table.parquet")
    halves = {"a.csv": HEADER + "".join(ROWS[:9]), "b.csv": HEADER.upper() + "".join(ROWS[9:])}
    (tmp_path / "folder").mkdir()
    parts = [saved(text, f"folder/{name}") for name, text in halves.items()]
    titled = [["Cancellations"], [], *CELLS, [], ["Source: BTS"]]
    for source in [
        saved(gzip.compress(TEXT.encode()), "table.csv.gz"),
        saved(zipped({**halves, "readme.txt": "Hello", "__MACOSX/._a.csv": "x"}), "table.zip"),
        workbook(tmp_path / "table.xlsx", Notes=[["Read me"]], Data=titled),
        tmp_path / "table.parquet",
        tmp_path / "folder",
        parts,
        iter(parts),
        io.BytesIO(TEXT.encode()),
        frame,
        frame.set_index(["airline", "airport"]),
        pl.read_csv(EXAMPLE),
        pa.Table.from_pandas(frame),
    ]:
        assert_same_as_example(read(source))


def test_a_frame_is_not_changed():
    frame = pd.read_csv(EXAMPLE).assign(flights=lambda f: f["flights"].replace("(D)", "-1"))
    frame = frame.astype({"flights": float})
    before = frame.copy()
    assert_same_as_example(read(frame, marks={-1: None}))
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(saved, encoding):
    path = saved(TEXT.replace("Delta", "Dëlta").encode(encoding))
    with pytest.raises(cc.InputError, match=rf"is not utf-8 text.*encoding='{encoding}'"):
        read(path)
    assert read(path, encoding=encoding).frame["airline"][0] == "Dëlta"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (thousands(SEMICOLONS, r"\1.\2"), r"'1.056' in row 20 of .* is ambiguous. Pass decimal="),
        (thousands(TEXT, r"\1,\2"), r"more cells in row 20 of .* than in the header"),
        (TEXT.replace("United,EWR", '"United,EWR'), r"quote in row 10 of .* is never closed"),
        (TEXT.replace(",435", ',"435'), r"quote in row 10 of .* is never closed"),
        (TEXT.replace("flights", "flight"), r"no column 'flights'. Did you mean 'flight'\?"),
        (TEXT.replace("flights", "flights,flights"), r"more than one column named 'flights'"),
        (TEXT.replace("Delta,JFK", "DELTA,JFK"), r"'DELTA' in row 3 .* and 'Delta' in row 2"),
        (TEXT.replace("Delta,JFK", ",JFK"), r"airline is blank in row 3\b"),
        (TEXT + ROWS[2], r"is in rows 4, 22\b"),
        (HEADER, r"has no rows below its header"),
        ("", r"is empty"),
    ],
)
def test_a_fault_is_named(saved, text, message):
    with pytest.raises(cc.InputError, match=message):
        read(saved(text))


def test_rows_of_several_files_are_named_with_their_file(saved):
    with pytest.raises(cc.InputError, match=r"rows 2 of .*a\.csv, 2 of .*b\.csv"):
        read([saved(TEXT, "a.csv"), saved(HEADER + ROWS[0], "b.csv")])


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.zip", "t.csv.gz"])
def test_a_damaged_file_is_named(saved, name):
    with pytest.raises(cc.InputError, match=f"Cannot (read|unpack) .*{name}"):
        read(saved(TEXT, name))


def test_a_missing_file_and_an_unknown_option_are_named(tmp_path):
    with pytest.raises(cc.InputError, match=r"Cannot read .*gone\.csv"):
        read(tmp_path / "gone.csv")
    with pytest.raises(cc.InputError, match=r"no option 'flag'. Did you mean 'flags'"):
        read(EXAMPLE, flag="x")


def test_two_sheets_with_the_table_need_a_choice(tmp_path):
    path = workbook(tmp_path / "t.xlsx", First=CELLS[:3], Second=CELLS)
    with pytest.raises(cc.InputError, match=r"sheets 'First', 'Second'.*sheet='First'"):
        read(path)
    assert_same_as_example(read(path, sheet="second"))


def test_a_workbooks_numbers_are_never_ambiguous_and_its_labels_are_text(tmp_path):
    day = pd.Timestamp("2026-03-01").to_pydatetime()
    path = workbook(tmp_path / "t.xlsx", S=[["k", "v"], [2020, 1.234], [day, "2,5"], ["01", None]])
    frame = cc.read_cube(path, "k", "v").frame
    assert frame["k"].tolist() == ["2020", "2026-03-01", "01"]
    assert frame["v"].fillna(-1).tolist() == [1.234, 2.5, -1]


def test_an_archive_past_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr(files, "MOST_BYTES", 3_000_000)
    monkeypatch.setattr(files, "_HELD", 1_000_000)
    padded = (TEXT + "\n" * 2_000_000).encode()
    assert next(files.open_files(saved(gzip.compress(padded), "fits.csv.gz"))).content == padded
    for path in [
        saved(zipped({"a.csv": padded * 2}), "big.zip"),
        saved(gzip.compress(padded * 2), "big.csv.gz"),
        saved(gzip.compress(padded) * 2, "members.csv.gz"),
    ]:
        with pytest.raises(cc.InputError, match="unpacks to more than the limit of 3,000,000"):
            read(path)


def test_a_stray_cell_far_out_on_a_sheet_is_refused(tmp_path):
    book = openpyxl.load_workbook(path := workbook(tmp_path / "t.xlsx", S=CELLS))
    book.active["XFD1048576"].font = openpyxl.styles.Font(bold=True)
    book.save(path)
    assert_same_as_example(read(path))  # a style alone takes no memory
    book.active["XFD1048576"] = 1
    book.save(path)
    with pytest.raises(cc.InputError, match="farthest cell would take 17,179,869,184 cells"):
        read(path)


def test_a_huge_implied_grid_is_refused(saved):
    path = saved("a,b,c,v\n" + "".join(f"{n},{n},{n},1\n" for n in range(2000)))
    with pytest.raises(cc.InputError, match="past the limit of 50,000,000"):
        cc.read_cube(path, ["a", "b", "c"], "v", absent="missing")


def test_a_typed_source_keeps_its_types_and_values(tmp_path):
    days = [datetime.date(2026, 3, day) for day in (1, 2, 3)]
    table = pa.table(
        {
            "day": days,
            "store": pa.array([7, 7, 7], pa.int32()),
            "id": [2**60 + 1, None, 3],
            "price": [Decimal("0.10"), Decimal("19.99"), None],
            "units": [2**53 + 1, None, 5],
        }
    )
    pyarrow.parquet.write_table(table, tmp_path / "t.parquet")
    for source in (tmp_path / "t.parquet", table, pl.from_arrow(table)):
        cube = cc.read_cube(source, ["day", "store"], "units", where={"store": "7"})
        assert pa.Table.from_pandas(cube.frame).equals(table)
    assert cc.Model(cube).bounds(cube.sum(day="2026-03-03", store="7")) == (5, 5)
