"""Sources whose columns already have types: parquet files and DataFrames."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from nnm_core import runtime
from nnm_core.errors import InputError
from nnm_core.sources import limits
from nnm_core.sources.columns import check_width, is_unnamed
from nnm_core.sources.raw import BATCH_ROWS, Part, Raw, collect, distinct_names


def read_parquet(path: Path, file: str) -> Raw:
    with pa.OSFile(bytes(path)) as stream, pq.ParquetFile(stream, pre_buffer=False) as parquet:
        check_width(len(parquet.schema_arrow), file)
        if parquet.metadata.num_rows > limits.ROWS:
            raise InputError(f"{file} has more than {limits.ROWS:,} rows, which is the limit.")
        batches = parquet.iter_batches(BATCH_ROWS, use_threads=runtime.current().threads > 1)
        rows = collect(batches, parquet.schema_arrow)
    return typed_rows(rows, file)


def read_frame(frame: pd.DataFrame, name: str) -> Raw:
    check_width(frame.shape[1], name)
    columns = [to_arrow(column) for _, column in frame.items()]
    return typed_rows(pa.table(columns, distinct_names(frame.columns)), name)


def typed_rows(rows: pa.Table, file: str) -> Raw:
    # Built anew, because pandas' notes in the schema would turn corrected ratings into integers.
    columns = [_without_views(column) for column in rows.columns]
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


def _without_views(column: pa.ChunkedArray) -> pa.ChunkedArray:
    # Arrow cannot filter these.
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    is_view = pa.types.is_string_view(column.type) or pa.types.is_binary_view(column.type)
    return column.cast(plain[column.type]) if is_view else column
