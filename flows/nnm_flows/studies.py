"""The flows that compare methods and models."""

from typing import Annotated

from pydantic import Field

from nnm_core import sources
from nnm_core.evaluation import grid
from nnm_core.pipeline.stages import download, read
from nnm_core.settings.evaluate import TEST, EvaluateJobSettings, ReproduceSettings
from nnm_core.settings.source import SourceSettings
from nnm_core.studies import evaluate as evaluation
from nnm_core.studies import planning
from nnm_core.studies import reproduce as reproduction
from nnm_core.studies.output import Study, StudyFolder, opened, publish
from nnm_flows.recording import Out, Source, flow_with, workers_for
from nnm_flows.signatures import SOURCE
from nnm_flows.tasks import task

Sources = Annotated[str | list[str], Field(description=f"{SOURCE} Or a list of them.")]
Tests = Annotated[str | list[str] | None, Field(description=TEST)]


@flow_with(EvaluateJobSettings)
def evaluate(
    source: Sources, out: Out, test: Tests = None, *, settings: EvaluateJobSettings
) -> Study:
    """Compare cleaning methods across recommenders."""
    design = planning.design(source, test, settings)
    with (
        opened(out, settings, evaluation.FILES) as folder,
        workers_for(settings.cluster) as workers,
    ):
        tables = [_table(each, settings, folder) for each in design.sources]
        tests = [_table(each, design.for_tests, folder) for each in design.tests]
        plans = task(planning.plan)(tables, tests, design)
        results = [task(grid.run_cells)(plan, workers, folder.cells) for plan in plans]
        comparison = task(evaluation.summarise)(results)
        study = task(evaluation.report)([*tables, *tests], plans, comparison, design, folder)
        return task(publish)(study, folder)


@flow_with(ReproduceSettings)
def reproduce(
    paper: reproduction.Paper, source: Source, out: Out, settings: ReproduceSettings
) -> Study:
    """Repeat the experiments of a paper."""
    experiment = reproduction.set_up(paper, settings)
    with (
        opened(out, settings, reproduction.FILES) as folder,
        workers_for(settings.cluster) as workers,
    ):
        table = _table(source, settings, folder)
        plan = task(reproduction.plan)(table, experiment)
        results = task(grid.run_cells)(plan, workers, folder.cells)
        metrics = task(reproduction.summarise)(results)
        study = task(reproduction.report)(table, plan, metrics, experiment, folder)
        return task(publish)(study, folder)


def _table(source: sources.Source, settings: SourceSettings, folder: StudyFolder) -> sources.Table:
    fetched = task(download)(source, settings)
    return task(read, retry=True)(fetched, settings, folder.out)
