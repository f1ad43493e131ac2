"""Excel and OpenDocument workbooks. Cells keep their types, so a number is never ambiguous."""

import io
import re
import zipfile

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from ..cube.grid import refuse_excess
from ..errors import InputError, listing, suggestion
from .files import File, refuse_huge
from .header import SEARCHED, HeaderSearch, distinct_names
from .raw_table import RawTable
from .text import spelling_in

_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>/]*>')
_STATED_CORNER = re.compile(rb'<dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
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
        sheets = {
            title: book.get_sheet_by_name(title, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            for title in titles
        }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read {file.name} as a workbook: {error}.") from error
    tops = {title: rows[: max(SEARCHED, search.row or 0)] for title, rows in sheets.items()}
    found = {title: header for title, rows in tops.items() if (header := search.find(rows))}
    if not found:
        raise search.failure(file.name, list(tops.values()))
    if len(found) > 1:
        raise InputError(
            f"{file.name} has such a table on the sheets {listing(map(repr, found))}. "
            f"Choose one, as in sheet={next(iter(found))!r}."
        )
    ((title, header),) = found.items()
    rows = sheets[title]
    frame = pd.DataFrame(
        rows[header.end :],
        index=pd.RangeIndex(header.end + 1, len(rows) + 1),
        columns=distinct_names(file.name, header.names, search.columns),
        dtype=object,
    )
    return RawTable(frame, (file.name,), header=header)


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
