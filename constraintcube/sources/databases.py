"""Open a DuckDB file, a folder of Parquet files or a PostgreSQL server, and add a table to it.

Reading is read-only. Writing takes a connection of its own and one transaction. A name with a
dot is ``schema.table``.
"""

import glob
from abc import ABC, abstractmethod
from contextlib import closing
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from ..errors import InputError, suggestion
from .lazy import engine_errors

CONNECT_SECONDS = 10


class Database(ABC):
    """Named tables, each a lazy table that ``Cube`` takes."""

    def table(self, name: str) -> Any:
        """The table or view of that name."""
        with engine_errors():
            if not self.has(name):
                advice = suggestion(name, self.names())
                raise InputError(f"The database has no table {name!r}. {advice}")
            return self._open(name)

    def has(self, name: str) -> bool:
        """Whether there is a table or view of that name."""
        return name in self.names(name.rpartition(".")[0] or None)

    @abstractmethod
    def names(self, schema: str | None = None) -> list[str]:
        """The tables and views of the default schema or, with its name in front, of another."""

    @abstractmethod
    def close(self) -> None:
        """End the reading."""

    @abstractmethod
    def _open(self, name: str) -> Any: ...


class WritableDatabase(Database):
    """A database that can take a new table."""

    @abstractmethod
    def write(self, name: str, rows: pa.Table, *, replace: bool) -> None:
        """End the reading, and make a table of some rows: all of them, or none."""


def open_database(source: str | Path) -> Database:
    """The database at a ``postgresql://`` URL, in a folder, or in a file."""
    with engine_errors("be opened"):
        if isinstance(source, str):
            return PostgreSQL(source)
        return ParquetFolder(source) if source.is_dir() else DuckDB(source)


class DuckDB(WritableDatabase):
    """A DuckDB file. Its names ignore letter case."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise InputError(f"There is no file {path}.")
        with path.open("rb") as file:
            if file.read(12)[8:] != b"DUCK":
                raise InputError(f"{path} is no DuckDB database, and so takes no table=.")
        self._path, self._connection = path, _connect(path, read_only=True)

    def names(self, schema: str | None = None) -> list[str]:
        found = self._connection.execute(
            "SELECT table_name FROM information_schema.tables "
            "WHERE lower(table_schema) = lower(coalesce(?, current_schema())) ORDER BY 1",
            [schema],
        )
        return [_within(schema, name) for (name,) in found.fetchall()]

    def has(self, name: str) -> bool:
        return name.lower() in map(str.lower, self.names(name.rpartition(".")[0] or None))

    def write(self, name: str, rows: pa.Table, *, replace: bool) -> None:
        self.close()
        with engine_errors("take the new table"), closing(_connect(self._path)) as writer:
            writer.begin()  # closing without the commit rolls it back
            if replace:
                writer.execute(f"DROP TABLE IF EXISTS {_quoted(name)}").fetchall()
            writer.from_arrow(rows).create(_quoted(name))
            writer.commit()

    def close(self) -> None:
        self._connection.close()

    def _open(self, name: str) -> Any:
        return self._connection.table(_quoted(name))


class ParquetFolder(Database):
    """Each Parquet file in a folder is a table, as is each folder of them and ``.`` itself."""

    def __init__(self, path: Path) -> None:
        self._path, self._connection = path, _connect(":memory:")

    def names(self, schema: str | None = None) -> list[str]:
        names = (each.name.removesuffix(".parquet") for each in sorted(self._path.iterdir()))
        return [name for name in [*names, "."] if self.has(name)]

    def has(self, name: str) -> bool:
        return bool(self._files(name))

    def close(self) -> None:
        self._connection.close()

    def _open(self, name: str) -> Any:
        if any((self._path / name / log).is_dir() for log in ("_delta_log", "metadata", ".hoodie")):
            raise InputError(
                f"{self._path / name} is a Delta, Iceberg or Hudi table, whose files include "
                "deleted rows. Open it as a view in a DuckDB file, and name that."
            )
        files = [glob.escape(str(file)) for file in self._files(name)]
        return self._connection.read_parquet(files, hive_partitioning=True, union_by_name=True)

    def _files(self, name: str) -> list[Path]:
        """Writers keep unfinished files under names that begin with a dot or an underscore."""
        if (single := self._path / f"{name}.parquet").is_file():
            return [single]
        folder = self._path / name
        found = (each for each in sorted(folder.rglob("*.parquet")) if each.is_file())
        return [f for f in found if not any(p[0] in "._" for p in f.relative_to(folder).parts)]


class PostgreSQL(WritableDatabase):
    """A PostgreSQL server. All reading is one transaction, and so sees one snapshot."""

    def __init__(self, url: str) -> None:
        try:
            import ibis
            import psycopg
        except ImportError:
            raise InputError("PostgreSQL needs pip install 'constraintcube[postgres]'.") from None
        # What libpq says of a malformed URL may quote a part of the password.
        malformed = InputError(
            "The URL is not of the form postgresql://user:password@host:port/database. "
            "Percent-encode any @, /, ?, # or % in the password, or set PGPASSWORD instead."
        )
        if set(url.partition("://")[2].rpartition("@")[0]) & set("@/?#"):
            raise malformed
        try:
            stated = psycopg.conninfo.conninfo_to_dict(url)
        except psycopg.Error, UnicodeError:
            raise malformed from None
        self._settings: dict[str, Any] = {"connect_timeout": CONNECT_SECONDS, **stated}
        self._connection = connection = psycopg.connect(**self._settings)
        connection.read_only = True
        connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        connection.execute("SET cursor_tuple_fraction = 1")  # every result is read to its end
        self._backend = ibis.postgres.from_connection(connection)

    def names(self, schema: str | None = None) -> list[str]:
        found = self._connection.execute(
            "SELECT relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE "
            "nspname = coalesce(%s, current_schema()) AND relkind IN ('r', 'p', 'v', 'm', 'f')",
            [schema],
        )
        return sorted(_within(schema, name) for (name,) in found)

    def write(self, name: str, rows: pa.Table, *, replace: bool) -> None:
        import ibis
        import psycopg
        from psycopg import sql

        self.close()
        schema, _, table = name.rpartition(".")
        target = sql.Identifier(*filter(None, [schema, table]))
        with (
            engine_errors("take the new table"),
            psycopg.connect(**self._settings) as writer,
            writer.transaction(),
        ):
            backend = ibis.postgres.from_connection(writer)
            if replace:
                writer.execute(sql.SQL("DROP TABLE IF EXISTS {}").format(target))
            columns = ibis.Schema.from_pyarrow(rows.schema)
            backend.create_table(table, schema=columns, database=schema or None)
            with writer.cursor().copy(sql.SQL("COPY {} FROM STDIN").format(target)) as copy:
                for row in zip(*(column.to_pylist() for column in rows.columns), strict=True):
                    copy.write_row(row)

    def close(self) -> None:
        self._connection.close()

    def _open(self, name: str) -> Any:
        schema, _, table = name.rpartition(".")
        return self._backend.table(
            table, database=(self._backend.current_catalog, schema) if schema else None
        )


def _connect(path: str | Path, *, read_only: bool = False) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(path, read_only=read_only)
    connection.execute("SET enable_progress_bar = false").fetchall()  # it prints to stdout
    return connection


def _within(schema: str | None, name: str) -> str:
    return f"{schema}.{name}" if schema else name


def _quoted(name: str) -> str:
    parts = filter(None, name.rpartition(".")[::2])
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)
