"""The table of metrics that the check and the evaluation both give."""

from collections.abc import Sequence
from statistics import fmean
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
}


def pooled(raw: Sequence[Trial], cleaned: Sequence[Trial]) -> dict[str, Any]:
    """One model's metrics over all folds, and its gain against the `raw` trials."""
    raw_errors, errors = (np.sum([t.errors for t in trials], axis=0) for trials in (raw, cleaned))
    count, squared, absolute = errors.sum(axis=1)
    means = {name: fmean(t.measures[name] for t in cleaned) for name in cleaned[0].measures}
    precision, recall = means["precision"], means["recall"]
    return {
        "rmse": np.sqrt(squared / count),
        "mae": absolute / count,
        "f1": 2 * precision * recall / (precision + recall or 1),
        **means,
        **gain(raw_errors, errors)._asdict(),
    }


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
            judged = row["method"] != "none"
            interval = f"{row['gain_low']:+.2f} to {row['gain_high']:+.2f}"
            rows.append(
                {"model": row["model"], "method": row["method"]}
                | {name.upper(): f"{row[name]:.4f}" for name in measures}
                | {
                    "changed": f"{row['changed']:,}",
                    "gain": f"{row['gain']:+.2f}%" * judged,
                    "95% interval": interval * (judged and not np.isnan(row["gain_low"])),
                    "verdict": row["verdict"] * judged,
                }
            )
    return rows
