"""Read a table of any size in chunks, so that only one of them is in memory at a time."""

import gzip
import io
import os
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet

from ..errors import InputError
from ..tables.files import PARQUET, refuse_huge, suffix_of, tables_among
from ..tables.options import layered
from ..tables.raw_table import RawTable, joined
from ..tables.read import Reader

CHUNK_ROWS = 500_000
CHUNK_BYTES = 1 << 26  # of text
_TEXT = (".csv", ".tsv", ".txt", ".dat")


def read_chunks(reader: Reader, source: Any) -> Iterator[RawTable]:
    """The source's rows in long form, in order. Small files are joined, and large ones cut."""
    sources = list(source) if isinstance(source, list | tuple) and source else [source]
    waiting: list[RawTable] = []
    rows = 0
    for table in (table for one in sources for table in _tables(reader, one)):
        waiting.append(table)
        if (rows := rows + len(table.frame)) >= CHUNK_ROWS // 2:
            yield merged(waiting)
            waiting, rows = [], 0
    if waiting:
        yield merged(waiting)


def _tables(reader: Reader, source: Any) -> Iterator[RawTable]:
    options = reader.options()
    # In these layouts a row takes its labels from the rows before it.
    if options.across or options.fill_down or options.outline:
        yield from reader.tables(source)
        return
    if not isinstance(source, str | os.PathLike):
        yield from reader.tables(source)
        return
    path = Path(source).expanduser()
    is_ascii = ",\n".encode(options.encoding, "replace").endswith(b",\n") if path.is_file() else 0
    try:
        if path.is_dir():
            for name in tables_among(str(path), [inner.name for inner in path.iterdir()]):
                yield from _tables(reader, path / name)
        elif path.suffix.lower() in PARQUET:
            yield from _batches(reader, path)
        elif path.suffix.lower() == ".zip" and is_ascii and (members := _text_members(path)):
            with zipfile.ZipFile(path) as archive:
                for name in members:
                    yield from _blocks(reader, f"{path}/{name}", archive.open(name))
        elif suffix_of(path.name) in _TEXT and is_ascii:
            opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
            yield from _blocks(reader, str(path), opener(path, "rb"))
        else:
            yield from reader.tables(path)
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, pa.ArrowException) as error:
        raise InputError(f"Cannot read {path}: {error}.") from error


def _text_members(path: Path) -> list[str]:
    """The tables in an archive, if all are plain text."""
    with zipfile.ZipFile(path) as archive:
        names = tables_among(str(path), archive.namelist())
    return names if all(name.lower().endswith(_TEXT) for name in names) else []


def _batches(reader: Reader, path: Path) -> Iterator[RawTable]:
    before = 1
    for batch in pyarrow.parquet.ParquetFile(path).iter_batches(CHUNK_ROWS):
        yield _placed(reader, pa.table(batch), str(path), before)
        before += len(batch)


def _blocks(reader: Reader, name: str, stream: IO[bytes]) -> Iterator[RawTable]:
    """Each block of lines is read as a file of its own, under the first block's header."""
    header, before = b"", 0
    with stream:
        for block in _whole_rows(name, stream):
            file = io.BytesIO(header + block)
            file.name = name.removesuffix(".gz")
            yield (table := _placed(reader, file, name, before))
            if not header and table.header:
                header = _first_rows(block, table.header.end)
                before -= header.count(b"\n")
            before += block.count(b"\n")


def _whole_rows(name: str, stream: IO[bytes]) -> Iterator[bytes]:
    """Blocks that end with a row: at a line break outside quotes. The last is never a short one."""
    block = stream.read(CHUNK_BYTES)
    while len(more := stream.read(CHUNK_BYTES)) == CHUNK_BYTES:
        end = block.rfind(b"\n") + 1
        quotes = block.count(b'"', 0, end)
        while end and quotes % 2:
            end, after = block.rfind(b"\n", 0, end - 1) + 1, end
            quotes -= block.count(b'"', end, after)
        if end:
            yield block[:end]
        refuse_huge(name, len(block := block[end:] + more))
    yield block + more


def _first_rows(block: bytes, count: int) -> bytes:
    end = 0
    while count and (end := block.find(b"\n", end) + 1):
        count -= block.count(b'"', 0, end) % 2 == 0
    return block[:end]


def _placed(reader: Reader, source: Any, name: str, before: int) -> RawTable:
    """A chunk whose rows have their numbers in the whole file."""
    try:
        (table,) = reader.tables(source)
    except InputError as error:
        if before <= 1:
            raise
        raise InputError(f"In {name}, counting on from row {before:,}: {error}") from error
    return replace(table, frame=table.frame.set_axis(table.frame.index + before), sources=(name,))


def merged(tables: Sequence[RawTable]) -> RawTable:
    """Tables one below the other, with all that a preset learnt from them."""
    return replace(joined(tables), learnt=layered(*(table.learnt for table in tables)))
