"""Methods × models × folds: plan the cells, and run them side by side."""

import uuid
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from nnm_core import runtime
from nnm_core.database import read_table
from nnm_core.errors import InputError
from nnm_core.evaluation import splits
from nnm_core.evaluation.cells import Cell
from nnm_core.ratings import Ratings
from nnm_core.settings.evaluate import EvaluateSettings
from nnm_core.sharing import Shared, shared
from nnm_core.workers import Workers

OVERSTATED = (
    "The paper protocol cleans the test ratings too, which makes them easier to predict. "
    "These figures overstate the gain."
)


@dataclass(frozen=True, eq=False)
class Plan:
    ratings: Ratings
    cells: list[Cell]
    #: Of the source. A finished cell is used again only on the same ratings.
    fingerprint: str
    #: A user's own test ratings.
    test: Ratings | None = None
    #: On those of them that cannot be used as they are.
    warnings: Sequence[str] = ()


def active_users(ratings: Ratings, least: int) -> Ratings:
    """The ratings of the users who have at least `least`."""
    if least == 1:
        return ratings
    counts = np.bincount(ratings.users)
    if counts.max() < least:
        raise InputError(
            f"No user has {least:,} ratings; the most is {counts.max():,}. Lower --min-ratings."
        )
    return ratings.take(counts[ratings.users] >= least)


def cells(ratings: Ratings, settings: EvaluateSettings, label: str = "") -> list[Cell]:
    """A cell for each fold and method, `none` included."""
    folds = range(splits.count_folds(settings))
    checked = folds if settings.protocol == "rolling" else folds[-1:]
    if settings.protocol != "given" and not all(
        part.any() for fold in checked for part in splits.of_protocol(ratings, settings, fold)
    ):
        raise InputError(
            f"The {settings.protocol} protocol cannot split these {len(ratings):,} ratings into "
            "training and test ratings. Use more ratings, or another --protocol."
        )
    groups = [tuple(folds)] if settings.protocol == "paper" else [(fold,) for fold in folds]
    methods = dict.fromkeys(["none", *settings.methods])
    return [Cell(settings, method, group, label) for method in methods for group in groups]


@runtime.stage
def run_cells(plan: Plan, workers: Workers, cache: Path | None = None) -> pd.DataFrame:
    """The rows of all cells. Those that an earlier attempt left in `cache` do not run again."""
    tables = [plan.ratings] if plan.test is None else [plan.ratings, plan.test]
    if cache is None:
        done = workers.run({cell.name: partial(cell.run, *tables) for cell in plan.cells})
    else:
        done = (read_table(path).to_pandas() for path in _run_missing(plan, tables, workers, cache))
    labelled = [rows.assign(**cell.columns) for rows, cell in zip(done, plan.cells, strict=True)]
    return pd.concat(labelled, ignore_index=True)


def _run_missing(plan: Plan, tables: list[Ratings], workers: Workers, cache: Path) -> list[Path]:
    cache.mkdir(exist_ok=True)
    paths = [cache / f"{c.key(plan.fingerprint) or uuid.uuid4().hex}.parquet" for c in plan.cells]
    missing = {cell: to for cell, to in zip(plan.cells, paths, strict=True) if not to.exists()}
    with (
        shared(tables) if workers.remote else nullcontext(tables) as sent,
        runtime.progress("Cells", len(paths)) as advance,
    ):
        advance(len(paths) - len(missing))
        jobs = {cell.name: partial(_run_to_file, cell, sent, to) for cell, to in missing.items()}
        for _ in workers.run(jobs):
            advance(1)
    return paths


def _run_to_file(cell: Cell, tables: list[Ratings] | Shared[list[Ratings]], path: Path) -> None:
    """Run a cell here or on a worker. The file appears only once it is whole."""
    result = cell.run(*(tables.load() if isinstance(tables, Shared) else tables))
    unfinished = path.with_suffix(f".{uuid.uuid4().hex}.partial")
    result.to_parquet(unfinished)
    unfinished.replace(path)
