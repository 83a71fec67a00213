"""Dates written as text. A spelling is read in one way or not at all: nothing is filled in."""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from babel import Locale

from nnm_core.errors import InputError
from nnm_core.ratings import Floats
from nnm_core.sources import values
from nnm_core.sources.raw import Raw

_UTC = pa.timestamp("us", "UTC")
_PIECES = (
    r"^(?P<day>.*?)(?:(?: at |[t\s,_])\s*(?P<clock>\d{1,2}:\d\d(?::\d\d)?|\d{6})"
    r"(?:[.,](?P<fraction>\d+))?\s*(?P<half>[ap]\.?m\.?)?\s*(?P<zone>.*?)(?P<year>\s\d{4})?)?$"
)
_ZONE = re.compile(r"(?:z|utc|gmt|uhr)?\s*(?:([+-])(\d\d?):?(\d\d)?)?(?:\s*(?:utc|\(.*\)|\[.*\]))?")
_FILLER = re.compile(r"(?<=\d)(st|nd|rd|th|er)\b|\b(of|de|r|\u0433)\b|[年月日]")
_LOCALES = "en en_GB ca cs da de de_AT el es fi fr hr hu id it nb nl pl pt ro ru sk sv tr uk"
_AS_EXCEL_WRITES = {"de": {"mrz": 3}}
_1970 = date(1970, 1, 1).toordinal()


def read_dates(
    text: pa.ChunkedArray, raw: Raw, day_first: bool | None
) -> tuple[pa.ChunkedArray, str]:
    """UTC timestamps, null where the text is no date, and a note on how they were read."""
    filled = values.empty_as_null(text)
    for iso in (pa.timestamp("us"), _UTC):
        with suppress(pa.ArrowInvalid):
            filled[:100].cast(iso)  # A failing cast is slow, so try a few first.
            return filled.cast(iso).cast(_UTC), ""
    spaced = pc.utf8_lower(pc.utf8_normalize(text.fill_null(""), "NFKC"))
    day, clock, fraction, half, zone, year = (
        piece.fill_null("") for piece in pc.extract_regex(spaced, _PIECES).flatten()
    )
    days, note = _days(pc.binary_join_element_wise(day, year, ""), text, raw, day_first)
    clock = pc.binary_join_element_wise(clock, half, " ")
    seconds = days * 86400 + _each(_clock, clock) - _each(_offset, zone)
    micros = pc.utf8_rpad(pc.utf8_slice_codeunits(fraction, 0, 6), 6, "0").cast(pa.int64())
    ticks = np.nan_to_num(seconds).astype(np.int64) * 10**6 + np.asarray(micros)
    return pa.chunked_array([pa.array(ticks, _UTC, mask=np.isnan(seconds))]), note


def _each(read: Callable[[str], float], text: pa.ChunkedArray) -> Floats:
    """Read each distinct spelling once. NaN is unreadable."""
    codes, spellings = values.encode(text)
    return np.array([read(spelling) for spelling in spellings.to_pylist()], np.float64)[codes]


def _days(
    days: pa.ChunkedArray, text: pa.ChunkedArray, raw: Raw, day_first: bool | None
) -> tuple[Floats, str]:
    codes, spellings = values.encode(days)
    parts = [_parts(spelling) for spelling in spellings.to_pylist()]
    months = _month_numbers({part for own in parts for part in own if part.isalpha()})
    by_day, by_month = (
        np.array([_day(own, months, first) for own in parts], np.float64)[codes]
        for first in (True, False)
    )
    if day_first is not None:
        return by_day if day_first else by_month, ""
    only_day = np.isnan(by_month) & ~np.isnan(by_day)
    only_month = np.isnan(by_day) & ~np.isnan(by_month)
    either = np.abs(by_day - by_month) > 0
    if only_day.any() != only_month.any():
        chosen, order = (by_day, "day, month") if only_day.any() else (by_month, "month, day")
        return chosen, f"Dates were read as {order}, year."
    if only_day.any():
        first, second = sorted((int(only_day.argmax()), int(only_month.argmax())))
        doubt = f"and {text[second].as_py()!r} ({raw.place(second)}) disagree on whether"
    elif either.any():
        first, doubt = int(either.argmax()), "and the other dates do not show whether"
    else:
        return by_day, ""
    raise InputError(
        f"{raw.place(first)}: {text[first].as_py()!r} {doubt} the day or the month comes first. "
        "Give --day-first or --no-day-first."
    )


def _parts(text: str) -> list[str]:
    """The numbers and words of a date, without accents or a leading weekday."""
    text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.lower()))
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", _FILLER.sub(" ", text))
    parts = re.findall(r"[0-9]+|[^\W\d_]+", text)
    return parts[1:] if len(parts) == 4 and parts[0].isalpha() else parts


@cache
def _month_names(locale: str) -> dict[str, int]:
    return {
        "".join(_parts(name)): number
        for widths in Locale.parse(locale).months.values()
        for number, name in (*widths["wide"].items(), *widths["abbreviated"].items())
    } | _AS_EXCEL_WRITES.get(locale, {})


def _month_numbers(words: set[str]) -> dict[str, int]:
    """Where languages differ, as on listopad, those that know most of `words` have to agree."""
    found: dict[str, dict[int, set[int]]] = {}
    for names in map(_month_names, _LOCALES.split() if words else []):
        for word in (known := names.keys() & words):
            found.setdefault(word, {}).setdefault(len(known), set()).add(names[word])
    best = {word: by_known[max(by_known)] for word, by_known in found.items()}
    return {word: min(numbers) for word, numbers in best.items() if len(numbers) == 1}


def _day(parts: list[str], months: dict[str, int], day_first: bool) -> float:
    """Days since 1970."""
    words = [part for part in parts if not part.isdecimal()]
    if len(parts) != 3 or len(words) > 1:
        return np.nan
    if len(parts[0]) == 4 and parts[0].isdecimal():
        year, month, day = parts
    elif parts[1] in words or (day_first and not words):
        day, month, year = parts
    else:
        month, day, year = parts
    with suppress(ValueError, OverflowError):
        year_number = datetime.strptime(year, "%y" if len(year) == 2 else "%Y").year
        return date(year_number, int(months.get(month, month)), int(day)).toordinal() - _1970
    return np.nan


def _clock(text: str) -> float:
    """Seconds since midnight."""
    clock, half = text.split(" ")
    hour, minute, second = [*map(int, re.findall(r"\d\d?", clock)), 0, 0, 0][:3]
    if hour > (12 if half else 23) or minute > 59 or second > 60:
        return np.nan
    if half:
        hour = hour % 12 + 12 * half.startswith("p")
    return hour * 3600 + minute * 60 + second


def _offset(text: str) -> float:
    """Seconds ahead of UTC. Names such as CST stand for several zones, and are not read."""
    if not (zone := _ZONE.fullmatch(text)):
        return np.nan
    sign, hours, minutes = zone.groups("0")
    return (int(hours) * 3600 + int(minutes) * 60) * (-1 if sign == "-" else 1)
