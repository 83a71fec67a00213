"""Give each column its role by name or place, and check the choice against its values."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnm_core.errors import InputError
from nnm_core.settings.source import SourceSettings
from nnm_core.sources import values
from nnm_core.sources.columns import MissingColumnsError, Positions, candidates, default_names
from nnm_core.sources.formats.matrix import looks_like_matrix
from nnm_core.sources.raw import Raw
from nnm_core.spelling import as_text

#: With fewer rows than this, any pattern may be chance.
LEAST_EVIDENCE = 20
_SAMPLE_ROWS = 10_000
_LARGEST_STARS, _LARGEST_RATING = 10, 100
_DESCRIPTIVE = re.compile(r"name|title|vote", re.IGNORECASE)
_MAKER = re.compile(r"author", re.IGNORECASE)


def assign_roles(raw: Raw, settings: SourceSettings) -> tuple[Raw, Positions]:
    """`raw` with a name for every column and with notes on the choice, and the roles' places."""
    at = _by_name_or_place(raw, settings)
    if not raw.named:
        names = [*default_names(len(raw.labels), at), *raw.partitions]
        raw = replace(raw, rows=raw.rows.rename_columns(names))
    for role in ("user", "item", "rating", "time"):
        if getattr(settings, f"{role}_column") is None and getattr(at, role) is not None:
            position, notes = _best_fit(role, raw, at)
            raw = replace(raw, notes=[*raw.notes, *notes])
            at = Positions._make((at._asdict() | {role: position}).values())
    maker = raw.rows.column_names[at.user]
    if settings.user_column is None and _MAKER.search(maker) and _all_differ(raw.rows[at.item]):
        raise InputError(
            f"No item has two ratings, so this looks like one person's export, with {maker!r} as "
            "the items' maker. Finding noise takes many users. To insist, give --user-column."
        )
    return raw, at


def _by_name_or_place(raw: Raw, settings: SourceSettings) -> Positions:
    try:
        at = raw.find_columns(settings)
    except MissingColumnsError as error:
        if not raw.named and _starts_with_row_numbers(raw) and len(raw.labels) == 5:
            return Positions(1, 2, 3, 4)
        raise InputError(f"{error}{_diagnosis(error.roles, raw)}") from None
    is_default = not raw.named and at == (0, 1, 2, 3) and settings.user_column is None
    if is_default and _starts_with_row_numbers(raw) and _at_most(raw.rows[3], _LARGEST_RATING):
        return Positions(1, 2, 3, None)
    return at


def _starts_with_row_numbers(raw: Raw) -> bool:
    first = raw.rows[0][:_SAMPLE_ROWS]
    is_numeric = 2 * len(_numbers(first)) > len(first)
    return is_numeric and _all_differ(raw.rows[0]) and not _all_differ(raw.rows[1])


def _diagnosis(lacking: list[str], raw: Raw) -> str:
    """What else the table may be, where its values bear that out."""
    if looks_like_matrix(raw):
        return " If it is a user × item matrix, give --wide."
    if raw.rows.num_columns < 3 and raw.parts[0].unit == "line":
        return " If the lines were split wrongly, give --delimiter."
    if not raw.named:
        first = (str(column[0])[:20] for column in raw.rows[:1].columns[:12] if len(column))
        return f" The first row is {', '.join(first)}."
    if lacking == ["user"] and (items := candidates("item", raw.labels)):
        column = as_text(raw.rows[items[0]])
        if len(pc.unique(column)) == len(column):
            return " No item has two ratings, as in one person's export. nnm needs many users."
    taken = [own for role in ("user", "item", "time") for own in candidates(role, raw.labels)]
    spare = (column for at, column in enumerate(raw.rows.columns) if at not in taken)
    if lacking == ["rating"] and not any(_varies(column) for column in spare):
        return " No other column varies, as in a list of clicks or purchases, which has no ratings."
    return ""


