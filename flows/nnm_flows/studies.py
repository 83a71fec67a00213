"""The flows that compare methods and models."""

from nnm_core.evaluation import grid
from nnm_core.pipeline.stages import download, read
from nnm_core.settings.commands import EvaluateJobSettings, ReproduceSettings
from nnm_core.store.workspace import output_folder
from nnm_core.studies import evaluate as evaluation
from nnm_core.studies import reproduce as reproduction
from nnm_core.studies.output import Study, opened, publish
from nnm_flows.recording import Out, Source, flow_with, workers_for
from nnm_flows.tasks import task


@flow_with(EvaluateJobSettings)
def evaluate(source: Source, out: Out, settings: EvaluateJobSettings) -> Study:
    """Compare cleaning methods across recommenders."""
    grid.require_valid(settings)
    with opened(output_folder(out), settings) as folder, workers_for(settings.cluster) as workers:
        fetched = task(download)(source, settings)
        table = task(read, retry=True)(fetched, settings, folder.out)
        plan = task(evaluation.plan)(table, settings)
        results = task(grid.run_cells)(plan, workers, folder.cells)
        metrics = task(grid.summarise)(results)
        study = task(evaluation.report)(table, metrics, settings, folder)
        return task(publish)(study, folder, source)


@flow_with(ReproduceSettings)
def reproduce(
    paper: reproduction.Paper, source: Source, out: Out, settings: ReproduceSettings
) -> Study:
    """Repeat the experiments of a paper."""
    experiment = reproduction.set_up(paper, settings)
    with opened(output_folder(out), settings) as folder, workers_for(settings.cluster) as workers:
        fetched = task(download)(source, settings)
        table = task(read, retry=True)(fetched, settings, folder.out)
        plan = task(reproduction.plan)(table, experiment)
        results = task(grid.run_cells)(plan, workers, folder.cells)
        metrics = task(grid.summarise)(results)
        study = task(reproduction.report)(table.name, plan, metrics, experiment, folder)
        return task(publish)(study, folder, source)
