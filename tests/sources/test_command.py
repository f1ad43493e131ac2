"""The command on a DuckDB file, a folder of Parquet files and a PostgreSQL server."""

import datetime
import io
import shlex
from contextlib import closing
from decimal import Decimal

import duckdb
import pandas as pd
import pytest
from click.testing import CliRunner

from constraintcube.cli import main
from constraintcube.errors import InputError
from constraintcube.sources.databases import open_database
from constraintcube.sources.lazy import collected

# Plain SQL that both engines take. Two stores lost their takings of 5 January.
SCHEMA = """
CREATE TABLE sales (day date, store smallint, takings numeric(8, 2));
INSERT INTO sales SELECT DATE '2026-01-01' + CAST(d AS integer), s, 10.25 * s + d
    FROM generate_series(0, 7) days(d), generate_series(1, 3) stores(s);
CREATE TABLE stores (store smallint, region varchar(9));
INSERT INTO stores VALUES (1, 'North'), (2, 'North'), (3, 'South');
CREATE TABLE finance AS SELECT day, region, sum(takings) AS takings
    FROM sales JOIN stores USING (store) GROUP BY 1, 2;
CREATE TABLE audited AS SELECT store, sum(takings) AS takings FROM sales WHERE store = 1 GROUP BY 1;
UPDATE sales SET takings = NULL WHERE day = DATE '2026-01-05' AND store < 3;
"""
JOB = (
    "--table sales --dims day,store --measure takings --labels-table store=stores "
    "--hierarchy store=region --totals-table finance"
)
DAY = datetime.date(2026, 1, 5)
LOST = [(DAY, 1, Decimal("14.25")), (DAY, 2, Decimal("24.50"))]


def run(line, code=0):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == code, result.stderr
    return result


@pytest.fixture
def file(tmp_path):
    with duckdb.connect(path := tmp_path / "warehouse.duckdb") as connection:
        connection.execute(SCHEMA).fetchall()
    return path


@pytest.fixture
def remote(server):
    """The URL of a fresh schema, and a connection to it."""
    import psycopg

    url = server.url() + "?options=-csearch_path%3Dshop"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"DROP SCHEMA IF EXISTS shop CASCADE; CREATE SCHEMA shop; {SCHEMA}")
        yield url, connection


@pytest.fixture(params=["file", "remote"])
def database(request):
    """Where the tables are, and a function that runs SQL there."""
    found = request.getfixturevalue(request.param)
    if request.param == "remote":
        return found[0], lambda text: found[1].execute(text).fetchall()

    def ask(text):
        with duckdb.connect(found) as connection:
            return connection.execute(text).fetchall()

    return found, ask


def test_filled_rows_go_into_a_new_table_in_the_types_of_the_source(database):
    source, ask = database
    fill = f"fill {source} {JOB} --into 'week \"1\"; fixed'"
    assert "Wrote 2 rows to the table" in run(f"{fill} --totals-table audited").stderr
    written = 'SELECT day, store, takings, lower, upper FROM "week ""1""; fixed" ORDER BY store'
    assert ask(written) == [(*row, float(row[2]), float(row[2])) for row in LOST]
    types = (
        "SELECT data_type, numeric_precision, numeric_scale FROM information_schema.columns "
        "WHERE table_name LIKE '{}' AND ordinal_position < 4 ORDER BY ordinal_position"
    )
    assert ask(types.format("week%")) == ask(types.format("sales"))

    assert "exists. Name another, or pass --replace" in run(fill, 2).stderr
    assert ask(written)[0][3:] == (14.25, 14.25)
    run(f"{fill} --replace")
    assert ask(written)[0][3:] == (0, 38.75)
    assert "never replaced" in run(f"fill {source} {JOB} --into finance --replace", 2).stderr
    assert ask("SELECT count(*) FROM sales WHERE takings IS NULL") == [(2,)]


def test_a_query_and_a_conflict_name_the_tables(database):
    source, ask = database
    ranges = pd.read_csv(io.StringIO(run(f"bounds {source} {JOB} --by store").stdout))
    assert ranges[["lower", "upper"]].to_numpy().tolist() == [
        [95.75, 134.5],
        [167.5, 206.25],
        [274, 274],
    ]
    ask("UPDATE audited SET takings = 200 RETURNING 1")
    failed = run(f"fill {source} {JOB} --totals-table audited --into fixed", 3)
    assert "audited[store=1]" in failed.stderr
    assert "Did you mean 'sales'" in run(f"fill {source} --table sale", 2).stderr
    assert "audited, finance, sales, stores" in run(f"fill {source}", 2).stderr


def test_a_folder_of_parquet_files(file, tmp_path):
    (lake := tmp_path / "lake[1]").mkdir()
    with duckdb.connect(file) as connection:
        connection.table("sales").write_parquet(str(lake / "sales"), partition_by=["day"])
        for name in ("stores", "finance", "audited"):
            connection.table(name).write_parquet(str(lake / f"{name}.parquet"))
        (lake / "sales" / "_temporary").mkdir()
        connection.table("sales").write_parquet(str(lake / "sales" / "_temporary" / "0.parquet"))
    out = tmp_path / "filled.parquet"
    run(f"fill {lake} {JOB} --totals-table audited --no-bounds -o {out}")
    assert duckdb.read_parquet(str(out)).select("day", "store", "takings").fetchall() == LOST
    assert "give --output a file" in run(f"fill {lake} {JOB} --into fixed", 2).stderr


def test_a_job_file_names_the_database(database, tmp_path):
    (job := tmp_path / "job.toml").write_text(f'source = "{database[0]}"\n')
    assert len(run(f"bounds --config {job} {JOB}").stdout.splitlines()) == 3


def test_reading_cannot_write_and_sees_one_snapshot(remote):
    url, connection = remote
    connection.execute("CREATE SEQUENCE tickets; CREATE VIEW next AS SELECT nextval('tickets') n")
    with closing(open_database(url)) as database:
        sales = database.table("shop.sales")
        connection.execute("DELETE FROM sales")
        assert sales.count().to_pyarrow().as_py() == 24
        with pytest.raises(InputError, match="read-only transaction"):
            collected(database.table("next"))


@pytest.mark.parametrize("password", ["wr0ng-Pw", "wr0ng@127.0.0.1", "wr0ng/Pw", "wr0ng%zz"])
@pytest.mark.parametrize("command", ["fill --table sales", "impute", "describe"])
def test_no_message_shows_a_password(server, command, password):
    result = run(f"{command} {server.url(password)}", 2)
    assert "Error" in result.stderr
    assert "wr0ng" not in result.output


def test_a_lost_connection_leaves_the_old_table_whole(remote, monkeypatch):
    import psycopg

    url, connection = remote
    run(f"fill {url} {JOB} --into fixed")
    write_row = psycopg.Copy.write_row

    def cut_off(copy, row):
        write_row(copy, row)
        connection.execute("SELECT pg_terminate_backend(%s, 5000)", [copy._pgconn.backend_pid])

    monkeypatch.setattr(psycopg.Copy, "write_row", cut_off)
    failed = run(f"fill {url} {JOB} --totals-table audited --into fixed --replace", 2)
    assert "could not take the new table" in failed.stderr
    assert connection.execute("SELECT upper FROM fixed").fetchall() == [(38.75,), (38.75,)]
