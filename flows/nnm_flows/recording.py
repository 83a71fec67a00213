"""What all flows do around their tasks: take settings, show progress, and record how they end."""

import inspect
import re
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import update_wrapper
from typing import Annotated, Any, TypeVar

from prefect import Flow, get_run_logger
from pydantic import Field

from nnm_core import notices, runtime
from nnm_core.errors import InputError
from nnm_core.pipeline.run import Run
from nnm_core.settings.base import parse
from nnm_core.settings.commands import FlowSettings, JobSettings
from nnm_core.studies.output import Study
from nnm_core.workers import Workers
from nnm_flows import deployed, form, passwords, prefect_internals, recipients, signals, tasks
from nnm_flows.run_record import RunRecord, run_name
from nnm_flows.signatures import OUT, SOURCE
from nnm_flows.terminal import TerminalProgress
from nnm_flows.text import printable

R = TypeVar("R", bound=Run | Study)
Source = Annotated[str, Field(description=SOURCE)]
Out = Annotated[str, Field(description=OUT)]


def parameters(settings: FlowSettings, **arguments: Any) -> dict[str, Any]:
    """What to call a flow with: plain values, and no secrets, because Prefect stores them."""
    if settings.cluster and re.search("[@?]", settings.cluster):
        raise InputError("A Dask address takes no password. Write it as tcp://HOST:PORT.")
    values = settings.model_dump(mode="json", exclude={"history"}, exclude_unset=True)
    notices.check(values.get("notify", []), blocks=True)
    return _without_secrets(values | arguments)


def _without_secrets(values: dict[str, Any]) -> dict[str, Any]:
    hidden = passwords.hide_all(values)
    if "notify" in values:
        hidden["notify"] = [recipients.hide(target) for target in recipients.targets(values)]
    return hidden


class SecretKeepingFlow(Flow[..., R]):
    """Called from Python with a password or a notify address, it stores a stand-in."""

    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        return _without_secrets(super().serialize_parameters(parameters))

    def with_options(self, **options: Any) -> Flow[..., R]:
        changed = super().with_options(**options)
        changed.__class__ = SecretKeepingFlow
        return changed


prefect_internals.outlive_lost_leases(lambda flow: isinstance(flow, SecretKeepingFlow))


def flow_with(model: type[FlowSettings]) -> Callable[[Callable[..., R]], Flow[..., R]]:
    """Make a flow of a function that ends with `settings`. Each setting becomes a parameter."""

    def decorate(body: Callable[..., R]) -> Flow[..., R]:
        def recorded(*positional: Any, **named: Any) -> Any:
            given = inspect.signature(recorded).bind(*positional, **named).arguments
            return _run(body, model, given)

        form.spell_out(update_wrapper(recorded, body), model)
        delattr(recorded, "__wrapped__")  # Prefect would go by that function's parameters.
        return SecretKeepingFlow(
            recorded,
            flow_run_name=run_name,
            validate_parameters=False,  # The settings do that, with better messages.
            persist_result=False,
            on_crashed=[recipients.report_crash],
        )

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


def _run(body: Callable[..., R], model: type[FlowSettings], given: dict[str, Any]) -> Any:
    """The flow's outcome, or the failed state that holds its error."""
    signals.exit_with_parent()
    record = RunRecord(body.__name__, given)
    try:
        values = passwords.reveal_all(form.trimmed(given))
        arguments = {k: v for k, v in values.items() if k not in model.model_fields}
        settings = parse(model, form.chosen(model, values))
        if isinstance(settings, JobSettings):
            record.overridden = deployed.require_own_table(record.run, settings.force)
            if not record.run.deployment_id:
                notices.check(settings.notify, blocks=True)
        with _LoggedProgress() as progress, runtime.using(progress):
            outcome = body(**arguments, settings=settings)
    except Exception as error:
        return record.failure(error)
    record.success(outcome)
    return outcome
