"""Which columns hold the user, the item, the rating and the time."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from nnm_core.errors import InputError
from nnm_core.settings.base import hint
from nnm_core.settings.source import SourceSettings
from nnm_core.sources import limits


@dataclass(frozen=True)
class Columns:
    user: str
    item: str
    rating: str
    time: str | None


class MissingColumnsError(InputError):
    def __init__(self, message: str, roles: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.roles = list(roles)


class Positions(NamedTuple):
    """Counted from 0."""

    user: int
    item: int
    rating: int | None
    time: int | None


def _ids(nouns: str, ids: str, *last: str) -> list[set[str]]:
    def ending(*suffixes: str) -> set[str]:
        return {noun + suffix for noun in nouns.split() for suffix in suffixes}

    keys = ending("id", "ids", "idx", "index", "key", "no", "number", "code", "uuid")
    keys |= {"id" + noun for noun in nouns.split()} | set(ids.split())
    return [keys, ending("", "s"), ending("name", "title"), *_tiers(*last)]


def _tiers(*tiers: str) -> list[set[str]]:
    return [set(tier.split()) for tier in tiers]


# For each role, tiers of names. An earlier tier wins; two names from one tier are a question.
_NAMES = {
    "user": _ids("user", "uid")
    + _ids(
        "reviewer customer cust member rater account person reader visitor player",
        "",
        "author authorid profilename reviewprofilename email",
    ),
    "item": _ids("item", "iid")
    + _ids(
        "movie product book film business anime song track recipe game joke beer article",
        "asin isbn sku",
        "parentasin isbn13 imdbid placeid title",
    ),
    "rating": _tiers(
        "rating ratings",
        "overall stars starrating ratingvalue overallrating reviewoverall userrating bookrating "
        "movierating itemrating productrating reviewrating myrating yourrating "
        "myscore yourscore userscore",
        "score reviewscore rate star grade vote",
        "value preference label",
    ),
    "time": _tiers(
        "timestamp",
        "unixreviewtime unixtime unixtimestamp ts tstamp epoch ratedat ratingtimestamp "
        "timestampms timestamputc",
        "ratingdate ratingtime daterated reviewedat ratedon",
        "datetime createdat",
        "date reviewdate created createdon eventtime",
        "time reviewtime updatedat dateadded submittedat",
    ),
}
_DEFAULT_NAMES = ("user", "item", "rating", "timestamp")


def _plain(label: object) -> str:
    """`User-ID`, `userId` and RecBole's `user_id:token` are all `userid`."""
    return re.sub(r":(token|float)$|\(.*\)|[\W_]", "", str(label).casefold())


def known_roles(labels: Sequence[object], settings: SourceSettings) -> int:
    """How many roles `labels` name: the sign of a header."""
    plain = set(map(_plain, labels))
    given = {role: getattr(settings, f"{role}_column") for role in _NAMES}
    return sum(
        any(plain & tier for tier in tiers)
        or (isinstance(given[role], str) and not given[role].isdecimal() and given[role] in labels)
        for role, tiers in _NAMES.items()
    )


def is_unnamed(labels: Sequence[object]) -> bool:
    """Whether the labels are only the numbers that pandas gives by default."""
    return [str(label) for label in labels] == [str(number) for number in range(len(labels))]


def gives_positions(settings: SourceSettings) -> bool:
    return any(str(getattr(settings, f"{role}_column")).isdecimal() for role in _NAMES)


def gives_columns(settings: SourceSettings) -> bool:
    return any(getattr(settings, f"{role}_column") for role in ("item", "rating"))


def check_width(width: int, file: str, limit: int = limits.MATRIX_COLUMNS) -> None:
    if width > limit:
        raise InputError(
            f"{file} has {width:,} columns; the limit is {limits.COLUMNS:,}, "
            f"or {limits.MATRIX_COLUMNS:,} for a user × item matrix (--wide)."
        )


def candidates(role: str, labels: Sequence[object]) -> list[int]:
    """The columns whose names suggest `role`, the likeliest first."""
    plain = list(map(_plain, labels))
    return [at for tier in _NAMES[role] for at, name in enumerate(plain) if name in tier]


