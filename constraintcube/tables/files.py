"""Paths, folders and archives, opened into the bytes of the files that they hold."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from ..errors import InputError

MOST_BYTES = 1_000_000_000  # what one archive or workbook may unpack to
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
_TABLES = (".csv", ".tsv", *WORKBOOKS, *PARQUET)
_METADATA = ("_metadata.csv", ".meta.csv")  # what describes the table beside it
_HELD = 64_000_000  # a gzip stream longer than this is measured before it is kept


@dataclass(frozen=True)
class File:
    """The content of one file, unpacked."""

    name: str
    content: bytes

    @property
    def suffix(self) -> str:
        """The extension that says what the content is."""
        return suffix_of(self.name)


def open_files(source: Any) -> Iterator[File]:
    """The files in a path, a folder, an archive or an open binary file."""
    if hasattr(source, "read"):
        name, content = str(getattr(source, "name", "the input")), source.read()
        yield from _unpacked(File(name, content.encode() if isinstance(content, str) else content))
        return
    path = Path(source).expanduser()
    try:
        if path.is_dir():
            for name in tables_among(str(path), [inner.name for inner in path.iterdir()]):
                yield from open_files(path / name)
        else:
            yield from _unpacked(File(str(path), path.read_bytes()))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


def refuse_huge(name: str, size: int) -> None:
    """Stop before memory is taken for an archive that unpacks past the limit."""
    if size > MOST_BYTES:
        raise InputError(
            f"{name} unpacks to more than the limit of {MOST_BYTES:,} bytes. If it is what you "
            "expect, unpack it yourself and read it as CSV."
        )


def suffix_of(name: str) -> str:
    return PurePath(name.lower().removesuffix(".gz")).suffix


def _unpacked(file: File) -> Iterator[File]:
    try:
        if file.name.lower().endswith(".gz"):
            yield File(file.name, _gunzipped(file))
        elif file.suffix == ".zip":
            with zipfile.ZipFile(io.BytesIO(file.content)) as archive:
                names = tables_among(file.name, archive.namelist())
                refuse_huge(file.name, sum(archive.getinfo(name).file_size for name in names))
                for name in names:
                    yield from _unpacked(File(f"{file.name}/{name}", archive.read(name)))
        else:
            yield file
    # zipfile raises RuntimeError for a password, and for a compression method that it lacks.
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"Cannot unpack {file.name}: {error}.") from error


def _gunzipped(file: File) -> bytes:
    with gzip.GzipFile(fileobj=io.BytesIO(file.content)) as stream:
        if len(start := stream.read(_HELD)) < _HELD:
            return start
        # The size in the trailer wraps at 4 GB and covers one member, so it can only refuse.
        refuse_huge(file.name, int.from_bytes(file.content[-4:], "little"))
        while stream.read(1 << 20):
            refuse_huge(file.name, stream.tell())
        stream.seek(0)
        return stream.read()


def tables_among(holder: str, names: list[str]) -> list[str]:
    """Beside real tables a ``.txt`` is a read-me; alone, it is how the Census ships CSV."""
    visible = sorted(name for name in names if not PurePath(name).name.startswith((".", "~$")))
    visible = [name for name in visible if not name.lower().endswith(_METADATA)]
    for suffixes in (_TABLES, (".txt", ".dat"), (".zip",)):
        if found := [name for name in visible if suffix_of(name) in suffixes]:
            return found
    raise InputError(f"{holder} holds no CSV, TSV, Excel or Parquet file.")
