"""How the fields of a text file are separated."""

import re
from dataclasses import dataclass

import clevercsv

from nnm_core.settings.source import SourceSettings

# Parsers take one character, so this control character stands in for a longer delimiter.
_STAND_IN = "\x1f"
_MARKS = ",;\t|" + _STAND_IN
_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 60, 20_000
_LEAST_SHARE_OF_LINES = 0.2
_SPACES = re.compile(r'("[^"\r\n]*")|(?<![^\r\n])[ \t]+|[ \t]+(?![^\r\n])|( )[ \t]+')


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quotes: bool
    escape: str | None

    @property
    def separator(self) -> str:
        """The one character that separates fields after `prepare`."""
        return self.delimiter if len(self.delimiter.encode()) == 1 else _STAND_IN

    def prepare(self, block: str) -> str:
        if self.delimiter == " ":  # Any run of spaces is one delimiter.
            edges = block[0] == " " or block[-1] == " "
            if edges or any(run in block for run in ("  ", " \n", " \r", "\n ")):
                return _SPACES.sub(r"\1\2", block)
        return block.replace(self.delimiter, self.separator)


def find_dialect(head: str, settings: SourceSettings) -> Dialect:
    quotes = settings.quotes is not False
    if settings.delimiter:
        return Dialect(_NAMED.get(settings.delimiter, settings.delimiter), quotes, None)
    lines = [line for line in head[:_SAMPLE_CHARACTERS].splitlines() if line.strip()]
    sample = "\n".join(lines[:_SAMPLE_LINES]).replace("::", _STAND_IN).replace("\0", "")
    # A rating has three fields. Spaces are offered last, because review text is full of them.
    rows = sample.split("\n")
    least = _LEAST_SHARE_OF_LINES * len(rows)
    marks = [mark for mark in _MARKS if sum(row.count(mark) > 1 for row in rows) >= least]
    found = clevercsv.Detector().detect(sample, delimiters=marks or [*_MARKS, " "])
    delimiter = (found and found.delimiter) or ","
    escape = "\\" if found and found.escapechar == "\\" and '\\"' in sample else None
    return Dialect(delimiter.replace(_STAND_IN, "::"), quotes, escape)
