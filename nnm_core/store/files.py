"""Write a run's tables."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from nnm_core import database, runtime
from nnm_core.pipeline import tables
from nnm_core.pipeline.steps import Cleaned

_STREAMED = {
    "ratings": tables.Piece.ratings,
    "scores": tables.Piece.scores,
    "changes": tables.Piece.changes,
}


def write_tables(cleaned: Cleaned, run: Path) -> None:
    def write(name: str) -> None:
        batch = _STREAMED[name](piece)
        if name not in writers:
            writers[name] = files.enter_context(_writer(run / f"{name}.parquet", batch.schema))
        writers[name].write_batch(batch)

    writers: dict[str, pq.ParquetWriter] = {}
    with (
        ExitStack() as files,
        runtime.progress("Writing", len(cleaned.table)) as advance,
    ):
        for piece in tables.pieces(cleaned):
            list(runtime.in_threads(write, _STREAMED))
            advance(len(piece.source))

    small = {
        "users": tables.named_classes(cleaned.profiles.users),
        "items": tables.named_classes(cleaned.profiles.items),
        "rejected": cleaned.table.rejected,
        "metrics": pa.Table.from_pandas(cleaned.metrics, preserve_index=False),
    }
    for name, table in small.items():
        write_table(table, run / f"{name}.parquet")


def write_table(table: pa.Table, path: Path) -> None:
    with _writer(path, table.schema) as writer:
        writer.write_table(table)


def read_column(path: Path, kind: type[np.generic]) -> NDArray[Any]:
    """The only column of a file."""
    file = pq.ParquetFile(path, pre_buffer=False)
    return database.gather(file.iter_batches(), file.metadata.num_rows, kind)


def _writer(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    # Looking numbers up in a dictionary takes most of the time of writing them, and saves little.
    text = [field.name for field in schema if not pa.types.is_primitive(field.type)]
    if path.stem == "ratings":  # The drop-in keeps to the encodings that every reader knows.
        return pq.ParquetWriter(path, schema, use_dictionary=text)
    whole = [field.name for field in schema if pa.types.is_signed_integer(field.type)]
    return pq.ParquetWriter(
        path,
        schema,
        use_dictionary=text,
        column_encoding=dict.fromkeys(whole, "DELTA_BINARY_PACKED"),
        write_statistics=[field.name for field in schema if field.name != "key"],
        compression={f.name: "snappy" for f in schema if f.name not in [*whole, "key"]},
    )
