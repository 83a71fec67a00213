"""What to select from a database."""

from collections.abc import Sequence

from nnm_core import database
from nnm_core.errors import InputError
from nnm_core.settings.base import hint
from nnm_core.settings.source import SourceSettings


def selection(tables: Sequence[str], name: str, settings: SourceSettings) -> str:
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
