"""Open any source as tables, each with its header found."""

import io
import os
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import pandas as pd
import pyarrow as pa

from ..cube.inputs import as_frame
from ..errors import InputError
from .delimited import read_delimited
from .files import PARQUET, WORKBOOKS, File, open_files
from .header import HeaderSearch, distinct_names
from .raw_table import RawTable


def load(
    source: Any,
    search: HeaderSearch,
    *,
    sheet: str | None = None,
    encoding: str = "utf-8",
    delimiter: str | None = None,
    labels: Collection[str] = (),
) -> Iterator[RawTable]:
    """One table for each file or frame in the source, with ``labels`` columns as text labels."""
    several = isinstance(source, list | tuple | Iterator) and not hasattr(source, "read")
    sources: Iterable[Any] = list(source) if several else [source]
    if not sources:
        raise InputError("There is no file to read: the list of sources is empty.")
    for one in sources:
        if not (isinstance(one, str | os.PathLike) or hasattr(one, "read")):
            name = getattr(one, "attrs", {}).get("name", "the table")
            yield _from_frame(str(name), one, search, first_row=0).with_labels(labels)
            continue
        for file in open_files(one):
            if file.suffix in WORKBOOKS:
                from .workbook import read_workbook  # only workbooks pay for their library

                yield read_workbook(file, search, sheet).with_labels(labels)
            elif file.suffix in PARQUET:
                yield _from_frame(file.name, _read_parquet(file), search, 1).with_labels(labels)
            else:
                yield read_delimited(file, search, encoding, delimiter, labels)


def _read_parquet(file: File) -> Any:
    import pyarrow.parquet

    try:
        return pyarrow.parquet.ParquetFile(io.BytesIO(file.content)).read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {file.name} as Parquet: {error}") from error


def _from_frame(name: str, source: Any, search: HeaderSearch, first_row: int) -> RawTable:
    frame = as_frame(source)
    if any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index()
    rows = [frame.columns.get_level_values(at).tolist() for at in range(frame.columns.nlevels)]
    if (header := search.of_frame(rows)) is None:
        raise search.failure(name, [rows])
    frame = frame.set_axis(distinct_names(name, header.names, search.columns), axis="columns")
    frame.index = pd.RangeIndex(first_row, first_row + len(frame))
    return RawTable(frame, (name,), header=header, is_file=False)
