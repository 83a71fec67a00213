"""The table of metrics that the check and the evaluation both give."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from nnm_core.evaluation.trial import Trial, gain
from nnm_core.settings.metric import ERRORS, METRICS

COLUMNS = {
    **dict.fromkeys(("method", "model", "protocol"), "str"),
    **dict.fromkeys(("rmse", "mae", "precision", "recall", "f1", "ndcg"), "float64"),
    "changed": "int64",
    **dict.fromkeys(("seconds", "gain", "gain_low", "gain_high"), "float64"),
    "verdict": "str",
    "unseen": "float64",
    **dict.fromkeys(("engine", "metric"), "str"),
}


def pooled(raw: Sequence[Trial], cleaned: Sequence[Trial]) -> dict[str, Any]:
    """One model's metrics over all folds, and its gain against the `raw` trials."""
    before, after = Trial.pooled(raw), Trial.pooled(cleaned)
    row = {name: after.value(name) for name in after.sums} | after.measures
    if "precision" in row:
        precision, recall = row["precision"], row["recall"]
        row["f1"] = 2 * precision * recall / (precision + recall or 1)
    columns = row | gain(before, after).columns() | {"engine": after.engine, "metric": after.metric}
    if after.returning_sums:
        columns |= {f"returning_{name}": after.returning.value(name) for name in after.sums}
        columns |= gain(before.returning, after.returning).columns("returning_")
    return columns


def over_all_folds(metrics: pd.DataFrame) -> pd.DataFrame:
    return metrics[metrics["fold"].isna()].drop(columns=["fold", "seed"], errors="ignore")


def deciding(metrics: pd.DataFrame) -> list[float]:
    """Each row's value of the metric that its gain goes by."""
    return [row[row["metric"]] for row in metrics.to_dict("records")]


def blocks(frame: pd.DataFrame, by: Sequence[str]) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """The rows that agree in those of the columns `by` that there are, with their values."""
    names = [name for name in by if name in frame]
    for key, rows in frame.groupby(names, sort=False) if names else [((), frame)]:
        yield dict(zip(names, key, strict=True)), rows


def to_table(rows: Sequence[dict[str, Any]]) -> pd.DataFrame:
    """The standard columns, followed by any others that the rows have."""
    columns = dict.fromkeys([*COLUMNS, *(name for row in rows for name in row)])
    return pd.DataFrame(rows, columns=list(columns)).astype(COLUMNS)


def readable(
    metrics: pd.DataFrame, measures: Sequence[str] = tuple(ERRORS)
) -> list[dict[str, str]]:
    """The rows as text for people, model by model. The metric that decides is always shown."""
    chosen = list(metrics["metric"].unique()) if "metric" in metrics else []
    shown = [name for name in dict.fromkeys([*chosen, *measures]) if metrics[name].notna().any()]
    rows = []
    for where, of_model in blocks(metrics, ["source", "variant", "model"]):
        for row in of_model.to_dict("records"):
            text = where | {"method": row["method"]}
            for name in shown:
                heading = name if name in chosen and name not in METRICS else name.upper()
                text[heading] = _number(row[name], "{:.4f}")
            text["changed"] = f"{row['changed']:,}"
            judged = {
                "gain": _number(row["gain"], "{:+z.2f}%"),
                "95% interval": _number(row["gain_low"], f"{{:+.2f}} to {row['gain_high']:+.2f}"),
                "verdict": row["verdict"],
            }
            if "returning_verdict" in row:
                returning = _number(
                    row["returning_gain"], f"{{:+z.2f}}% {row['returning_verdict']}"
                )
                judged["returning users"] = returning
            rows.append(text | (dict.fromkeys(judged, "") if row["method"] == "none" else judged))
    return rows


def _number(value: float, template: str) -> str:
    return "" if np.isnan(value) else template.format(value)
