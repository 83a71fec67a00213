"""The review file, as CSV or xlsx. No cell can become a formula."""

import csv
import io
import re
from pathlib import Path
from typing import Any

from nnm_core.errors import InputError

MOST_ROWS = 1_000_000
_FORMULA = re.compile(r"[\t\r]|\s*[=+@-]")
_REASON_WIDTH = 70


def require_writable(path: Path, rows: int) -> None:
    if path.suffix.lower() not in (".csv", ".xlsx"):
        raise InputError("--to takes a file that ends in .csv or .xlsx.")
    if not 1 <= rows <= MOST_ROWS:
        raise InputError(f"--top takes a number from 1 to {MOST_ROWS:,}.")
    if path.exists():
        raise InputError(f"{path} exists, and may hold decisions. Choose another --to.")


def write(rows: list[dict[str, Any]], path: Path) -> None:
    cells = [list(rows[0]), *(list(row.values()) for row in rows)]
    content = _csv(cells) if path.suffix.lower() == ".csv" else _xlsx(cells)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        file.write(content)


def _csv(cells: list[list[Any]]) -> bytes:
    text = io.StringIO()
    # Quoted, so that no part of a text starts a cell where the delimiter is taken to be another.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(
        map(as_plain_text, row) for row in cells
    )
    return text.getvalue().encode("utf-8-sig")  # Without the mark, Excel takes it for a code page.


def as_plain_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _xlsx(cells: list[list[Any]]) -> bytes:
    from xlsxwriter import Workbook

    content = io.BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        page, text = book.add_worksheet("review"), book.add_format({"num_format": "@"})
        for row, values in enumerate(cells):
            for column, value in enumerate(values):
                if isinstance(value, str):
                    page.write_string(row, column, value, text)
                elif value is not None:
                    page.write_number(row, column, value)
        reason = cells[0].index("reason")
        page.set_column(0, len(cells[0]) - 1, 12)
        page.set_column(reason, reason, _REASON_WIDTH)
        page.freeze_panes(1, 0)
    return content.getvalue()
