"""A command whose table is in a database: its model, and the table that it writes."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import narwhals as nw
import pandas as pd
import pyarrow as pa

from ..cube.inputs import as_frame, as_names
from ..errors import InputError, listing
from ..model import Model
from ..sources.databases import WritableDatabase, open_database
from ..sources.lazy import collected, engine_errors, fetch
from ..tables.lazy import lazy_cube
from .config import Settings, job_of

MOST_DECIMALS = 4  # a column with more is not taken to be money


class StoredJob:
    """An open database, and the tables of it that the settings name.

    A destination that cannot be used is refused at once, before any work is done.
    """

    def __init__(self, settings: Settings) -> None:
        if len(settings["source"]) > 1:
            raise InputError("table= names a table in one database or folder, not in several.")
        self._settings, self._database = settings, open_database(settings["source"][0])
        try:
            with engine_errors():
                self._check()
        except InputError:
            self.close()
            raise

    def model(self) -> Model:
        """The cube of the table, under the totals of other tables and of files."""
        settings, job = self._settings, job_of(self._settings)
        table = self._database.table(settings["table"])
        options = dict(job.options)
        dims, measure = options.pop("dims", None), options.pop("measure", None)
        if dims is None or measure is None:
            columns = listing(nw.from_native(table).collect_schema().names())
            raise InputError(f"Give dims= and measure= from the table's columns: {columns}.")
        options["labels"] = {
            **options.get("labels", {}),
            **{d: self._database.table(t) for d, t in settings.get("labels_table", {}).items()},
        }
        if not options.keys() & {"integer", "unit"}:
            options["unit"] = _units_of(table, as_names(measure))
        cube = lazy_cube(table, dims, measure, options)
        self._types = fetch(nw.from_native(table).head(0)).schema
        totals = [self._totals(name) for name in settings.get("totals_table", ())]
        return replace(job, totals=[*job.totals, *totals]).model(cube)

    def write(self, frame: pd.DataFrame) -> None:
        """Make the table that ``into`` names. Columns keep the source's types if they can."""
        rows = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
        for at, name in enumerate(rows.column_names):
            if name in self._types.names:
                with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
                    column, wanted = rows[name], self._types.field(name).type
                    if pa.types.is_floating(column.type) and pa.types.is_decimal(wanted):
                        column = column.cast(pa.string())  # or the cast would round
                    rows = rows.set_column(at, name, column.cast(wanted))
        assert isinstance(self._database, WritableDatabase)
        self._database.write(self._settings["into"], rows, replace=self._replacing)

    def close(self) -> None:
        """End the reading."""
        self._database.close()

    @property
    def _replacing(self) -> bool:
        return bool(self._settings.get("replace"))

    def _totals(self, name: str) -> pd.DataFrame:
        frame = as_frame(collected(self._database.table(name)))
        frame.attrs["name"] = name
        return frame

    def _check(self) -> None:
        settings = self._settings
        if "table" not in settings:
            names = listing(self._database.names()) or "none"
            raise InputError(f"Say which table to read with table=. The database has: {names}.")
        if (into := settings.get("into")) is None:
            return
        if "output" in settings:
            raise InputError("Give into= or output=, not both.")
        if not isinstance(self._database, WritableDatabase):
            raise InputError("into= is for a database. Beside Parquet files, give output= a file.")
        if not self._database.has(into):
            return
        read = [settings["table"], *settings.get("totals_table", ())]
        read += settings.get("labels_table", {}).values()
        if _bare(into) in map(_bare, read):
            raise InputError(f"{into!r} is a table that is read, and is never replaced.")
        if not self._replacing:
            raise InputError(f"The table {into!r} exists. Name another, or pass replace=True.")


def _bare(name: str) -> str:
    return name.rpartition(".")[2].lower()


def _units_of(table: Any, measures: tuple[str, ...]) -> dict[str, float]:
    """A column of integers or of cents holds nothing else, so its estimates should not either."""
    schema, units = nw.from_native(table).collect_schema(), {}
    for name in (name for name in measures if name in schema):
        if (dtype := schema[name]).is_integer():
            units[name] = 1.0
        elif isinstance(dtype, nw.Decimal) and dtype.scale <= MOST_DECIMALS:
            units[name] = 1 / 10**dtype.scale
    return units
