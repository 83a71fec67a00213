"""The Prefect flows. Their parameters are the settings, under the same names."""

from nnm_core.pipeline import judge, stages
from nnm_core.pipeline.cleaned import Cleaned
from nnm_core.pipeline.delivering import check_exports, export
from nnm_core.pipeline.output import compare, opened, recall, watch
from nnm_core.pipeline.publishing import publish
from nnm_core.pipeline.run import Run
from nnm_core.settings.commands import JobSettings
from nnm_flows.recording import Out, Source, flow_with, workers_for
from nnm_flows.studies import evaluate, reproduce
from nnm_flows.tasks import task

__all__ = ["clean", "evaluate", "reproduce"]


@flow_with(JobSettings)
def clean(source: Source, out: Out, settings: JobSettings) -> Run:
    """Clean ratings, check whether it helped, and publish them."""
    with opened(out, settings) as output, workers_for(settings.cluster) as workers:
        targets = task(check_exports, retry=True)(source, output) if settings.exports else []
        fetched = task(stages.download)(source, settings)
        table = task(stages.read, retry=True)(fetched, settings, output.folder.path)
        if standing := task(compare)(table, output):
            return task(export)(standing, targets) if targets else standing
        previous = task(recall)(table, output)
        watched = task(watch)(table, previous, output)
        choice = task(judge.choose)(table, output.method, previous, workers, settings.check)
        problem = task(stages.profile)(choice)
        if output.method.mode == "batch":
            candidates = task(stages.classify)(problem)
            expected = task(stages.repredict)(problem, candidates)
            findings = task(stages.correct)(problem, candidates, expected)
        else:
            windows = task(stages.window)(problem)
            findings = task(stages.replay)(problem, windows)
        check = task(judge.evaluate)(choice, findings, settings)
        if output.decisions:
            findings = task(stages.decide)(problem, findings, output.decisions)
        cleaned = Cleaned(table, settings, previous, choice, findings, check, watched)
        run = task(publish)(cleaned, output)
        return task(export)(run, targets) if targets else run
