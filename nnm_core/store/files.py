"""How a run's tables are encoded."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq


def write_table(table: pa.Table, path: Path) -> None:
    with writer(path, table.schema) as file:
        file.write_table(table)


def writer(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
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
