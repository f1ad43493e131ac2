"""CSV and its relatives, read with every cell as text."""

import codecs
import csv
import io
import re
from collections.abc import Collection
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ..errors import InputError
from ..linear.arrays import inverse
from .files import File
from .header import SEARCHED, Header, HeaderSearch, distinct_names
from .raw_table import RawTable
from .text import TEXT, coded, trimmed

DELIMITERS = ",;\t|"
_SAMPLE = 1 << 18  # bytes in which the header is looked for
_BLOCK = 1 << 19  # bytes that one thread parses at a time
_AS_CSV = "Download or export the table as CSV"
_OTHER_FORMATS = {  # by how a file begins
    rb"SQLite format 3\0": ("an SQLite database", _AS_CSV),
    rb".{8}DUCK[^\w ]\0": ("a DuckDB database", _AS_CSV),
    rb'(CHARSET|AXIS-VERSION|CODEPAGE|LANGUAGE|MATRIX)="': ("a PC-Axis (PX) file", _AS_CSV),
    rb"%PDF-": ("a PDF document", _AS_CSV),
    rb'\s*(\{\s*"|\[\s*[\[{])': ("JSON", _AS_CSV),
    rb"(?i)\s*<(\?xml|!doctype|html|table)": ("HTML or XML", _AS_CSV),
    rb"PK\x03\x04": ("a workbook or an archive", "End its name in .xlsx, .ods or .zip"),
    rb"\xd0\xcf\x11\xe0": ("an Excel 97 workbook", "End its name in .xls"),
    rb"PAR1\x15": ("a Parquet file", "End its name in .parquet"),
    rb"\x1f\x8b": ("compressed", "End its name in .gz"),
}
_CODED = pa.dictionary(pa.int32(), pa.large_string())


def read_delimited(
    file: File, search: HeaderSearch, encoding: str, delimiter: str | None, labels: Collection[str]
) -> RawTable:
    """The rows below the header. The delimiter is the one under which there is a header.

    The columns in ``labels`` are coded as they are parsed, and come as text labels.
    """
    _refuse_other_formats(file)
    content = _as_utf8(file, encoding)
    sample = content[:_SAMPLE].decode(errors="ignore")  # the cut may split a character
    delimiter, header, start = _find_header(file.name, sample, search, delimiter)
    names = distinct_names(file.name, header.names, search.columns)
    start = len(sample[:start].encode())
    body, quoted, added = memoryview(content)[start:], content.find(b'"', start) >= 0, 0
    if quoted or not body:  # two line ends make an empty last row, unless a quote swallows them
        body, added = memoryview(b"".join([body, b"\n\n"])), 1 + content.endswith(b"\n")
    types = {name: _CODED if name in labels else pa.large_string() for name in names}
    cells, uneven = _parsed(file.name, body, types, delimiter, quoted)
    count = cells.num_rows + len(uneven)
    if quoted and (count in uneven or any(column[-1].as_py() for column in cells.columns)):
        raise InputError(f"A quote in row {header.end + count} of {file.name} is never closed.")
    rows = {at: next(csv.reader([line], delimiter=delimiter)) for at, line in uneven.items()}
    overlong = [at + header.end for at, row in rows.items() if "".join(row[len(names) :]).strip()]
    width = max(at for at, name in enumerate(header.names) if name or not at)
    short = [at + header.end for at, row in rows.items() if len(row) <= width]
    cells = _with_rows(cells, rows) if rows else cells
    count -= added
    columns = {name: _as_pandas(column[:count]) for name, column in zip(names, cells, strict=True)}
    frame = pd.DataFrame(columns, pd.RangeIndex(header.end + 1, header.end + 1 + count), copy=False)
    return RawTable(frame, (file.name,), delimiter, header, tuple(overlong), tuple(short))


def _refuse_other_formats(file: File) -> None:
    for opening, (kind, remedy) in _OTHER_FORMATS.items():
        if re.match(opening, file.content[:200].removeprefix(codecs.BOM_UTF8), re.DOTALL):
            raise InputError(f"{file.name} is {kind}, and not delimited text. {remedy}.")


