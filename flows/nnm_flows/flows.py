"""The Prefect flows. Their parameters are the settings, under the same names."""

import re
from collections.abc import Callable
from datetime import datetime
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, Literal

from prefect import Flow, flow, get_run_logger
from prefect.runtime import flow_run
from pydantic import Field
from pydantic.fields import FieldInfo

from nnm_core import runtime
from nnm_core.errors import InputError
from nnm_core.secrets import redact
from nnm_core.settings.base import parse
from nnm_core.settings.commands import (
    EvaluateJobSettings,
    FlowSettings,
    JobSettings,
    ReproduceSettings,
)
from nnm_flows import artifacts, passwords
from nnm_flows.signatures import OUT, SOURCE, with_settings
from nnm_flows.tasks import TaskRunner, deployment_name, failed
from nnm_flows.terminal import show
from nnm_flows.text import printable, say, warn

Source = Annotated[str, Field(description=SOURCE)]
Out = Annotated[str, Field(description=OUT)]


def parameters(settings: FlowSettings, **arguments: str | Path) -> dict[str, Any]:
    """What to call a flow with: plain values, and no passwords, because Prefect stores them."""
    if settings.cluster and re.search("[@?]", settings.cluster):
        raise InputError("A Dask address takes no password. Write it as tcp://HOST:PORT.")
    values = settings.model_dump(mode="json", exclude={"history"}, exclude_unset=True)
    return values | {name: passwords.hide(str(value)) for name, value in arguments.items()}


def _parameter(name: str, field: FieldInfo) -> dict[str, Any]:
    described = Field(description=field.description)
    kind: Any = Annotated[field.annotation, *field.metadata, described]
    return {"annotation": kind, "default": field.default}


def _run_name() -> str:
    given = flow_run.parameters
    if name := deployment_name():
        return f"{name} {datetime.now().astimezone():%Y-%m-%d %H:%M:%S %Z}"
    source = redact(given["source"]).split("?")[0]
    what = given.get("paper") or given.get("method")
    return printable(f"{flow_run.flow_name} {Path(source).name}" + (f" ({what})" if what else ""))


def _flow(model: type[FlowSettings]) -> Callable[[Callable[..., Any]], Flow[..., Any]]:
    spelled_out = with_settings(model, _parameter, without=["history"])
    # The settings validate themselves, with better messages than Prefect's.
    as_flow = flow(flow_run_name=_run_name, validate_parameters=False, persist_result=False)
    return lambda function: as_flow(spelled_out(function))


@_flow(JobSettings)
def clean(source: Source, out: Out, **settings: Any) -> Any:
    """Clean ratings, check whether it helped, and publish them."""
    return _run("clean", JobSettings, settings, source, out)


@_flow(EvaluateJobSettings)
def evaluate(source: Source, out: Out, **settings: Any) -> Any:
    """Compare cleaning methods across recommenders."""
    return _run("evaluate", EvaluateJobSettings, settings, source, out)


@_flow(ReproduceSettings)
def reproduce(
    paper: Literal["luo2023", "baldan2024"], source: Source, out: Out, **settings: Any
) -> Any:
    """Repeat the experiments of a paper."""
    return _run("reproduce", ReproduceSettings, settings, source, out, paper=paper)


def _runner(settings: Any) -> TaskRunner:
    if not settings.cluster:
        return TaskRunner()
    from nnm_flows.cluster import ClusterRunner

    return ClusterRunner(settings.cluster, settings.threads)


def _run(
    job: str, model: type[FlowSettings], values: dict[str, Any], source: str, out: str, **more: str
) -> Any:
    """The job's `Outcome`, or the failed state that holds its error."""
    work = partial(import_module(f"nnm_core.jobs.{job}").run, **more)
    scheduled = deployment_name()
    heading = f"\n{flow_run.name}"  # Scheduled runs share one terminal.
    folder, runner = Path(passwords.reveal(out)), None
    try:
        settings = parse(model, values)
        with _runner(settings) as runner, runtime.using(runner=runner):
            outcome = work(source=passwords.reveal(source), out=folder, settings=settings)
    except Exception as error:
        state = failed(error)
        if scheduled:
            warn(f"{heading}\nError: {state.message}")
        return state
    else:
        # Shown first, so that it is not lost with a server that has gone away meanwhile.
        if scheduled:
            say(heading)
        show(outcome)
        get_run_logger().info("%s", printable("\n".join(outcome.lines)))
        artifacts.publish(outcome, f"{job} {scheduled or folder.name}")
        return outcome
    finally:
        if runner:
            runner.wait_until_recorded()
