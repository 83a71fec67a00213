"""The published tables, made batch by batch so that none needs to be whole in memory."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from nnm_core.methods.classes import NAMES
from nnm_core.pipeline.cleaned import Cleaned
from nnm_core.ratings import Floats, Ints


@dataclass(frozen=True, eq=False)
class Piece:
    """Consecutive accepted rows of the source, from row `start` on."""

    cleaned: Cleaned
    source: pa.RecordBatch
    start: int

    def ratings(self) -> pa.RecordBatch:
        position = self.source.schema.get_field_index(self.cleaned.table.columns.rating)
        field = self.source.schema.field(position)
        return self._published(self.source.set_column(position, field, pa.array(self._values())))

    def scores(self) -> pa.RecordBatch:
        scores = self.cleaned.findings.scores
        part, rows = slice(self.start, self.start + len(self.source)), np.arange(len(self.source))
        if not isinstance(scores.rows, slice):
            part, rows = self._within(scores.rows)
        expected, score = np.full(len(self.source), np.nan), np.zeros(len(self.source))
        expected[rows], score[rows] = scores.expected[part], scores.score[part]
        columns = {"expected": pa.array(expected, from_pandas=True), "score": score}
        return self._published(pa.record_batch({**self._ids(), **columns}))

    def changes(self) -> pa.RecordBatch:
        changes, columns = self.cleaned.findings.changes, self.cleaned.table.columns
        part, rows = self._within(changes.rows)
        unknown, reasons = pa.nulls(len(rows), pa.int64()), changes.reasons[part]
        sentences = pa.array(reasons.categories.tolist(), pa.string())
        return pa.record_batch(
            {
                **{name: ids.take(rows) for name, ids in self._ids().items()},
                "timestamp": self.source[columns.time].take(rows) if columns.time else unknown,
                "original": self.source[columns.rating].take(rows),
                "corrected": pa.array(changes.corrected[part], from_pandas=True),
                "reason": pa.DictionaryArray.from_arrays(reasons.codes.astype("i4"), sentences),
                "sequence": unknown if changes.sequences is None else changes.sequences[part],
            }
        )

    def _ids(self) -> dict[str, pa.Array]:
        columns = self.cleaned.table.columns
        return {"user": self.source[columns.user], "item": self.source[columns.item]}

    def _within(self, rows: Ints) -> tuple[slice, Ints]:
        """Which of the ascending `rows` are in this piece, and where in it."""
        part = slice(*np.searchsorted(rows, (self.start, self.start + len(self.source))))
        return part, rows[part] - self.start

    def _values(self) -> Floats:
        changes = self.cleaned.findings.changes
        part, rows = self._within(changes.rows)
        values: Floats = self.source[self.cleaned.table.columns.rating].to_numpy().copy()
        values[rows] = changes.corrected[part]
        return values

    def _published(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        removes = self.cleaned.summary.counts.removed
        return batch.filter(~np.isnan(self._values())) if removes else batch


def pieces(cleaned: Cleaned) -> Iterator[Piece]:
    start = 0
    for batch in cleaned.table.batches():
        yield Piece(cleaned, batch, start)
        start += len(batch)


def named_classes(profiles: pa.Table) -> pa.Table:
    """Profiles with each class as a word, and null for none."""
    names = pa.array(NAMES).take(profiles["class"])
    return profiles.drop_columns("class").append_column("class", names)