def _best_fit(role: str, raw: Raw, at: Positions) -> tuple[int | None, list[str]]:
    """The first column that the role's names suggest and whose values fit it, with notes."""
    names, chosen = raw.rows.column_names, getattr(at, role)
    others = [own for own in candidates(role, names) if own not in at]
    if not (fault := _misfit(role, raw.rows, chosen, at)):
        others = [own for own in others if role != "time" and not _DESCRIPTIVE.search(names[own])]
        note = f"The {role} is {names[chosen]!r}. For {{!r}}, give --{role}-column."
        return chosen, [note.replace("{!r}", repr(names[own])) for own in others[:1]]
    fault = f"{names[chosen]!r} (column {chosen + 1}) {fault}"
    for other in others:
        if not _misfit(role, raw.rows, other, at):
            return other, [f"The {role} is {names[other]!r}, because {fault}."]
    if role == "time" and (raw.named or values.all_blank(values.plain(raw.rows[chosen]))):
        return None, [f"No times were used, because {fault}. --time-column would insist."]
    spare = [name for own, name in enumerate(names) if own not in at and _varies(raw.rows[own])]
    if spare or role == "time" or (role == "rating" and _are_averages(raw.rows[chosen])):
        choices = f" Other columns: {', '.join(map(repr, spare[:10]))}." if spare else ""
        flags = f"--{role}-column" if raw.named else "--rating-column and --time-column (or none)"
        raise InputError(f"{fault}, so it may not be the {role}. Give {flags}.{choices}")
    return chosen, [f"Check the {role} column: {fault}."]


def _misfit(role: str, rows: pa.Table, position: int, at: Positions) -> str:
    """Why a column's values speak against a role, or nothing."""
    column = values.plain(rows[position])
    if role == "time" and len(column) and values.all_blank(column):
        return "is empty"
    if role == "time" and _at_most(column, _LARGEST_STARS):
        return f"has only numbers up to {_LARGEST_STARS}"
    if role == "user" and _all_differ(column):
        return "differs in every row, like a row number"
    for side in ("item", "user") if role == "rating" else ():
        if _follows_from(
            column, rows[getattr(at, side)], rows[at.item if side == "user" else at.user]
        ):
            return f"is the same in all rows of each {side}, like an average"
    return ""


def _distinct(*columns: pa.ChunkedArray) -> int:
    table = pa.table({str(at): as_text(column) for at, column in enumerate(columns)})
    return len(table.group_by(table.column_names, use_threads=False).aggregate([]))


def _all_differ(column: pa.ChunkedArray) -> bool:
    # The first rows nearly always disprove it, and spare a look at all.
    parts = (column[:_SAMPLE_ROWS], column)
    return len(column) >= LEAST_EVIDENCE and all(_distinct(part) == len(part) for part in parts)


def _follows_from(ratings: pa.ChunkedArray, ids: pa.ChunkedArray, raters: pa.ChunkedArray) -> bool:
    for rows in (slice(_SAMPLE_ROWS), slice(None)):
        if _distinct(ids[rows], ratings[rows]) > (groups := _distinct(ids[rows])):
            return False
    return _distinct(ids, raters) - groups >= LEAST_EVIDENCE and _distinct(ratings) > 1


def _varies(column: pa.ChunkedArray) -> bool:
    """Whether it has several values, which repeat as ids and ratings do."""
    sample = column[:_SAMPLE_ROWS]
    return 1 < _distinct(sample) < max(len(sample), LEAST_EVIDENCE)


def _numbers(column: pa.ChunkedArray) -> np.ndarray:
    return np.asarray(values.numbers(pc.utf8_trim_whitespace(as_text(column))).drop_null())


def _at_most(column: pa.ChunkedArray, largest: float) -> bool:
    for part in (column[: LEAST_EVIDENCE * 10], column):
        numbers = _numbers(part)
        if len(numbers) < max(LEAST_EVIDENCE, len(part) / 2) or np.abs(numbers).max() > largest:
            return False
    return True


def _are_averages(column: pa.ChunkedArray) -> bool:
    return bool((_numbers(column[:_SAMPLE_ROWS]) % 0.5).any())
