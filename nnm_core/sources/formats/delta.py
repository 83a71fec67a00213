"""The current version of a Delta table, as its log defines it."""

from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa

from nnm_core import s3
from nnm_core.errors import InputError
from nnm_core.settings.source import SourceSettings
from nnm_core.sources.formats.typed import typed_rows
from nnm_core.sources.raw import BATCH_ROWS, Raw, collect

# With one partition, the rows come in the same order every time.
_SESSION = {
    "datafusion.execution.target_partitions": "1",
    "datafusion.execution.batch_size": str(BATCH_ROWS // 8),
}
_UNORDERED = "This table gives its rows in no set order, so only a time can settle repeated pairs."


def read_delta(place: str, name: str, settings: SourceSettings) -> Raw:
    """`place` is a file: or an s3: address."""
    try:
        from deltalake import DeltaTable
        from deltalake.exceptions import DeltaError, DeltaProtocolError
    except ImportError:
        raise InputError(f"{name} is a Delta table, which needs: pip install '.[delta]'") from None
    options = s3.credentials(settings).storage_options() if place.startswith("s3://") else None
    try:
        table = DeltaTable(place, storage_options=options)
        try:
            raw = typed_rows(_oldest_first(table), name)
        except DeltaProtocolError:  # Deletion vectors and renamed columns need the other engine.
            reader = pa.RecordBatchReader.from_stream(table.scan(session_config=_SESSION))
            raw = typed_rows(collect(reader, reader.schema), name).noting(_UNORDERED)
    except DeltaError as error:
        cause = str(error).partition("\n")[0][:300]
        raise InputError(f"{name} cannot be read as a Delta table: {cause}") from None
    return raw.noting(f"Read version {table.version()} of the Delta table.")


def _oldest_first(table: Any) -> pa.Table:
    """The log lists new files first, but of two ratings of a pair, the later row counts."""
    from pyarrow.dataset import ParquetReadOptions

    options = ParquetReadOptions(coerce_int96_timestamp_unit="us")
    dataset = table.to_pyarrow_dataset(parquet_read_options=options)
    added = pa.table(table.get_add_actions()).select(["path", "modification_time"]).to_pylist()
    written = {PurePosixPath(own["path"]).name: own["modification_time"] for own in added}
    files = sorted(
        dataset.get_fragments(),
        key=lambda file: (written.get(PurePosixPath(file.path).name, 0), file.path),
    )
    batches = (batch for file in files for batch in file.to_batches(dataset.schema))
    return collect(batches, dataset.schema)
