"""Rows as a reader found them, and where each came from."""

import mmap
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from nnm_core import arrays, runtime
from nnm_core.errors import InputError
from nnm_core.ratings import Ints, Mask
from nnm_core.settings.source import SourceSettings
from nnm_core.sources.columns import Positions, candidates, find_columns
from nnm_core.spelling import as_text

REJECTED = pa.schema(
    {"file": pa.string(), "line": pa.int64(), "text": pa.string(), "reason": pa.string()}
)
BATCH_ROWS = 2**19
SPILL_BYTES = 32 * 2**20


@dataclass(frozen=True)
class Part:
    """A run of rows from one file."""

    file: str
    size: int
    #: The line of each given row. Asked only about faults, so it may be slow.
    lines: Callable[[Ints], Ints] = lambda rows: rows + 1
    unit: str = "row"
    delimiter: str = ","


@dataclass(frozen=True)
class Raw:
    rows: pa.Table
    parts: Sequence[Part]
    #: Every column is text whose type is still to be found.
    textual: bool = False
    #: The source names its columns.
    named: bool = True
    #: Lines that could not be split into fields.
    broken: pa.Table = field(default_factory=REJECTED.empty_table)
    notes: Sequence[str] = ()
    #: The last columns, which come from the names of folders.
    partitions: Sequence[str] = ()

    def locate(self, rows: Ints) -> tuple[Ints, Ints]:
        """The part and the line of each of the ascending `rows`."""
        starts = np.cumsum([0, *(part.size for part in self.parts)])
        parts = np.searchsorted(starts, rows, side="right") - 1
        lines = np.empty(len(rows), np.int64)
        for index in np.unique(parts):
            own = slice(*np.searchsorted(parts, [index, index + 1]))
            lines[own] = self.parts[index].lines(rows[own] - starts[index])
        return parts, lines

    def place(self, row: int) -> str:
        (index,), (line,) = self.locate(np.array([row]))
        return f"{self.parts[index].file}, {self.parts[index].unit} {line}"

    @classmethod
    def empty(cls) -> Self:
        return cls(pa.table({}), [])

    @property
    def size(self) -> int:
        return len(self.rows) + len(self.broken)

    @property
    def labels(self) -> Sequence[object]:
        """Those of the source's own columns."""
        width = self.rows.num_columns - len(self.partitions)
        return self.rows.column_names[:width] if self.named else range(width)

    def find_columns(self, settings: SourceSettings) -> Positions:
        """A folder's name fills only a role for which the files have no column."""
        names, own = self.rows.column_names, settings
        if settings.time_column in self.partitions:
            own = settings.model_copy(update={"time_column": "none"})
        try:
            at = find_columns(self.labels, own)
        except InputError:
            if not (self.partitions and self.named):
                raise
            return find_columns(names, settings)
        if own is not settings:
            return at._replace(time=names.index(settings.time_column))
        dates = candidates("time", self.partitions)
        if at.time is None and settings.time_column is None and dates:
            return at._replace(time=len(self.labels) + dates[0])
        return at

    def subset(self, wanted: Mask) -> Self:
        """Some rows of a source that has one part."""
        if wanted.all():
            return self
        (part,) = self.parts
        lines = part.lines
        part = replace(part, size=wanted.sum(), lines=lambda at: lines(np.flatnonzero(wanted)[at]))
        return replace(self, rows=filtered(self.rows, wanted), parts=[part])

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=[*notes, *self.notes])


def broken_lines(file: str, lines: Sequence[int], texts: Sequence[str], why: list[str]) -> pa.Table:
    return pa.table([[file] * len(lines), lines, texts, why], schema=REJECTED)


def collect(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> pa.Table:
    """Hold batches in memory or, under a memory limit, in a mapped file with no name."""
    now, batches = runtime.current(), iter(batches)
    first, size = [], 0
    for batch in batches:
        first.append(batch)
        if (size := size + batch.get_total_buffer_size()) > SPILL_BYTES and arrays.spills(size):
            break
    else:
        return pa.Table.from_batches(first, schema)
    with tempfile.TemporaryFile(dir=now.scratch) as file:
        with pa.ipc.new_stream(file, schema) as writer:
            for batch in chain(first, batches):
                writer.write_batch(batch)
        file.flush()
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return pa.ipc.open_stream(pa.py_buffer(mapped)).read_all()


def stack(tables: list[pa.Table], textual: bool = False) -> pa.Table:
    """One table below the other. A column whose types cannot be reconciled becomes text."""
    fields: dict[str, list[pa.Schema]] = {}
    for table in tables:
        for column in table.schema:
            fields.setdefault(column.name, []).append(pa.schema([column]))
    texts = set(fields) if textual else set()
    for name, schemas in fields.items():
        try:
            pa.unify_schemas(schemas, promote_options="permissive")
        except pa.ArrowException:
            texts.add(name)
    alike = [
        pa.table({n: as_text(table[n]) if n in texts else table[n] for n in table.column_names})
        for table in tables
    ]
    return pa.concat_tables(alike, promote_options="permissive")


def filtered(table: pa.Table, wanted: Mask) -> pa.Table:
    if wanted.all() or not table.num_columns:
        return table
    batches = table.to_batches(BATCH_ROWS)
    masks = np.split(wanted, np.cumsum([len(batch) for batch in batches], dtype=np.int64))
    kept = (batch.filter(mask) for batch, mask in zip(batches, masks, strict=False))
    return collect(kept, table.schema)


class TemporaryFile:
    """A path in the scratch folder. What is written there goes when this object does."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="nnm-", dir=runtime.current().scratch), "copy")
        weakref.finalize(self, shutil.rmtree, self.path.parent, ignore_errors=True)


def distinct_names(labels: Iterable[object]) -> list[str]:
    """A name for each column, where some labels are blank, repeated or not text."""
    names: dict[str, None] = {}
    for position, label in enumerate(labels, 1):
        name = printable(str(label)) or f"column{position}"
        while name in names:
            name += f"_{position}"
        names[name] = None
    return list(names)


def printable(name: str) -> str:
    """File names may hold bytes that are not text."""
    return name.encode(errors="backslashreplace").decode()


def progress(label: str, total: int, long: bool) -> AbstractContextManager[Callable[[int], object]]:
    return runtime.progress(label, total) if long else nullcontext(lambda done: None)
