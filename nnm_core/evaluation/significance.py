"""Friedman's and Wilcoxon's tests over sources or folds, as Demšar (2006) recommends them."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from nnm_core.evaluation.table import blocks, deciding, over_all_folds
from nnm_core.ratings import Floats
from nnm_core.settings.metric import lower_is_better

COLUMNS = ("model", "metric", "over", "n", "test", "method", "against", "statistic", "p", "p_holm")
LEVEL = 0.05
_LEAST_FOR_FRIEDMAN = 3


def tests(metrics: pd.DataFrame) -> pd.DataFrame:
    """For each model: over the sources if there are several, and over the folds of each source."""
    metrics, rows = metrics.assign(value=deciding(metrics)), []
    if "source" in metrics:
        for where, part in blocks(over_all_folds(metrics), ["variant", "model"]):
            rows += [where | row for row in _family(part, ["source"], "sources")]
    folds = [name for name in ("seed", "fold") if name in metrics]
    for where, part in blocks(metrics[metrics["fold"].notna()], ["source", "variant", "model"]):
        rows += [where | row for row in _family(part, folds, "folds")]
    leading = [name for name in ("source", "variant") if name in metrics]
    return pd.DataFrame(rows, columns=[*leading, *COLUMNS])


def mean_ranks(values: pd.DataFrame, metric: str) -> pd.Series:
    """Of each column, over the rows that have every value. The best is 1."""
    return values.dropna().rank(axis=1, ascending=lower_is_better(metric)).mean()


def holm(p: Floats) -> Floats:
    """Holm's step-down correction, which scipy lacks."""
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted


def _family(rows: pd.DataFrame, units: list[str], over: str) -> list[dict[str, Any]]:
    methods = list(rows["method"].unique())
    values = rows.pivot(index=units, columns="method", values="value")[methods].dropna()
    if len(values) < 2:
        return []
    from scipy import stats

    found: list[dict[str, Any]] = []
    for against, method in combinations(methods, 2):
        differences = (values[method] - values[against]).to_numpy()
        statistic, p = stats.wilcoxon(differences) if differences.any() else (0.0, 1.0)
        pair = {"test": "wilcoxon", "method": method, "against": against}
        found.append(pair | {"statistic": statistic, "p": p})
    for row, adjusted in zip(found, holm(np.array([row["p"] for row in found])), strict=True):
        row["p_holm"] = adjusted
    if len(methods) >= _LEAST_FOR_FRIEDMAN:
        differ = (values.nunique(axis=1) > 1).any()
        statistic, p = stats.friedmanchisquare(*values.to_numpy().T) if differ else (0.0, 1.0)
        found.insert(0, {"test": "friedman", "statistic": statistic, "p": p})
    shared = {"metric": rows["metric"].iloc[0], "over": over, "n": len(values)}
    return [shared | row for row in found]
