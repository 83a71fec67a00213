"""Which rows the `protect` condition exempts from cleaning."""

import duckdb
import numpy as np
import pyarrow as pa

from nnm_core import database
from nnm_core.errors import InputError
from nnm_core.ratings import Mask
from nnm_core.secrets import scrub_literals
from nnm_core.sources import values
from nnm_core.sources.table import Table


def protected_rows(table: Table, condition: str, textual: bool) -> Mask:
    rows = table.rows
    try:
        try:
            return _matches(rows, condition)
        except duckdb.BinderException:
            if not textual:
                raise
            # A text file's 9.50 stays text, but `price > 9` should still work.
            return _matches(pa.table(list(map(_numeric, rows)), rows.column_names), condition)
    except duckdb.Error as error:
        cause = scrub_literals(str(error).partition("\n")[0], condition)
        raise InputError(
            f"--protect is not a usable SQL condition: {cause} "
            f"The columns are {', '.join(map(database.quote, rows.column_names))}."
        ) from None


def _matches(rows: pa.Table, condition: str) -> Mask:
    protected = np.zeros(len(rows), bool)
    with database.connect() as db:
        db.register("ratings", rows.append_column("nnm_row", [np.arange(len(rows), dtype="u4")]))
        db.execute("SET enable_external_access = false; SET lock_configuration = true")
        # The rows are numbered, because a window function or a subquery may reorder them.
        holds = duckdb.SQLExpression(condition).cast("BOOLEAN").alias("holds")
        found = db.table("ratings").select("nnm_row", holds).filter("holds")
        for batch in found.to_arrow_reader():
            protected[np.asarray(batch[0])] = True
    return protected


def _numeric(column: pa.ChunkedArray) -> pa.ChunkedArray:
    numbers = values.numbers(column) if values.is_text(column) else column
    return numbers if numbers.null_count == column.null_count else column
