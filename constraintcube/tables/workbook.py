"""Excel and OpenDocument workbooks. Cells keep their types, so a number is never ambiguous."""

import io
import re
import zipfile
from typing import Any
from xml.etree import ElementTree

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, CellError

from ..cube.grid import refuse_excess
from ..errors import InputError, listing, suggestion
from .files import File, refuse_huge
from .header import SEARCHED, HeaderSearch, distinct_names
from .raw_table import RawTable
from .text import spelling_in

_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>/]*>')
_STATED_CORNER = re.compile(rb'<dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
# A formula, and the value saved with it if that is nothing or 0.
_FORMULA = re.compile(
    rb'<c r="([A-Z]+)(\d+)"(?![^>]*t="str")[^>]*><f(?:[^>]*/>|[^<]*</f>)(?:<v ?/>|<v>(0?)</v>)?</c>'
)
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_SAFE_AREA = 10_000_000


def read_workbook(file: File, search: HeaderSearch, sheet: str | None) -> RawTable:
    """The rows below the header, on the named sheet or the only one that has the header."""
    try:
        _refuse_huge_sheets(file)
        book = CalamineWorkbook.from_filelike(io.BytesIO(file.content))
        titles = book.sheet_names
        if sheet is not None:
            if (title := spelling_in(titles, sheet)) is None:
                raise InputError(f"{file.name} has no sheet {sheet!r}. {suggestion(sheet, titles)}")
            titles = [title]
        merges = file.suffix != ".ods"  # calamine does not read those of OpenDocument
        opened = {
            title: book.get_sheet_by_name(title, load_merged_cells=merges) for title in titles
        }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read {file.name} as a workbook: {error}.") from error
    sheets = {title: _cells(one) for title, one in opened.items()}
    tops = {title: rows[: max(SEARCHED, search.row or 0)] for title, rows in sheets.items()}
    found = {title: header for title, rows in tops.items() if (header := search.find(rows))}
    if not found:
        raise search.failure(file.name, list(tops.values()))
    if len(found) > 1:
        raise InputError(
            f"{file.name} has such a table on the sheets {listing(map(repr, found))}. "
            f"Choose one, as in sheet={next(iter(found))!r}.",
            {"sheet": max(found, key=lambda title: len(sheets[title]))},
        )
    ((title, header),) = found.items()
    rows = sheets[title]
    for row, column in _unsaved_formulas(file, book.sheet_names.index(title)):
        rows += [[] for _ in range(row + 1 - len(rows))]
        if column < len(header.names):
            rows[row] += [""] * (len(header.names) - len(rows[row]))
            rows[row][column] = "formula with no saved value"
    corners = opened[title].merged_cell_ranges if merges else _merged_in_ods(file, title)
    merged = [
        (range(a + 1, c + 2), range(b, d + 1)) for (a, b), (c, d) in corners if a >= header.end
    ]
    frame = pd.DataFrame(
        rows[header.end :],
        index=pd.RangeIndex(header.end + 1, len(rows) + 1),
        columns=distinct_names(file.name, header.names, search.columns),
        dtype=object,
    )
    return RawTable(frame, (file.name,), header=header, merged=tuple(merged))


def _cells(sheet: Any) -> list[list[Any]]:
    """A sheet's rows, with an error such as ``#REF!`` as its text."""
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    return [[cell.value if type(cell) is CellError else cell for cell in row] for row in rows]


def _merged_in_ods(file: File, title: str) -> list[tuple[tuple[int, int], tuple[int, int]]]:
    """The first and last cell of each merged area of an OpenDocument sheet, counted from 0."""
    with zipfile.ZipFile(io.BytesIO(file.content)) as archive:
        content = archive.read("content.xml")
    if b"-spanned" not in content:
        return []

    def number(element: ElementTree.Element, name: str) -> int:
        return int(element.get(f"{_ODS}number-{name}", 1))

    sheets = ElementTree.fromstring(content).iter(f"{_ODS}table")
    sheet = next(one for one in sheets if one.get(f"{_ODS}name") == title)
    found, row = [], 0
    for line in sheet.iter(f"{_ODS}table-row"):
        column = 0
        for cell in line:
            down, across = number(cell, "rows-spanned"), number(cell, "columns-spanned")
            if down * across > 1:
                found.append(((row, column), (row + down - 1, column + across - 1)))
            column += number(cell, "columns-repeated")
        row += number(line, "rows-repeated")
    return found


def _unsaved_formulas(file: File, sheet: int) -> list[tuple[int, int]]:
    """The row and column of each formula that no spreadsheet program has calculated.

    Libraries that write workbooks save no value or 0, and ask for a full calculation on loading.
    """
    if file.suffix not in (".xlsx", ".xlsm"):
        return []
    with zipfile.ZipFile(io.BytesIO(file.content)) as archive:
        book = archive.read("xl/workbook.xml")
        named = ElementTree.fromstring(book).findall("{*}sheets/*")[sheet].attrib
        key = next(value for name, value in named.items() if name.endswith("}id"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
        content = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    return [
        (int(row) - 1, _area([(letters, b"1")]) - 1)
        for letters, row, zero in (_FORMULA.findall(content) if b"<f" in content else ())
        if not zero or b'fullCalcOnLoad="1"' in book
    ]


def _refuse_huge_sheets(file: File) -> None:
    """A sheet is read as a full rectangle, which one stray cell far away can make enormous."""
    if not zipfile.is_zipfile(content := io.BytesIO(file.content)):
        return
    with zipfile.ZipFile(content) as archive:
        refuse_huge(file.name, sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                continue
            with archive.open(name) as stream:
                stated = _STATED_CORNER.findall(stream.read(4096))
            if not stated or _area(stated) > _SAFE_AREA:  # the statement counts empty cells too
                area = _area(_FILLED_CELL.findall(archive.read(name)))
                refuse_excess(area, f"Reading {file.name} out to its farthest cell")


def _area(cells: list[tuple[bytes, bytes]]) -> int:
    letters = max({column for column, _ in cells}, key=lambda c: (len(c), c), default=b"")
    width = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
    return int(width * max((int(row) for _, row in cells), default=0))
