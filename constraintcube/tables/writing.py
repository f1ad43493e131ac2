"""Write a result in the format that its extension names, whole or not at all."""

import datetime
import gzip
import io
import json
import math
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from .text import text_of

FORMATS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".json", ".parquet", ".xlsx")
SCRATCH = ".constraintcube-"  # how the names of scratch folders begin
_RECORD = b"constraintcube"
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_LENGTH = 1_048_576, 16_384, 32_767
_TIMES = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
}
_FORMULA = r"^\s*[=+\-@]"
_HARMLESS = r"^\s*([-+]?[\d.,]+([eE][-+]?\d+)?%?|-+)\s*$"  # signed numbers, and codes like ------


@dataclass(frozen=True)
class TextStyle:
    """How CSV is written. ``verbatim`` is for cells that came from CSV and go back unchanged."""

    delimiter: str = ","
    encoding: str = "utf-8"
    verbatim: bool = False
    headings: Sequence[str] | None = None  # in place of the frame's, which cannot repeat


def check_destination(path: Path, inputs: Iterable[Path], formats: Sequence[str] = FORMATS) -> None:
    """Refuse, before any work is done, a path that cannot or must not be written."""
    if not path.name.lower().endswith(tuple(formats)):
        raise InputError(
            f"Cannot tell the format of {path}. End it in one of {', '.join(formats)}."
        )
    folder = path.resolve().parent
    if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write {path}: it is a folder, or not in one that can be written.")
    for given in (given for given in inputs if given.exists()):
        if given.samefile(folder) or (path.exists() and given.samefile(path)):
            raise InputError(f"{path} would be written over, or into, the input {given}.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that takes the place of ``path`` if the block succeeds."""
    target = path.resolve()
    try:
        with tempfile.TemporaryDirectory(prefix=SCRATCH, dir=target.parent) as folder:
            yield (scratch := Path(folder) / path.name)
            if target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def write_file(frame: pd.DataFrame, path: Path, style: TextStyle | None = None) -> None:
    """Write atomically, as CSV, TSV, JSON, Parquet or xlsx."""
    kind = Path(path.name.lower().removesuffix(".gz")).suffix[1:]
    with replacing(path) as scratch:
        if kind == "xlsx":
            return _write_workbook(frame, scratch)
        opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
        with opener(scratch, "wb") as stream:
            write_stream(frame, stream, kind, style)


def write_stream(
    frame: pd.DataFrame, stream: IO[bytes], kind: str, style: TextStyle | None = None
) -> None:
    """Write to an open binary file as ``kind``: "csv", "tsv", "json" or "parquet"."""
    if kind == "parquet":
        write_parquet(frame, stream)
    elif kind == "json":
        _write_json(frame, stream)
    else:
        _write_text(frame, stream, "\t" if kind == "tsv" else None, style or TextStyle())


def write_parquet(frame: pd.DataFrame, stream: IO[bytes], record: Any = None) -> None:
    """Write Parquet. ``record`` is stored with it as JSON, for ``read_record``."""
    import pyarrow.parquet

    plain = pd.DataFrame({name: _single_typed(column) for name, column in frame.items()})
    table = pa.Table.from_pandas(plain, preserve_index=False)
    own = {} if record is None else {_RECORD: json.dumps(record)}
    pyarrow.parquet.write_table(table.replace_schema_metadata(table.schema.metadata | own), stream)


def read_record(path: Path) -> Any:
    """The record that ``write_parquet`` stored in a file; None for any other file."""
    import pyarrow.parquet

    try:
        return json.loads(pyarrow.parquet.read_schema(path).metadata[_RECORD])
    except OSError, ValueError, TypeError, KeyError:
        return None


def _single_typed(column: pd.Series[Any]) -> pd.Series[Any]:
    """Labels as plain text, and a workbook's mixed cells too."""
    if column.dtype == "category":
        labels = column.cat.categories.dtype
        column = column.astype(labels if labels == "str" or column.notna().all() else object)
    if column.dtype == object and pd.api.types.infer_dtype(column) in ("mixed", "mixed-integer"):
        return column.map(_as_text)
    return column


def _write_text(
    frame: pd.DataFrame, stream: IO[bytes], delimiter: str | None, style: TextStyle
) -> None:
    def cells(column: pd.Series[Any]) -> Any:
        if column.dtype == np.float64:
            return _numerals(column.to_numpy())
        column = _single_typed(column)
        if column.dtype == object:
            column = column.map(_as_text)
        is_text = column.dtype == object or pd.api.types.is_string_dtype(column.dtype)
        return _disarmed(column) if is_text and not style.verbatim else column.array

    headings = cells(pd.Series(list(style.headings or frame.columns), dtype=object))
    pd.DataFrame({at: cells(column) for at, (_, column) in enumerate(frame.items())}).to_csv(
        stream,
        sep=delimiter or style.delimiter,
        header=list(headings),
        index=False,
        encoding=style.encoding,
        lineterminator="\n",
    )


def _numerals(values: Any) -> Any:
    """Every digit that a float needs, and whole numbers without a point or an exponent."""
    whole = (np.abs(values) < 2**53) & (values == np.trunc(values))
    integers = pc.cast(pa.array(np.where(whole, values, 0).astype(np.int64)), pa.string())
    others = pc.cast(pa.array(values, mask=whole | np.isnan(values)), pa.string())
    return pd.array(pc.if_else(whole, integers, others), dtype="str")


def _disarmed(column: pd.Series[Any]) -> Any:
    """An apostrophe keeps a spreadsheet from running text that begins like a formula."""
    column = column.astype("str")
    risky = column.str.match(_FORMULA) & ~column.str.match(_HARMLESS)
    return (column.mask(risky, "'" + column) if risky.any() else column).array


def _rows(frame: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    """Python values, with None for blanks."""
    columns = (column.astype(object).where(column.notna(), None) for _, column in frame.items())
    return zip(*(column.tolist() for column in columns), strict=True)


def _write_json(frame: pd.DataFrame, stream: IO[bytes]) -> None:
    """A list of records. JSON has no infinity, so an unbounded side is null."""
    names = [str(name) for name in frame.columns]
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_as_text).encode
    rows = _rows(frame.replace([np.inf, -np.inf], np.nan))
    records = ",\n".join(encode(dict(zip(names, row, strict=True))) for row in rows)
    stream.write(f"[\n{records}\n]\n".encode())


def check_worksheet(rows: int, columns: int) -> None:
    """Refuse a table that a worksheet would cut off."""
    for count, most, what in (rows, _SHEET_ROWS - 1, "rows"), (columns, _SHEET_COLUMNS, "columns"):
        if count > most:
            raise InputError(
                f"{count:,} {what} do not fit in a worksheet, which has room for {most:,}. "
                "Write CSV or Parquet."
            )


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    import xlsxwriter

    check_worksheet(*frame.shape)
    # Zipped in memory: after a failed write, an open archive would fail again when collected.
    stream = io.BytesIO()
    book = xlsxwriter.Workbook(stream, {"constant_memory": True, "tmpdir": path.parent})
    sheet = book.add_worksheet()
    formats = {kind: book.add_format({"num_format": form}) for kind, form in _TIMES.items()}
    sheet.freeze_panes(1, 0)
    sheet.set_row(0, None, book.add_format({"bold": True}))
    for at, name in enumerate(names := [str(name) for name in frame.columns]):
        sheet.set_column(at, at, max(12, len(name) + 2))
    for number, row in enumerate(chain([names], _rows(frame))):
        for at, cell in enumerate(row):
            if cell is None or cell == "":
                continue
            if isinstance(cell, bool):
                sheet.write_boolean(number, at, cell)
            elif _is_sheet_number(cell):
                sheet.write_number(number, at, float(cell))
            elif _is_sheet_time(cell):
                form = next(form for kind, form in formats.items() if isinstance(cell, kind))
                sheet.write_datetime(number, at, cell, form)
            elif len(text := _as_text(cell)) <= _CELL_LENGTH:
                sheet.write_string(number, at, text)  # never read as a formula or a link
            else:
                raise InputError(
                    f"A cell of {names[at][:40]} is longer than the {_CELL_LENGTH:,} characters "
                    "that a worksheet holds. Write CSV or Parquet."
                )
    try:
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None  # the OSError that it wraps
    path.write_bytes(stream.getbuffer())


def _is_sheet_number(cell: Any) -> bool:
    """Whether a spreadsheet holds it as a number: finite, and if exact, of at most 15 digits."""
    if isinstance(cell, int | Decimal):
        return bool(-(10**15) < cell < 10**15 and Decimal(f"{cell:.15g}") == cell)
    return isinstance(cell, float) and math.isfinite(cell)


def _is_sheet_time(cell: Any) -> bool:
    """Spreadsheets have no time zones, count in milliseconds, and disagree before March 1900."""
    fine = getattr(cell, "microsecond", 0) % 1000 or getattr(cell, "nanosecond", 0)
    if not isinstance(cell, tuple(_TIMES)) or fine or getattr(cell, "tzinfo", None):
        return False
    return not isinstance(cell, datetime.date) or (cell.year, cell.month) >= (1900, 3)


def _as_text(cell: Any) -> str:
    """Text as it is, and a time with its zone even at midnight."""
    return str(cell) if isinstance(cell, str) or getattr(cell, "tzinfo", None) else text_of(cell)
