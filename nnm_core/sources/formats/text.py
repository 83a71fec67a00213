"""Delimited text. Every field is read as text, so that nothing is guessed from the first rows."""

import csv
import io
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from nnm_core import runtime
from nnm_core.errors import InputError
from nnm_core.ratings import Ints, Mask
from nnm_core.settings.source import SourceSettings
from nnm_core.sources import limits, values
from nnm_core.sources.formats.dialect import Dialect, find_dialect
from nnm_core.sources.formats.layout import SAMPLE_ROWS, Layout, find_layout
from nnm_core.sources.raw import Part, Raw, TemporaryFile, broken_lines, collect

_LINE_END = r"\r\n|\r|\n"
_SAMPLE_CHARACTERS = csv.field_size_limit()


def long_line(file: str) -> InputError:
    return InputError(
        f"{file} has a line longer than the limit of {limits.LINE_BYTES >> 20} MiB. "
        "If a double quote is never closed, give --no-quotes."
    )


def read_text(
    head: str, rest: Iterable[str], file: str, settings: SourceSettings, above: int = 0
) -> Raw:
    """Read blocks of whole lines, by way of a UTF-8 copy. The file has `above` lines before."""
    dialect = find_dialect(head, settings)
    head = dialect.prepare(head)
    layout, skipped = _find_start(head, dialect, file, settings)
    quoted = False
    with (copy := TemporaryFile()).path.open("w", encoding="utf-8", newline="") as stream:
        for block in chain([head[len("".join(skipped)) :]], map(dialect.prepare, rest)):
            quoted = quoted or (dialect.quotes and '"' in block)
            stream.write(block)
    if not copy.path.stat().st_size:
        return Raw.empty()
    rows, invalid = _parse(copy.path, layout, dialect, quoted, file)
    broken = np.array([row.number - 1 for row in invalid], np.int64)
    texts = pa.chunked_array([[row.text for row in invalid]], pa.string())
    # For each record, how many line breaks lie inside the quoted fields above it.
    extra = np.zeros(len(rows) + len(broken) + 1, np.int64)

    def lines(records: Ints) -> Ints:
        return above + len(skipped) + 1 + records + extra[records]

    def row_lines(at: Ints) -> Ints:
        return lines(at + np.searchsorted(broken - np.arange(len(broken)), at, side="right"))

    if quoted:
        breaks, swallowing = _inner_lines(rows, broken, texts, dialect)
        np.cumsum(breaks, out=extra[1:])
        if swallowing.any() and settings.quotes is None:
            raise InputError(
                f"{file}, line {lines(np.flatnonzero(swallowing))[0]}: a double quote opens a "
                "field that takes in the rows below it. Give --no-quotes if quotes are ordinary "
                "characters here, or --quotes if the field is meant."
            )
    unsplit = _unsplit(invalid, lines(broken), dialect, file)
    titles = sum(bool(line.strip()) for line in skipped) - layout.named
    notes = [f"Skipped {titles} line(s) above the table in {file}."] if titles > 0 else []
    part = Part(file, len(rows), row_lines, "line", dialect.delimiter)
    return layout.trim(Raw(rows, [part], broken=unsplit, notes=notes), settings)


def _find_start(
    head: str, dialect: Dialect, file: str, settings: SourceSettings
) -> tuple[Layout, list[str]]:
    """The layout, and the lines above the data."""
    lines = list(io.StringIO(head[:_SAMPLE_CHARACTERS], newline=""))
    reader = csv.reader(
        lines,
        delimiter=dialect.separator,
        quoting=csv.QUOTE_MINIMAL if dialect.quotes else csv.QUOTE_NONE,
        escapechar=dialect.escape,
    )
    sample = [(row, reader.line_num) for row in islice(reader, SAMPLE_ROWS)]
    if not any(cell.strip() for row, _ in sample for cell in row):
        raise InputError(f"{file} has nothing in its first {len(sample)} lines.")
    layout = find_layout([row for row, _ in sample], file, settings)
    return layout, lines[: sample[layout.start - 1][1] if layout.start else 0]


