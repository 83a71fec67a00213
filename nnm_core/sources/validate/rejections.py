"""The rows that are set aside, and why."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnm_core import arrays
from nnm_core.errors import InputError
from nnm_core.ratings import Ints, Mask
from nnm_core.sources import values
from nnm_core.sources.raw import REJECTED, Raw, filtered
from nnm_core.spelling import as_text


class Rejections:
    """A row is set aside for the first reason that applies to it."""

    def __init__(self, raw: Raw) -> None:
        self.raw, self.notes = raw, list(raw.notes)
        self.kept: Mask = arrays.zeros(len(raw.rows), np.bool_)
        self.kept[:] = True
        self._codes = arrays.zeros(len(raw.rows), np.int8)
        self._advice: dict[str, str] = {}

    def add(self, faulty: Mask | Ints, reason: str, advice: str = "mend the source") -> None:
        rows = np.flatnonzero(faulty) if faulty.dtype == bool else faulty
        if len(rows := rows[self.kept[rows]]):
            self._advice[reason] = advice
            self._codes[rows], self.kept[rows] = list(self._advice).index(reason), False

    def compact(self, position: int, column: pa.Array) -> None:
        """Hold one of the source's columns in a form that says the same in less memory."""
        rows = self.raw.rows.set_column(position, self.raw.rows.column_names[position], column)
        self.raw = replace(self.raw, rows=rows)
        pa.default_memory_pool().release_unused()

    def check_readable(self, most: float) -> None:
        """Stop if more than the share `most` has been set aside so far."""
        total, broken = self.raw.size, self.raw.broken
        count = total - np.count_nonzero(self.kept)
        if count <= most * total and count < total:
            return
        counts = np.bincount(self._codes[~self.kept], minlength=1)
        if counts.max() >= len(broken):
            row = int(np.argmax(~self.kept & (self._codes == counts.argmax())))
            (first,) = self._describe(np.arange(len(self.kept)) == row).to_pylist()
            place = self.raw.place(row)
        else:
            (first,) = broken[:1].to_pylist()
            place = f"{first['file']}, line {first['line']}"
        advice = self._advice.get(first["reason"], "mend the source")
        if count < total:
            advice += f", or raise --max-unreadable (now {most:g}) to set such rows aside"
        raise InputError(
            f"{count:,} of {total:,} rows ({count / total:.1%}) are unreadable. "
            f"{place}: {first['reason']}: {first['text'][:200]!r}. Please {advice}."
        )

    def table(self) -> pa.Table:
        """Every row that was set aside, in source order."""
        if self.kept.all():
            return self.raw.broken
        table = pa.concat_tables([self.raw.broken, self._describe(~self.kept)])
        files = pc.index_in(table["file"], pa.array([part.file for part in self.raw.parts]))
        return table.take(np.lexsort((np.asarray(table["line"]), np.asarray(files))))

    def _describe(self, faulty: Mask) -> pa.Table:
        parts, lines = self.raw.locate(np.flatnonzero(faulty))
        cells = [as_text(values.plain(own)) for own in filtered(self.raw.rows, faulty).columns]
        files = pa.array([part.file for part in self.raw.parts]).take(parts)
        delimiters = pa.array([part.delimiter for part in self.raw.parts]).take(parts)
        texts = pc.binary_join_element_wise(*cells, delimiters, null_handling="replace")
        reasons = pa.array(list(self._advice)).take(self._codes[faulty])
        return pa.table([files, lines, texts, reasons], schema=REJECTED)
