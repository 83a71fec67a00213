"""Refuse a model that cannot fit in memory, before it starts."""

from pydantic import ByteSize, TypeAdapter

from nnm_core import database
from nnm_core.errors import InputError


def require_memory(size: int, what: str, way_out: str) -> None:
    """The limit is DuckDB's: `memory_limit`, or else 80% of the machine's memory."""
    [(limit,)] = database.session().execute(database.statement("memory_limit")).fetchall()
    if size > TypeAdapter(ByteSize).validate_python(limit):
        needed = ByteSize(size).human_readable(separator=" ")
        raise InputError(
            f"{what} would take {needed} of memory, and the limit is {limit}. {way_out}"
        )
