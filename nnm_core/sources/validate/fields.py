"""Read the user, item, rating and time of every row, and set aside the rows that lack one."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnm_core.errors import InputError
from nnm_core.ratings import Codes, Floats
from nnm_core.settings.source import SourceSettings
from nnm_core.sources import values
from nnm_core.sources.validate.rejections import Rejections
from nnm_core.sources.validate.times import Times, parse_times
from nnm_core.spelling import as_text

_ROUNDED_ID = r"^\d([.,]\d+)?[eE]\+\d\d$"
_OTHER_TIME = "give another --time-column or --time-column none"


def read_ids(rejections: Rejections, position: int, role: str) -> tuple[Codes, pa.Array]:
    """A code for each row, and the id of each code."""
    column = values.plain(rejections.raw.rows.column(position))
    if pa.types.is_nested(column.type):
        raise InputError(f"The {role} column holds {column.type}, not ids. Give --{role}-column.")
    codes, ids = values.encode(column)
    rounded = np.zeros(len(ids), bool)
    if rejections.raw.textual:
        trimmed, ids = values.encode(pa.chunked_array([pc.utf8_trim_whitespace(ids)]))
        codes, rounded = trimmed[codes], values.matching(ids, _ROUNDED_ID)
        floats = ids.filter(values.matching(ids, r"^\d+\.0$"))
        for twin in ids.filter(pc.is_in(ids, pc.utf8_slice_codeunits(floats, 0, -2)))[:1]:
            rejections.notes.append(f"{twin} and {twin}.0 are two {role}s, as they are spelled.")
    elif pa.types.is_floating(ids.type):
        exact = 2.0 ** (np.finfo(ids.type.to_pandas_dtype()).nmant + 1)
        rounded = np.abs(np.asarray(ids), dtype=float) > exact
    if rounded.any():
        row = int(rounded[codes].argmax())
        raise InputError(
            f"{rejections.raw.place(row)}: the {role} {column[row]} has lost digits as a floating-"
            "point number, so different ids may have become one. Export the ids again, as text."
        )
    rejections.add(values.blank(ids)[codes], f"the {role} is blank")
    return codes, ids


def read_ratings(rejections: Rejections, position: int, settings: SourceSettings) -> Floats:
    column = values.plain(rejections.raw.rows.column(position))
    rejections.add(values.blank(column), "the rating is blank")
    if column.type in (pa.float64(), pa.bool_()) or pa.types.is_integer(column.type):
        ratings: Floats = np.require(
            column.cast(pa.float64(), safe=False).to_numpy(), requirements="W"
        )
    else:
        ratings = _spelled_ratings(column, rejections, settings)
    advice = "choose a column of numbers with --rating-column"
    rejections.add(~np.isfinite(ratings), "the rating is not a number", advice)
    return ratings


def _spelled_ratings(
    column: pa.ChunkedArray, rejections: Rejections, settings: SourceSettings
) -> Floats:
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
    return np.asarray(values.numbers(pc.replace_substring_regex(text, *comma)), float)[codes]


def read_times(rejections: Rejections, position: int, settings: SourceSettings) -> Times:
    times = parse_times(rejections.raw, position, settings)
    if times.note:
        rejections.notes.append(times.note)
    if times.ticks.null_count:
        blank = values.blank(values.plain(rejections.raw.rows.column(position)))
        rejections.add(blank, "the time is blank", _OTHER_TIME)
        rejections.add(values.blank(times.ticks), "the time is not readable", _OTHER_TIME)
    return times
