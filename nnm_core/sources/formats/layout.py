"""Where the table lies in a text file or a sheet: below any titles, among empty rows."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from nnm_core.errors import InputError
from nnm_core.settings.source import SourceSettings
from nnm_core.sources import values
from nnm_core.sources.columns import check_width, gives_positions, is_unnamed, known_roles
from nnm_core.sources.raw import Raw, distinct_names

SAMPLE_ROWS = 200
_LEAST_ITEMS = 4
_NUMBER = re.compile(r"[+-]?[\d.,]*\d")
_COMMENT = re.compile(r"[#%]+(\s|$)")


@dataclass(frozen=True)
class Layout:
    #: How many rows lie above the header or, without one, above the data.
    titles: int
    #: One for each column; blank where there is no name.
    labels: list[str]

    @property
    def named(self) -> bool:
        return any(self.labels)

    @property
    def start(self) -> int:
        return self.titles + self.named

    @property
    def names(self) -> list[str]:
        return distinct_names(self.labels)

    def trim(self, raw: Raw, settings: SourceSettings) -> Raw:
        """Without the empty rows and unnamed, empty columns that spreadsheets leave."""
        empty = np.ones(len(raw.rows), bool)
        for column in raw.rows.columns:
            if empty.any():
                empty &= values.blank(column)
        raw = replace(raw.subset(~empty), textual=True, named=self.named)
        if gives_positions(settings) or not len(raw.rows):
            return raw
        unnamed = [name for name, label in zip(self.names, self.labels, strict=True) if not label]
        padding = [name for name in unnamed if values.all_blank(raw.rows[name])]
        return replace(raw, rows=raw.rows.drop_columns(padding))


def _heads_matrix(row: list[str], below: list[list[str]], settings: SourceSettings) -> bool:
    """Whether `row` is a corner, and then the numbers of a matrix's items."""
    corner, *items = row
    is_wide = settings.wide or (settings.wide is None and len(items) >= _LEAST_ITEMS)
    if not is_wide or gives_positions(settings) or _NUMBER.fullmatch(corner):
        return False
    if not (below and all(own[0] for own in below) and all(items)) or len(set(items)) < len(items):
        return False
    has_gaps = all(map(str.isdecimal, items)) and not all(map(all, below))
    return not corner or has_gaps or all(_NUMBER.fullmatch(own[0]) for own in below)


def find_layout(rows: list[list[str]], file: str, settings: SourceSettings) -> Layout:
    """Judge by the first rows, of which at least one is not empty."""
    rows = [[cell.strip() for cell in row] for row in rows]
    numeric = [any(map(_NUMBER.fullmatch, row)) for row in rows]
    filled = [0 if row and _COMMENT.match(row[0]) else sum(map(bool, row)) for row in rows]
    data = [row for at, row in enumerate(rows) if numeric[at] and filled[at] > 1]
    widths = Counter(map(len, data or filter(any, rows)))
    width = max(widths, key=lambda width: (widths[width], width))
    check_width(width, file)
    full = [at for at, count in enumerate(filled) if count >= min(3, max(filled))]
    first = full[0]

    header = None
    if settings.header is not False:
        # A header further down, below several rows of data, starts a second file's rows.
        whole = [at for at in full if numeric[at] and len(rows[at]) == width]
        limit = whole[2] if len(whole) > 2 else len(rows)
        signs = [known_roles(rows[at], settings) if filled[at] else 0 for at in range(limit)]
        if max(signs) >= 2:
            header = max(range(limit), key=lambda at: (signs[at], len(rows[at]) == width, at))
        elif (
            settings.header
            or not numeric[first]
            or known_roles(rows[first][:1], settings)
            or _heads_matrix(rows[first], [rows[at] for at in full[1:]], settings)
        ):
            header = first
        elif is_unnamed(rows[first] if rows[first][0] else rows[first][1:]):
            raise InputError(
                f"{file}: the first row may be numbered column names, or a rating. "
                "Give --header or --no-header."
            )
    if header is None:
        # A short row with a number in it is a damaged rating, not a title.
        titles = next((at for at in range(first) if numeric[at] and filled[at]), first)
        return Layout(titles, [""] * width)
    labels = rows[header]
    below = [row for row in rows[header + 1 :] if any(row)]
    if 2 * sum(any(row[len(labels) :]) for row in below) > len(below):
        raise InputError(
            f"{file}: the header names {len(labels)} columns, but most rows have {width} fields. "
            "Name every column, and quote values that hold the delimiter, such as 3,5."
        )
    while len(labels) > width and not labels[-1]:
        labels.pop()
    return Layout(header, labels + [""] * (width - len(labels)) if below else labels)
