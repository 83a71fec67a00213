"""What all flows do around their tasks: take settings, show progress, and record how they end."""

import inspect
import re
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from functools import update_wrapper
from pathlib import Path
from typing import Annotated, Any, TypeVar

from prefect import Flow, flow, get_run_logger
from prefect.runtime import flow_run
from pydantic import Field
from pydantic.fields import FieldInfo

from nnm_core import runtime
from nnm_core.errors import InputError
from nnm_core.outcome import Outcome
from nnm_core.secrets import redact
from nnm_core.settings.base import parse
from nnm_core.settings.commands import FlowSettings
from nnm_core.workers import Workers
from nnm_flows import artifacts, passwords, tasks
from nnm_flows.prefect_internals import deployment_name, wait_until_recorded
from nnm_flows.signatures import OUT, SOURCE, with_settings
from nnm_flows.terminal import TerminalProgress, show
from nnm_flows.text import printable, say, warn

R = TypeVar("R", bound=Outcome)
Source = Annotated[str, Field(description=SOURCE)]
Out = Annotated[str, Field(description=OUT)]


def parameters(settings: FlowSettings, **arguments: Any) -> dict[str, Any]:
    """What to call a flow with: plain values, and no passwords, because Prefect stores them."""
    if settings.cluster and re.search("[@?]", settings.cluster):
        raise InputError("A Dask address takes no password. Write it as tcp://HOST:PORT.")
    values = settings.model_dump(mode="json", exclude={"history"}, exclude_unset=True)
    return values | {name: _each(passwords.hide, value) for name, value in arguments.items()}


def _each(change: Callable[[str], str], value: Any) -> Any:
    if isinstance(value, list):
        return [change(str(each)) for each in value]
    return None if value is None else change(str(value))


def flow_with(model: type[FlowSettings]) -> Callable[[Callable[..., R]], Flow[..., R]]:
    """Make a flow of a function that ends with `settings`. Each setting becomes a parameter."""

    def decorate(body: Callable[..., R]) -> Flow[..., R]:
        def recorded(*positional: Any, **named: Any) -> Any:
            given = inspect.signature(recorded).bind(*positional, **named).arguments
            return _record(body, model, given)

        with_settings(model, _parameter, without=["history"])(update_wrapper(recorded, body))
        delattr(recorded, "__wrapped__")  # Prefect would go by that function's parameters.
        # The settings validate themselves, with better messages than Prefect's.
        as_flow = flow(flow_run_name=_run_name, validate_parameters=False, persist_result=False)
        return as_flow(recorded)

    return decorate


def workers_for(cluster: str | None) -> AbstractContextManager[Workers]:
    if not cluster:
        return nullcontext(tasks.TaskWorkers())
    from nnm_flows.cluster import ClusterWorkers

    return ClusterWorkers(cluster)


class _LoggedProgress(TerminalProgress):
    def note(self, text: str) -> None:
        super().note(text)
        get_run_logger().info("%s", printable(text))


def _record(body: Callable[..., Outcome], model: type[FlowSettings], given: dict[str, Any]) -> Any:
    """The flow's outcome, or the failed state that holds its error."""
    fields, scheduled = model.model_fields, deployment_name()
    heading = f"\n{flow_run.name}"  # Scheduled runs share one terminal.
    arguments = {k: _each(passwords.reveal, v) for k, v in given.items() if k not in fields}
    # Prefect fills in every default, and those must not count as given.
    chosen = {k: v for k, v in given.items() if k in fields and v != fields[k].default}
    started: list[str] = []
    tasks.started.set(started)
    try:
        with _LoggedProgress() as progress, runtime.using(progress):
            outcome = body(**arguments, settings=parse(model, chosen))
    except Exception as error:
        state = tasks.failed(error)
        if scheduled:
            warn(f"{heading}\nError: {state.message}")
        return state
    else:
        # Shown first, so that it is not lost with a server that has gone away meanwhile.
        if scheduled:
            say(heading)
        show(outcome)
        get_run_logger().info("%s", printable("\n".join(outcome.lines)))
        artifacts.publish(outcome, f"{body.__name__} {scheduled or Path(arguments['out']).name}")
        return outcome
    finally:
        wait_until_recorded(len(started))


def _parameter(name: str, field: FieldInfo) -> dict[str, Any]:
    described = Field(description=field.description)
    kind: Any = Annotated[field.annotation, *field.metadata, described]
    return {"annotation": kind, "default": field.default}


def _run_name() -> str:
    given = flow_run.parameters
    if name := deployment_name():
        return f"{name} {datetime.now().astimezone():%Y-%m-%d %H:%M:%S %Z}"
    source = redact(str(given["source"])).split("?")[0]
    what = given.get("paper") or given.get("method")
    return printable(f"{flow_run.flow_name} {Path(source).name}" + (f" ({what})" if what else ""))
