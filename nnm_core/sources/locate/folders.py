"""Which files of a folder, a glob, an archive or a bucket hold data."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import islice
from pathlib import Path, PurePath
from urllib.parse import unquote

from nnm_core.errors import InputError, UnreachableError
from nnm_core.sources import limits

WILDCARD = re.compile(r"[*?[]")
_HIDDEN = re.compile(r"\.(?!\.?$)|_(?!.*=)|~\$")
_NO_DATA = re.compile(
    r"^(readme|licen[cs]e|thumbs\.db)"
    r"|(~|\.(md|rst|pdf|docx?|html?|png|jpe?g|py|ipynb|sh|pl|r|sql|toml|ya?ml|ini|log|lock|crc|md5"
    r"|sha\d*|tmp|part|partial|crdownload|bak))$",
    re.IGNORECASE,
)
_RUN_FOLDER = re.compile(r"(^|/)runs/\d+-\d{8}T\d{6}Z/")
# Such a table's data files include deleted and outdated rows. Only its log says which count.
_TABLE_LOGS = {
    "a Delta": "_delta_log",
    "a Hudi": ".hoodie",
    "an Iceberg": "metadata/*.metadata.json",
}


def is_data_file(relative: str) -> bool:
    """False for hidden and half-written files, documents kept beside data, and nnm's runs."""
    path = PurePath(relative)
    is_hidden = any(map(_HIDDEN.match, path.parts))
    return not (is_hidden or _NO_DATA.search(path.name) or _RUN_FOLDER.search(relative))


def natural_order(name: str) -> list[str | int]:
    """day-9 comes before day-10."""
    return [int(piece) if at % 2 else piece for at, piece in enumerate(re.split(r"(\d+)", name))]


def partitions(relative: str) -> dict[str, str | None]:
    """The columns that folders such as `country=DE` stand for."""
    pairs = (part.split("=", 1) for part in PurePath(relative).parts[:-1] if "=" in part[1:])
    return {
        unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, value in pairs
    }


def data_members(members: Iterable[str], name: str) -> list[str]:
    """The data files among the members of an archive or a bucket, in order."""
    members = [member for member in members if not member.endswith("/")]
    for kind, log in _TABLE_LOGS.items():
        if any(PurePath(own).match(log) or log in PurePath(own).parts for own in members):
            raise _table_folder(name, kind, name)
    return sorted(filter(is_data_file, members), key=natural_order)


def list_files(source: str, name: str, exclude: Path | None) -> dict[str, Path]:
    """The data files of a folder or glob, by their path below it, without those that nnm wrote."""
    root, tops = Path(source), iter([source])
    if not root.is_dir():
        root = Path(os.path.dirname(WILDCARD.split(source)[0]))  # noqa: PTH120 - Keeps `a/`.
        tops = glob.iglob(source, recursive=True)  # noqa: PTH207 - Path's takes no absolute one.
    named = PurePath(source).parts
    found = set(islice((file for top in tops for file in _walk(Path(top))), limits.FILES + 1))
    if len(found) > limits.FILES:
        raise InputError(f"{name} has more than {limits.FILES:,} files, which is the limit.")
    below = {str(file.relative_to(root)): file for file in found}
    real = {  # A file and a link to it are one file.
        below[own].resolve(): own
        for own in sorted(below, key=natural_order)
        if is_data_file("/".join(part for part in PurePath(own).parts if part not in named))
    }
    for folder in {folder for path in real for folder in path.parents}:
        for kind, log in _TABLE_LOGS.items():
            if any(folder.glob(log)):
                raise _table_folder(name, kind, str(folder))
    written = cache(_written_by_nnm)
    runs = (exclude / "runs").resolve() if exclude else None
    return {
        own: below[own]
        for path, own in real.items()
        if path.name not in written(path.parent) and runs not in path.parents
    }


def _walk(top: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    if not top.is_dir():
        yield top
        return
    for folder, inner, files in os.walk(top, onerror=fail):
        inner[:] = [own for own in inner if not _HIDDEN.match(own)]
        yield from (Path(folder, own) for own in files if is_data_file(own))


def _written_by_nnm(folder: Path) -> set[str]:
    """The names of the files in `folder` that are a run's or a study's."""
    manifest, study = folder / "manifest.json", folder / ".nnm-study"
    if manifest.is_file() and b'"nnm_version"' in manifest.read_bytes():
        return {path.name for path in folder.iterdir()}
    if study.is_file():
        return {line.partition(" ")[2] for line in study.read_text(errors="replace").splitlines()}
    # Release 0.1.0 kept no list of a study's files.
    return {"metrics.parquet"} if (folder / ".nnm-lock").exists() else set()


def _table_folder(name: str, kind: str, folder: str) -> InputError:
    advice = "Export the table to parquet files, and name those."
    if kind == "a Delta":
        advice = "Name the table's own folder, unpacked and with no wildcard."
    return InputError(
        f"{name} has data files of {kind} table ({folder}), which also hold its deleted and "
        f"outdated rows. {advice}"
    )


@contextmanager
def unchanged(files: Iterable[Path], name: str) -> Iterator[None]:
    """Fail if any of `files` is written to meanwhile, whatever reading them made of it."""

    def version(file: Path) -> tuple[int, ...] | None:
        stat = file.stat() if file.is_file() else None
        return stat and (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)

    before = {file: version(file) for file in files}
    try:
        yield
    finally:
        if changed := [file.name for file in before if version(file) != before[file]]:
            raise UnreachableError(
                f"{name}: {changed[0]!r} changed while it was being read. Try again when it is "
                "complete, or have it written under a name that ends in .tmp and then renamed."
            ) from None
