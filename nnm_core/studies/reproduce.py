"""`nnm reproduce`: repeat a paper's experiments."""

import os
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from nnm_core import predictors, runtime
from nnm_core.errors import InputError
from nnm_core.evaluation import grid, summaries
from nnm_core.papers import baldan, baldan_page, comparison, luo, luo_page
from nnm_core.pipeline.stages import download, read
from nnm_core.predictors import consisrec
from nnm_core.settings.base import hint
from nnm_core.settings.evaluate import ReproduceSettings
from nnm_core.settings.names import split
from nnm_core.sources import Source, Table
from nnm_core.studies.output import Study, StudyFolder, about, opened, publish, source_facts
from nnm_core.workers import Workers

Paper = Literal["luo2023", "baldan2024"]
FILES = ("metrics.parquet", "report.html")


@dataclass(frozen=True)
class Experiment:
    paper: Paper
    models: list[str]
    notes: list[str]
    settings: ReproduceSettings


def run(
    paper: Paper, source: Source, out: str | os.PathLike[str], settings: ReproduceSettings
) -> Study:
    """The `reproduce` flow, without Prefect."""
    experiment = set_up(paper, settings)
    with opened(out, settings, FILES) as folder:
        table = read(download(source, settings), settings, folder.out)
        planned = plan(table, experiment)
        results = grid.run_cells(planned, Workers(), folder.cells)
        metrics = summarise(results)
        study = report(table, planned, metrics, experiment, folder)
        return publish(study, folder)


def set_up(paper: Paper, settings: ReproduceSettings) -> Experiment:
    """All the paper's models, or those of them that were asked for."""
    of_paper = luo.MODELS if paper == "luo2023" else baldan.MODELS
    models, notes = list(dict.fromkeys(settings.models or of_paper)), []
    if not settings.models and "consisrec" in models and not consisrec.is_installed():
        models.remove("consisrec")
        notes.append(f"One model is left out: {consisrec.MISSING}")
    if skipped := [
        m for m in of_paper if settings.models and m not in {split(s)[0] for s in models}
    ]:
        notes.append(f"--model leaves out these of the paper's models: {', '.join(skipped)}.")
    for model in models:
        if (name := split(model)[0]) not in of_paper:
            raise InputError(
                f"This paper does not use the model {name!r}. {hint(name, of_paper)} "
                "`nnm evaluate` takes any model."
            )
        predictors.build(model)
    return Experiment(paper, models, notes, settings)


@runtime.stage
def plan(table: Table, experiment: Experiment) -> grid.Plan:
    ratings, cells = table.arrays(), baldan.cells
    if experiment.paper == "luo2023":
        ratings, cells = luo.participants(ratings), luo.cells
    planned = cells(ratings, experiment.models, experiment.settings)
    return grid.Plan(ratings, planned, table.fingerprint)


@runtime.stage
def summarise(results: pd.DataFrame) -> pd.DataFrame:
    return summaries.metrics(results)


@runtime.stage
def report(
    table: Table,
    plan: grid.Plan,
    metrics: pd.DataFrame,
    experiment: Experiment,
    folder: StudyFolder,
) -> Study:
    notes, seed = experiment.notes, experiment.settings.seed
    if experiment.paper == "luo2023":
        result = luo_page.describe(table.name, plan.ratings, luo.label(metrics), seed, notes)
    else:
        labelled = baldan.label(metrics, plan.ratings)
        result = baldan_page.describe(table.name, plan.ratings, labelled, notes)
    page = result.page
    page.write(folder.staged)
    page.write_charts(folder.staged)
    written = f"Wrote metrics.parquet, report.html and the charts in {folder.out}"
    return Study(
        [*about(table), page.subtitle, *notes, page.lead, comparison.CAVEAT, written],
        result.summary,
        lambda: result.chart.svg().encode(),
        path=folder.out,
        sources=[source_facts(table)],
        metrics=result.metrics.assign(note=metrics["protocol"].map({"paper": comparison.CAVEAT})),
    )
