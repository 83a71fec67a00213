"""Sources whose columns already have types: parquet files and frames."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from nnm_core import runtime
from nnm_core.errors import InputError
from nnm_core.sources import limits
from nnm_core.sources.columns import check_width, is_unnamed
from nnm_core.sources.raw import BATCH_ROWS, Part, Raw, collect, distinct_names


def read_parquet(path: Path, file: str) -> Raw:
    # Spark's INT96 times overflow as nanoseconds.
    with (
        pa.OSFile(bytes(path)) as stream,
        pq.ParquetFile(stream, pre_buffer=False, coerce_int96_timestamp_unit="us") as parquet,
    ):
        check_width(len(parquet.schema_arrow), file)
        if parquet.metadata.num_rows > limits.ROWS:
            raise InputError(f"{file} has more than {limits.ROWS:,} rows, which is the limit.")
        batches = parquet.iter_batches(BATCH_ROWS, use_threads=runtime.current().threads > 1)
        rows = collect(batches, parquet.schema_arrow)
    return typed_rows(rows, file)


def snapshot(frame: Any) -> pd.DataFrame | pa.Table:
    """A pandas frame as a copy, and any other kind as Arrow."""
    if isinstance(frame, pd.DataFrame):
        return frame.copy()
    if hasattr(frame, "collect_schema") and hasattr(frame, "collect"):  # Polars' LazyFrame.
        frame = frame.collect()
    if isinstance(frame, pd.Series) or not hasattr(frame, "__arrow_c_stream__"):
        raise InputError(
            "A source is a path, an address, or a pandas, Polars, Arrow or DuckDB frame, "
            f"not a {type(frame).__name__}."
        )
    try:
        return pa.RecordBatchReader.from_stream(frame).read_all()
    except pa.ArrowException as error:
        raise InputError(f"The {type(frame).__name__} cannot be read as a table: {error}") from None


def read_frame(frame: Any, name: str) -> Raw:
    if not isinstance(frame, pd.DataFrame):
        return typed_rows(snapshot(frame), name)
    check_width(frame.shape[1], name)
    columns = [to_arrow(column) for _, column in frame.items()]
    return typed_rows(pa.table(columns, distinct_names(frame.columns)), name)


def typed_rows(rows: pa.Table, file: str) -> Raw:
    # Built anew, because pandas' notes in the schema would turn corrected ratings into integers.
    columns = [column.cast(_without_views(column.type)) for column in rows.columns]
    rows = pa.table(columns, distinct_names(rows.column_names))
    return Raw(rows, [Part(file, len(rows))], named=not is_unnamed(rows.column_names))


def to_arrow(column: pd.Series) -> pa.Array:
    """The column in its own type, or as text where Arrow has none that holds it."""
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        texts = [str(value).encode(errors="backslashreplace") for value in column]
        return pa.array(texts, pa.string(), mask=column.isna().to_numpy())


def _without_views(kind: pa.DataType) -> pa.DataType:
    """Arrow cannot filter the views that Polars and deltalake give."""
    if pa.types.is_dictionary(kind):
        # Older Arrow cannot hand Polars' unsigned codes to pandas.
        codes = pa.int32() if pa.types.is_unsigned_integer(kind.index_type) else kind.index_type
        return pa.dictionary(codes, _without_views(kind.value_type), kind.ordered)
    if pa.types.is_struct(kind):
        return pa.struct([own.with_type(_without_views(own.type)) for own in kind])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        inner = kind.value_field.with_type(_without_views(kind.value_type))
        return pa.list_(inner) if pa.types.is_list(kind) else pa.large_list(inner)
    if pa.types.is_string_view(kind):
        return pa.large_string()
    return pa.large_binary() if pa.types.is_binary_view(kind) else kind
