"""Decide what kind of source this is, and read it."""

import os
import re
import shutil
import tempfile
import weakref
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import pandas as pd

from nnm_core import runtime
from nnm_core.errors import InputError
from nnm_core.secrets import is_address, is_web_address, redact
from nnm_core.settings.source import SourceSettings
from nnm_core.sources import demo
from nnm_core.sources.datasets import DATASETS, cached_file, read_dataset
from nnm_core.sources.files import read_file, readable
from nnm_core.sources.folders import list_files, read_together
from nnm_core.sources.raw import Raw, printable
from nnm_core.sources.table import Table
from nnm_core.sources.typed import read_frame
from nnm_core.sources.validation import validate

Source = str | os.PathLike[str] | pd.DataFrame
_DATABASE_SIGNS = {"sqlite": rb"SQLite format 3\0", "duckdb": rb"(?s).{8}DUCK..\0"}


@dataclass(frozen=True, eq=False)
class Fetched:
    """A source that needs no more downloading."""

    #: The source as people may see it, with no secret.
    name: str
    place: str | pd.DataFrame = field(repr=False)
    #: The local copy of a web address or a data set.
    file: Path | None = None


def load(source: Source, settings: SourceSettings, exclude: Path | None = None) -> Table:
    return read(fetch(source, settings), settings, exclude)


def fetch(source: Source, settings: SourceSettings) -> Fetched:
    """Download the source, if it is remote. This makes its own retries."""
    if isinstance(source, pd.DataFrame):
        return Fetched("DataFrame", source.copy())
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"A source is a path, an address or a pandas DataFrame, not a {type(source).__name__}."
        )
    source = os.fsdecode(source)
    name = printable(redact(source))
    if not source.strip() or "\0" in source:
        raise InputError(f"{name!r} names no source. Give a file, an address, or demo.")
    if is_web_address(source):
        from nnm_core.sources.download import download

        folder = tempfile.mkdtemp(prefix="nnm-", dir=runtime.current().scratch)
        fetched = Fetched(name, source, file := Path(folder, "download"))
        weakref.finalize(fetched, shutil.rmtree, folder, ignore_errors=True)
        download(source, file)
        return fetched
    if source in DATASETS and not _holds_data(source, None):
        _refuse_database_settings(name, settings)
        return Fetched(name, source, cached_file(source))
    return Fetched(name, source)


def read(fetched: Fetched, settings: SourceSettings, exclude: Path | None = None) -> Table:
    """Read and validate. Nothing that nnm wrote in the output folder `exclude` is read back."""
    name, place = fetched.name, fetched.place
    with readable(name):
        if isinstance(place, pd.DataFrame):
            return validate(read_frame(place, name), name, settings, place)
        if fetched.file and place in DATASETS:
            raw = read_dataset(place, fetched.file, settings)
        elif fetched.file:
            raw = _read_one(fetched.file, name, settings)
        elif is_address(place):
            raw = _read_address(place, name, settings, exclude)
        else:
            raw = _read_local(place, name, settings, exclude)
        return validate(raw, f"{name} ({settings.table})" if settings.table else name, settings)


def _read_address(source: str, name: str, settings: SourceSettings, exclude: Path | None) -> Raw:
    scheme, _, rest = source.partition("://")
    kind = scheme.lower().partition("+")[0]
    if kind == "file":
        return _read_local(unquote(rest), name, settings, exclude)
    from nnm_core.sources import databases

    if kind in ("postgres", "postgresql"):
        return databases.read_postgres(source, name, settings)
    if kind in _DATABASE_SIGNS:
        path = Path(os.path.expanduser(rest.removeprefix("/")))  # noqa: PTH111
        _refuse_own_output(path, name, exclude)
        return databases.read_database_file(kind, path, name, settings)
    raise InputError(
        f"{name}: addresses may start with http, https, sqlite, duckdb or postgresql. "
        "Export the ratings to a file, and name that."
    )


def _read_local(source: str, name: str, settings: SourceSettings, exclude: Path | None) -> Raw:
    # Path.expanduser raises where ~name is no user.
    source = os.path.expanduser(source)  # noqa: PTH111
    path = Path(source)
    if path.exists() and not path.is_dir():
        _refuse_own_output(path, name, exclude)
        return _read_one(path, name, settings)
    _refuse_database_settings(name, settings)
    if source == "demo" and not _holds_data(source, exclude):
        return read_frame(demo.generate().drop(columns="truth"), name)
    files = list_files(source, name, exclude)
    if not files and not path.is_dir():
        if re.search(r"[*?[]", source):
            raise InputError(f"No file matches {name}.")
        raise InputError(
            f"There is no file or folder {name}. The data sets with a name are "
            f"{', '.join(['demo', *DATASETS])}."
        )
    readers = {file: partial(read_file, Path(file), printable(file), settings) for file in files}
    return read_together(readers, name, settings)


def _holds_data(folder: str, exclude: Path | None) -> bool:
    try:
        return bool(list_files(folder, folder, exclude))
    except InputError:  # `nnm clean demo --out demo` makes such a folder.
        return False


def _read_one(path: Path, name: str, settings: SourceSettings) -> Raw:
    if path.is_file():
        with path.open("rb") as file:
            magic = file.read(16)
        for kind, sign in _DATABASE_SIGNS.items():
            if re.match(sign, magic):
                from nnm_core.sources.databases import read_database_file

                return read_database_file(kind, path, name, settings)
    _refuse_database_settings(name, settings)
    return read_file(path, name, settings)


def _refuse_database_settings(name: str, settings: SourceSettings) -> None:
    if settings.table or settings.query:
        raise InputError(f"--table and --query are for databases, and {name} is not one.")


def _refuse_own_output(path: Path, name: str, exclude: Path | None) -> None:
    folders = [(exclude / own).resolve() for own in ("runs", "latest")] if exclude else []
    if any(map(path.resolve().is_relative_to, folders)):
        raise InputError(
            f"{name} is a result in the output folder. Cleaning it there would pile corrections "
            "on corrections, and old runs are pruned. Name the original, or another --out."
        )
