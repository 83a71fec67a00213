"""The current version of a Delta table, as its log defines it."""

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


def read_delta(place: str, name: str, settings: SourceSettings) -> Raw:
    """`place` is an absolute path, or an S3 address."""
    try:
        from deltalake import DeltaTable
        from deltalake.exceptions import DeltaError
    except ImportError:
        raise InputError(f"{name} is a Delta table, which needs: pip install '.[delta]'") from None
    options = s3.credentials(settings).storage_options() if place.startswith("s3://") else None
    try:
        table = DeltaTable(place, storage_options=options)
        reader = pa.RecordBatchReader.from_stream(table.scan(session_config=_SESSION))
        raw = typed_rows(collect(reader, reader.schema), name)
    except DeltaError as error:
        cause = str(error).partition("\n")[0][:300]
        raise InputError(f"{name} cannot be read as a Delta table: {cause}") from None
    return raw.noting(f"Read version {table.version()} of the Delta table.")
