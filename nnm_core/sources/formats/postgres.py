"""A table or query in PostgreSQL, copied out read-only, with the types that it declares."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from pyarrow import csv

from nnm_core.errors import InputError, UnreachableError
from nnm_core.secrets import redact, scrub, scrub_literals
from nnm_core.settings.source import SourceSettings
from nnm_core.sources import limits
from nnm_core.sources.columns import id_positions
from nnm_core.sources.formats.characters import encoding_of
from nnm_core.sources.formats.selection import selection
from nnm_core.sources.formats.typed import typed_rows
from nnm_core.sources.raw import Raw, TemporaryFile, collect, distinct_names

_CONNECT_SECONDS = 10
# What a server says when it is there, and will go on refusing.
_REFUSALS = re.compile(r"authentication|password|does not exist|pg_hba|permission|invalid")
_SESSION = {"TimeZone": "UTC", "DateStyle": "ISO", "extra_float_digits": "3", "bytea_output": "hex"}
_PLAIN = {
    **{"int2": pa.int16(), "int4": pa.int32(), "int8": pa.int64(), "bool": pa.bool_()},
    **{"float4": pa.float32(), "float8": pa.float64(), "bytea": pa.binary()},
}
_TEMPORAL = {
    **{"timestamp": pa.timestamp("us"), "timestamptz": pa.timestamp("us", "UTC")},
    **{"date": pa.date32(), "time": pa.time64("us"), "interval": pa.duration("us")},
}
_MOST_DIGITS, _USUAL_DECIMALS = 38, 18
# Arrow has no infinity, so the last and the first day of the calendar stand in for it.
_LAST, _FIRST = (int(datetime(*day, tzinfo=UTC).timestamp()) for day in ((9999, 12, 31), (1, 1, 1)))


@dataclass(frozen=True)
class _Column:
    #: What to select, with {0} for the column.
    expression: str
    #: Text, for a type that Arrow lacks: uuid, json, an enum.
    type: pa.DataType


def postgres_engine(address: str) -> sa.Engine:
    try:
        url = sa.make_url(address).set(drivername="postgresql+psycopg")
        if "@" in f"{url.host}{url.database}":
            raise ValueError
        query = {"connect_timeout": str(_CONNECT_SECONDS), **url.query, "client_encoding": "utf8"}
        return sa.create_engine(url.set(query=query), poolclass=sa.NullPool)
    except ImportError:
        raise InputError("PostgreSQL needs an extra: pip install '.[postgres]'") from None
    except (sa.exc.ArgumentError, ValueError):
        raise InputError(
            f"{redact(address)} is not of the form postgresql://user@host:port/database. "
            "Put the password in PGPASSWORD, or write an @ in it as %40."
        ) from None


@contextmanager
def database_errors(address: str, query: str = "") -> Iterator[None]:
    """Report the driver's errors without secrets, and as passing where trying again may help."""
    import psycopg

    try:
        yield
    except (sa.exc.DBAPIError, psycopg.Error) as wrapped:
        error = getattr(wrapped, "orig", wrapped)
        cause = scrub_literals(scrub(str(error).partition("\n")[0], address), query)
        passing = isinstance(error, psycopg.OperationalError) and not _REFUSALS.search(str(error))
        raise (UnreachableError if passing else InputError)(f"{redact(address)}: {cause}") from None


def read_postgres(address: str, name: str, settings: SourceSettings) -> Raw:
    engine, copy = postgres_engine(address), TemporaryFile()
    with (
        database_errors(address, settings.query or ""),
        engine.connect().execution_options(postgresql_readonly=True) as connection,
    ):
        known = sa.inspect(connection)
        tables = known.get_table_names() + known.get_view_names()
        select = selection(tables + known.get_materialized_view_names(), name, settings)
        driver: Any = connection.connection.driver_connection
        for setting in _SESSION.items():
            driver.execute("SELECT set_config(%s, %s, true)", setting)
        # Binary results take a protocol that allows only one statement.
        described = driver.execute(f"{select} LIMIT 0", binary=True).description or []
        names = distinct_names(column.name for column in described)
        ids = id_positions(names, settings)
        columns = [_column(own, at in ids, driver) for at, own in enumerate(described)]
        aliases = [f"c{at}" for at in range(len(names))]
        wanted = ", ".join(own.expression.format(f"c{at}") for at, own in enumerate(columns))
        # A SQL_ASCII database holds any bytes, which are then decoded as a file's would be.
        is_bytes = driver.info.parameter_status("server_encoding") == "SQL_ASCII"
        statement = (
            f"COPY (SELECT {wanted} FROM ({select}) AS copied({', '.join(aliases)})) "
            f"TO STDOUT (FORMAT csv, HEADER, ENCODING '{'SQL_ASCII' if is_bytes else 'UTF8'}')"
        )
        with driver.cursor().copy(statement) as lines, copy.path.open("wb") as file:
            file.writelines(lines)

    encoding = encoding_of(copy.path, name, settings) if is_bytes else "utf-8"
    with csv.open_csv(
        copy.path,
        csv.ReadOptions(
            column_names=names, skip_rows=1, encoding=encoding, block_size=limits.LINE_BYTES
        ),
        csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    ) as reader:
        text = collect(reader, reader.schema)
    typed = [_typed(text[at], column.type) for at, column in enumerate(columns)]
    return typed_rows(pa.table(typed, names), name)


def _column(described: Any, is_id: bool, driver: Any) -> _Column:
    known = driver.adapters.types.get(described.type_code)
    if known is None:
        return _Column("{0}", pa.string())
    if known.array_oid == described.type_code:
        return _Column("to_json({0}::text[])", pa.list_(_PLAIN.get(known.name, pa.string())))
    if known.name in _TEMPORAL:
        seconds = "extract(epoch FROM {0})"
        ends = f"WHEN 'Infinity' THEN {_LAST} WHEN '-Infinity' THEN {_FIRST}"
        finite = f"CASE {seconds} {ends} ELSE {seconds} END"
        return _Column(f"({finite} * 1000000)::int8", _TEMPORAL[known.name])
    if known.name == "numeric":
        digits, decimals = described.precision, described.scale
        if not digits or digits > _MOST_DIGITS:
            digits, decimals = _MOST_DIGITS, 0 if is_id else _USUAL_DECIMALS
        rounded = "{0}" if is_id else f"round({{0}}, {decimals})"
        return _Column(f"nullif({rounded}, 'NaN')", pa.decimal128(digits, decimals))
    return _Column(
        "{0}::text" if known.name == "bool" else "{0}", _PLAIN.get(known.name, pa.string())
    )


def _typed(text: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    """Values that Arrow's type cannot hold, such as an array of arrays, stay text."""
    with suppress(pa.ArrowException):
        if pa.types.is_list(kind):
            lists = [own and json.loads(own) for own in text.to_pylist()]
            return pa.chunked_array([lists], pa.list_(pa.string())).cast(kind)
        if kind == pa.binary():
            return pa.chunked_array(
                [[own and bytes.fromhex(own[2:]) for own in text.to_pylist()]], kind
            )
        if kind == pa.date32():
            return text.cast(pa.int64()).cast(pa.timestamp("us")).cast(kind)
        return (text.cast(pa.int64()) if pa.types.is_temporal(kind) else text).cast(kind)
    return text
