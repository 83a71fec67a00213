"""What `nnm.clean` returns."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from nnm_core.errors import InputError
from nnm_core.evaluation.table import readable
from nnm_core.pipeline import tables
from nnm_core.pipeline.cleaned import Cleaned
from nnm_core.settings.base import hint
from nnm_core.sources import Table
from nnm_core.summary import Summary


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    #: The accepted rows: the source's columns, order and index, with the ratings corrected.
    ratings: pd.DataFrame
    #: One row for each rating that differs from the source, under that row's label in the index.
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
    _arrow: dict[str, pa.Table]

    @classmethod
    def of(cls, cleaned: Cleaned) -> Self:
        pieces, table = list(tables.pieces(cleaned)), cleaned.table
        arrow = {
            name: pa.Table.from_batches(map(batch, pieces))
            for name, batch in tables.STREAMED.items()
        }
        ratings, found = table.to_frame(), cleaned.findings.changes
        changes = _changes(arrow["changes"], ratings.iloc[found.rows], table)
        values = ratings[table.rating_label].to_numpy(copy=True)
        values[found.rows] = found.corrected
        ratings[table.rating_label] = values
        if cleaned.summary.counts.removed:
            ratings = ratings[~np.isnan(values)]
        score, expected = (
            pd.Series(arrow["scores"][name].to_numpy(), ratings.index, name=name, copy=True)
            for name in ("score", "expected")
        )
        return cls(
            ratings=ratings,
            changes=changes,
            scores=score,
            expected=expected,
            rejected=table.rejected.to_pandas(),
            metrics=cleaned.check.metrics,
            summary=cleaned.summary,
            _arrow=arrow | {"rejected": table.rejected},
        )

    def to_arrow(
        self, name: Literal["ratings", "changes", "scores", "rejected"] = "ratings"
    ) -> pa.Table:
        """A table with the columns and types of a run's parquet file of that name."""
        if name not in self._arrow:
            raise InputError(f"There is no table {name!r}. {hint(name, self._arrow)}")
        return self._arrow[name]

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The cleaned ratings, for `pa.table(result)`, `pl.DataFrame(result)` and the like."""
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        rows = readable(self.metrics)
        table = ["", pd.DataFrame(rows).to_string(index=False)] if rows else []
        return "\n".join(self.summary.lines(self.metrics) + table)

    def _repr_html_(self) -> str:
        from nnm_core.report.notebook import fragment

        return fragment(self.summary, self.metrics, self.changes.reset_index(drop=True))


def _changes(changes: pa.Table, source: pd.DataFrame, table: Table) -> pd.DataFrame:
    """With the index and the other columns as the frame has them. `source` is its changed rows."""
    others = tables.other_columns(table)
    frame = changes.drop_columns(list(others)).to_pandas()
    for name, position in others.items():
        frame[name] = source.iloc[:, position].reset_index(drop=True)
    # pandas refuses to group or merge by a name that is both a column's and the index's.
    names = [None if name in frame.columns else name for name in source.index.names]
    return frame.set_axis(source.index.set_names(names))
