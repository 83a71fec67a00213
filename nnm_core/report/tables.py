"""A table of text, and the room that it needs."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import ClassVar, NamedTuple, Self

_NUMBER = re.compile(r"[-+−–]?[\d,.]*(e[-+]\d+)?%?|removed")
# Cells of more characters than these take two places in a stacked row, or may break anywhere.
_WIDE_CELL, _WIDE_HEADER, _LONG_CELL = 7, 9, 20
# In ems.
_LETTER, _PADDING, _LONG_COLUMN, _SENTENCE_COLUMN, _MARGINS = 0.6, 1.0, 9, 15, 1.5
_SENTENCE = 50


class Column(NamedTuple):
    name: str
    #: Its CSS classes.
    style: str
    #: The header of the group that starts here.
    group: str
    width: float


@dataclass(frozen=True)
class TextTable:
    template: ClassVar = "table.html"

    columns: Sequence[str]
    #: Cells are text: format numbers with `rendering.figure`.
    rows: Sequence[Sequence[str]]
    title: str = ""
    #: Headers above the columns, each with the number of columns that it spans.
    groups: Sequence[tuple[str, int]] = ()
    #: Takes the page's full width. Otherwise two tables stand side by side.
    wide: bool = True
    #: How many leading columns hold names, which stay on the left even if they are digits.
    names: int = 1

    @classmethod
    def of_settings(cls, settings: Mapping[str, object]) -> Self:
        """Those that have a value."""
        rows = [
            [name, ", ".join(map(str, value)) if isinstance(value, list) else str(value)]
            for name, value in settings.items()
            if value not in (None, [], {})
        ]
        return cls(["Setting", "Value"], rows, wide=False, names=2)

    @cached_property
    def layout(self) -> list[Column]:
        ends = accumulate(span for _, span in self.groups)
        starts = {end: name for end, (name, _) in zip(ends, self.groups[1:], strict=False)}
        return [self._column(at, starts.get(at, "")) for at in range(len(self.columns))]

    @property
    def width(self) -> int:
        """In ems. With less room, the page stacks each row's values."""
        return math.ceil(sum(column.width for column in self.layout) + _MARGINS)

    def _column(self, at: int, group: str) -> Column:
        name, cells = self.columns[at], [row[at] for row in self.rows]
        longest = max(map(len, cells), default=0)
        longest_word = max(map(len, " ".join([name, *cells]).split()), default=0)
        width, styles = _LETTER * longest_word + _PADDING, ["start"] if group else []
        if at < self.names:
            styles.append("name")
        elif all(map(_NUMBER.fullmatch, cells)):
            styles.append("number")
        if max(longest, longest_word) > _LONG_CELL:
            styles.append("long")
            is_prose = longest > _SENTENCE and len(self.columns) > 2
            width = _SENTENCE_COLUMN if is_prose else _LONG_COLUMN
        elif longest > _WIDE_CELL or len(name) > _WIDE_HEADER:
            styles.append("wide")
        return Column(name, " ".join(styles), group, width)
