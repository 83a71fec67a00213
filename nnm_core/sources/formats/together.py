"""One table from several files, without the side files that are kept beside ratings."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import PurePath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnm_core.errors import InputError
from nnm_core.settings.source import SourceSettings
from nnm_core.sources import values
from nnm_core.sources.columns import MissingColumnsError, Positions
from nnm_core.sources.formats.matrix import as_long
from nnm_core.sources.locate.folders import partitions
from nnm_core.sources.raw import Raw, distinct_names, progress, stack
from nnm_core.spelling import as_text

# Files of one series differ only in their numbers, Spark's random names and their format.
_VARYING = re.compile(r"[\da-f-]{16,}|\d+|\.(csv|tsv|txt|jsonl?|parquet|snappy|gz|bz2|xz|zst)\b")
_RATINGS_NAME = re.compile(r"rating|\.inter$")
_SIDE_NAME = re.compile(r"(?<![a-z])(trusts?|history|friends?|follows|social|links)(?![a-z])")
_LINK_VALUES, _LEAST_LINKS = (-1, 0, 1), 10
_SAMPLE_ROWS = 10_000
_PROGRESS_FILES, _MOST_NAMES, _MOST_NOTES = 20, 10, 5


@dataclass(frozen=True, eq=False)
class _File:
    name: str
    series: str
    raw: Raw
    #: Where its roles are, or why they were not found.
    found: Positions | InputError

    def may_hold_ratings(self) -> bool:
        """Without a header, links and titles also fill three columns."""
        if not isinstance(self.found, Positions):
            return False
        is_unclear = not self.raw.named and self.raw.size >= _LEAST_LINKS
        return not (is_unclear and np.isin(self.ratings(), _LINK_VALUES).all())

    def ratings(self) -> np.ndarray:
        assert isinstance(self.found, Positions)
        spellings = as_text(self.raw.rows.column(self.found.rating)[:_SAMPLE_ROWS])
        spellings = pc.replace_substring(pc.utf8_trim_whitespace(spellings), ",", ".")
        return np.asarray(values.numbers(spellings).drop_null())


def read_together(
    readers: Mapping[str, Callable[[], Raw]], name: str, settings: SourceSettings
) -> Raw:
    """`readers` are keyed by each file's path below the source, and read in their order."""
    if not readers:
        raise InputError(f"{name} holds no data files, apart from any that nnm wrote.")
    files = []
    with progress(f"Reading {name}", len(readers), len(readers) > _PROGRESS_FILES) as advance:
        for path, read in readers.items():
            if (raw := read()).size:
                files.append(
                    _described(
                        path,
                        _with_partitions(as_long(raw, settings) if settings.wide else raw, path),
                        settings,
                    )
                )
            advance(1)
    if len(files) <= 1:
        return files[0].raw if files else Raw.empty()
    side = _side_series(files)
    raws = _aligned([file for file in files if file.series not in side])
    notes = [f"Read {len(raws):,} files."] if len(raws) > 1 else []
    if left_out := [file.name for file in files if file.series in side]:
        notes.append(f"Left out, as not the ratings: {', '.join(left_out[:_MOST_NAMES])}.")
    textual = any(raw.textual for raw in raws)
    rows = stack([raw.rows for raw in raws], textual)
    folders = list(dict.fromkeys(column for raw in raws for column in raw.partitions))
    return Raw(
        rows.select([*(own for own in rows.column_names if own not in folders), *folders]),
        [part for raw in raws for part in raw.parts],
        textual=textual,
        named=raws[0].named,
        broken=pa.concat_tables(raw.broken for raw in raws),
        notes=[*notes, *list(dict.fromkeys(n for raw in raws for n in raw.notes))[:_MOST_NOTES]],
        partitions=folders,
    )


def _with_partitions(raw: Raw, path: str) -> Raw:
    for column, value in partitions(path).items():
        if column not in raw.rows.column_names:
            filled = pa.repeat(pa.scalar(value, pa.string()), len(raw.rows))
            rows = raw.rows.append_column(column, filled)
            raw = replace(raw, rows=rows, partitions=[*raw.partitions, column])
    return raw


def _described(path: str, raw: Raw, settings: SourceSettings) -> _File:
    name = PurePath(path).name
    try:
        found: Positions | InputError = raw.find_columns(settings)
    except InputError as error:
        found = error
    return _File(name, _VARYING.sub("", name.lower()), raw, found)


