"""Read the user, item, rating and time of every row, and set aside the rows that lack one."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnm_core import arrays, runtime
from nnm_core.errors import InputError
from nnm_core.ratings import Codes, Floats, Ints
from nnm_core.settings.source import SourceSettings
from nnm_core.sources import values
from nnm_core.sources.columns import Positions
from nnm_core.sources.validate.rejections import Rejections
from nnm_core.sources.validate.times import parse_times
from nnm_core.spelling import as_text

_ROUNDED_ID = r"^\d([.,]\d+)?[eE]\+\d\d$"
# The years 2 to 9998.
_REAL_SECONDS = (-62_104_060_800, 253_370_764_799)
_OTHER_TIME = "give another --time-column or --time-column none"


@dataclass(frozen=True, eq=False)
class TimeField:
    #: The column to publish from a text source, or None where that is `ticks` itself.
    parsed: pa.ChunkedArray | None
    ticks: Ints
    per_second: int

    def seconds(self) -> Ints:
        if self.per_second == 1:
            return self.ticks
        size = len(self.ticks)
        return arrays.by_blocks(size, np.int64, lambda rows: self.ticks[rows] // self.per_second)


def read_ids(rejections: Rejections, at: Positions) -> list[tuple[Codes, pa.Array]]:
    """For users and for items: a code for each row, and the id of each code."""
    positions = {"user": at.user, "item": at.item}

    def encode(role: str) -> tuple[Codes, pa.Array]:
        column = rejections.raw.rows[positions[role]]
        if pa.types.is_nested(kind := column.type):
            raise InputError(f"The {role} column holds {kind}, not ids. Give --{role}-column.")
        return values.encode(values.plain(column))

    sides = zip(positions, list(runtime.in_threads(encode, positions)), strict=True)
    return [_checked_ids(rejections, positions[role], role, *encoded) for role, encoded in sides]


def _checked_ids(
    rejections: Rejections, position: int, role: str, codes: Codes, ids: pa.Array
) -> tuple[Codes, pa.Array]:
    if not pa.types.is_dictionary(rejections.raw.rows.schema.types[position]):
        rejections.compact(position, values.coded(codes, ids))
    rounded = values.lost_digits(ids) if pa.types.is_floating(ids.type) else np.zeros(0, bool)
    if rejections.raw.textual:
        merged, trimmed = values.encode(pa.chunked_array([pc.utf8_trim_whitespace(ids)]))
        codes, ids = codes if len(trimmed) == len(ids) else arrays.take(merged, codes), trimmed
        rounded = values.matching(ids, _ROUNDED_ID)
        floats = ids.filter(values.matching(ids, r"^\d+\.0$"))
        for twin in ids.filter(pc.is_in(ids, pc.utf8_slice_codeunits(floats, 0, -2)))[:1]:
            rejections.notes.append(f"{twin} and {twin}.0 are two {role}s, as they are spelled.")
    if rounded.any():
        reason = f"the {role} has lost digits as a floating-point number"
        rejections.add(arrays.take(rounded, codes), reason, "export the ids again, as text")
    if (blank := values.blank(ids)).any():
        rejections.add(arrays.take(blank, codes), f"the {role} is blank")
    return codes, ids


def read_ratings(
    rejections: Rejections, position: int, settings: SourceSettings
) -> tuple[Floats, pa.DataType]:
    """The ratings, and their type in the source."""
    column = values.plain(rejections.raw.rows[position])
    rejections.add(values.blank(column), "the rating is blank")
    if (kind := column.type) in (pa.float64(), pa.bool_()) or pa.types.is_integer(kind):
        ratings = values.gathered(column, np.float64)
        if kind == pa.float64() and not column.null_count:
            del column
            rejections.compact(position, pa.array(ratings))
    else:
        ratings, spelled = _spelled_ratings(column, rejections, settings)
        kind = spelled if rejections.raw.textual else kind
    advice = "choose a column of numbers with --rating-column"
    odd = arrays.where(len(ratings), lambda rows: ~np.isfinite(ratings[rows]))
    rejections.add(odd, "the rating is not a number", advice)
    return ratings, kind


def _spelled_ratings(
    column: pa.ChunkedArray, rejections: Rejections, settings: SourceSettings
) -> tuple[Floats, pa.DataType]:
    # Going through text also makes a float32's 0.1 the nearest double to 0.1.
    if pa.types.is_float16(column.type):
        column = pa.chunked_array([np.asarray(column).astype(str)])
    codes, spellings = values.encode(column if column.type == pa.float32() else as_text(column))
    text = pc.utf8_trim_whitespace(pc.utf8_normalize(as_text(spellings), "NFKC"))
    text = pc.replace_substring(text, "−", "-")
    grouped = values.matching(text, r"^-?[1-9]\d{0,2},\d{3}$")
    if not settings.decimal and grouped.any() and (grouped == values.matching(text, ",")).all():
        row = int(grouped[codes].argmax())
        raise InputError(
            f"{rejections.raw.place(row)}: the comma in the rating {column[row]} may mark decimals "
            "or thousands. Give --decimal , or --decimal . to name the decimal mark."
        )
    comma = (r",(\d{3})", r"\1") if settings.decimal == "." else (",", ".")
    numbers = np.asarray(values.numbers(pc.replace_substring_regex(text, *comma)), float)
    are_whole = values.matching(text, r"^-?\d+$")[np.isfinite(numbers)].all()
    return arrays.take(numbers, codes), pa.int64() if are_whole else pa.float64()


def read_times(rejections: Rejections, position: int, settings: SourceSettings) -> TimeField:
    times = parse_times(rejections.raw, position, settings)
    if times.note:
        rejections.notes.append(times.note)
    if times.ticks.null_count:
        blank = values.blank(values.plain(rejections.raw.rows[position]))
        rejections.add(blank, "the time is blank", _OTHER_TIME)
        rejections.add(values.blank(times.ticks), "the time is not readable", _OTHER_TIME)
    ticks = values.gathered(times.ticks, np.int64, for_null=0)
    first, last = (seconds * times.per_second for seconds in _REAL_SECONDS)
    if ticks.min(initial=0) < first or ticks.max(initial=0) > last:
        reason = "the time is a placeholder, such as infinity or 9999-12-31"
        rejections.add((ticks < first) | (ticks > last), reason, _OTHER_TIME)
    is_text = values.is_text(rejections.raw.rows[position]) and not rejections.raw.textual
    if is_text or times.ticks.null_count or times.per_second != 1 or times.parsed != times.ticks:
        return TimeField(times.parsed, ticks, times.per_second)
    del times
    rejections.compact(position, pa.array(ticks))
    return TimeField(None, ticks, 1)
