"""Methods × models × folds: plan the cells, run them side by side, and summarise them."""

import uuid
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nnm_core import predictors, runtime
from nnm_core.database import read_table
from nnm_core.errors import InputError
from nnm_core.evaluation.cells import UNPLANTED, Cell, held_out
from nnm_core.evaluation.table import over_all_folds, pooled, to_table
from nnm_core.evaluation.trial import Trial
from nnm_core.ratings import Ratings
from nnm_core.settings.commands import EvaluateSettings
from nnm_core.workers import Workers

OVERSTATED = (
    "The paper protocol cleans the test ratings too, which makes them easier to predict. "
    "These figures overstate the gain."
)
DETECTION = ("noise_precision", "noise_recall", "average_precision")
overall = over_all_folds  # SHIM


@dataclass(frozen=True, eq=False)
class Plan:
    ratings: Ratings
    cells: list[Cell]
    #: Of the source. A finished cell is used again only on the same ratings.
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


def cells(ratings: Ratings, settings: EvaluateSettings, label: str = "") -> list[Cell]:
    """A cell for each fold and method, `none` included."""
    folds = range(settings.folds if settings.protocol in ("kfold", "paper") else 1)
    if not 0 < held_out(ratings, settings, folds[-1]).sum() < len(ratings):
        raise InputError(
            f"The {settings.protocol} protocol cannot split these {len(ratings):,} ratings into "
            "training and test ratings. Use more ratings, or another --protocol."
        )
    groups = [tuple(folds)] if settings.protocol == "paper" else [(fold,) for fold in folds]
    methods = dict.fromkeys(["none", *settings.methods])
    return [Cell(settings, method, group, label) for method in methods for group in groups]


def run_cells(plan: Plan, workers: Workers, cache: Path | None = None) -> pd.DataFrame:
    """The rows of all cells. Those that an earlier attempt left in `cache` do not run again."""
    if cache is None:
        done = workers.run({cell.name: partial(cell.run, plan.ratings) for cell in plan.cells})
        return pd.concat(done, ignore_index=True)

    cache.mkdir(exist_ok=True)
    paths = [cache / f"{c.key(plan.fingerprint) or uuid.uuid4().hex}.parquet" for c in plan.cells]
    ratings: Ratings | Path = plan.ratings
    if workers.remote and (scratch := runtime.current().scratch):
        ratings = plan.ratings.save(scratch / uuid.uuid4().hex)
    jobs = {
        cell.name: partial(_run_to_file, cell, ratings, path)
        for cell, path in zip(plan.cells, paths, strict=True)
        if not path.exists()
    }
    with runtime.progress("Cells", len(paths)) as advance:
        advance(len(paths) - len(jobs))
        for _ in workers.run(jobs):
            advance(1)
    return pd.concat([read_table(path).to_pandas() for path in paths], ignore_index=True)


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    """Metrics for each method and model: over all folds (`fold` is null), and then fold by fold."""
    parts = [(None, results), *results.groupby("fold")]
    rows = [row | {"fold": fold} for fold, part in parts for row in _pooled_rows(part)]
    return to_table(rows).astype({"fold": "Int64"})


def evaluate(ratings: Ratings, settings: EvaluateSettings) -> pd.DataFrame:  # SHIM
    ratings = active_users(ratings, settings.min_ratings)
    return summarise(run_cells(Plan(ratings, cells(ratings, settings), ""), Workers()))


def _run_to_file(cell: Cell, ratings: Ratings | Path, path: Path) -> None:
    """Run a cell here or on a worker. The file appears only once it is whole."""
    result = cell.run(Ratings.load(ratings) if isinstance(ratings, Path) else ratings)
    unfinished = path.with_suffix(f".{uuid.uuid4().hex}.partial")
    result.to_parquet(unfinished)
    unfinished.replace(path)


def _pooled_rows(results: pd.DataFrame) -> list[dict[str, Any]]:
    groups = dict(list(results.groupby(["method", "model", "protocol"], sort=False)))
    trials = {key: list(map(Trial.of_record, group["trial"])) for key, group in groups.items()}
    rows = {}
    for key, group in groups.items():
        rows[key] = {
            **dict(zip(("method", "model", "protocol"), key, strict=True)),
            "changed": round(group["changed"].mean()),
            "seconds": (group["cleaning"] + [each.seconds for each in trials[key]]).mean(),
            **pooled(trials["none", *key[1:]], trials[key]),
            **{name: group[name].mean() for name in DETECTION if name in group},
        }
    for (_, *judge), row in rows.items():
        if (UNPLANTED, *judge) in rows:
            noisy, clean = rows["none", *judge]["rmse"], rows[UNPLANTED, *judge]["rmse"]
            row["recovered"] = (noisy - row["rmse"]) / (noisy - clean) if noisy > clean else np.nan
    return list(rows.values())
