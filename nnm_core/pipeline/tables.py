"""The published tables, made batch by batch so that none needs to be whole in memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from nnm_core.export.published import exported_as
from nnm_core.methods.classes import NAMES
from nnm_core.pipeline.cleaned import Cleaned
from nnm_core.ratings import Floats, Ints
from nnm_core.sources import Table

_CHANGES = (
    *("user", "item", "timestamp", "original", "corrected"),
    *("reason", "sequence", "expected", "score"),
    "file_row_number",  # DuckDB adds this one when it reads the file.
)
# These write no value that the source does not have.
_KEEP_VALUES = ("none", "omahony")


@dataclass(frozen=True, eq=False)
class Piece:
    """Consecutive accepted rows of the source, from row `start` on."""

    cleaned: Cleaned
    source: pa.RecordBatch
    start: int
    rating_field: pa.Field

    def ratings(self) -> pa.RecordBatch:
        position = self.source.schema.get_field_index(self.rating_field.name)
        values = pa.array(self._values())
        return self._published(self.source.set_column(position, self.rating_field, values))

    def scores(self) -> pa.RecordBatch:
        return self._published(pa.record_batch({**self._ids(), **self._scores}))

    def changes(self) -> pa.RecordBatch:
        changes, columns = self.cleaned.findings.changes, self.cleaned.table.columns
        part, rows = self._within(changes.rows)
        unknown, reasons = pa.nulls(len(rows), pa.int64()), changes.reasons[part]
        steps = changes.sequences
        sentences = pa.array(reasons.categories.tolist(), pa.string())
        return pa.record_batch(
            {
                **{name: ids.take(rows) for name, ids in self._ids().items()},
                "timestamp": self.source[columns.time].take(rows) if columns.time else unknown,
                "original": self.source[columns.rating].take(rows),
                "corrected": pa.array(changes.corrected[part], from_pandas=True),
                "reason": pa.DictionaryArray.from_arrays(reasons.codes.astype("i4"), sentences),
                "sequence": unknown
                if steps is None
                else pa.array(steps[part], mask=steps[part] < 0),
                **{name: column.take(rows) for name, column in self._scores.items()},
                **{
                    name: self.source.column(position).take(rows)
                    for name, position in other_columns(self.cleaned.table).items()
                },
            }
        )

    @cached_property
    def _scores(self) -> dict[str, pa.Array]:
        scores = self.cleaned.findings.scores
        rows: Ints | slice
        part, rows = slice(self.start, self.start + len(self.source)), slice(None)
        if not isinstance(scores.rows, slice):
            part, rows = self._within(scores.rows)
        expected, score = np.full(len(self.source), np.nan), np.zeros(len(self.source))
        expected[rows], score[rows] = scores.expected[part], scores.score[part]
        return {"expected": pa.array(expected, from_pandas=True), "score": pa.array(score)}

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


STREAMED = {"ratings": Piece.ratings, "scores": Piece.scores, "changes": Piece.changes}


def pieces(cleaned: Cleaned) -> Iterator[Piece]:
    start, rating_field = 0, _rating_field(cleaned)
    for batch in cleaned.table.batches():
        yield Piece(cleaned, batch, start, rating_field)
        start += len(batch)


def other_columns(table: Table) -> dict[str, int]:
    """The source's columns that have no role, by their names in `changes`, and their positions."""
    names, roles = table.schema.names, vars(table.columns).values()
    positions = {name: position for position, name in enumerate(names) if name not in roles}
    # Without regard to case, as SQL compares names.
    taken, others = {*_CHANGES, *(name.lower() for name in positions)}, {}
    for name, position in positions.items():
        if name.lower() in _CHANGES:
            while name.lower() in taken:
                name = f"source_{name}"
            taken.add(name.lower())
        others[name] = position
    return others


def _rating_field(cleaned: Cleaned) -> pa.Field:
    """Floats, with the source's own type noted for exports if every correction must fit that.

    The settings and the scale decide, so that the type does not depend on one night's luck.
    """
    name, settings = cleaned.table.columns.rating, cleaned.settings.method_settings()
    scale, field = cleaned.problem.scale, pa.field(name, pa.float64())
    declared = cleaned.table.declared.field(name).type
    on_steps = scale.step and (settings.snaps or settings.method in _KEEP_VALUES)
    if not on_steps or declared == field.type:
        return field
    ends = [scale.minimum, scale.minimum + (scale.step or 0), scale.maximum]
    corrected = pd.unique(cleaned.findings.changes.corrected)
    values = np.append(ends, corrected[~np.isnan(corrected)])
    try:
        fits = np.allclose(pa.array(values).cast(declared).cast(field.type), values, 1e-6, 0)
    except pa.ArrowException:
        fits = False
    return exported_as(field, declared) if fits else field


def profiles(cleaned: Cleaned, side: Literal["user", "item"]) -> pa.Table:
    """With each class as a word, or null for none, and with each id's bias and noise."""
    both = cleaned.problem.profiles
    table = both.users if side == "user" else both.items
    table = table.drop_columns("class").append_column("class", pa.array(NAMES).take(table["class"]))
    return cleaned.watched.profiles(table, side) if cleaned.watched else table