def _parse(
    path: Path, layout: Layout, dialect: Dialect, quoted: bool, file: str
) -> tuple[pa.Table, list[arrow_csv.InvalidRow]]:
    threads = runtime.current().threads > 1
    reading = arrow_csv.ReadOptions(
        column_names=layout.names, use_threads=threads, block_size=limits.LINE_BYTES
    )
    parsing = arrow_csv.ParseOptions(
        delimiter=dialect.separator,
        quote_char=quoted and '"',
        escape_char=dialect.escape or False,
        newlines_in_values=quoted,
        ignore_empty_lines=False,
    )
    as_text = arrow_csv.ConvertOptions(
        column_types=dict.fromkeys(layout.names, pa.string()), check_utf8=False
    )
    with suppress(pa.ArrowInvalid), arrow_csv.open_csv(path, reading, parsing, as_text) as reader:
        return collect(reader, reader.schema), []

    invalid: list[arrow_csv.InvalidRow] = []

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        invalid.append(row)
        return "skip" if len(invalid) <= limits.BROKEN_LINES else "error"

    # Only the serial reader numbers invalid rows. It also keeps the handler off Arrow's threads,
    # which abort the process if they still hold a Python object when the interpreter exits.
    reading.use_threads, parsing.invalid_row_handler = False, set_aside
    try:
        rows = arrow_csv.read_csv(path, reading, parsing, as_text)
        return collect(rows.to_batches(), rows.schema), invalid
    except pa.ArrowInvalid:
        if len(invalid) <= limits.BROKEN_LINES:
            raise long_line(file) from None
        raise InputError(
            f"{file}: more than {limits.BROKEN_LINES:,} lines do not have {len(layout.labels)} "
            f"fields, first {invalid[0].text[:200]!r}. Check --delimiter."
        ) from None


def _unsplit(
    invalid: list[arrow_csv.InvalidRow], lines: Ints, dialect: Dialect, file: str
) -> pa.Table:
    """The lines with too few or too many fields, apart from those with nothing in them."""
    padding = " \t\x1a" + dialect.separator  # Old DOS files end with \x1a.
    filled = np.array([bool(row.text.strip(padding)) for row in invalid], bool)
    texts = [row.text.replace(dialect.separator, dialect.delimiter) for row in invalid]
    why = [f"expected {row.expected_columns} fields, found {row.actual_columns}" for row in invalid]
    return broken_lines(file, lines.tolist(), texts, why).filter(filled)


def _inner_lines(
    rows: pa.Table, broken: Ints, texts: pa.ChunkedArray, dialect: Dialect
) -> tuple[Ints, Mask]:
    """For each record, the line breaks inside it, and whether rows seem to follow them."""
    breaks = np.zeros(len(rows) + len(broken), np.int64)
    swallowing = np.zeros(len(breaks), bool)
    whole = np.delete(np.arange(len(breaks)), broken)
    for records, column in [(broken, texts), *((whole, column) for column in rows.columns)]:
        stored = (chunk.buffers()[2].to_pybytes() for chunk in column.chunks if len(chunk))
        if any(b"\n" in block or b"\r" in block for block in stored):  # Spares a slow search.
            breaks[records] += np.asarray(pc.count_substring_regex(column, _LINE_END))
            swallowing[records] |= _holds_rows(column, dialect, rows.num_columns)
    return breaks, swallowing


def _holds_rows(column: pa.ChunkedArray, dialect: Dialect, width: int) -> Mask:
    """The fields with a later line that has a number between delimiters, and enough of them."""
    mark = re.escape(dialect.separator) if dialect.separator.isprintable() else dialect.separator
    wide = rf"[\r\n]([^\r\n{mark}]*{mark}){{{width - 1}}}"
    numeric = rf"[\r\n][^\r\n]*{mark}\d+(\.\d+)?({mark}|[\r\n]|$)"
    return values.matching(column, wide) & values.matching(column, numeric)