def id_positions(labels: Sequence[object], settings: SourceSettings) -> tuple[int, ...]:
    with suppress(InputError):  # Validation reports it.
        return find_columns(labels, settings)[:2]
    return ()


def find_columns(
    labels: Sequence[object], settings: SourceSettings, *, need_rating: bool = True
) -> Positions:
    """Find each role among `labels`. The labels 0, 1, 2 … stand for a table with no header."""
    labels = list(labels)
    unnamed = is_unnamed(labels)
    found: dict[str, int | None] = {}
    for role in _NAMES:
        if (given := getattr(settings, f"{role}_column")) is not None:
            ignored = role == "time" and str(given).lower() == "none"
            names = _DEFAULT_NAMES[: len(labels)] if unnamed else labels
            found[role] = None if ignored else _given(role, given, names, len(labels))
    taken = [position for position in found.values() if position is not None]
    if len(set(taken)) < len(taken):
        raise InputError("One column is given for two roles. Check the --…-column settings.")
    free = [position for position in range(len(labels)) if position not in taken]
    for role in (role for role in _NAMES if role not in found):
        if not unnamed:
            found[role] = _by_name(role, labels, free)
        else:
            found[role] = free.pop(0) if free and len(labels) <= len(_DEFAULT_NAMES) else None
    user, item, rating = found["user"], found["item"], found["rating"]
    if user is None or item is None or (need_rating and rating is None):
        lacking = [role for role in ("user", "item", "rating") if found[role] is None]
        spare = [at for at in range(len(labels)) if at not in found.values()]
        raise MissingColumnsError(_not_found(labels, lacking, spare), lacking)
    return Positions(user, item, rating, found["time"])


def default_names(width: int, positions: Positions) -> list[str]:
    """Names for the columns of a table with no header."""
    roles = dict(zip(positions, _DEFAULT_NAMES, strict=True))
    return [roles.get(position, f"column{position + 1}") for position in range(width)]


def _given(role: str, given: str | int, labels: Sequence[object], width: int) -> int:
    if isinstance(given, str):
        for spell in (str, _plain):
            matches = [at for at, label in enumerate(labels) if spell(label) == spell(given)]
            if len(matches) == 1:
                return matches[0]
        if not given.isdecimal():
            raise InputError(
                f"--{role}-column {given!r} does not name one column. "
                f"{hint(given, map(str, labels))} A position from 1 also works."
            )
    if not 1 <= int(given) <= width:
        raise InputError(f"--{role}-column is {given}, but the columns count from 1 to {width}.")
    return int(given) - 1


def _by_name(role: str, labels: list[object], free: list[int]) -> int | None:
    # A name that came twice got its position added, and is still a rival of the first.
    firsts = {at: str(labels[at]).removesuffix(f"_{at + 1}") for at in free}
    plain = {at: _plain(first if first in labels else labels[at]) for at, first in firsts.items()}
    for tier in _NAMES[role]:
        matches = [position for position in free if plain[position] in tier]
        if len(matches) > 1:
            choices = " or ".join(f"{labels[at]!r} (column {at + 1})" for at in matches)
            raise InputError(f"The {role} could be {choices}. Choose with --{role}-column.")
        if matches:
            return matches[0]
    return None


def _not_found(labels: list[object], lacking: list[str], spare: list[int]) -> str:
    if is_unnamed(labels) and len(labels) < 3:
        return f"A user, an item and a rating need 3 columns, but there are {len(labels)}."
    if is_unnamed(labels):
        return (
            f"There are {len(labels)} columns and no header. Give their positions, from 1, with "
            "--user-column, --item-column, --rating-column and, for a time, --time-column."
        )
    shown = ", ".join(repr(label)[:40] for label in labels[:12])
    flags = ", ".join(f"--{role}-column" for role in lacking)
    advice = f"If it has another name, give {flags}."
    if len(spare) == len(lacking) == 1:
        advice = f"If it is {labels[spare[0]]!r}, give {flags} {spare[0] + 1}."
    return f"Found no {' or '.join(lacking)} column among {shown}. {advice}"
