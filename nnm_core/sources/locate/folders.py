"""Sources made of several files: a folder, a glob or an archive."""

import glob
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path, PurePath

import pyarrow as pa

from nnm_core.errors import InputError
from nnm_core.settings.source import SourceSettings
from nnm_core.sources import limits
from nnm_core.sources.columns import find_columns
from nnm_core.sources.raw import Raw, distinct_names, progress, stack

_HIDDEN = re.compile(r"\.(?!\.?$)|_|~\$")
_NO_DATA = re.compile(
    r"^(readme|licen[cs]e|thumbs\.db)"
    r"|(~|\.(md|rst|pdf|docx?|html?|png|jpe?g|py|ipynb|sh|pl|r|sql|toml|ya?ml|ini|log|lock|crc|md5"
    r"|sha\d*|tmp|part|partial|crdownload|bak))$",
    re.IGNORECASE,
)


def is_data_file(relative: str) -> bool:
    """False for hidden and half-written files, and for the documents kept beside data."""
    path = PurePath(relative)
    return not any(map(_HIDDEN.match, path.parts)) and not _NO_DATA.search(path.name)


def natural_order(name: str) -> list[str | int]:
    """day-9 comes before day-10."""
    return [int(piece) if at % 2 else piece for at, piece in enumerate(re.split(r"(\d+)", name))]


def list_files(source: str, name: str, exclude: Path | None) -> list[str]:
    """The data files of a folder or glob, apart from those that nnm wrote."""
    output = exclude.resolve() if exclude else None

    @cache
    def is_output(folder: Path) -> bool:
        return folder == output or any(folder.glob("runs/*/manifest.json"))

    def walk(top: str) -> Iterator[str]:
        if not Path(top).is_dir():
            if is_data_file(Path(top).name):
                yield top
            return
        for folder, inner, files in os.walk(top, onerror=_raise):
            inner[:] = [own for own in inner if not _HIDDEN.match(own)]
            yield from (str(Path(folder, own)) for own in files if is_data_file(own))

    # Path.glob takes no absolute pattern.
    tops = [source] if Path(source).is_dir() else glob.iglob(source, recursive=True)  # noqa: PTH207
    found = set(islice((file for top in tops for file in walk(top)), limits.FILES + 1))
    if len(found) > limits.FILES:
        raise InputError(f"{name} has more than {limits.FILES:,} files, which is the limit.")
    # A file and a link to it are one file.
    real = {Path(file).resolve(): file for file in sorted(found, key=natural_order)}
    files = [file for path, file in real.items() if not any(map(is_output, path.parents))]
    if found and not files:
        raise InputError(
            f"Every file of {name} lies in an output folder of nnm, and those are never read. "
            "Name one file, or choose an --out folder that does not hold the source."
        )
    return files


def holds_data(source: str, exclude: Path | None) -> bool:
    try:
        return bool(list_files(source, source, exclude))
    except InputError:  # `nnm clean demo --out demo` makes such a folder.
        return False


def _raise(error: OSError) -> None:
    raise error


def read_together(
    readers: Mapping[str, Callable[[], Raw]], name: str, settings: SourceSettings
) -> Raw:
    """One table from the files of `readers`, in order. Columns are matched by role and name."""
    if not readers:
        raise InputError(f"{name} holds no data files.")
    if len(readers) == 1:
        return next(iter(readers.values()))()
    marked = {file for file in readers if "rating" in PurePath(file).name.lower()}
    raws: list[Raw] = []
    others = []
    with progress(f"Reading {name}", len(readers), len(readers) > 20) as advance:
        for file, read in readers.items():
            raw = read()
            advance(1)
            if not raw.size:
                continue
            try:
                find_columns(raw.labels, settings)
                raws.append(_named_like(raws[0], raw, settings) if raws else raw)
            except InputError as error:
                # movies.csv beside ratings.csv is expected; one odd day among days is not.
                if not marked or file in marked:
                    raise InputError(
                        f"{raw.parts[0].file}: {error} To leave files out, name one or use a glob."
                    ) from None
                others.append(PurePath(file).name)
    if not raws:
        return Raw.empty()
    notes = [f"Read {len(raws):,} files."] if len(raws) > 1 else []
    if others:
        notes.append(f"Left out, because they hold no ratings: {', '.join(others[:10])}.")
    return Raw(
        stack([raw.rows for raw in raws], any(raw.textual for raw in raws)),
        [part for raw in raws for part in raw.parts],
        textual=any(raw.textual for raw in raws),
        named=raws[0].named,
        broken=pa.concat_tables(raw.broken for raw in raws),
        notes=[*notes, *list(dict.fromkeys(note for raw in raws for note in raw.notes))[:5]],
    )


def _named_like(first: Raw, raw: Raw, settings: SourceSettings) -> Raw:
    theirs, names = first.rows.column_names, raw.rows.column_names
    roles = list(zip(*(find_columns(one.labels, settings) for one in (first, raw)), strict=True))
    same_roles = all((their is None) == (own is None) for their, own in roles)
    if first.named != raw.named or not same_roles or (not raw.named and len(theirs) != len(names)):
        raise InputError(f"Its columns differ from those of {first.parts[0].file}.")
    renamed = {own: theirs[their] for their, own in roles if their is not None}
    spare = [f"{name}_" if name in renamed.values() else name for name in names]
    names = [renamed.get(at, name) for at, name in enumerate(spare)] if raw.named else theirs
    return replace(raw, rows=raw.rows.rename_columns(distinct_names(names)))
