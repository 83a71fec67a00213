"""What `nnm.clean` returns."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from nnm_core.evaluation.table import readable
from nnm_core.pipeline import tables
from nnm_core.pipeline.cleaned import Cleaned
from nnm_core.summary import Summary


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    #: The accepted rows: the source's columns, order and index, with the ratings corrected.
    ratings: pd.DataFrame
    #: One row for each rating that differs from the source.
    changes: pd.DataFrame
    #: Beside `ratings`: higher means more likely noise.
    scores: pd.Series
    #: Beside `ratings`: the value that the method expected, where it examined the rating.
    expected: pd.Series
    #: The rows that were set aside, each with a reason.
    rejected: pd.DataFrame
    #: The check: one row for each model, trained on raw and on cleaned ratings.
    metrics: pd.DataFrame
    #: Counts, scale and verdict.
    summary: Summary

    @classmethod
    def of(cls, cleaned: Cleaned) -> Self:
        pieces, table, changes = (
            list(tables.pieces(cleaned)),
            cleaned.table,
            cleaned.findings.changes,
        )
        ratings = table.to_frame()
        values = ratings[table.rating_label].to_numpy(copy=True)
        values[changes.rows] = changes.corrected
        ratings[table.rating_label] = values
        if cleaned.summary.counts.removed:
            ratings = ratings[~np.isnan(values)]
        scores = pa.Table.from_batches(piece.scores() for piece in pieces)
        return cls(
            ratings=ratings,
            changes=pa.Table.from_batches(piece.changes() for piece in pieces).to_pandas(),
            scores=pd.Series(scores["score"].to_numpy(), ratings.index, name="score"),
            expected=pd.Series(scores["expected"].to_numpy(), ratings.index, name="expected"),
            rejected=table.rejected.to_pandas(),
            metrics=cleaned.check.metrics,
            summary=cleaned.summary,
        )

    def __repr__(self) -> str:
        rows = readable(self.metrics)
        table = ["", pd.DataFrame(rows).to_string(index=False)] if rows else []
        return "\n".join(self.summary.lines(self.metrics) + table)

    def _repr_html_(self) -> str:
        from nnm_core.report.notebook import fragment

        return fragment(self.summary, self.metrics, self.changes)
