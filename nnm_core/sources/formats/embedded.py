"""A table or query in a SQLite or DuckDB file, read-only and in batches."""

import re
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa

from nnm_core import database
from nnm_core.errors import InputError, NnmError, UnreachableError
from nnm_core.secrets import scrub_literals
from nnm_core.settings.source import SourceSettings
from nnm_core.sources.columns import id_positions
from nnm_core.sources.formats.selection import selection
from nnm_core.sources.formats.typed import to_arrow, typed_rows
from nnm_core.sources.raw import BATCH_ROWS, Raw, collect, distinct_names, stack

_FETCH_ROWS = 2000
# SQLite's own rules for a declared type, in their order. Dates may be text or numbers.
_AFFINITIES = {
    "INT|BOOL": pa.int64(),
    "CHAR|CLOB|TEXT": pa.string(),
    "BLOB": pa.binary(),
    "REAL|FLOA|DOUB|NUM|DEC": pa.float64(),
}


def read_sqlite(path: Path, name: str, settings: SourceSettings) -> Raw:
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as db:
            tables = [table for (table,) in db.execute(database.statement("source_sqlite_tables"))]
            select = selection(tables, name, settings)
            # Only a view tells the declared types of a query. It lives in memory.
            db.execute(f"CREATE TEMP VIEW nnm_source AS {select}")
            declared = [column[2] for column in db.execute("PRAGMA table_info(nnm_source)")]
            cursor = db.execute(select)
            names = distinct_names(column[0] for column in cursor.description)
            pieces = [
                pa.table(
                    [to_arrow(pd.Series(cells, dtype=object)) for cells in zip(*rows, strict=True)],
                    names,
                )
                for rows in iter(lambda: cursor.fetchmany(_FETCH_ROWS), [])
            ]
    except sqlite3.Error as error:
        raise _failure(error, name, settings) from None
    if not pieces:
        return Raw.empty()
    rows, ids = stack(pieces).combine_chunks(), id_positions(names, settings)
    columns = [_as_declared(rows[at], declared[at], at in ids) for at in range(len(names))]
    return typed_rows(pa.table(columns, names), name)


def _as_declared(column: pa.ChunkedArray, declared: str, is_id: bool) -> pa.ChunkedArray:
    """SQLite lets any value into any column, so values that do not fit keep their own type."""
    kind = next(
        (kind for sign, kind in _AFFINITIES.items() if re.search(sign, declared, re.I)), None
    )
    if pa.types.is_null(column.type):
        return column.cast(kind or pa.string())
    if pa.types.is_integer(column.type) and kind == pa.float64() and not is_id:
        with suppress(pa.ArrowInvalid):
            return column.cast(kind)
    return column


def read_duckdb(path: Path, name: str, settings: SourceSettings) -> Raw:
    with database.connect() as db:
        try:
            # ATTACH takes no bound parameter.
            literal = str(path.resolve()).replace("'", "''")
            db.execute(f"ATTACH '{literal}' AS nnm_source (TYPE duckdb, READ_ONLY); USE nnm_source")
            tables = [table for (table,) in db.execute("SHOW TABLES").fetchall()]
            reader = db.sql(selection(tables, name, settings)).to_arrow_reader(BATCH_ROWS)
            return typed_rows(collect(reader, reader.schema), name)
        except (duckdb.Error, pa.ArrowException) as error:
            raise _failure(error, name, settings) from None


def _failure(error: Exception, name: str, settings: SourceSettings) -> NnmError:
    cause = scrub_literals(str(error).partition("\n")[0], settings.query or "")
    is_busy = re.search(r"\block(ed)?\b|already attached", cause)
    return (UnreachableError if is_busy else InputError)(f"{name}: {cause}")
