import sqlite3
import traceback
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest

from nnm_core.errors import InputError, UnreachableError
from nnm_core.sources.formats import embedded
from tests import postgres_server
from tests.postgres_server import PASSWORD
from tests.s3_server import free_ports

SETUP = """
    CREATE TABLE "My ""Ratings"
        (user_id text, item_id bigint, stars numeric(2, 1), created_at timestamp);
    INSERT INTO "My ""Ratings" VALUES
        ('007', 1234567890123456789, 3.5, '2024-02-01 00:00:05'), ('5%', 2, 4, '2024-02-01');
"""
TABLE, QUOTED = 'My "Ratings', '"My ""Ratings"'
EXPECTED = [("007", 1234567890123456789, 3.5, 1706745605), ("5%", 2, 4, 1706745600)]


@pytest.fixture(scope="module")
def postgres():
    """The host and port of a throwaway server."""
    psycopg = pytest.importorskip("psycopg")
    if not postgres_server.find_initdb():
        pytest.skip("PostgreSQL is not installed")
    with postgres_server.running_postgres() as server:
        address = f"postgresql://ann:{PASSWORD}@{server}/postgres"
        with psycopg.connect(address, autocommit=True) as db:
            db.execute(SETUP + "CREATE SEQUENCE counter; ALTER ROLE ann SET DateStyle = 'SQL, DMY'")
            db.execute("CREATE DATABASE old ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0")
        yield server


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
        address.replace(postgres, f"127.0.0.1:{free_ports(1)[0]}"): UnreachableError,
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


POSTGRES_TYPES = [
    ("4::int2", pa.int16(), 4),
    ("3.5::numeric(8, 2)", pa.decimal128(8, 2), Decimal("3.50")),
    ("1 / 3.0", pa.decimal128(38, 18), Decimal("0.333333333333333333")),
    ("'NaN'::numeric(3)", pa.decimal128(3), None),
    ("'Infinity'::float8", pa.float64(), float("inf")),
    ("NULL::timestamp", pa.timestamp("us"), None),
    ("'infinity'::timestamptz", pa.timestamp("us", "UTC"), datetime(9999, 12, 31, tzinfo=UTC)),
    ("'-infinity'::date", pa.date32(), date.min),
    ("'2024-02-01'::date", pa.date32(), date(2024, 2, 1)),
    ("'14:05:00.25'::time", pa.time64("us"), time(14, 5, 0, 250000)),
    ("'1 day 2 s'::interval", pa.duration("us"), timedelta(1, 2)),
    ("'[{}]'::jsonb", pa.string(), "[{}]"),
    ("""'{"a": true}'::jsonb""", pa.string(), '{"a": true}'),
    ("ARRAY[1, NULL]", pa.list_(pa.int32()), [1, None]),
    ("ARRAY['a,b', 'é']", pa.list_(pa.string()), ["a,b", "é"]),
    ("NULL::bool[]", pa.list_(pa.bool_()), None),
    ("ARRAY[[1], [2]]", pa.string(), '[["1"],["2"]]'),
    ("'\\x00ff'::bytea", pa.binary(), b"\0\xff"),
    ("''::bytea", pa.binary(), b""),
    ("false", pa.bool_(), False),
    ("''", pa.string(), ""),
    ("E'a\\n\"b'", pa.string(), 'a\n"b'),
    ("NULL::text", pa.string(), None),
]


def test_postgres_columns_have_their_declared_types(postgres, read):
    others = ", ".join(f"{value} AS c{at}" for at, (value, *_) in enumerate(POSTGRES_TYPES))
    query = f"SELECT 7::numeric AS user_id, 1 item, 3::int2 rating, {others}"
    table = read(f"postgresql://ann:{PASSWORD}@{postgres}/postgres", query=query)
    assert table.declared.types[:3] == [pa.decimal128(38), pa.int32(), pa.int16()]
    found = [(column.type, column[0].as_py()) for column in table.rows.columns[3:]]
    assert found == [tuple(expected) for _, *expected in POSTGRES_TYPES]


def test_postgres_faults_name_their_cause_and_no_literal(postgres, refusal):
    address = f"postgresql://ann:{PASSWORD}@{postgres}/postgres"
    query = "SELECT 1 user_id, 1 item, 3 rating, {}"
    assert "placeholder" in refusal(address, query=query.format("'infinity'::date AS date"))
    assert '"***"' in refusal(address, query=query.format("'s3cret'::int"))
    assert "multiple commands" in refusal(
        address, query="SELECT 1) a; COMMIT; SELECT * FROM (SELECT 1"
    )


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_database_that_knows_no_encoding(encoding, postgres, rows):
    name = f"convert_from('\\x{'Zoë'.encode(encoding).hex()}', 'SQL_ASCII')"
    query = f"SELECT {name} AS user_id, 1 item, 3 rating"
    assert rows(f"postgresql://ann:{PASSWORD}@{postgres}/old", query=query) == [("Zoë", 1, 3)]


def test_sqlite_has_declared_types_and_julian_days(read, tmp_path):
    with closing(sqlite3.connect(tmp_path / "r.db")) as db:
        db.executescript(
            "CREATE TABLE r (user NUMERIC, item, rating INT, time, price DECIMAL(8, 2), n BIGINT);"
            "INSERT INTO r VALUES (1, 1, 3, julianday('2024-02-01 00:00:05'), 5, NULL)"
        )
    table = read(tmp_path / "r.db", query="SELECT * FROM r")
    assert table.arrays().times.tolist() == [1706745605]
    assert table.declared.types == [*[pa.int64()] * 3, pa.float64(), pa.float64(), pa.int64()]
