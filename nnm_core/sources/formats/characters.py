"""A file of characters: decode it, and hand its lines to the reader for JSON or delimited text."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import chardet

from nnm_core import machine, runtime
from nnm_core.errors import InputError
from nnm_core.settings.source import SourceSettings
from nnm_core.sources import limits
from nnm_core.sources.formats import json_lines, text
from nnm_core.sources.raw import Raw, progress

_ENCODINGS = ["ascii", "cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-16le", "utf-16be", "utf-32"]
_BLOCK_CHARACTERS = 2**20
_PROGRESS_BYTES = 50 * 2**20
_OTHER_MEMORY = 50 * 10**6
_MATRIX_MARKET = re.compile(
    r"%%MatrixMarket\s+matrix\s+coordinate\s+(integer|real|double)\s+general\s(\s*%.*+)*"
    r"\s*\d+\s+\d+\s+(?P<entries>\d{1,15})\s*?(\n|$)",
    re.IGNORECASE,
)
# The first line may be a comment, or cut short.
_JSON_LINES = re.compile(r'\s*(\{\s*["}]|[^\n[]{0,1000}\n\{".*\}\s*$)', re.MULTILINE)


def encoding_of(path: Path, file: str, settings: SourceSettings) -> str:
    whole, limit = path.stat().st_size + 1, runtime.current().memory_limit
    # chardet holds the file, and a copy.
    if limit and not settings.encoding and (least := 2 * whole + _OTHER_MEMORY) > limit:
        raise InputError(
            f"Finding the encoding of {file} takes more memory than the limit allows. Give "
            f"--encoding, such as utf-8, or --memory-limit {machine.rounded_up(least)}."
        )
    encoding = (
        settings.encoding
        or chardet.detect(path.read_bytes(), max_bytes=whole, include_encodings=_ENCODINGS)[
            "encoding"
        ]
    )
    if not encoding:
        raise InputError(f"{file} is in no format that nnm reads. For text, give --encoding.")
    return encoding


def read_characters(path: Path, file: str, settings: SourceSettings) -> Raw:
    size, encoding = path.stat().st_size, encoding_of(path, file, settings)
    blocks = _blocks(path, encoding, file, size)
    head = next(blocks, "").lstrip("\ufeff")
    if not head.strip():
        return Raw.empty()
    if re.match(r"\s*<(!doctype|html|\?xml)", head, re.IGNORECASE):
        raise InputError(f"{file} is a web page or XML, not a table of ratings.")
    if head.lower().startswith("%%matrixmarket"):
        raw = _read_matrix_market(head, blocks, file, settings)
    elif _JSON_LINES.match(head):
        raw = json_lines.read_json_lines(chain([head], blocks), file)
    elif re.match(r"\s*\[\s*\{", head):
        raw = json_lines.read_json_array(chain([head], blocks), file)
    else:
        raw = text.read_text(head, blocks, file, settings)
    if encoding == "Windows-1252":
        return raw.noting("Text was read as Windows-1252. If names look wrong, give --encoding.")
    return raw


def _read_matrix_market(head: str, rest: Iterator[str], file: str, settings: SourceSettings) -> Raw:
    if not (preamble := _MATRIX_MARKET.match(head)):
        raise InputError(
            f"{file} is not the kind of Matrix Market file that holds ratings: a general "
            "coordinate matrix of integers or reals."
        )
    plain = settings.model_copy(update={"header": False, "delimiter": " "})
    body = head[preamble.end() :].replace("\t", " ")
    blocks = (block.replace("\t", " ") for block in rest)
    raw = (
        text.read_text(body, blocks, file, plain, preamble[0].count("\n"))
        if body.strip()
        else Raw.empty()
    )
    if raw.size != int(preamble["entries"]):
        raise InputError(f"{file} declares {preamble['entries']} entries, but has {raw.size:,}.")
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
