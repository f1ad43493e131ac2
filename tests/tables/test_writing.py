import datetime
import io
import json
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest

import constraintcube as cc
from constraintcube.tables.writing import check_destination, write_file, write_stream

LABELS = ["01001", "NA", "=1+1", "@SUM(A1)", "-2+3", "-5", "------", 'é, "x"', "http://a.b"]
FRAME = pd.DataFrame(
    {
        "=label": pd.Categorical(LABELS),
        "value": [1, 0.1 + 0.2, 123456789012345, 1e-9, np.inf, -np.inf, np.nan, -0.0, 1e300],
        "tight": pd.array([True, False, None] * 3, dtype="boolean"),
    }
)


def test_csv_keeps_every_digit_and_disarms_formulas():
    write_stream(FRAME, stream := io.BytesIO(), "csv")
    assert stream.getvalue().decode().splitlines() == [
        "'=label,value,tight",
        "01001,1,True",
        "NA,0.30000000000000004,False",
        "'=1+1,123456789012345,",
        "'@SUM(A1),1e-9,True",
        "'-2+3,inf,False",
        "-5,-inf,",
        "------,,True",
        '"é, ""x""",0,False',
        "http://a.b,1e+300,",
    ]


def test_a_workbook_holds_labels_as_text(tmp_path):
    write_file(FRAME, path := tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(path).active
    assert [cell.value for cell in sheet["A"]] == ["=label", *LABELS]
    assert {(cell.data_type, cell.hyperlink) for cell in sheet["A"]} == {("s", None)}
    assert [cell.value for cell in sheet["B"]][3:8] == [123456789012345, 1e-9, "inf", "-inf", None]


def test_json_parquet_and_gzip(tmp_path):
    for name in ("out.json", "out.parquet", "out.tsv.gz"):
        write_file(FRAME, tmp_path / name)
    records = json.loads((tmp_path / "out.json").read_text(encoding="utf-8"))
    assert records[1] == {"=label": "NA", "value": 0.1 + 0.2, "tight": False}
    assert records[4]["value"] is None
    expected = FRAME.astype({"=label": "str"})
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), expected)
    assert pd.read_csv(tmp_path / "out.tsv.gz", sep="\t").shape == FRAME.shape


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "out.xlsx").write_text("old")
    with pytest.raises(cc.InputError, match="longer than the 32,767 characters"):
        write_file(pd.DataFrame({"label": ["a", "b" * 40_000]}), path)
    with pytest.raises(cc.InputError, match="rows do not fit in a worksheet"):
        write_file(pd.DataFrame({"n": np.zeros(2**20)}), path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.xlsx", "old")]


def test_destinations_that_are_refused(tmp_path):
    (source := tmp_path / "in.csv").write_text("a")
    (tmp_path / "link.csv").symlink_to(source)
    for name, inputs, message in [
        ("in.csv", [source], "over, or into, the input"),
        ("link.csv", [source], "over, or into, the input"),
        ("new.csv", [tmp_path], "over, or into, the input"),
        ("out.docx", [], "Cannot tell the format"),
        ("nowhere/out.csv", [], "Cannot write"),
    ]:
        with pytest.raises(cc.InputError, match=message):
            check_destination(tmp_path / name, inputs)


def test_what_a_worksheet_would_alter_is_text_or_refused(tmp_path):
    cells = [
        (datetime.date(1899, 12, 31), "1899-12-31"),
        (datetime.datetime(1900, 2, 28), "1900-02-28"),
        (datetime.date(1900, 3, 1), datetime.datetime(1900, 3, 1)),
        (pd.Timestamp("2020-01-01 09:00+09:00"), "2020-01-01 09:00:00+09:00"),
        (pd.Timestamp("2020-01-01 00:00+09:00"), "2020-01-01 00:00:00+09:00"),
        (Decimal("12.30"), 12.3),
        (Decimal("1234567890123.4567"), "1234567890123.4567"),
        (2**60 + 1, "1152921504606846977"),
    ]
    given, expected = zip(*cells, strict=True)
    write_file(pd.DataFrame({"cell": pd.Series(given, dtype=object)}), path := tmp_path / "a.xlsx")
    assert tuple(cell.value for cell in openpyxl.load_workbook(path).active["A"][1:]) == expected
    with pytest.raises(cc.InputError, match="16,385 columns do not fit"):
        write_file(pd.DataFrame(np.zeros((1, 16_385))), path)
