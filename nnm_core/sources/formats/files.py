"""Read a file by what its first bytes say it is, whatever it is called."""

import bz2
import csv
import errno
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

import duckdb
import pyarrow as pa

from nnm_core.errors import InputError
from nnm_core.settings.source import SourceSettings
from nnm_core.sources import limits
from nnm_core.sources.formats import embedded
from nnm_core.sources.formats.together import read_together
from nnm_core.sources.formats.typed import read_parquet
from nnm_core.sources.formats.workbook import read_workbook
from nnm_core.sources.locate.folders import data_members
from nnm_core.sources.raw import Raw, TemporaryFile

_COMPRESSED: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": partial(pa.CompressedInputStream, compression="zstd"),
}
_OLD_EXCEL, _SQLITE, _DUCKDB = b"\xd0\xcf\x11\xe0", b"SQLite format 3\0", rb"(?s).{8}DUCK..\0"
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_DAMAGE = (
    *(OSError, EOFError, UnicodeError, MemoryError, pa.ArrowException, duckdb.Error, csv.Error),
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError),
)


@contextmanager
def readable(file: str) -> Iterator[None]:
    """Report what the libraries cannot read as a fault of `file`."""
    try:
        yield
    except UnicodeDecodeError as error:
        near = error.object[max(0, error.start - 30) : error.end + 10]
        raise InputError(f"{file} is not {error.encoding} at {near!r}. Give --encoding.") from None
    except _DAMAGE as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS):
            raise  # Only writing fails so: the scratch folder is at fault.
        cause = getattr(error, "strerror", None) or str(error)[:300] or type(error).__name__
        raise InputError(f"{file} cannot be read: {cause.strip().rstrip('.')}.") from None


def read_file(
    path: Path, file: str, settings: SourceSettings, member: str | None = None, depth: int = 0
) -> Raw:
    """`file` is what messages call it. `member` picks one file from a zip archive."""
    with readable(file):
        if depth > limits.ARCHIVE_DEPTH:
            raise InputError(f"{file} lies in more than {limits.ARCHIVE_DEPTH} archives.")
        size = path.stat().st_size
        # An inner archive earns no second allowance: the ratios would multiply.
        room = max(limits.UNPACKED_FREELY, size * (limits.UNPACK_RATIO >> 3 * depth))
        with path.open("rb") as stream:
            if path.is_fifo():
                return _read_copy(stream, file, settings, limits.SOURCE_BYTES, depth)
            magic = stream.peek(16)[:16]
            for sign, unpack in _COMPRESSED.items():
                if re.match(sign, magic):
                    stream.seek(0)
                    return _read_copy(unpack(stream), file, settings, room, depth + 1)
        if magic.startswith(_SQLITE) or re.match(_DUCKDB, magic):
            read = embedded.read_sqlite if magic.startswith(_SQLITE) else embedded.read_duckdb
            return read(path, file, settings)
        if settings.table or settings.query:
            raise InputError(f"--table and --query are for databases, and {file} is not one.")
        if magic.startswith(b"PAR1"):
            return read_parquet(path, file)
        if magic.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            return _read_zip(path, file, settings, member, room, depth)
        if magic.startswith(_OLD_EXCEL):
            return read_workbook(path, file, settings)
        from nnm_core.sources.formats.characters import read_characters  # Slow to import.

        return read_characters(path, file, settings)


def _read_copy(
    stream: IO[bytes], file: str, settings: SourceSettings, room: int, depth: int
) -> Raw:
    with (copy := TemporaryFile()).path.open("wb") as target:
        while block := stream.read(2**20):
            target.write(block)
            _check_room(target.tell(), room, file)
    return read_file(copy.path, file, settings, depth=depth)


def _check_room(size: int, room: int, file: str) -> None:
    if size > (room := min(room, limits.SOURCE_BYTES)):
        raise InputError(
            f"{file} unpacks to more than {room >> 20:,} MiB, the limit for its size. "
            "If that is right, unpack it first."
        )


def _read_zip(
    path: Path, file: str, settings: SourceSettings, member: str | None, room: int, depth: int
) -> Raw:
    with zipfile.ZipFile(path) as archive:
        _check_room(sum(entry.file_size for entry in archive.infolist()), room, file)
        if any(entry.flag_bits & 1 for entry in archive.infolist()):
            raise InputError(f"{file} is locked with a password. Unpack it first.")
        names = [name for name in archive.namelist() if not name.endswith("/")]
        if _WORKBOOK_MEMBERS.intersection(names):
            return read_workbook(path, file, settings)

        def read(name: str) -> Raw:
            with readable(f"{file}/{name}"), archive.open(name) as stream:
                return _read_copy(stream, f"{file}/{name}", settings, room, depth + 1)

        if member:
            names = [name for name in names if Path(name).name == member]
        elif len(names) > 1:
            names = data_members(names, file)
        return read_together({name: partial(read, name) for name in names}, file, settings)
