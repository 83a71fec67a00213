"""Decide what kind of source this is, fetch it and read it."""

import os
import re
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeAlias
from urllib.parse import unquote

import pandas as pd

from nnm_core.errors import InputError
from nnm_core.secrets import is_address, is_web_address, redact
from nnm_core.settings.source import SourceSettings
from nnm_core.sources import demo
from nnm_core.sources.formats.files import read_file, readable
from nnm_core.sources.formats.typed import read_frame
from nnm_core.sources.locate.datasets import DATASETS, cached_file, read_dataset
from nnm_core.sources.locate.folders import holds_data, list_files, read_together
from nnm_core.sources.raw import Raw, TemporaryFile, printable
from nnm_core.sources.table import Table
from nnm_core.sources.validate import validate

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame


@dataclass(frozen=True, eq=False)
class Fetched:
    """A source that needs no more downloading."""

    #: The source as people may see it, with no secret.
    name: str
    place: str | pd.DataFrame = field(repr=False)
    #: The cached file of a data set, or the copy of a web address.
    copy: Path | TemporaryFile | None = None


def load(source: Source, settings: SourceSettings, exclude: Path | None = None) -> Table:
    return read(fetch(source, settings), settings, exclude)


def fetch(source: Source, settings: SourceSettings) -> Fetched:
    """Download the source, if it is remote. This makes its own retries."""
    if isinstance(source, pd.DataFrame):
        return Fetched("DataFrame", source.copy())
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"A source is a path, an address or a frame, not a {type(source).__name__}."
        )
    source = os.fsdecode(source)
    name = printable(redact(source))
    if not source.strip() or "\0" in source:
        raise InputError(f"{name!r} names no source. Give a file, an address, or demo.")
    if is_web_address(source):
        from nnm_core.sources.locate.download import download  # Slow to import.

        download(source, (copy := TemporaryFile()).path)
        return Fetched(name, source, copy)
    if source in DATASETS and not holds_data(source, None):
        with readable(f"The cached copy of {name} (see NNM_CACHE)"):
            return Fetched(name, source, cached_file(source))
    return Fetched(name, source)


def read(fetched: Fetched, settings: SourceSettings, exclude: Path | None = None) -> Table:
    """Read and validate. Nothing that nnm wrote in the output folder `exclude` is read back."""
    name, place = fetched.name, fetched.place
    with readable(name):
        if isinstance(place, pd.DataFrame):
            return validate(read_frame(place, name), name, settings, place)
        if isinstance(fetched.copy, Path):
            raw = read_dataset(place, fetched.copy, settings)
        elif fetched.copy:
            raw = read_file(fetched.copy.path, name, settings)
        elif is_address(place):
            raw = _read_address(place, name, settings, exclude)
        else:
            raw = _read_local(place, name, settings, exclude)
        return validate(raw, f"{name} ({settings.table})" if settings.table else name, settings)


def _read_address(source: str, name: str, settings: SourceSettings, exclude: Path | None) -> Raw:
    from nnm_core.sources.formats import databases  # Slow to import.

    scheme, _, rest = source.partition("://")
    match scheme.lower().partition("+")[0]:
        case "file":
            return _read_local(unquote(rest), name, settings, exclude)
        case "postgres" | "postgresql":
            return databases.read_postgres(source, name, settings)
        case "sqlite" | "duckdb":
            return _read_local(rest.removeprefix("/"), name, settings, exclude)
    raise InputError(
        f"{name}: an address may start with http, https, sqlite, duckdb or postgresql."
    )


def _read_local(source: str, name: str, settings: SourceSettings, exclude: Path | None) -> Raw:
    path = Path(source := os.path.expanduser(source))  # noqa: PTH111 - Path's raises on ~nobody.
    if path.exists() and not path.is_dir():
        results = [(exclude / own).resolve() for own in ("runs", "latest")] if exclude else []
        if any(map(path.resolve().is_relative_to, results)):
            raise InputError(
                f"{name} is a result in the output folder. Cleaning it there would correct it "
                "twice, and old runs are pruned. Name the original, or another --out."
            )
        return read_file(path, name, settings)
    if source == "demo" and not holds_data(source, exclude):
        return read_frame(demo.generate().drop(columns="truth"), name)
    files = list_files(source, name, exclude)
    if not files and not path.is_dir():
        if re.search(r"[*?[]", source):
            raise InputError(f"No file matches {name}.")
        named = ", ".join(["demo", *DATASETS])
        raise InputError(f"There is no file or folder {name}. The named data sets are {named}.")
    readers = {file: partial(read_file, Path(file), printable(file), settings) for file in files}
    return read_together(readers, name, settings)
