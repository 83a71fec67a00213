"""`nnm evaluate`: compare methods across models."""

import warnings
from os import PathLike
from pathlib import Path

import pandas as pd

from nnm_core import sources
from nnm_core.evaluation import grid
from nnm_core.evaluation.table import over_all_folds, readable
from nnm_core.settings.commands import EvaluateSettings
from nnm_core.studies.output import Study, StudyFolder, opened, publish
from nnm_core.workers import Workers


def run(
    source: str, out: Path, settings: EvaluateSettings, workers: Workers | None = None
) -> Study:
    """The `evaluate` flow, without Prefect."""
    grid.require_valid(settings)
    with opened(out, settings) as folder:
        table = sources.read(sources.fetch(source, settings), settings, out)
        planned = plan(table, settings)
        results = grid.run_cells(planned, workers or Workers(), folder.cells)
        metrics = grid.summarise(results)
        return publish(report(table, metrics, settings, folder), folder, source)


def compare(source: str | PathLike[str] | pd.DataFrame, settings: EvaluateSettings) -> pd.DataFrame:
    """`nnm.evaluate`, which writes nothing."""
    grid.require_valid(settings)
    if settings.protocol == "paper":
        warnings.warn(grid.OVERSTATED, stacklevel=3)
    planned = plan(sources.load(source, settings), settings)
    return over_all_folds(grid.summarise(grid.run_cells(planned, Workers())))


def plan(table: sources.Table, settings: EvaluateSettings) -> grid.Plan:
    ratings = grid.active_users(table.arrays(), settings.min_ratings)
    return grid.Plan(ratings, grid.cells(ratings, settings), table.fingerprint)


def report(
    table: sources.Table, metrics: pd.DataFrame, settings: EvaluateSettings, folder: StudyFolder
) -> Study:
    from nnm_core.report import evaluation_page, picture

    evaluation_page.write(folder.staged, table.name, settings, metrics)
    pooled, rejected = over_all_folds(metrics), len(table.rejected)
    caveat = grid.OVERSTATED if settings.protocol == "paper" else None
    lines = [
        f"Read {table.source_rows:,} rows from {table.name}, and set aside {rejected:,}.",
        caveat or f"Protocol: {settings.protocol}. The test ratings were left untouched.",
        f"Test ratings with an unseen user or item: {pooled['unseen'].iloc[0]:.1%}.",
        f"Wrote metrics.parquet and report.html in {folder.out}",
    ]
    more = ("average_precision", "recovered") if settings.plant else ("f1", "ndcg")
    return Study(
        lines,
        readable(pooled, ("rmse", "mae", *more)),
        lambda: picture.gains_svg(pooled),
        path=folder.out,
        metrics=metrics.assign(note=caveat) if caveat else metrics,
    )
