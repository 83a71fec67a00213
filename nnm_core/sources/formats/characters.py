"""A file of characters: decode it, and hand its lines to the reader for JSON or delimited text."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import chardet

from nnm_core.errors import InputError
from nnm_core.settings.source import SourceSettings
from nnm_core.sources import limits
from nnm_core.sources.formats import json_lines, text
from nnm_core.sources.raw import Raw, progress

_ENCODINGS = ["ascii", "cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-16le", "utf-16be", "utf-32"]
_BLOCK_CHARACTERS = 2**20
_PROGRESS_BYTES = 50 * 2**20
# The first line may be a comment, or cut short.
_JSON_LINES = re.compile(r'\s*(\{\s*["}]|[^\n[]{0,1000}\n\{".*\}\s*$)', re.MULTILINE)


def read_characters(path: Path, file: str, settings: SourceSettings) -> Raw:
    size = path.stat().st_size
    encoding = (
        settings.encoding
        or chardet.detect(path.read_bytes(), max_bytes=size + 1, include_encodings=_ENCODINGS)[
            "encoding"
        ]
    )
    if not encoding:
        raise InputError(f"{file} is in no format that nnm reads. For text, give --encoding.")
    blocks = _blocks(path, encoding, file, size)
    head = next(blocks, "").lstrip("\ufeff")
    if not head.strip():
        return Raw.empty()
    if re.match(r"\s*<(!doctype|html|\?xml)", head, re.IGNORECASE):
        raise InputError(f"{file} is a web page or XML, not a table of ratings.")
    if _JSON_LINES.match(head):
        raw = json_lines.read_json_lines(chain([head], blocks), file)
    elif re.match(r"\s*\[\s*\{", head):
        raw = json_lines.read_json_array(chain([head], blocks), file)
    else:
        raw = text.read_text(head, blocks, file, settings)
    if encoding == "Windows-1252":
        return raw.noting("Text was read as Windows-1252. If names look wrong, give --encoding.")
    return raw


def _blocks(path: Path, encoding: str, file: str, size: int) -> Iterator[str]:
    """Runs of whole lines."""
    with (
        path.open(encoding=encoding, newline="") as stream,
        progress(f"Reading {file}", size, size > _PROGRESS_BYTES) as advance,
    ):
        while block := stream.read(_BLOCK_CHARACTERS):
            rest = stream.readline(limits.LINE_BYTES)
            if len(rest) == limits.LINE_BYTES:
                raise text.long_line(file)
            # Files that were joined end to end have a byte-order mark in the middle.
            yield (block + rest).replace("\n\ufeff", "\n")
            advance(len(block) + len(rest))
