"""A run's cleaned table, read in batches and in the types that a target can take."""

import base64
import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from nnm_core.spelling import as_text
from nnm_core.store import manifest

BATCH_ROWS = 65536
#: Gives a column another type. The new type may depend only on the old one.
Conversion = Callable[[pa.Array], pa.Array]
_EXPORT_TYPE = b"nnm.export_type"


def exported_as(field: pa.Field, kind: pa.DataType) -> pa.Field:
    """`field`, with a note in its metadata that exports give it the type `kind`."""
    serialised = pa.schema([("", kind)]).serialize().to_pybytes()
    return field.with_metadata({_EXPORT_TYPE: base64.b64encode(serialised)})


def _export_field(field: pa.Field) -> pa.Field:
    if note := (field.metadata or {}).get(_EXPORT_TYPE):
        (declared,) = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(note)))
        return pa.field(field.name, declared.type)
    return field


@dataclass(frozen=True)
class PublishedTable:
    run: Path

    @cached_property
    def stamp(self) -> str:
        """Names the run. Runs of two folders may share a name, so it ends in a hash."""
        digest = hashlib.sha256((self.run / manifest.NAME).read_bytes()).hexdigest()
        return f"{self.run.name} {digest[:8]}"

    def batches(self, *conversions: Conversion) -> pa.RecordBatchReader:
        file = pq.ParquetFile(self.run / "ratings.parquet", pre_buffer=False, buffer_size=1 << 20)
        exported = pa.schema(map(_export_field, file.schema_arrow))

        def convert(batch: pa.RecordBatch) -> pa.RecordBatch:
            columns = batch.cast(exported).columns
            for conversion in conversions:
                columns = [conversion(column) for column in columns]
            return pa.record_batch(columns, exported.names)

        schema = convert(pa.RecordBatch.from_pylist([], file.schema_arrow)).schema
        # By row group, because a reader of the whole file keeps what it has read.
        batches = (
            batch
            for group in range(file.num_row_groups)
            for batch in file.iter_batches(BATCH_ROWS, [group], use_threads=False)
        )
        return pa.RecordBatchReader.from_batches(schema, map(convert, batches))


def common(column: pa.Array) -> pa.Array:
    """Without the types that only Arrow has."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return common(column.dictionary_decode())
    if isinstance(kind, pa.BaseExtensionType) or pa.types.is_null(kind):
        return text(column)
    if pa.types.is_float16(kind):
        return column.cast(pa.float32())
    if pa.types.is_timestamp(kind) and kind.tz:
        return column.cast(pa.timestamp(kind.unit, "UTC"))
    return column


def signed(column: pa.Array) -> pa.Array:
    wider = {8: pa.int16(), 16: pa.int32(), 32: pa.int64(), 64: pa.decimal128(20)}
    is_unsigned = pa.types.is_unsigned_integer(column.type)
    return column.cast(wider[column.type.bit_width]) if is_unsigned else column


def flat(column: pa.Array) -> pa.Array:
    """With lists and records as JSON, and durations as ISO 8601."""
    if pa.types.is_nested(column.type):
        return _spelled(column, lambda value: json.dumps(value, ensure_ascii=False, default=str))
    if pa.types.is_duration(column.type):
        return _spelled(column, lambda value: f"PT{value.total_seconds():f}S")
    return column


def hexadecimal(column: pa.Array) -> pa.Array:
    """With bytes as PostgreSQL writes them."""
    return _spelled(column, lambda value: f"\\x{value.hex()}") if is_bytes(column.type) else column


def text(column: pa.Array) -> pa.Array:
    return as_text(pa.chunked_array([column])).combine_chunks()


def is_bytes(kind: pa.DataType) -> bool:
    return kind in (pa.binary(), pa.large_binary()) or pa.types.is_fixed_size_binary(kind)


def _spelled(column: pa.Array, spell: Callable[..., str]) -> pa.Array:
    cells = [None if value is None else spell(value) for value in column.to_pylist()]
    return pa.array(cells, pa.string())
