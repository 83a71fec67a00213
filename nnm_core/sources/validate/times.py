"""Read a time column, whichever way it counts or spells time."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnm_core import arrays
from nnm_core.errors import InputError
from nnm_core.ratings import Ints
from nnm_core.settings.source import SourceSettings
from nnm_core.sources import values
from nnm_core.sources.raw import Raw
from nnm_core.sources.validate.dates import read_dates

_UNITS = {1: "seconds", 10**3: "milliseconds", 10**6: "microseconds", 10**9: "nanoseconds"}
_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
# 10^11 is the year 5138 in seconds, and 1973 in milliseconds.
_UNIT_BOUNDS = [10**11, 10**14, 10**17]
_SMALL_TIME = 10**8
_GROUPING = r"[,.'\pZ]"
_MICROSECONDS = 10**6
# For each way of counting days: its least usual number, that of 1970, and that of 2100.
_DAY_NUMBERS = {
    "spreadsheet": (25_569, 25_569, 73_051),
    "Julian": (2_415_020, 2_440_587.5, 2_488_070),
}


@dataclass(frozen=True)
class Times:
    #: The column to publish from a text source.
    parsed: pa.ChunkedArray
    #: Ticks since 1970 UTC; null where the time is unreadable.
    ticks: pa.ChunkedArray
    per_second: int
    note: str = ""


def whole_seconds(ticks: pa.ChunkedArray, per_second: int) -> pa.ChunkedArray:
    return ticks if per_second == 1 else pa.chunked_array([np.asarray(ticks) // per_second])


def parse_times(raw: Raw, position: int, settings: SourceSettings) -> Times:
    column = values.plain(raw.rows.column(position))
    note = ""
    if values.is_text(column):
        column, note = _parse(column, raw, settings)
    if pa.types.is_date(column.type):
        return Times(column, column.cast(pa.timestamp("ms")).cast(pa.int64()), _TICKS["ms"])
    if pa.types.is_timestamp(column.type):
        return Times(column, column.cast(pa.int64()), _TICKS[column.type.unit], note)
    number_kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    if not any(is_kind(column.type) for is_kind in number_kinds):
        raise InputError(
            f"The time column {raw.rows.column_names[position]!r} holds {column.type}, not dates. "
            "Choose another with --time-column, or give --time-column none."
        )
    return _from_numbers(column)


def _parse(
    text: pa.ChunkedArray, raw: Raw, settings: SourceSettings
) -> tuple[pa.ChunkedArray, str]:
    if not values.is_text(integers := values.exact_integers(text)):
        return integers, ""
    text = pc.utf8_trim_whitespace(text)
    if values.matching(text[:100], r"\d:\d\d|\d[/-]\d").all():
        return read_dates(text, raw, settings.day_first)
    grouped = pc.match_substring_regex(text, rf"^\d{{1,3}}({_GROUPING}\d{{3}}){{2,}}$")
    if pc.any(grouped).as_py():
        text = pc.if_else(grouped, pc.replace_substring_regex(text, _GROUPING, ""), text)
    whole = pc.match_substring_regex(text, r"^-?(\d{1,18}|[1-8]\d{18})$")
    numbers = values.numbers(pc.replace_substring(text, ",", "."))
    if 2 * pc.count(numbers).as_py() > np.count_nonzero(~values.blank(text)):
        if pc.sum(whole).as_py() < pc.count(numbers).as_py():
            return numbers, ""
        return pc.if_else(whole, text, None).cast(pa.int64()), ""
    return read_dates(text, raw, settings.day_first)


def _from_numbers(column: pa.ChunkedArray) -> Times:
    counts = column
    if not pa.types.is_integer(column.type) or column.type == pa.uint64():
        counts = column.cast(pa.float64(), safe=False)
        counts = pc.if_else(pc.less(pc.abs(counts), 9e18), counts, None)
    low, high = (end.as_py() or 0 for end in pc.min_max(counts).values())
    for kind, (least, at_1970, at_2100) in _DAY_NUMBERS.items():
        if low >= least and high < at_2100:
            days = pc.subtract(counts.cast(pa.float64()), at_1970)
            ticks = pc.round(pc.multiply(days, 86400)).cast(pa.int64())
            return Times(column, ticks, 1, f"Times were read as {kind} day numbers.")
    for scale, pattern in ((1, "%Y%m%d"), (10**6, "%Y%m%d%H%M%S")):
        if low >= 1900_01_01 * scale and high <= 2100_01_01 * scale:
            digits = counts.cast(pa.int64(), safe=False).cast(pa.string())
            dates = pc.strptime(digits, pattern, "s", error_is_null=True)
            if dates.null_count - counts.null_count <= len(dates) // 10:
                note = "Times were read as the digits of year, month and day."
                return Times(column, dates.cast(pa.int64()), 1, note)
    if pa.types.is_integer(counts.type) and max(-low, high) < _UNIT_BOUNDS[0]:
        note = "Times are small numbers, and were read as seconds." if high < _SMALL_TIME else ""
        return Times(column, counts.cast(pa.int64()), 1, note)
    # Each value has its own unit, because exports change theirs from one day to the next.
    used: set[int] = set()

    def microseconds(rows: slice) -> Ints:
        given = np.asarray(counts[rows].fill_null(0))
        per_second = 1000 ** np.searchsorted(_UNIT_BOUNDS, np.abs(given), side="right")
        used.update(size for size in _UNITS if ((per_second == size) & (given != 0)).any())
        seconds, rest = np.divmod(given, per_second)
        micros = (rest * _MICROSECONDS // per_second).astype(np.int64)
        return np.asarray(seconds.astype(np.int64) * _MICROSECONDS + micros)

    ticks = arrays.by_blocks(len(counts), np.int64, microseconds)
    absent = values.mask(counts.is_null()) if counts.null_count else None
    units = " and ".join(_UNITS[size] for size in sorted(used))
    note = f"Times were read as {units} since 1970." if used - {1} else ""
    return Times(column, pa.chunked_array([pa.array(ticks, mask=absent)]), _MICROSECONDS, note)
