"""Which files in a study's folder nnm wrote. It replaces those, and no others."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from nnm_core.errors import InputError

#: Lists nnm's files, as lines of a SHA-256 digest and a name.
RECORD = ".nnm-study"
# Version 0.1.0 kept no record. Its three kinds of file are known by what they hold.
_OLD_COLUMNS = {"method", "model", "protocol", "rmse", "gain_low", "verdict", "unseen", "fold"}
_OLD_PAGE = b"""content="default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'"""
_OLD_TITLES = (b"<title>Cleaning methods on ", b"<title>Reproducing ")
_OLD_CHART = b'font-size="12" fill="#5b6775">\n<rect width="100%" height="100%" fill="#fff"/>'


def entry(path: Path) -> str:
    with path.open("rb") as file:
        return f"{hashlib.file_digest(file, 'sha256').hexdigest()} {path.name}"


def recorded(out: Path) -> list[Path]:
    """The files of the earlier study that are still as it wrote them."""
    if not (out / RECORD).is_file():
        return []
    entries = (out / RECORD).read_text("utf-8", "replace").splitlines()
    names = {line.partition(" ")[2] for line in entries}
    files = [path for path in out.iterdir() if path.name in names and _is_plain_file(path)]
    return [path for path in files if entry(path) in entries]


def require_replaceable(out: Path, names: Iterable[str]) -> None:
    ours = recorded(out)
    for path in (out / name for name in names):
        is_there = path.exists() or path.is_symlink()
        if is_there and path not in ours and not _is_of_first_release(path):
            raise InputError(
                f"The results would overwrite {path}, which nnm did not write or which was "
                "changed since. Move it, or choose another --out."
            )


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _is_of_first_release(path: Path) -> bool:
    if not _is_plain_file(path):
        return False
    if path.name == "metrics.parquet":
        try:
            columns = set(pq.read_schema(path).names)
        except pa.ArrowException:
            return False
        return columns >= _OLD_COLUMNS and "engine" not in columns
    with path.open("rb") as file:
        start = file.read(1000)
    if path.name == "report.html":
        return _OLD_PAGE in start and any(title in start for title in _OLD_TITLES)
    return path.suffix == ".svg" and _OLD_CHART in start
