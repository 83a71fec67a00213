"""A table or query in SQLite, DuckDB or PostgreSQL, read-only and in batches."""

import json
import re
import sqlite3
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd
import pyarrow as pa
import sqlalchemy as sa

from nnm_core import database
from nnm_core.errors import InputError, UnreachableError
from nnm_core.secrets import scrub
from nnm_core.settings.base import hint
from nnm_core.settings.source import SourceSettings
from nnm_core.sources.formats.typed import to_arrow, typed_rows
from nnm_core.sources.raw import BATCH_ROWS, Raw, collect, distinct_names, stack

_FETCH_ROWS = 2000
_CONNECT_SECONDS = 10
# What a server says when it is there, and will go on refusing.
_REFUSALS = re.compile(r"authentication|password|does not exist|pg_hba|permission|invalid")


def read_sqlite(path: Path, name: str, settings: SourceSettings) -> Raw:
    address = f"{path.resolve().as_uri()}?mode=ro"
    engine = sa.create_engine(
        "sqlite://", creator=lambda: sqlite3.connect(address, uri=True), poolclass=sa.NullPool
    )
    try:
        with engine.connect() as connection:
            return _read(connection, name, settings)
    except sa.exc.DBAPIError as error:
        fault = UnreachableError if "locked" in str(error.orig) else InputError
        raise fault(f"{name}: {error.orig}") from None


def read_postgres(address: str, name: str, settings: SourceSettings) -> Raw:
    try:
        url = sa.make_url(address).set(drivername="postgresql+psycopg")
        if "@" in (url.host or ""):
            raise ValueError
        url = url.set(query={"connect_timeout": str(_CONNECT_SECONDS), **url.query})
        engine = sa.create_engine(url, poolclass=sa.NullPool)
    except ImportError:
        raise InputError("PostgreSQL needs an extra: pip install '.[postgres]'") from None
    except (sa.exc.ArgumentError, ValueError):
        raise InputError(
            f"{name} is not of the form postgresql://user@host:port/database. "
            "Put the password in PGPASSWORD, or write an @ in it as %40."
        ) from None
    try:
        with engine.connect().execution_options(postgresql_readonly=True) as connection:
            connection.exec_driver_sql("SET TIME ZONE 'UTC'")
            return _read(connection, name, settings)
    except sa.exc.DBAPIError as error:
        cause = scrub(str(error.orig).partition("\n")[0], address)
        passing = isinstance(error, sa.exc.OperationalError) and not _REFUSALS.search(
            str(error.orig)
        )
        raise (UnreachableError if passing else InputError)(f"{name}: {cause}") from None


def _select(tables: Sequence[str], name: str, settings: SourceSettings) -> str:
    if settings.query:
        # As a subquery it can only be one SELECT.
        return f"SELECT * FROM (\n{settings.query.strip().rstrip(';')}\n) AS source"
    if settings.table is None:
        raise InputError(f"{name} is a database: give --table or --query. {hint('', tables)}")
    for spell in (str, str.casefold):
        for table in tables:
            if spell(table) == spell(settings.table):
                return f"SELECT * FROM {database.quote(table)}"
    if "." in settings.table:
        return f"SELECT * FROM {'.'.join(map(database.quote, settings.table.split('.')))}"
    raise InputError(f"{name} has no table {settings.table!r}. {hint(settings.table, tables)}")


def _read(connection: sa.Connection, name: str, settings: SourceSettings) -> Raw:
    inspector = sa.inspect(connection)
    tables = [*inspector.get_table_names(), *inspector.get_view_names()]
    if connection.dialect.name == "postgresql":
        tables += inspector.get_materialized_view_names()
    result = connection.exec_driver_sql(
        _select(tables, name, settings),
        execution_options={"yield_per": _FETCH_ROWS, "no_parameters": True},
    )
    names = distinct_names(result.keys())
    pieces = [
        pa.table([_column([row[at] for row in rows]) for at in range(len(names))], names)
        for rows in result.partitions(_FETCH_ROWS)
    ]
    return typed_rows(stack(pieces).combine_chunks() if pieces else pa.table({}), name)


def _column(cells: Sequence[Any]) -> pa.Array:
    example = next((cell for cell in cells if cell is not None), None)
    if isinstance(example, dict | uuid.UUID):
        spell = json.dumps if isinstance(example, dict) else str
        cells = [None if cell is None else spell(cell) for cell in cells]
    return to_arrow(pd.Series(cells, dtype=object))


def read_duckdb(path: Path, name: str, settings: SourceSettings) -> Raw:
    with database.connect() as db:
        try:
            # ATTACH takes no bound parameter.
            literal = str(path.resolve()).replace("'", "''")
            db.execute(f"ATTACH '{literal}' AS nnm_source (TYPE duckdb, READ_ONLY); USE nnm_source")
            tables = [table for (table,) in db.execute("SHOW TABLES").fetchall()]
            reader = db.sql(_select(tables, name, settings)).to_arrow_reader(BATCH_ROWS)
            return typed_rows(collect(reader, reader.schema), name)
        except duckdb.Error as error:
            cause = str(error).partition("\n")[0]
            busy = re.search(r"\block\b|already attached", cause)
            raise (UnreachableError if busy else InputError)(f"{name}: {cause}") from None
