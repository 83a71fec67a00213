"""Runs a pipeline for the command, as a flow or in place. Nothing heavy loads before it is due."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

from nnm_core import runtime
from nnm_core.errors import ExportError
from nnm_core.outcome import Outcome
from nnm_core.settings.commands import FlowSettings, JobSettings
from nnm_core.settings.evaluate import EvaluateJobSettings, ReproduceSettings
from nnm_flows.server import connection
from nnm_flows.terminal import TerminalProgress, show

Paper = Literal["luo2023", "baldan2024"]


def clean(source: str, out: str, settings: JobSettings, verbose: bool) -> None:
    if settings.history:
        with _server(settings, verbose, source=source, out=out) as parameters:
            from nnm_flows import flows

            flows.clean(**parameters)
    else:
        from nnm_core.pipeline.order import run

        _in_place(lambda: run(source, out, settings))


def evaluate(
    sources: list[str],
    test: list[str] | None,
    out: str,
    settings: EvaluateJobSettings,
    verbose: bool,
) -> None:
    source = sources[0] if len(sources) == 1 else sources
    if settings.history:
        with _server(settings, verbose, source=source, out=out, test=test) as parameters:
            from nnm_flows import flows

            flows.evaluate(**parameters)
    else:
        from nnm_core.studies.evaluate import run

        _in_place(lambda: run(source, out, settings, test))


def reproduce(
    paper: Paper, source: str, out: str, settings: ReproduceSettings, verbose: bool
) -> None:
    if settings.history:
        with _server(settings, verbose, paper=paper, source=source, out=out) as parameters:
            from nnm_flows import flows

            flows.reproduce(**parameters)
    else:
        from nnm_core.studies.reproduce import run

        _in_place(lambda: run(paper, source, out, settings))


@contextmanager
def _server(settings: FlowSettings, verbose: bool, **arguments: Any) -> Iterator[dict[str, Any]]:
    """A Prefect server for one run, and what to call the flow with."""
    with connection.for_one_run(verbose) as connect:
        # These imports take about as long as the server, which is starting meanwhile.
        from nnm_flows import flows, recording  # noqa: F401

        parameters = recording.parameters(settings, **arguments)
        connect()
        yield parameters


def _in_place(pipeline: Callable[[], Outcome]) -> None:
    try:
        with TerminalProgress() as progress, runtime.using(progress):
            outcome = pipeline()
    except ExportError as error:
        show(error.run)
        raise
    show(outcome)
