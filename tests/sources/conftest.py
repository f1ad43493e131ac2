import glob
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from dataclasses import dataclass

import duckdb
import polars as pl
import pyarrow as pa
import pytest

from constraintcube.sources import neighbourhood, sums, survey

PASSWORD = "s3cret-Pw"
NUMBERS = itertools.count()


@dataclass
class Server:
    port: int

    def url(self, password=PASSWORD):
        return f"postgresql://owner:{password}@127.0.0.1:{self.port}/postgres"


@pytest.fixture(scope="session")
def server():
    """A PostgreSQL server of our own on loopback, from Debian's packages."""
    if not (found := sorted(glob.glob("/usr/lib/postgresql/*/bin/pg_ctl"))):
        pytest.skip("PostgreSQL is not installed")
    pytest.importorskip("ibis")
    user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        with open(f"{folder}/password", "w") as file:
            file.write(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def control(*arguments):
            command = [found[-1], "--pgdata", f"{folder}/data", "--silent", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, timeout=60)

        access = f"-U owner -A scram-sha-256 --pwfile={folder}/password"
        control("initdb", "-o", f"{access} --no-sync --no-locale -E UTF8")
        settings = f"-h 127.0.0.1 -p {port} -k {folder} -c fsync=off -c jit=off"
        control("start", "--wait", "--log", f"{folder}/log", "-o", settings)
        yield Server(port)
        control("stop", "--mode", "immediate")


@pytest.fixture(scope="session")
def postgres(server):
    import ibis

    connection = ibis.connect(server.url())
    yield connection
    connection.disconnect()


@pytest.fixture(params=["duckdb", "polars", "postgres"])
def stored(request):
    """A function that puts a frame into one of the engines, and returns the lazy table."""
    if request.param == "postgres":
        connection = request.getfixturevalue("postgres")

    def store(frame):
        table = frame if isinstance(frame, pa.Table) else pa.table(frame.reset_index(drop=True))
        if request.param == "postgres":
            return connection.create_table(f"table{next(NUMBERS)}", table)
        return (
            pl.from_arrow(table).lazy() if request.param == "polars" else duckdb.from_arrow(table)
        )

    return store


@pytest.fixture
def tiny(monkeypatch):
    """Limits under which a small table is treated as a huge one: most of it stays behind."""
    for name, value in {"FEWEST_CELLS": 1, "CELLS_PER_HOLE": 2, "FEWEST_LABELS": 1}.items():
        monkeypatch.setattr(neighbourhood, name, value)
    monkeypatch.setattr(neighbourhood, "SLICE", 150)
    monkeypatch.setattr(survey, "SLICE", 250)
    monkeypatch.setattr(sums, "MOST_GROUPS", 30)
