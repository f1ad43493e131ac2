"""What only a workbook has: merged cells, errors and formulas."""

import zipfile

import openpyxl
import pytest

import constraintcube as cc

ROWS = [["k", "v"], ["a", 4], ["b", "x"], ["c", 2], ["Total", 10]]


@pytest.fixture
def book(tmp_path):
    def save(rows, merged=(), **cells):
        made = openpyxl.Workbook()
        made.create_sheet("Read me", 0)
        sheet = made.worksheets[1]
        for row in rows:
            sheet.append(row)
        for place, cell in cells.items():
            sheet[place] = cell
        for area in merged:
            sheet.merge_cells(area)
        made.save(tmp_path / "t.xlsx")
        return tmp_path / "t.xlsx"

    return save


def read(path):
    return cc.read_cube(path, "k", "v", total_labels={"k": "Total"}, marks="x")


def test_a_figure_merged_over_several_cells_is_refused(book):
    with pytest.raises(cc.InputError, match=r"'4' in row 2 of .* is merged over several cells"):
        read(book(ROWS, ["B2:B3"]))
    wide = book([["k", 2020, 2021], ["a", 4, None], ["b", 1, 2]], ["B2:C2"])
    with pytest.raises(cc.InputError, match="merged over several cells"):
        cc.read_cube(wide, ["k", "year"], "v", across="year")


def test_a_note_merged_across_the_table_is_a_note(book, ranges):
    assert ranges(read(book([*ROWS, ["Vorläufig"]], ["A6:B6"]))) == {"b": (4, 4)}


def test_a_merged_label_holds_for_each_of_its_rows(book, ranges):
    rows = [["area", "town", "v"], ["N", "a", 4], [None, "b", None], [None, "Total", 9]]
    options = {"nested": {"k": ["area", "town"]}, "total_labels": {"k": "Total"}}
    assert ranges(cc.read_cube(book(rows, ["A2:A4"]), "k", "v", **options)) == {"N / b": (5, 5)}


@pytest.mark.parametrize(
    ("cell", "mark"), [("#REF!", "#REF!"), ("#N/A", "#N/A"), ("=1+3", "formula with no saved")]
)
@pytest.mark.parametrize("row", [2, 5])
def test_an_error_or_an_uncalculated_formula_is_an_undeclared_mark(book, cell, mark, row):
    with pytest.raises(cc.InputError, match=rf"not declared:\n  '{mark}.*first in row {row}"):
        read(book(ROWS, **{f"B{row}": cell}))


def test_a_formula_is_read_as_its_saved_value_unless_that_is_a_placeholder(book, tmp_path, ranges):
    def with_value(value):
        path = tmp_path / "saved.xlsx"
        with zipfile.ZipFile(book(ROWS, B2="=1+3")) as old, zipfile.ZipFile(path, "w") as new:
            for name in old.namelist():
                content = old.read(name).replace(b"<v />", b"<v></v>").replace(b"<v/>", b"<v></v>")
                new.writestr(name, content.replace(b"<v></v>", b"<v>%d</v>" % value))
        return path

    assert ranges(read(with_value(4))) == {"b": (4, 4)}
    with pytest.raises(cc.InputError, match="formula with no saved value"):
        read(with_value(0))


def test_a_merged_figure_is_refused_in_opendocument_too(tmp_path):
    def row(label, figure):
        text = f'<table:table-cell office:value-type="string"><text:p>{label}</text:p>'
        return f"<table:table-row>{text}</table:table-cell>{figure}</table:table-row>"

    number = '<table:table-cell office:value-type="float" office:value="{}" {}/>'
    rows = [
        row("k", number.format(2020, "")),
        row("a", number.format(4, 'table:number-rows-spanned="2"')),
        row("b", "<table:covered-table-cell/>"),
    ]
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="S">{"".join(rows)}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    with pytest.raises(cc.InputError, match=r"'4' in row 2 of .* is merged over several cells"):
        cc.read_cube(tmp_path / "t.ods", "k", "2020")
