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
from .text import as_labels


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

    def labelled(table: RawTable) -> RawTable:
        present = [name for name in labels if name in table.frame]
        return table.with_columns({name: as_labels(table.frame[name]) for name in present})

    several = isinstance(source, list | tuple | Iterator) and not hasattr(source, "read")
    sources: Iterable[Any] = list(source) if several else [source]
    if not sources:
        raise InputError("There is no file to read: the list of sources is empty.")
    for one in sources:
        if not (isinstance(one, str | os.PathLike) or hasattr(one, "read")):
            yield labelled(_from_frame("the table", as_frame(one), search, first_row=0))
            continue
        for file in open_files(one):
            if file.suffix in WORKBOOKS:
                from .workbook import read_workbook  # only workbooks pay for their library

                yield labelled(read_workbook(file, search, sheet))
            elif file.suffix in PARQUET:
                yield labelled(_from_frame(file.name, _read_parquet(file), search, first_row=1))
            else:
                yield read_delimited(file, search, encoding, delimiter, labels)


def _read_parquet(file: File) -> pd.DataFrame:
    import pyarrow.parquet

    try:
        columns = pyarrow.parquet.ParquetFile(io.BytesIO(file.content)).read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {file.name} as Parquet: {error}") from error
    # Whole numbers with blanks among them would otherwise become floats, and lose digits.
    frame: pd.DataFrame = columns.to_pandas(
        types_mapper=lambda kind: pd.ArrowDtype(kind) if pa.types.is_integer(kind) else None
    )
    return frame


def _from_frame(name: str, frame: pd.DataFrame, search: HeaderSearch, first_row: int) -> RawTable:
    if any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index()
    rows = [frame.columns.get_level_values(at).tolist() for at in range(frame.columns.nlevels)]
    if (header := search.find(rows)) is None:
        raise search.failure(name, [rows])
    frame = frame.set_axis(distinct_names(name, header.names, search.columns), axis="columns")
    return RawTable(
        frame.set_axis(pd.RangeIndex(first_row, first_row + len(frame))), (name,), header=header
    )
