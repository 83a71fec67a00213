"""Every kind of target, each with a reader that shares no code with nnm's writers."""

import io
import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import duckdb
import pandas as pd
import pytest

import nnm_core as nnm
from tests.postgres_server import PASSWORD, postgres  # noqa: F401
from tests.s3_server import bucket, client, s3_endpoint  # noqa: F401
from tests.samples import demo

DATABASES = ["postgresql", "sqlite", "duckdb"]
KINDS = ["parquet", "csv", "delta", "s3 parquet", "s3 csv", "s3 delta", *DATABASES]
TABLE = 'Clean "ratings" 100%'
QUOTED = '"Clean ""ratings"" 100%"'


@dataclass
class Place:
    address: str
    read: Callable[[], pd.DataFrame]
    #: Puts a table there, as the user might have.
    write: Callable[[pd.DataFrame], object]
    #: For a database: runs statements, and returns the last one's rows.
    sql: Callable[..., pd.DataFrame] | None = None

    @property
    def settings(self):
        return {"exports": [self.address], "export_table": TABLE if self.sql else None}


def _database(address, connect):
    def sql(*statements):
        with closing(connect()) as db:
            for statement in statements:
                cursor = db.execute(statement)
            names = [column[0] for column in cursor.description or []]
            return pd.DataFrame(cursor.fetchall() if names else [], columns=names)

    def write(frame):
        rows = ", ".join(map(str, frame.itertuples(index=False, name=None)))
        columns = ", ".join(f'"{name}" bigint' for name in frame)
        sql(f"CREATE TABLE {QUOTED} ({columns})", f"INSERT INTO {QUOTED} VALUES {rows}")

    return Place(address, partial(sql, f"SELECT * FROM {QUOTED}"), write, sql)


def _delta(uri, storage=None):
    deltalake = pytest.importorskip("deltalake")
    polars = pytest.importorskip("polars")
    return Place(
        f"delta:{uri}",
        lambda: polars.read_delta(uri, storage_options=storage).to_pandas(),
        lambda frame: deltalake.write_deltalake(uri, frame, storage_options=storage),
    )


def _saved(frame, kind):
    return frame.to_csv(index=False).encode() if kind == "csv" else frame.to_parquet(index=False)


def _s3(kind, request):
    from tests.s3_server import KEY, REGION, SECRET

    address, endpoint = map(request.getfixturevalue, ("bucket", "s3_endpoint"))
    if kind == "delta":
        storage = {
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": REGION,
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ALLOW_HTTP": "true",
        }
        return _delta(f"{address}/lake/table", storage)
    s3, at = client(endpoint), {"Bucket": address.removeprefix("s3://"), "Key": f"a b/table.{kind}"}
    return Place(
        f"{address}/{at['Key']}",
        lambda: getattr(pd, f"read_{kind}")(io.BytesIO(s3.get_object(**at)["Body"].read())),
        lambda frame: s3.put_object(**at, Body=_saved(frame, kind)),
    )


@pytest.fixture(params=KINDS)
def place(request, tmp_path):
    kind, path = request.param, tmp_path / "it's #1" / f"table.{request.param}"
    path.parent.mkdir()
    if kind.startswith("s3"):
        return _s3(kind.split()[1], request)
    if kind == "delta":
        return _delta(str(tmp_path / "my lake" / "table"))
    if kind == "sqlite":
        connect = partial(sqlite3.connect, path, timeout=60, isolation_level=None)
        return _database(f"sqlite:///{path}", connect)
    if kind == "duckdb":
        return _database(f"duckdb:///{path}", partial(duckdb.connect, path))
    if kind == "postgresql":
        address = f"postgresql://ann:{PASSWORD}@{request.getfixturevalue('postgres')}/postgres"
        connect = partial(pytest.importorskip("psycopg").connect, address, autocommit=True)
        found = _database(address, connect)
        found.sql("DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
        return found
    read = partial(getattr(pd, f"read_{kind}"), path)
    return Place(str(path), read, lambda frame: path.write_bytes(_saved(frame, kind)))


@pytest.fixture(scope="session")
def two_runs(tmp_path_factory):
    """An output folder with two runs that differ in their rows and in their values."""
    out = tmp_path_factory.mktemp("two-runs")
    for size in (250, 300):
        nnm.run(demo(300)[:size], out, method="luo", check=False)
    return out


def only(*kinds):
    return pytest.mark.parametrize("place", kinds, indirect=True)


def same_rows(found, expected):
    pd.testing.assert_frame_equal(
        *(frame.sort_values(["user", "item"], ignore_index=True) for frame in (found, expected)),
        check_dtype=False,
    )
