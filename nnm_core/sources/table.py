"""The validated table that every source becomes."""

import hashlib
import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection
from xxhash import xxh3_128

from nnm_core import runtime
from nnm_core.ratings import THREAD_ROWS, Mask, Ratings
from nnm_core.scale import Scale
from nnm_core.sources import values
from nnm_core.sources.columns import Columns
from nnm_core.sources.raw import BATCH_ROWS, collect

_MOST_REASONS = 12


@dataclass(frozen=True, eq=False)
class Table:
    """A snapshot of a source: its accepted rows, and those that were set aside."""

    #: The source as people may see it, with no secret.
    name: str
    columns: Columns
    scale: Scale
    rejected: pa.Table = field(repr=False)
    notes: list[str]
    #: The accepted rows. The columns `coded` are views of the codes in `ratings`.
    stored: pa.Table = field(repr=False)
    coded: list[str] = field(repr=False)
    #: What the source declares its ratings to be. They are held as float64.
    rating_type: pa.DataType = field(repr=False)
    ratings: Ratings = field(repr=False)
    #: Second opinions: the `earlier` and the `later` rating, and the pair's accepted `row`.
    replaced: pa.Table = field(repr=False)
    #: The accepted rows of a source that is a pandas DataFrame.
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
    def schema(self) -> pa.Schema:
        return pa.schema(
            (own.name, own.type.value_type if own.name in self.coded else own.type)
            for own in self.stored.schema
        )

    @property
    def declared(self) -> pa.Schema:
        """`schema`, with the source's own type for the rating."""
        position = self.schema.get_field_index(self.columns.rating)
        return self.schema.set(position, pa.field(self.columns.rating, self.rating_type))

    @cached_property
    def fingerprint(self) -> str:
        starts = range(0, len(self), THREAD_ROWS)
        digests = list(runtime.in_threads(lambda at: _digest(self._batch(at, THREAD_ROWS)), starts))
        # Without the file's name, so that a source may move.
        digests += map(_digest, self.rejected.drop_columns("file").to_batches(THREAD_ROWS))
        if self.protected is not None:  # The stored condition is masked, and may look the same.
            digests.append(xxh3_128(self.protected.data).digest())
        schema = [(column.name, str(column.type)) for column in self.schema]
        return hashlib.sha256(ascii(schema).encode() + b"".join(digests)).hexdigest()

    @property
    def core(self) -> pa.Table:
        """User and item as categories, rating and, if there is one, time in seconds. No copy."""
        ratings, (user_ids, item_ids) = self.ratings, self.ratings.labels()
        users, items = values.coded(ratings.users, user_ids), values.coded(ratings.items, item_ids)
        core = pa.table({"user": users, "item": items, "rating": ratings.values})
        return core if ratings.times is None else core.append_column("time", [ratings.times])

    def sql(self) -> DuckDBPyConnection:
        return self.ratings.sql()

    def arrays(self) -> Ratings:
        return replace(self.ratings, scale=self.scale)

    def batches(self) -> pa.RecordBatchReader:
        """The accepted rows, with the source's own columns."""
        batches = (self._batch(start, BATCH_ROWS) for start in range(0, len(self), BATCH_ROWS))
        return pa.RecordBatchReader.from_batches(self.schema, batches)

    @property
    def rows(self) -> pa.Table:
        """All of `batches` at once."""
        return collect(self.batches(), self.schema)

    def set_aside_counts(self) -> dict[str, int]:
        """How many rows were set aside for each reason, the commonest first."""
        counts = pc.value_counts(self.rejected["reason"]).to_pylist()
        return {own["values"]: own["counts"] for own in sorted(counts, key=lambda c: -c["counts"])}

    def set_aside_sentence(self) -> str:
        counts = list(self.set_aside_counts().items())
        if others := sum(count for _, count in counts[_MOST_REASONS:]):
            counts[_MOST_REASONS:] = [("other reasons", others)]
        return f"Rows set aside: {', '.join(f'{n:,} ({reason})' for reason, n in counts)}."

    def warn_of_set_aside(self, stacklevel: int = 2) -> None:
        """For callers whose result has no place for the notes."""
        if len(self.rejected):
            lost = f"{len(self.rejected):,} of {self.source_rows:,} rows of {self.name}"
            message = f"{lost} were not used. {self.set_aside_sentence()}"
            warnings.warn(message, stacklevel=stacklevel + 1)

    @property
    def rating_label(self) -> object:
        """The label of the rating column in `to_frame()`."""
        if self.frame is None:
            return self.columns.rating
        return self.frame.columns[self.schema.get_field_index(self.columns.rating)]

    def to_frame(self) -> pd.DataFrame:
        if self.frame is not None:
            frame = self.frame.copy()
            position = self.schema.get_field_index(self.columns.rating)
            frame.isetitem(position, self.ratings.values.copy())
            return frame
        rows = self.rows
        frame = rows.to_pandas()
        for name, column in zip(rows.column_names, rows.columns, strict=True):
            if column.null_count and column.type == pa.int64():  # Floats would lose digits.
                frame[name] = column.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
        return frame

    def _batch(self, start: int, size: int) -> pa.RecordBatch:
        piece = self.stored.slice(start, size)
        columns = [
            values.plain(piece[n]) if n in self.coded else piece[n] for n in self.schema.names
        ]
        whole = [own.chunk(0) if own.num_chunks == 1 else own.combine_chunks() for own in columns]
        return pa.record_batch(whole, schema=self.schema)


def _digest(batch: pa.RecordBatch) -> bytes:
    # A serialised batch holds only the codes of a categorical column.
    columns = [values.plain(pa.chunked_array([column])).chunk(0) for column in batch.columns]
    return xxh3_128(pa.record_batch(columns, batch.column_names).serialize()).digest()
