"""The tables that are made from the cells' rows."""

from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from nnm_core.evaluation.cells import UNPLANTED
from nnm_core.evaluation.table import blocks, pooled, to_table
from nnm_core.evaluation.trial import Trial, gain
from nnm_core.evaluation.verdicts import Gain

DETECTION = ("noise_precision", "noise_recall", "average_precision")
# Rows can be compared where they agree in these.
_GRID = ("source", "variant")


def metrics(results: pd.DataFrame) -> pd.DataFrame:
    """For each method and model: over all folds and seeds (`fold` is null), then for each fold."""
    grids = blocks(results, _GRID)
    rows = [where | row for where, grid in grids for row in _pooled_rows(grid)]
    folds = blocks(results.sort_values("fold", kind="stable"), [*_GRID, "seed", "fold"])
    rows += [where | row for where, fold in folds for row in _pooled_rows(fold)]
    table = to_table(rows)
    leading = [name for name in _GRID if name in table]
    table = table[[*leading, *table.columns.drop(leading)]]
    return table.astype({name: "Int64" for name in ("seed", "fold") if name in table})


def pairs(results: pd.DataFrame) -> pd.DataFrame:
    """The gain of each method against each other, over all folds and seeds."""
    rows = []
    for where, part in blocks(results, [*_GRID, "model"]):
        trials = {row["method"]: Trial.pooled(_trials(of)) for row, of in blocks(part, ["method"])}
        for (method, after), (against, before) in permutations(trials.items(), 2):
            pair = {"metric": after.metric, "method": method, "against": against}
            rows.append(where | pair | gain(before, after).columns())
    leading = [name for name in _GRID if name in results]
    columns = [*leading, "model", "metric", "method", "against", *Gain._fields]
    return pd.DataFrame(rows, columns=columns)


def _trials(rows: pd.DataFrame) -> list[Trial]:
    return [Trial.of_record(record) for record in rows["trial"]]


def _pooled_rows(results: pd.DataFrame) -> list[dict[str, Any]]:
    groups = dict(list(results.groupby(["method", "model", "protocol"], sort=False)))
    trials = {key: _trials(group) for key, group in groups.items()}
    rows = {}
    for key, group in groups.items():
        rows[key] = {
            **dict(zip(("method", "model", "protocol"), key, strict=True)),
            "changed": round(group["changed"].mean()),
            "seconds": group["cleaning"].mean() + np.mean([each.seconds for each in trials[key]]),
            **pooled(trials["none", *key[1:]], trials[key]),
            **{name: group[name].mean() for name in DETECTION if name in group},
        }
        if "tuned" in group:
            rows[key]["tuned"] = " | ".join(group["tuned"].dropna().unique())
    for (_, *judge), row in rows.items():
        if unplanted := rows.get((UNPLANTED, *judge)):
            lost = unplanted["gain"]
            row["recovered"] = row["gain"] / lost if lost > 0 else np.nan
    return list(rows.values())
