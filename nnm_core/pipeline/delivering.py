"""The stages around a run that check its export targets, and deliver to them."""

from dataclasses import replace

from nnm_core.errors import ExportError
from nnm_core.export import Target, check, deliver
from nnm_core.pipeline.output import Output
from nnm_core.pipeline.run import Run
from nnm_core.runtime import stage
from nnm_core.sources import Source


@stage
def check_exports(source: Source, output: Output) -> list[Target]:
    """Refuse a target that may not or cannot be replaced, before the long work."""
    return check(source, output.folder.path, output.settings)


@stage
def export(run: Run, targets: list[Target]) -> Run:
    """Deliver the run that stands, new or not, to each target that lacks it."""
    try:
        return replace(run, lines=[*run.lines, *deliver(targets, run.path)])
    except ExportError as error:
        error.run = run
        raise
