"""A result as a notebook shows it."""

import pandas as pd

from nnm_core.report import headline, picture
from nnm_core.report.rendering import figure, render
from nnm_core.report.run_tables import ids
from nnm_core.report.tables import TextTable
from nnm_core.summary import Summary

_MOST_CHANGES = 5


def fragment(summary: Summary, metrics: pd.DataFrame, changes: pd.DataFrame) -> str:
    tables = picture.check_tables(metrics) if summary.verdict else []
    moves = changes["corrected"] - changes["original"]
    if len(changes):
        # A removal has no size, and sorts after every move.
        largest = changes.loc[moves.abs().fillna(0).nlargest(_MOST_CHANGES).index]
        rows = [
            [
                *ids(row),
                figure(row["original"], "g"),
                figure(row["corrected"], ".4g"),
                row["reason"],
            ]
            for row in largest.to_dict("records")
        ]
        columns = ["User", "Item", "Rating", "Now", "Reason"]
        tables.append(TextTable(columns, rows, "The largest changes", names=2))
    figures = headline.figures(summary, metrics, int((moves > 0).sum()))
    lead = headline.lead(summary, metrics)
    return str(render("notebook.html", summary=summary, lead=lead, figures=figures, tables=tables))
