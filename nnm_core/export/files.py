"""A parquet or CSV file, here or on S3."""

import hashlib
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow.csv as csv
import pyarrow.parquet as pq
from filelock import FileLock

from nnm_core import runtime, s3
from nnm_core.export.published import PublishedTable, common, flat, hexadecimal
from nnm_core.export.target import WAIT_SECONDS, Target, local_path, overlaps, require_writable_path
from nnm_core.settings.source import SourceSettings
from nnm_core.store.workspace import sync

_S3_KEY = "nnm-run"


class LocalFile(Target):
    """A hidden folder beside it holds the lock, the unfinished file, and the marks.

    A mark is named by the hash of a file that nnm wrote, and holds that run's stamp.
    """

    def __init__(self, place: str, is_csv: bool) -> None:
        self.address = self.name = str(Path(place).expanduser().absolute())
        file = local_path(place)
        self._file, self._is_csv, self._own = file, is_csv, file.with_name(f".{file.name}.nnm")

    @property
    def path(self) -> Path:
        return self._file

    def holds(self) -> str | None:
        if not self._file.exists():
            return None
        if not self._own.is_dir():
            raise self.not_ours()
        with self._lock():
            return self._stamp()

    def require_writable(self) -> None:
        require_writable_path(self._file)

    def is_read_by(self, source: str, settings: SourceSettings) -> bool:
        return overlaps(str(self._file), source)

    def replace(self, published: PublishedTable) -> None:
        self._own.mkdir(parents=True, exist_ok=True)
        partial = self._own / "partial"
        with self._lock():
            try:
                _write(published, partial, self._is_csv)
                if self._stamp() is not None:
                    shutil.copymode(self._file, partial)
                mark = self._mark(partial)
                mark.write_text(published.stamp, encoding="utf-8")
                sync(partial, mark, self._own)
                partial.replace(self._file)
            finally:
                partial.unlink(missing_ok=True)
            sync(self._file.parent)
            for outdated in set(self._own.glob("*.mark")) - {mark}:
                outdated.unlink()

    def _lock(self) -> FileLock:
        return FileLock(self._own / "lock", timeout=WAIT_SECONDS)

    def _stamp(self) -> str | None:
        if not self._file.exists():
            return None
        if not self._file.is_file() or not (mark := self._mark(self._file)).exists():
            raise self.not_ours()
        return mark.read_text(encoding="utf-8")

    def _mark(self, path: Path) -> Path:
        with path.open("rb") as file:
            return self._own / f"{hashlib.file_digest(file, 'sha256').hexdigest()}.mark"


class S3File(Target):
    """An object appears whole or not at all, and carries the stamp as its metadata."""

    def __init__(self, address: str, is_csv: bool, settings: SourceSettings) -> None:
        self.address = self.name = address
        self.machine_role = settings.machine_role
        self._is_csv, self._client = is_csv, s3.credentials(settings).client()
        self._bucket, self._key = s3.split(address)

    def holds(self) -> str | None:
        from botocore.exceptions import ClientError

        try:
            metadata = self._client.head_object(Bucket=self._bucket, Key=self._key)["Metadata"]
        except ClientError as error:
            if error.response["Error"]["Code"] == "404":
                return None
            raise
        stamps = [str(value) for key, value in metadata.items() if key.lower() == _S3_KEY]
        if not stamps:
            raise self.not_ours()
        return stamps[0]

    def require_writable(self) -> None:
        require_writable_object(self._client, self._bucket, self._key)

    def is_read_by(self, source: str, settings: SourceSettings) -> bool:
        return overlaps(self.address, source)

    def replace(self, published: PublishedTable) -> None:
        with TemporaryDirectory(dir=runtime.current().scratch) as folder:
            file = Path(folder, "export")
            _write(published, file, self._is_csv)
            self.holds()
            extras = {"Metadata": {_S3_KEY: published.stamp}}
            self._client.upload_file(str(file), self._bucket, self._key, ExtraArgs=extras)


def require_writable_object(client: Any, bucket: str, key: str) -> None:
    """Begin an upload, and call it off. No reader ever sees it."""
    client.list_objects_v2(Bucket=bucket, Prefix=key, MaxKeys=1)  # Names a missing bucket.
    upload = client.create_multipart_upload(Bucket=bucket, Key=key)["UploadId"]
    client.abort_multipart_upload(Bucket=bucket, Key=key, UploadId=upload)


def _write(published: PublishedTable, path: Path, is_csv: bool) -> None:
    # Arrow quotes all text, so 007 and an empty text differ from 7 and from no value.
    batches = published.batches(common, flat, hexadecimal) if is_csv else published.batches()
    with (csv.CSVWriter if is_csv else pq.ParquetWriter)(str(path), batches.schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