def _side_series(files: list[_File]) -> set[str]:
    """The series that hold something else. One odd day among days is a fault, not a side file."""
    by_size = sorted(files, key=lambda file: file.raw.size)
    # Each series is judged by its largest file that has all the roles, or else by its largest.
    judged = {file.series: file for file in by_size}
    judged |= {file.series: file for file in by_size if isinstance(file.found, Positions)}
    rated = [
        file
        for file in by_size
        if judged[file.series] is file and file.may_hold_ratings()
        if not _SIDE_NAME.search(file.series)
    ]
    if not rated:
        return set()
    main = ([file for file in rated if _RATINGS_NAME.search(file.series)] or rated)[-1]
    return {series for series, file in judged.items() if file is not main and _is_side(file, main)}


def _is_side(file: _File, main: _File) -> bool:
    """Stops where neither the names nor the values show whether `file` belongs with `main`."""
    has_side_name = bool(_SIDE_NAME.search(file.series))
    is_outranked = bool(_RATINGS_NAME.search(main.series)) and (
        has_side_name or not _RATINGS_NAME.search(file.series)
    )
    if not isinstance(file.found, Positions):
        lacking = file.found.roles if isinstance(file.found, MissingColumnsError) else []
        return is_outranked or lacking in (["user", "rating"], ["item", "rating"])
    if not file.may_hold_ratings():
        return True
    own, usual = file.ratings(), main.ratings()
    is_off_scale = not file.raw.named and len(own) > 0 and len(usual) > 0
    is_off_scale = is_off_scale and not usual.min() <= np.median(own) <= usual.max()
    if is_outranked and (has_side_name or is_off_scale):
        return True
    if has_side_name or is_off_scale or (is_outranked and not file.raw.named):
        raise _mismatch(file, f"Nothing shows whether it holds ratings like {main.name}.")
    return False


def _mismatch(file: _File, cause: object) -> InputError:
    return InputError(
        f"{file.raw.parts[0].file}: {cause} To choose the files, name one or use a glob."
    )


def _aligned(files: list[_File]) -> list[Raw]:
    """The files with the first one's names for the roles, and with their ids spelled alike."""
    raws, first = [], files[0]
    for file in files:
        if not isinstance(file.found, Positions):
            raise _mismatch(file, file.found)
        assert isinstance(first.found, Positions)
        theirs, names = first.raw.rows.column_names, file.raw.rows.column_names
        roles = list(zip(first.found, file.found, strict=True))
        alike = first.raw.named == file.raw.named
        alike &= all((their is None) == (own is None) for their, own in roles)
        if not alike or not (file.raw.named or len(first.raw.labels) == len(file.raw.labels)):
            raise _mismatch(file, f"Its columns differ from those of {first.name}.")
        renamed = {own: theirs[their] for their, own in roles if their is not None}
        if not file.raw.named:
            renamed = dict(enumerate(theirs[: len(first.raw.labels)]))
        spare = [f"{name}_" if name in renamed.values() else name for name in names]
        names = distinct_names(renamed.get(at, name) for at, name in enumerate(spare))
        raws.append(replace(file.raw, rows=file.raw.rows.rename_columns(names)))
    assert isinstance(first.found, Positions)
    for position in first.found[:2]:
        raws = _whole_ids(raws, first.raw.rows.column_names[position])
    return raws


def _whole_ids(raws: list[Raw], name: str) -> list[Raw]:
    """One blank cell makes pandas write a file's ids as 1.0, where the other files have 1."""
    wholes = [_as_whole_numbers(raw.rows[name]) for raw in raws]
    if all(whole is not None for whole in wholes):
        return raws
    return [
        raw
        if whole is None
        else replace(raw, rows=raw.rows.set_column(raw.rows.column_names.index(name), name, whole))
        for raw, whole in zip(raws, wholes, strict=True)
    ]


def _as_whole_numbers(ids: pa.ChunkedArray) -> pa.ChunkedArray | None:
    if pa.types.is_floating(ids.type):
        ids = pc.if_else(pc.is_nan(ids), None, ids)
        inexact = values.lost_digits(ids).any() or not pc.all(pc.equal(pc.floor(ids), ids)).as_py()
        return None if inexact else ids.cast(pa.int64())
    if values.is_text(ids):
        filled = ids.filter(~values.blank(ids))
        if all(values.matching(part, r"^-?\d{1,15}\.0+$").all() for part in (filled[:1], filled)):
            return pc.replace_substring_regex(ids, r"\.0+$", "")
    return None
