"""Decide what kind of source this is, fetch it and read it."""

import os
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeAlias
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa

from nnm_core.errors import InputError
from nnm_core.secrets import HIDDEN, is_address, is_web_address, redact
from nnm_core.settings.source import SourceSettings
from nnm_core.sources import demo
from nnm_core.sources.formats.delta import read_delta
from nnm_core.sources.formats.files import read_file, readable
from nnm_core.sources.formats.matrix import as_long, from_pivot
from nnm_core.sources.formats.together import read_together
from nnm_core.sources.formats.typed import read_frame, snapshot
from nnm_core.sources.locate import folders
from nnm_core.sources.locate.buckets import download_objects
from nnm_core.sources.locate.datasets import DATASETS, cached_file, read_dataset
from nnm_core.sources.raw import Raw, TemporaryFile, printable
from nnm_core.sources.table import Table
from nnm_core.sources.validate import validate


class ArrowFrame(Protocol):
    """A Polars frame, an Arrow table or reader, or a DuckDB relation."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame | ArrowFrame


@dataclass(frozen=True, eq=False)
class Fetched:
    """A source that needs no more downloading."""

    #: The source as people may see it, with no secret.
    name: str
    place: str | pd.DataFrame | pa.Table = field(repr=False)
    #: The local copy of each file, by its path below the source: "" for the source itself.
    copies: Mapping[str, Path] | None = None
    #: The copies last as long as this does.
    holder: TemporaryFile | None = None


def load(source: Source, settings: SourceSettings, exclude: Path | None = None) -> Table:
    return read(fetch(source, settings), settings, exclude)


def fetch(source: Source, settings: SourceSettings) -> Fetched:
    """Download the source, if it is remote. This makes its own retries."""
    if not isinstance(source, str | os.PathLike):
        return Fetched(type(source).__name__, snapshot(source))
    source = os.fsdecode(source)
    name = printable(redact(source))
    if not source.strip() or "\0" in source:
        raise InputError(f"{name!r} names no source. Give a file, an address, or demo.")
    if source.startswith("delta:") and not os.path.lexists(source):
        source = source.removeprefix("delta:")
    if is_web_address(source):
        from nnm_core.sources.locate.download import download  # Slow to import.

        download(source, (holder := TemporaryFile()).path)
        return Fetched(name, source, {"": holder.path}, holder)
    if source.startswith("s3://"):
        folder = (holder := TemporaryFile()).path.parent
        return Fetched(name, source, download_objects(source, name, folder, settings), holder)
    if source in DATASETS and not folders.list_files(source, name, None):
        with readable(f"The cached copy of {name} (see NNM_CACHE)"):
            return Fetched(name, source, {"": cached_file(source)})
    return Fetched(name, source)


def read(fetched: Fetched, settings: SourceSettings, exclude: Path | None = None) -> Table:
    """Read and validate. Nothing that nnm wrote in the output folder `exclude` is read back."""
    name, place = fetched.name, fetched.place
    with readable(name):
        if isinstance(place, pd.DataFrame):
            raw = read_frame(place, name)
            long = from_pivot(place, raw, settings)
            return validate(long, name, settings, place if long is raw else None)
        title = f"{name} ({settings.table})" if settings.table else name
        # The rows get no name here, so that validation can free each column as it compacts it.
        return validate(as_long(_read_rows(fetched, settings, exclude), settings), title, settings)


def _read_rows(fetched: Fetched, settings: SourceSettings, exclude: Path | None) -> Raw:
    name, place = fetched.name, fetched.place
    if not isinstance(place, str):
        return read_frame(place, name)
    if fetched.copies and place in DATASETS:
        return read_dataset(place, fetched.copies[""], settings)
    if fetched.copies:
        readers = {
            own: partial(read_file, copy, f"{name.rstrip('/')}/{own}".rstrip("/"), settings)
            for own, copy in fetched.copies.items()
        }
        return read_together(readers, name, settings)
    if not is_address(place):
        return _read_local(place, name, settings, exclude)
    scheme, _, rest = place.partition("://")
    match scheme.lower().partition("+")[0]:
        case "file":
            return _read_local(unquote(rest), name, settings, exclude)
        case "sqlite" | "duckdb":
            return _read_local(rest.removeprefix("/"), name, settings, exclude)
        case "s3":
            return read_delta(place, name, settings)
        case "postgres" | "postgresql":
            from nnm_core.sources.formats.postgres import read_postgres  # Slow to import.

            return read_postgres(place, name, settings)
    raise InputError(
        f"{name}: an address may start with http, https, s3, sqlite, duckdb or postgresql."
    )


def _read_local(source: str, name: str, settings: SourceSettings, exclude: Path | None) -> Raw:
    path = Path(source := os.path.expanduser(source))  # noqa: PTH111 - Path's raises on ~nobody.
    if path.exists() and not path.is_dir():
        _refuse_own_output(path, name, exclude)
        is_database = settings.table or settings.query  # Its transactions keep a read whole.
        with nullcontext() if is_database else folders.unchanged([path], name):
            return read_file(path, name, settings)
    if (path / "_delta_log").is_dir():
        return read_delta(path.resolve().as_uri(), name, settings)
    files = folders.list_files(source, name, exclude)
    if source == "demo" and not files:
        return read_frame(demo.generate().drop(columns="truth"), name)
    if not files and not path.is_dir():
        raise _not_found(source, name)
    readers = {
        own: partial(read_file, file, printable(str(file)), settings) for own, file in files.items()
    }
    with folders.unchanged(files.values(), name):
        return read_together(readers, name, settings)


def _not_found(source: str, name: str) -> InputError:
    if name == HIDDEN:
        return InputError(
            "The source is no file, and no address of the form https://host/file or "
            "postgresql://user@host/database. It is not repeated here, as it may hold a password."
        )
    if folders.WILDCARD.search(source):
        return InputError(f"No file matches {name}.")
    named = ", ".join(["demo", *DATASETS])
    return InputError(f"There is no file or folder {name}. The named data sets are {named}.")


def _refuse_own_output(path: Path, name: str, exclude: Path | None) -> None:
    results = [(exclude / own).resolve() for own in ("runs", "latest")] if exclude else []
    if any(map(path.resolve().is_relative_to, results)):
        raise InputError(
            f"{name} is a result in the output folder. Cleaning it there would correct it "
            "twice, and old runs are pruned. Name the original, or another --out."
        )
