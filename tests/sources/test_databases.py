import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import traceback
from contextlib import closing
from pathlib import Path

import duckdb
import pytest

from nnm_core.errors import InputError, UnreachableError
from nnm_core.sources.formats import embedded

PASSWORD = "hunter2"
SETUP = """
    CREATE TABLE "My ""Ratings"
        (user_id text, item_id bigint, stars numeric(2, 1), created_at timestamp);
    INSERT INTO "My ""Ratings" VALUES
        ('007', 1234567890123456789, 3.5, '2024-02-01 00:00:05'), ('5%', 2, 4, '2024-02-01');
"""
TABLE, QUOTED = 'My "Ratings', '"My ""Ratings"'
EXPECTED = [("007", 1234567890123456789, 3.5, 1706745605), ("5%", 2, 4, 1706745600)]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture(scope="module")
def postgres():
    """The host and port of a throwaway server."""
    psycopg = pytest.importorskip("psycopg")
    initdb = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=shutil.which("initdb"))
    if not initdb:
        pytest.skip("PostgreSQL is not installed")
    user, port = "nobody" if os.geteuid() == 0 else None, free_port()  # It will not run as root.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        for path in (folder, Path(folder, "password")) if user else ():
            shutil.chown(path, user)

        def run(program, *arguments):
            command = [Path(initdb).with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "ann", "-A", "scram-sha-256", "--pwfile=password", "-N", "-E", "UTF8")
        options = f"-h 127.0.0.1 -p {port} -k '' -c timezone=Asia/Tokyo"
        run("pg_ctl", "start", "-w", "-l", "log", "-o", options)
        try:
            with psycopg.connect(f"postgresql://ann:{PASSWORD}@127.0.0.1:{port}/postgres") as db:
                db.execute(SETUP + "CREATE SEQUENCE counter")
            yield f"127.0.0.1:{port}"
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


@pytest.fixture(params=["sqlite", "duckdb", "postgresql"])
def address(request, tmp_path):
    path = tmp_path / "it's #1.db"
    if request.param == "postgresql":
        return f"postgresql://ann:{PASSWORD}@{request.getfixturevalue('postgres')}/postgres"
    if request.param == "sqlite":
        with closing(sqlite3.connect(path)) as db:
            db.executescript(SETUP)
    else:
        with duckdb.connect(path) as db:
            db.execute(SETUP)
    return f"{request.param}:///{path}"


def test_a_table_or_a_query(address, rows, monkeypatch):
    monkeypatch.setattr(embedded, "_FETCH_ROWS", 1)
    assert rows(address, table=TABLE) == EXPECTED
    query = f"SELECT * FROM {QUOTED} WHERE user_id LIKE '5%' AND ':a' != '?' -- the last\n;"
    assert rows(address, query=query) == EXPECTED[1:]
    if ":///" in address:
        assert rows(address.partition(":///")[2], table=TABLE) == EXPECTED


def test_mistakes_are_explained_and_nothing_is_written(address, refusal, rows):
    assert TABLE in refusal(address)
    assert "has no table" in refusal(address, table=f"x; DROP TABLE {QUOTED}")
    assert "nothing" in refusal(address, query="SELECT * FROM nothing_here")
    assert "empty" in refusal(address, query=f"SELECT * FROM {QUOTED} LIMIT 0")
    assert PASSWORD not in refusal(address, query=f"DELETE FROM {QUOTED} RETURNING *")
    assert rows(address, table=TABLE) == EXPECTED


@pytest.mark.parametrize("kind", ["sqlite", "duckdb"])
def test_a_missing_database_is_not_created(kind, refusal, tmp_path):
    assert "no file" in refusal(f"{kind}:///{tmp_path}/none.db", table="t")
    assert list(tmp_path.iterdir()) == []


def test_sqlite_columns_of_mixed_types(rows, tmp_path):
    with closing(sqlite3.connect(tmp_path / "r.db")) as db:
        db.executescript(
            "CREATE TABLE r (user, item, rating);"
            "INSERT INTO r VALUES (1, 1, 3), ('01', 1, '4.5'), (2, 1, 'x')"
        )
    assert rows(tmp_path / "r.db", table="R", max_unreadable=1) == [("1", 1, 3), ("01", 1, 4.5)]


def test_postgres_is_read_only_and_keeps_the_password(postgres, read, refusal, monkeypatch):
    plain = f"postgresql://ann@{postgres}/postgres"
    address = plain.replace("ann", f"ann:{PASSWORD}")
    assert "read-only" in refusal(address, query="SELECT nextval('counter')")
    assert (
        read(address, table=f"public.{TABLE}").name
        == f"postgresql://{postgres}/postgres (public.{TABLE})"
    )
    failures = {
        plain.replace("ann", f"ann:{PASSWORD}x"): InputError,
        plain.replace("ann", f"ann:x@{PASSWORD}"): InputError,
        address.replace(postgres, f"127.0.0.1:{free_port()}"): UnreachableError,
    }
    for wrong, fault in failures.items():
        with pytest.raises(fault) as caught:
            read(wrong, table=TABLE)
        assert PASSWORD not in "".join(traceback.format_exception(caught.value))
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    query = (
        "SELECT md5('a')::uuid AS user_id, 1 item, 3 rating, to_timestamp(9) AS time, '{}'::json"
    )
    table = read(plain, query=query)
    assert table.arrays().ids[0].to_pylist() == ["0cc175b9-c0f1-b6a8-31c3-99e269772661"]
    assert table.arrays().times.tolist() == [9]
