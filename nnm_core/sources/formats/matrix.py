"""A user × item matrix, as one row for each rating."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nnm_core.errors import InputError
from nnm_core.settings.source import SourceSettings
from nnm_core.sources import values
from nnm_core.sources.columns import candidates, gives_columns
from nnm_core.sources.formats.margins import shape_without_margins
from nnm_core.sources.formats.typed import read_frame
from nnm_core.sources.raw import Part, Raw
from nnm_core.spelling import as_text

_SAMPLE_CELLS, _LEAST_COLUMNS = 20_000, 4
#: Ratings take few values, or stay as small as Jester's −10 to 10.
_MOST_LEVELS, _SMALL_RATING = 25, 10
_NO_RATING = r"(?i)^\s*(|na|n/a|nan|null|none|[-?.])\s*$"
_UNRATED_HIGH = 99


def looks_like_matrix(raw: Raw) -> bool:
    labels, width = raw.labels[1:], raw.rows.num_columns
    if width < _LEAST_COLUMNS or any(
        candidates(role, labels) for role in ("user", "item", "rating")
    ):
        return False
    sample = raw.rows[: _SAMPLE_CELLS // width + 1]
    places, cells = _cells(sample.columns[1:])
    across, down = np.divmod(places, len(sample))
    numbers = _numbers(cells)
    height, breadth = shape_without_margins(down, across, numbers, (len(sample), width - 1))
    numbers = numbers[(down < height) & (across < breadth)]
    levels = np.unique(numbers[numbers != _UNRATED_HIGH])
    is_small = len(levels) <= _MOST_LEVELS or np.abs(levels).max() <= _SMALL_RATING
    is_numeric = len(numbers) and np.isfinite(numbers).mean() > 0.9
    return bool(is_numeric and is_small and (not raw.named or _are_ids(sample[0])))


def as_long(raw: Raw, settings: SourceSettings) -> Raw:
    """`raw` itself, unless it is a matrix. Without a header, only `wide` can tell."""
    inferred = settings.wide is None and raw.named and not gives_columns(settings)
    is_long = raw.labels == ["user", "item", "rating"]
    if is_long or not len(raw.rows) or not (settings.wide or (inferred and looks_like_matrix(raw))):
        return raw
    ids, columns, labels = as_text(raw.rows[0]), raw.rows.columns[1:], raw.rows.column_names[1:]
    notes = []
    if not raw.named:
        if not _are_ids(ids) or _numbers(ids).max() <= min(_SMALL_RATING, len(ids) - 2):
            columns = columns if _counts_ratings(raw) else raw.rows.columns
            ids = as_text(pa.chunked_array([np.arange(1, len(ids) + 1)]))
            notes.append("The rows have no ids, and were numbered from 1.")
        labels = [str(number) for number in range(1, len(columns) + 1)]
    if not columns:
        raise InputError(f"{raw.parts[0].file} has one column, and is no matrix. See --delimiter.")
    places, cells = _cells(columns)
    numbers = _numbers(cells)
    unrated = _unrated(numbers, len(cells) == len(ids) * len(columns), raw, settings)
    notes += [f"{marker:g} was read as not rated." for marker in unrated]
    rated = np.flatnonzero(~np.isin(numbers, unrated))
    rated = rated[np.argsort(places[rated] % len(ids), kind="stable")]
    across, down = np.divmod(places[rated], len(ids))
    height, width = shape_without_margins(down, across, numbers[rated], (len(ids), len(labels)))
    if margins := [*ids[height:].to_pylist(), *labels[width:]]:
        named = ", ".join(repr(name or "") for name in dict.fromkeys(margins))
        notes.append(f"Left out the rows and columns that only sum up the others: {named}.")
        inside = (down < height) & (across < width)
        rated, across, down = rated[inside], across[inside], down[inside]

    corner = [re.split(r"[\\/]", raw.rows.column_names[0])[0]]
    roles = ["item", "user"] if candidates("item", corner) else ["user", "item"]
    notes.insert(0, "Read a matrix with a row for each {} and a column for each {}.".format(*roles))
    rows = pa.table(
        [ids.take(down), pa.array(labels).take(across), cells.take(rated)], [*roles, "rating"]
    )
    first = raw.parts[0]
    part = Part(first.file, len(rows), lambda at: raw.locate(down[at])[1], first.unit)
    long = replace(raw, rows=rows.select(["user", "item", "rating"]), parts=[part], partitions=[])
    return replace(long, textual=True, named=True).noting(*notes)


def from_pivot(frame: pd.DataFrame, raw: Raw, settings: SourceSettings) -> Raw:
    """Like `as_long`, for the `raw` rows of a frame that may have its users in the index."""
    is_labelled = not isinstance(frame.index, pd.RangeIndex) and (raw.named or settings.wide)
    if (
        frame.index.nlevels == 1
        and (frame.index.name or is_labelled)
        and not any(candidates(role, raw.labels) for role in ("user", "item"))
    ):
        indexed = read_frame(frame.reset_index(allow_duplicates=True), raw.parts[0].file)
        if (long := as_long(indexed, settings)) is not indexed:
            return long
    return as_long(raw, settings)


def _cells(columns: list[pa.ChunkedArray]) -> tuple[np.ndarray, pa.ChunkedArray]:
    """Where the filled cells are, counted column by column, and their text."""
    chunks = [chunk for column in columns for chunk in as_text(values.plain(column)).chunks]
    codes, spellings = values.encode(pa.chunked_array(chunks, pa.string()))
    is_filled = ~values.matching(spellings.fill_null(""), _NO_RATING)
    places = np.flatnonzero(is_filled[codes])
    return places, pa.chunked_array([spellings.take(codes[places])])


def _numbers(cells: pa.ChunkedArray) -> np.ndarray:
    codes, spellings = values.encode(cells)
    text = pc.replace_substring(pc.utf8_trim_whitespace(spellings), ",", ".")
    return np.asarray(values.numbers(text), float)[codes]


def _are_ids(column: pa.ChunkedArray) -> bool:
    filled = as_text(column.filter(~values.blank(column)))
    return bool(2 * len(filled) > len(column) and len(pc.unique(filled)) == len(filled))


def _counts_ratings(raw: Raw) -> bool:
    """Whether the first column says how many ratings its row has, as in Jester."""
    rows = raw.rows[:10]
    places, cells = _cells(rows.columns[1:])
    counts = np.bincount(places[_numbers(cells) != _UNRATED_HIGH] % len(rows), minlength=len(rows))
    return bool((counts == _numbers(as_text(rows[0]))).all())


def _unrated(numbers: np.ndarray, is_full: bool, raw: Raw, settings: SourceSettings) -> list[float]:
    """The values that stand for an empty cell."""
    if settings.missing is not None:
        return [settings.missing]
    levels, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    if settings.scale:
        low, high = settings.scale
        return [own for own in (0, _UNRATED_HIGH) if own in levels and not low <= own <= high]
    if len(levels) < 2:
        return []
    if levels[-1] == _UNRATED_HIGH and levels[-2] < _UNRATED_HIGH / 3:
        return [_UNRATED_HIGH]
    if not is_full or levels[0] != 0:
        return []
    if counts.argmax() == 0 and len(levels) > 2:
        return [0]
    raise InputError(
        f'{raw.parts[0].file} has no empty cell, so 0 may mean "not rated". Give --missing 0, '
        f"or --scale 0 {levels[-1]:g} if it is a real rating."
    )
