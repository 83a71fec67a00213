"""A Delta table, here or on S3. Each delivery is one commit."""

import time
from abc import abstractmethod
from pathlib import Path

import pyarrow as pa
from deltalake import CommitProperties, DeltaTable, write_deltalake
from deltalake.exceptions import CommitFailedError

from nnm_core import s3
from nnm_core.export.files import require_writable_object
from nnm_core.export.published import PublishedTable, common, flat, signed, text
from nnm_core.export.target import MARK, Target, overlaps, require_writable_path, stamp_in
from nnm_core.settings.source import SourceSettings

# Written before any data, so that what a killed first delivery left is known to be nnm's.
# Readers and vacuum pass over names that start with an underscore.
_MARKER, _MARKER_TEXT = "_nnm_export", b"nnm created this table, and may replace its rows.\n"
_COMMIT_ATTEMPTS = 5


class _Delta(Target):
    def __init__(self, place: str) -> None:
        self.address = self.name = f"delta:{place}"
        self._place = place

    def _storage(self) -> dict[str, str] | None:
        return None

    @abstractmethod
    def _is_empty(self) -> bool: ...

    @abstractmethod
    def _is_marked(self) -> bool: ...

    @abstractmethod
    def _mark(self) -> None: ...

    def holds(self) -> str | None:
        if self._is_empty():
            return None
        if not self._is_marked():
            raise self.not_ours()
        if not DeltaTable.is_deltatable(self._uri, self._storage()):
            return None
        (newest,) = DeltaTable(self._uri, storage_options=self._storage()).history(1)
        return stamp_in(newest.get("userMetadata"))

    def is_read_by(self, source: str, settings: SourceSettings) -> bool:
        return overlaps(self._place, source)

    def replace(self, published: PublishedTable) -> None:
        self.holds()
        self._mark()
        # The library's own retry could commit on top of another writer's rows, and keep them.
        names = {"userMetadata": MARK + published.stamp, "nnm_run": published.run.name}
        commit = CommitProperties(custom_metadata=names, max_commit_retries=0)
        for attempt in range(1, _COMMIT_ATTEMPTS + 1):
            try:
                write_deltalake(
                    self._uri,
                    published.batches(common, signed, _storable),
                    mode="overwrite",
                    schema_mode="overwrite",
                    storage_options=self._storage(),
                    commit_properties=commit,
                )
                return
            except CommitFailedError:
                if attempt == _COMMIT_ATTEMPTS:
                    raise
                time.sleep(attempt / 10)

    @property
    def _uri(self) -> str:
        return self.path.as_uri() if self.path else self._place


class LocalDelta(_Delta):
    @property
    def path(self) -> Path:
        return Path(self._place)

    def require_writable(self) -> None:
        require_writable_path(self.path / _MARKER)

    def _is_empty(self) -> bool:
        return not self.path.exists() or (self.path.is_dir() and not any(self.path.iterdir()))

    def _is_marked(self) -> bool:
        return (self.path / _MARKER).exists()

    def _mark(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        (self.path / _MARKER).write_bytes(_MARKER_TEXT)


class S3Delta(_Delta):
    def __init__(self, address: str, settings: SourceSettings) -> None:
        super().__init__(address.rstrip("/"))
        self._credentials = s3.credentials(settings)
        self._client, (self._bucket, key) = self._credentials.client(), s3.split(self._place)
        self._prefix, self.machine_role = f"{key}/" if key else "", settings.machine_role

    def _storage(self) -> dict[str, str]:
        # Asked for each time, because temporary keys may be renewed during a long run.
        return self._credentials.storage_options()

    def require_writable(self) -> None:
        require_writable_object(self._client, self._bucket, self._prefix + _MARKER)

    def _is_empty(self) -> bool:
        # Consoles show an empty folder by an object with the folder's own name.
        return self._keys(self._prefix) in ([], [self._prefix])

    def _is_marked(self) -> bool:
        return bool(self._keys(self._prefix + _MARKER))

    def _mark(self) -> None:
        self._client.put_object(Bucket=self._bucket, Key=self._prefix + _MARKER, Body=_MARKER_TEXT)

    def _keys(self, prefix: str) -> list[str]:
        listing = self._client.list_objects_v2(Bucket=self._bucket, Prefix=prefix, MaxKeys=2)
        return [entry["Key"] for entry in listing.get("Contents", [])]


def _storable(column: pa.Array) -> pa.Array:
    """Delta has no times of day and no durations, and counts in microseconds."""
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.timestamp("us", column.type.tz), safe=False)
    if pa.types.is_time(column.type):
        return text(column)
    return flat(column) if pa.types.is_duration(column.type) else column
