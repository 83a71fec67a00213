"""Spreadsheets. Cells are read as text, like the fields of a CSV file."""

import re
import zipfile
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from nnm_core.errors import InputError
from nnm_core.settings.base import hint
from nnm_core.settings.source import SourceSettings
from nnm_core.sources import limits
from nnm_core.sources.columns import check_width
from nnm_core.sources.formats.layout import SAMPLE_ROWS, find_layout
from nnm_core.sources.formats.matrix import as_long
from nnm_core.sources.raw import Part, Raw

# A spreadsheet keeps 15 digits of a number.
_EXACT = 1e15


def read_workbook(path: Path, file: str, settings: SourceSettings) -> Raw:
    _check_extent(path, file)
    try:
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            names = [s.name for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
            if settings.sheet is not None and settings.sheet not in names:
                raise InputError(
                    f"{file} has no sheet {settings.sheet!r}. {hint(settings.sheet, names)}"
                )
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    skip_empty_area=False
                )
                for name in ([settings.sheet] if settings.sheet else names)
            }
    except CalamineError as error:
        raise InputError(f"{file} cannot be read as a workbook: {error}.") from None
    texts = {name: [list(map(_spell, row)) for row in rows] for name, rows in sheets.items()}
    filled = {name: rows for name, rows in texts.items() if any(map(any, rows[:SAMPLE_ROWS]))}
    if len(filled) == 1:
        return _read_sheet(filled.popitem()[1], file, settings)
    rated = {}
    for name, rows in filled.items():
        with suppress(InputError):
            raw = as_long(_read_sheet(rows, file, settings), settings)
            raw.find_columns(settings)
            rated[name] = raw
    if len(rated) != 1:
        raise InputError(
            f"{file} has {len(rated) or 'no'} sheets with ratings. Choose one with --sheet: "
            f"{', '.join(map(repr, rated or names))}."
        )
    ((name, raw),) = rated.items()
    return raw.noting(f"Read the sheet {name!r} of {file}.")


def _read_sheet(rows: list[list[str]], file: str, settings: SourceSettings) -> Raw:
    check_width(len(rows[0]), file)
    layout = find_layout(rows[:SAMPLE_ROWS], file, settings)
    body = rows[layout.start :]
    columns = [pa.array([row[at] for row in body], pa.string()) for at in range(len(layout.labels))]
    part = Part(file, len(body), lambda at: at + layout.start + 1)
    return layout.trim(Raw(pa.table(columns, layout.names), [part]), settings)


def _spell(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.14E}" if abs(cell) >= _EXACT else f"{cell:.15g}"
    return str(cell)


def _check_extent(path: Path, file: str) -> None:
    """One stray cell in a far corner would make the reader fill memory with empty ones."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:
                extent = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', member.read(4096))
            if extent:
                width = sum((letter - 64) * 26**at for at, letter in enumerate(extent[1][::-1]))
                if width * int(extent[2]) > limits.SHEET_CELLS:
                    raise InputError(
                        f"{file} has a sheet that reaches cell {(extent[1] + extent[2]).decode()}; "
                        f"the limit is {limits.SHEET_CELLS:,} cells. Save the ratings as CSV."
                    )
