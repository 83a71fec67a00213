"""DuckDB connections, the statements in sql/, and reading tables back."""

import os
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from nnm_core import arrays, runtime

_PACKAGE = Path(__file__).parent
# A wheel holds the statements inside the package; a checkout holds them beside it.
_STATEMENTS = _PACKAGE / "sql" if (_PACKAGE / "sql").is_dir() else _PACKAGE.parent / "sql"
# DuckDB gets one of these shares of a memory limit, but enough for the buffers that read text.
_SHARES_OF_MEMORY, _LEAST_MEMORY = 5, 100_000_000


@cache
def statement(name: str) -> str:
    return (_STATEMENTS / f"{name}.sql").read_text(encoding="utf-8")


def connect() -> duckdb.DuckDBPyConnection:
    """A private database that downloads nothing and spills only into the scratch folder."""
    now = runtime.current()
    return _prepared(_open(now.threads, now.memory_limit, now.scratch))


def session() -> duckdb.DuckDBPyConnection:
    """Like `connect`, for registered tables only, and far quicker: sessions share a database."""
    now = runtime.current()
    return _prepared(_shared(now.threads, now.memory_limit, now.scratch, os.getpid()).cursor())


@lru_cache(maxsize=2)
def _shared(
    threads: int, memory_limit: int | None, scratch: Path | None, process: int
) -> duckdb.DuckDBPyConnection:
    return _open(threads, memory_limit, scratch)


def _open(
    threads: int, memory_limit: int | None, scratch: Path | None
) -> duckdb.DuckDBPyConnection:
    config: dict[str, str | bool | int | float | list[str]] = {
        "threads": threads,
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "temp_directory": str(scratch / "spill") if scratch else "",
    }
    if memory_limit:
        config["memory_limit"] = f"{max(memory_limit // _SHARES_OF_MEMORY, _LEAST_MEMORY)}B"
    return duckdb.connect(config=config)


def _prepared(db: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyConnection:
    db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return db


def read_table(path: Path) -> pa.Table:
    # Not `pq.read_table`, which takes a folder named like `u=9` for a column.
    return pq.ParquetFile(path, pre_buffer=False).read()


def gather(batches: Iterable[pa.RecordBatch], size: int, kind: type[np.generic]) -> NDArray[Any]:
    """The first column of `batches`, without holding them all beside it."""
    return arrays.joined((batch[0] for batch in batches), kind, size)


def quote(identifier: str) -> str:
    """A column's name as SQL. Names cannot be bound as parameters."""
    return '"' + identifier.replace('"', '""') + '"'
