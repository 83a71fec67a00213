"""The validated table that every source becomes."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property

import pandas as pd
import pyarrow as pa
from duckdb import DuckDBPyConnection

from nnm_core import runtime
from nnm_core.ratings import THREAD_ROWS, Mask, Ratings, in_database
from nnm_core.scale import Scale
from nnm_core.sources import values
from nnm_core.sources.columns import Columns
from nnm_core.sources.raw import BATCH_ROWS


@dataclass(frozen=True, eq=False)
class Table:
    """A snapshot of a source: its accepted rows, and those that were set aside."""

    #: The source as people may see it, with no secret.
    name: str
    columns: Columns
    scale: Scale
    rejected: pa.Table = field(repr=False)
    notes: list[str]
    #: The accepted rows, with the source's own columns.
    rows: pa.Table = field(repr=False)
    ratings: Ratings = field(repr=False)
    #: The same rows of a source that is a DataFrame.
    frame: pd.DataFrame | None = field(repr=False)

    def __len__(self) -> int:
        return len(self.ratings)

    @property
    def source_rows(self) -> int:
        return len(self) + len(self.rejected)

    @property
    def protected(self) -> Mask | None:
        return self.ratings.protected

    @cached_property
    def fingerprint(self) -> str:
        # Without the file's name, so that a source may move.
        tables = (self.rows, self.rejected.drop_columns("file"))
        batches = [batch for table in tables for batch in table.to_batches(THREAD_ROWS)]
        schema = [(column.name, str(column.type)) for column in self.rows.schema]
        digests = b"".join(runtime.in_threads(_digest, batches))
        if self.protected is not None:  # The stored condition is masked, and may look the same.
            digests += hashlib.sha256(self.protected.data).digest()
        return hashlib.sha256(ascii(schema).encode() + digests).hexdigest()

    @cached_property
    def core(self) -> pa.Table:
        """The accepted rows as user, item, rating and, if there is one, time in seconds."""
        users, items = (values.plain(self.rows[n]) for n in (self.columns.user, self.columns.item))
        core = pa.table({"user": users, "item": items, "rating": self.ratings.values})
        return core.append_column("time", [self.ratings.times]) if self.columns.time else core

    def sql(self) -> DuckDBPyConnection:
        return self._database

    def arrays(self) -> Ratings:
        return replace(self.ratings, scale=self.scale)

    def batches(self) -> pa.RecordBatchReader:
        pieces = (self.rows.slice(start, BATCH_ROWS) for start in range(0, len(self), BATCH_ROWS))
        batches = (batch for piece in pieces for batch in piece.combine_chunks().to_batches())
        return pa.RecordBatchReader.from_batches(self.rows.schema, batches)

    @property
    def rating_label(self) -> object:
        """The label of the rating column in `to_frame()`."""
        if self.frame is None:
            return self.columns.rating
        return self.frame.columns[self.rows.column_names.index(self.columns.rating)]

    def to_frame(self) -> pd.DataFrame:
        if self.frame is not None:
            frame = self.frame.copy(deep=False)
            position = self.rows.column_names.index(self.columns.rating)
            frame.isetitem(position, self.ratings.values.copy())
            return frame
        frame = self.rows.to_pandas()
        for name, column in zip(self.rows.column_names, self.rows.columns, strict=True):
            if column.null_count and column.type == pa.int64():  # Floats would lose digits.
                frame[name] = column.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
        return frame

    @cached_property
    def _database(self) -> DuckDBPyConnection:
        return in_database(self.core)


def _digest(batch: pa.RecordBatch) -> bytes:
    # A serialised batch holds only the codes of a categorical column.
    columns = [values.plain(pa.chunked_array([column])).chunk(0) for column in batch.columns]
    return hashlib.sha256(pa.record_batch(columns, batch.column_names).serialize()).digest()
