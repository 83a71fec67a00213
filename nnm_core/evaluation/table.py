"""The table of metrics that the check and the evaluation both give."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from nnm_core.evaluation.trial import Trial, gain

COLUMNS = {
    **dict.fromkeys(("method", "model", "protocol"), "str"),
    **dict.fromkeys(("rmse", "mae", "precision", "recall", "f1", "ndcg"), "float64"),
    "changed": "int64",
    **dict.fromkeys(("seconds", "gain", "gain_low", "gain_high"), "float64"),
    "verdict": "str",
    "unseen": "float64",
    "engine": "str",
}


def pooled(raw: Sequence[Trial], cleaned: Sequence[Trial]) -> dict[str, Any]:
    """One model's metrics over all folds, and its gain against the `raw` trials."""
    before, after = Trial.pooled(raw), Trial.pooled(cleaned)
    precision, recall = after.measures["precision"], after.measures["recall"]
    row = {name: after.value(name) for name in after.sums} | after.measures
    row["f1"] = 2 * precision * recall / (precision + recall or 1)
    columns = row | gain(before, after).columns() | {"engine": after.engine}
    if after.returning_sums:
        columns |= {f"returning_{name}": after.returning.value(name) for name in after.sums}
        columns |= gain(before.returning, after.returning).columns("returning_")
    return columns


def over_all_folds(metrics: pd.DataFrame) -> pd.DataFrame:
    return metrics[metrics["fold"].isna()].drop(columns="fold")


def to_table(rows: Sequence[dict[str, Any]]) -> pd.DataFrame:
    """The standard columns, followed by any others that the rows have."""
    columns = dict.fromkeys([*COLUMNS, *(name for row in rows for name in row)])
    return pd.DataFrame(rows, columns=list(columns)).astype(COLUMNS)


def readable(
    metrics: pd.DataFrame, measures: Sequence[str] = ("rmse", "mae")
) -> list[dict[str, str]]:
    """The rows as text for people, model by model."""
    rows = []
    for _, of_model in metrics.groupby("model", sort=False):
        for row in of_model.to_dict("records"):
            text = {"model": row["model"], "method": row["method"]}
            text |= {name.upper(): f"{row[name]:.4f}" for name in measures}
            text |= {
                "changed": f"{row['changed']:,}",
                "gain": "",
                "95% interval": "",
                "verdict": "",
            }
            if row["method"] != "none":
                text |= {"gain": f"{row['gain']:+.2f}%", "verdict": row["verdict"]}
                if not np.isnan(row["gain_low"]):
                    text["95% interval"] = f"{row['gain_low']:+.2f} to {row['gain_high']:+.2f}"
            rows.append(text)
    return rows