def _as_pandas(column: Any) -> Any:
    if column.type != _CODED:
        return pd.array(column, dtype=TEXT)
    cells = column.combine_chunks()
    return coded(np.asarray(cells.indices), trimmed(cells.dictionary))


def _as_utf8(file: File, encoding: str) -> bytes:
    try:
        if encoding == "utf-8" and file.content.isascii():  # saves two copies of a large file
            return file.content
        return file.content.decode(encoding).removeprefix("\ufeff").encode()
    except LookupError:
        raise InputError(f"encoding names {encoding!r}, which Python does not know.") from None
    except UnicodeDecodeError as error:
        line = file.content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{file.name} is not {encoding} text: see line {line}. Name its encoding, such as "
            "encoding='cp1252' for Excel's CSV or encoding='utf-16' for its Unicode text.",
            {"encoding": "utf-16" if b"\0" in file.content[:8] else "latin-1"},
        ) from None


def _find_header(
    name: str, sample: str, search: HeaderSearch, delimiter: str | None
) -> tuple[str, Header, int]:
    """The delimiter, the header, and the character at which the data starts."""
    if delimiter is not None and (len(delimiter) != 1 or not delimiter.isascii()):
        raise InputError(f"delimiter must be one character, not {delimiter!r}.")
    found, attempts = [], []
    for candidate in delimiter or DELIMITERS:
        # Headers are nearly always in the first rows, and small files are read by the thousand.
        for most in (12, SEARCHED) if search.columns else (SEARCHED,):
            rows, ends = _first_rows(sample, candidate, max(most, search.row or 0) + search.depth)
            if (header := search.find(rows)) and header.end <= max(most, search.row or 0):
                below = rows[header.end - 1 :]
                even = sum(len(row) == len(header.names) > 1 for row in below) / len(below)
                found.append((even, len(header.names), candidate, header, ends[header.end - 1]))
                break
        attempts.append(rows)
        if found and len(set(search.columns) - set(search.names)) > 1:
            break
    if not found:
        raise search.failure(name, attempts)
    return max(found, key=lambda reading: reading[:2])[2:]


def _first_rows(sample: str, delimiter: str, count: int) -> tuple[list[list[str]], list[int]]:
    stream = io.StringIO(sample, newline="")
    reader = csv.reader(iter(stream.readline, ""), delimiter=delimiter, skipinitialspace=True)
    rows, ends = [], []
    try:
        for row in islice(reader, count):
            rows.append(row)
            ends.append(stream.tell())
    except csv.Error:  # under the wrong delimiter a quote may run on past any sensible length
        pass
    return rows, ends


def _parsed(
    name: str, body: memoryview, types: dict[str, Any], delimiter: str, quoted: bool
) -> tuple[Any, dict[int, str]]:
    """The rows with as many cells as the header, and the text of the others by row number."""
    uneven: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        uneven[row.number] = row.text
        return "skip"

    def parse(handler: Any, **reading: Any) -> Any:
        return pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=list(types), **reading),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=quoted,
                ignore_empty_lines=False,
                invalid_row_handler=handler,
            ),
            pyarrow.csv.ConvertOptions(column_types=types, check_utf8=False),
        )

    with suppress(pa.ArrowInvalid):
        return parse(None, block_size=_BLOCK), uneven
    try:
        # Only on one thread does Arrow know the numbers of the rows that it sets aside.
        return parse(set_aside, use_threads=False, block_size=32 * _BLOCK), uneven
    except pa.ArrowInvalid as error:
        raise InputError(f"Cannot read {name} as CSV; is a quote left open? ({error})") from error


def _with_rows(cells: Any, rows: dict[int, list[str]]) -> Any:
    """Put the uneven rows back in their places, cut or padded to the table's width."""
    width, places = cells.num_columns, np.array(list(rows)) - 1
    columns = [[row[at] if at < len(row) else "" for row in rows.values()] for at in range(width)]
    even = np.delete(np.arange(cells.num_rows + len(rows)), places)
    order = inverse(np.append(even, places))
    return pa.concat_tables([cells, pa.table(columns, schema=cells.schema)]).take(order)
