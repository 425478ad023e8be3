import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from quadwalk import io

PASSWORD = "s3cret-word"
ORDERS = """
    CREATE TABLE orders (customer_id {id}, sku text, quantity numeric, ordered_at {time});
    INSERT INTO orders VALUES
        (17850, '007', 2, '2024-01-31 13:00:00+01:00'), (NULL, 'a', 1, NULL), (2, 'é,"', 1.5, NULL);
"""
EVENTS = [("17850", "007", 1706702400, 2), ("2", 'é,"', None, 1.5)]


@pytest.fixture
def sqlite(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "shop #1.db")) as database:
        database.executescript(ORDERS.format(id="real", time="text"))
    return path


def test_sqlite_by_path_or_url(sqlite):
    assert io.read_events(sqlite).rows() == EVENTS
    assert io.read_events(f"sqlite:///{sqlite}", query="SELECT * FROM orders;").rows() == EVENTS


def test_reading_sqlite_keeps_the_callers_own_lock(sqlite):
    write = "import sqlite3, sys; sqlite3.connect(sys.argv[1], 0).execute('BEGIN IMMEDIATE')"
    with closing(sqlite3.connect(sqlite)) as own:
        own.execute("BEGIN IMMEDIATE")
        assert io.read_events(sqlite).rows() == EVENTS
        other = subprocess.run([sys.executable, "-c", write, sqlite], capture_output=True)
    assert b"database is locked" in other.stderr


def test_a_query_cannot_change_sqlite(sqlite, refusal):
    assert "readonly" in refusal(io.read, sqlite, query="DELETE FROM orders RETURNING *")
    assert io.read_events(sqlite).rows() == EVENTS


def test_errors_of_sqlite_are_named(sqlite, tmp_path, refusal):
    assert "no such table: x" in refusal(io.read, sqlite, query="SELECT * FROM x")
    assert "no events" in refusal(io.read, sqlite, query="SELECT * FROM orders WHERE 0")
    assert "absent.db" in refusal(io.read, f"sqlite:///{tmp_path}/absent.db")
    assert not (tmp_path / "absent.db").exists()
    with closing(sqlite3.connect(sqlite)) as database:
        database.execute("CREATE TABLE products (sku)")
    assert "--query" in refusal(io.read, sqlite)


def test_another_kind_of_url_is_refused_without_being_repeated(refusal):
    assert PASSWORD not in refusal(io.read, f"mysql://me:{PASSWORD}@127.0.0.1/shop")


@pytest.fixture(scope="module")
def postgres():
    """The URL of a throwaway server on loopback."""
    psycopg = pytest.importorskip("psycopg", reason="the postgres extra is not installed")
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = shutil.which("initdb") or (debian[-1] if debian else None)
    if initdb is None:
        pytest.skip("PostgreSQL's server is not installed")
    owner = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [Path(initdb).resolve().with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=owner, check=True, stdout=subprocess.DEVNULL)

        if owner:
            shutil.chown(folder, owner)
        Path(folder, "password").write_text(PASSWORD)
        run("initdb", "-N", "-U", "shop", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8")
        run("pg_ctl", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k ''", "start")
        try:
            url = f"postgresql://shop:{PASSWORD}@127.0.0.1:{port}/postgres"
            with psycopg.connect(url) as database:
                database.execute(ORDERS.format(id="bigint", time="timestamptz"))
            yield url
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


def test_postgres_gives_events_and_items_and_keeps_no_credentials(postgres, notes):
    data = io.read(
        postgres,
        query="SELECT * FROM orders WHERE sku NOT LIKE '%z%';",
        items_query="SELECT '007' AS sku, 'Tea' AS name, ARRAY['Hot drinks', NULL, 'Leaf'] AS tags,"
        " 3.50 AS weight, true AS vegan, 'NA' AS region, ARRAY[0.5, 1] AS colour",
    )
    assert data.events.rows() == EVENTS
    tags = ["Hot drinks", "Leaf"]
    assert data.items.row(0) == ("007", "Tea", tags, tags, 3.5, True, "NA", [0.5, 1])
    assert PASSWORD not in str(data.reading) + notes.text


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "Asia/Kolkata"])
def test_a_query_selects_by_the_servers_time_zone(postgres, zone):
    query = """
        SELECT 1 AS user_id, 7.0000 AS sku, t AS time
        FROM generate_series(timestamptz '2024-01-30 00:00Z', '2024-01-31 23:00Z', '1 hour') t
        WHERE t >= '2024-02-01'
    """
    events = io.read_events(f"{postgres}?options=-cTimeZone%3D{zone}", query=query)
    assert len(events) == {"Asia/Tokyo": 9, "Asia/Kolkata": 5}[zone]
    assert events.row(-1) == ("1", "7", 1706742000)


def test_a_query_cannot_change_postgres(postgres, refusal):
    assert "read-only" in refusal(io.read, postgres, query="DELETE FROM orders RETURNING *")
    assert io.read_events(postgres, query="TABLE orders").rows() == EVENTS


def test_errors_of_postgres_are_named(postgres, refusal):
    assert "--query" in refusal(io.read, postgres)
    assert '"x" does not exist' in refusal(io.read, postgres, query="SELECT * FROM x")


@pytest.mark.parametrize("password", ["wr0ng", "wr0ng%zz", "a@wr0ng", "wr0ng/a"])
def test_a_wrong_or_unescaped_password_is_not_repeated(postgres, refusal, password):
    said = refusal(io.read, postgres.replace(PASSWORD, password), query="TABLE orders")
    assert "PostgreSQL" in said
    assert "wr0ng" not in said
