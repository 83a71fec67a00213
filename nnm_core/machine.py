"""The cores and the memory that this process may use. DuckDB reads a container's quota for us."""

import math
import os
from functools import cache

from pydantic import ByteSize, TypeAdapter

# DuckDB allows itself 80% of the memory, and gives that rounded.
_USABLE_WITHOUT_QUOTA = 0.75
_ROUND_MEGABYTES = 50


def threads() -> int:
    allowed = _duckdb_defaults()[0]
    return (
        min(allowed, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else allowed
    )


def usable_memory() -> int:
    """80% of the container's memory, or else of the machine's."""
    return _duckdb_defaults()[1]


def memory_quota() -> int | None:
    """The usable memory, where a container has less than its machine."""
    installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return usable_memory() if usable_memory() < _USABLE_WITHOUT_QUOTA * installed else None


def return_freed_memory() -> None:
    """Allocators keep what was freed for themselves, and there are two: Arrow's and C's."""
    import pyarrow as pa  # Slow to import.

    pa.default_memory_pool().release_unused()
    pa.system_memory_pool().release_unused()


def in_bytes(size: str | int) -> int:
    return size if isinstance(size, int) else int(TypeAdapter(ByteSize).validate_python(size))


def rounded_up(size: int) -> str:
    """A round value for --memory-limit."""
    return f"{math.ceil(size / 10**6 / _ROUND_MEGABYTES) * _ROUND_MEGABYTES}MB"


def in_words(size: int) -> str:
    return ByteSize(size).human_readable(decimal=True, separator=" ")


@cache
def _duckdb_defaults() -> tuple[int, int]:
    import duckdb  # Slow to import.

    with duckdb.connect() as db:
        settings = db.execute("SELECT current_setting('threads'), current_setting('memory_limit')")
        [(cores, memory)] = settings.fetchall()
    return cores, in_bytes(memory)
