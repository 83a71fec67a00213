"""Methods × models × folds, in parallel, with finished cells kept for a later attempt."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nnm_core import predictors, runtime
from nnm_core.database import read_table
from nnm_core.errors import InputError
from nnm_core.evaluation.cells import UNPLANTED, Cell, held_out, run_to_file
from nnm_core.evaluation.table import pooled, to_table
from nnm_core.evaluation.trial import Trial
from nnm_core.ratings import Ratings
from nnm_core.settings.commands import EvaluateSettings

OVERSTATED = (
    "The paper protocol cleans the test ratings too, which makes them easier to predict. "
    "These figures overstate the gain."
)
DETECTION = ("noise_precision", "noise_recall", "average_precision")


@dataclass(frozen=True)
class Shelf:
    """Where finished cells are kept, and the fingerprint of the source that they belong to."""

    folder: Path
    fingerprint: str


def require_valid(settings: EvaluateSettings) -> None:
    """Refuse a model's bad options before any long work starts."""
    for name in (*settings.models, *(settings.for_method(m).predictor for m in settings.methods)):
        predictors.build(name)


def active_users(ratings: Ratings, least: int) -> Ratings:
    """The ratings of the users who have at least `least`."""
    counts = np.bincount(ratings.users)
    if counts.max() < least:
        raise InputError(
            f"No user has {least:,} ratings; the most is {counts.max():,}. Lower --min-ratings."
        )
    return ratings.take(counts[ratings.users] >= least)


def evaluate(
    ratings: Ratings, settings: EvaluateSettings, shelf: Shelf | None = None
) -> pd.DataFrame:
    """Metrics for each method and model: over all folds (`fold` is null), and then fold by fold."""
    ratings = active_users(ratings, settings.min_ratings)
    folds = range(settings.folds if settings.protocol in ("kfold", "paper") else 1)
    if not 0 < held_out(ratings, settings, folds[-1]).sum() < len(ratings):
        raise InputError(
            f"The {settings.protocol} protocol cannot split these {len(ratings):,} ratings into "
            "training and test ratings. Use more ratings, or another --protocol."
        )
    groups = [tuple(folds)] if settings.protocol == "paper" else [(fold,) for fold in folds]
    methods = dict.fromkeys(["none", *settings.methods])
    cells = [Cell(settings, method, group) for method in methods for group in groups]
    return run_cells(cells, ratings, shelf)


def run_cells(cells: Sequence[Cell], ratings: Ratings, shelf: Shelf | None) -> pd.DataFrame:
    """The metrics of cells that share their settings, and that include those of `none`."""
    settings = cells[0].settings
    results = pd.concat(_run(cells, ratings, shelf), ignore_index=True)

    parts = [(None, results), *results.groupby("fold")]
    rows = [row | {"fold": fold} for fold, part in parts for row in _summarise(part, settings)]
    return to_table(rows).astype({"fold": "Int64"})


def overall(metrics: pd.DataFrame) -> pd.DataFrame:
    return metrics[metrics["fold"].isna()].drop(columns="fold")


def _run(cells: Sequence[Cell], ratings: Ratings, shelf: Shelf | None) -> list[pd.DataFrame]:
    now = runtime.current()
    if shelf is None:
        return list(now.runner.spread({cell.name: partial(cell.run, ratings) for cell in cells}))

    shelf.folder.mkdir(exist_ok=True)
    paths = [
        shelf.folder / f"{cell.key(shelf.fingerprint) or uuid.uuid4().hex}.parquet"
        for cell in cells
    ]
    table: Ratings | Path = ratings
    if now.runner.remote and now.scratch:
        table = ratings.save(now.scratch / uuid.uuid4().hex)
    jobs = {
        cell.name: partial(run_to_file, cell, table, path)
        for cell, path in zip(cells, paths, strict=True)
        if not path.exists()
    }
    with runtime.progress("Cells", len(cells)) as advance:
        advance(len(cells) - len(jobs))
        for _ in now.runner.spread(jobs):
            advance(1)
    return [read_table(path).to_pandas() for path in paths]


def _summarise(results: pd.DataFrame, settings: EvaluateSettings) -> list[dict[str, Any]]:
    groups = dict(list(results.groupby(["method", "model"], sort=False)))
    trials = {
        key: [Trial(r.errors.reshape(3, -1), r.measures, r.fitting) for r in group.itertuples()]
        for key, group in groups.items()
    }
    rows = {}
    for (method, model), group in groups.items():
        rows[method, model] = {
            "method": method,
            "model": model,
            "protocol": settings.protocol,
            "changed": round(group["changed"].mean()),
            "seconds": (group["cleaning"] + group["fitting"]).mean(),
            **pooled(trials["none", model], trials[method, model]),
            **{name: group[name].mean() for name in DETECTION if name in group},
        }
    if settings.plant:
        for (_, model), row in rows.items():
            noisy, clean = rows["none", model]["rmse"], rows[UNPLANTED, model]["rmse"]
            row["recovered"] = (noisy - row["rmse"]) / (noisy - clean) if noisy > clean else np.nan
    return list(rows.values())
