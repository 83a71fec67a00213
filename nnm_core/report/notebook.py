"""A result as a notebook shows it."""

import pandas as pd

from nnm_core.evaluation.table import readable
from nnm_core.report.page import TextTable
from nnm_core.report.rendering import figure, render
from nnm_core.report.run_tables import headline, pair
from nnm_core.summary import Summary

_MOST_CHANGES = 5


def fragment(summary: Summary, metrics: pd.DataFrame, changes: pd.DataFrame) -> str:
    tables = []
    if checked := readable(metrics):
        tables.append(
            TextTable(list(checked[0]), [list(row.values()) for row in checked], "The check")
        )
    if len(changes):
        # A removal has no size, and sorts after every move.
        sizes = (changes["corrected"] - changes["original"]).abs().fillna(0)
        rows = [
            [
                *pair(row),
                *(figure(row[name], ".4g") for name in ("original", "corrected")),
                row["reason"],
            ]
            for row in changes.loc[sizes.nlargest(_MOST_CHANGES).index].to_dict("records")
        ]
        columns = ["user", "item", "original", "corrected", "reason"]
        tables.append(TextTable(columns, rows, "The largest changes", names=2))
    lead, figures = summary.verdict_sentence(metrics), headline(summary.counts)
    return str(render("notebook.html", summary=summary, lead=lead, figures=figures, tables=tables))
