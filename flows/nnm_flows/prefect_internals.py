"""Everything that nnm takes from Prefect beyond its documented interface.

Any minor release may move or change these, so pyproject.toml bounds Prefect to one minor version.
To raise the bound, read this file against the new release and run the long tests of tests/flows.
Only the imports of its server are local, since they take seconds.
"""

import logging
import os
import time
from collections.abc import Callable, Collection
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any
from uuid import UUID

import httpx
from prefect import get_client
from prefect._internal.concurrency.services import _active_services
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext, refresh_global_settings_context
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.runtime import deployment
from prefect.schedules import Schedule
from prefect.settings import get_current_settings

if TYPE_CHECKING:
    from prefect.runner import Runner

_RECORDING_SECONDS = 20
_SENDING_SECONDS = 10
_HELLO_SECONDS = 5
_REPORTED = "_nnm_reported"


def change_settings(**variables: str) -> None:
    """Change Prefect's settings for all threads, and for child processes."""
    os.environ.update(variables)
    refresh_global_settings_context()


def current_flow_run() -> FlowRun | None:
    """`prefect.runtime` has only some of its fields, and asks the server for them."""
    context = FlowRunContext.get()
    return context.flow_run if context else None


def deployment_name() -> str | None:
    """None for a local run, and for a run inside a user's own flow."""
    run = current_flow_run()
    return deployment.name if run and run.deployment_id else None


def wait_until_recorded(task_run_count: int) -> None:
    """Task runs reach the server as events, which it stores a little later."""
    context = FlowRunContext.get()
    if not (task_run_count and context and context.flow_run):
        return
    ended = {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]}}
    deadline = time.monotonic() + _RECORDING_SECONDS + task_run_count / 10
    while time.monotonic() < deadline and not context.client.read_task_runs(
        flow_run_filter=FlowRunFilter.model_validate({"id": {"any_": [context.flow_run.id]}}),
        task_run_filter=TaskRunFilter.model_validate({"state": ended}),
        offset=task_run_count - 1,
        limit=1,
    ):
        time.sleep(0.05)


def send_queued_events_and_logs() -> None:
    for worker in (EventsWorker, APILogWorker):
        worker.drain_all(timeout=_SENDING_SECONDS)


def _connect_only_once(client: Any) -> None:
    """Below its own retries, a client tries each refused connection for another 1.5 s."""
    client._client._transport._pool._retries = 0


@cache
def _impatient_client(api_url: str | None) -> httpx.Client:
    client = get_client({"timeout": _HELLO_SECONDS}, sync_client=True)
    _connect_only_once(client)
    return client._client


def hello_once() -> httpx.Response:
    """Greet the server with the user's credentials, and without Prefect's minute of retries."""
    client = _impatient_client(get_current_settings().api.url)
    return httpx.Client.send(client, client.build_request("GET", "/hello")).raise_for_status()


def give_up_on_server() -> None:
    """Let all requests fail at once, and let Python exit with events and logs unsent."""
    change_settings(PREFECT_CLIENT_MAX_RETRIES="0")
    if context := FlowRunContext.get():
        _connect_only_once(context.client)
    for service in list(_active_services):
        if service._loop and service._done_event:
            service._loop.call_soon_threadsafe(service._done_event.set)


def mute_traceback(error: BaseException) -> None:
    """The engine logs a deployed run's error once more at its exit, with all its causes."""
    setattr(error, _REPORTED, True)
    logging.getLogger("prefect.flow_runs").addFilter(_is_unreported)


def _is_unreported(record: logging.LogRecord) -> bool:
    return not (record.exc_info and hasattr(record.exc_info[1], _REPORTED))


def outlive_lost_leases(is_ours: Callable[[Any], bool]) -> None:
    """Let the flows that `is_ours` accepts go on when a work pool's concurrency lease is lost.

    A stock server forgets its leases when it restarts, and the engine would then kill the run.
    The lock on the output folder keeps two runs apart in any case.
    """
    from prefect import flow_engine

    maintain = vars(flow_engine)["maintain_concurrency_lease"]

    def maintain_leniently(*arguments: Any, **options: Any) -> Any:
        if (context := FlowRunContext.get()) and is_ours(context.flow):
            options |= {"raise_on_lease_renewal_failure": False, "suppress_warnings": True}
        return maintain(*arguments, **options)

    vars(flow_engine)["maintain_concurrency_lease"] = maintain_leniently


async def execute(runner: "Runner", run: FlowRun) -> None:
    """Have an entered runner execute one scheduled run, and wait for the run's process to end."""
    import anyio

    async with anyio.create_task_group() as group:
        await runner._scheduled_run_poller._submit_scheduled_flow_runs([run], group)


def next_times(schedule: Schedule, count: int) -> list[datetime]:
    """The times that the server itself will schedule. Empty for a cron line that never fires."""
    from prefect.server.schemas import schedules

    rule: schedules.SCHEDULE_TYPES
    zone = schedule.timezone
    if schedule.cron:
        rule = schedules.CronSchedule(cron=schedule.cron, timezone=zone)
    elif schedule.rrule:
        rule = schedules.RRuleSchedule(rrule=schedule.rrule, timezone=zone)
    else:
        fields = {"interval": schedule.interval, "anchor_date": schedule.anchor_date}
        rule = schedules.IntervalSchedule.model_validate(fields | {"timezone": zone})
    try:
        return list(rule._get_dates_generator(n=count))
    except ValueError:
        return []


def server_app(ui: bool) -> Any:
    from prefect.server.api.server import create_app

    return create_app(ephemeral=not ui)


async def create_tables() -> None:
    from prefect.server.database import provide_database_interface

    await provide_database_interface().create_db()


async def crash_unfinished(flow_run_ids: Collection[UUID], message: str) -> list[dict[str, Any]]:
    """Mark those of these runs crashed that have not ended, and give their parameters."""
    from prefect.server.database import provide_database_interface
    from prefect.server.models import flow_runs, task_runs
    from prefect.server.schemas.states import Crashed
    from sqlalchemy import select

    db = provide_database_interface()
    kinds: list[tuple[Any, Any, Any]] = [
        (db.FlowRun, db.FlowRun.id, flow_runs.set_flow_run_state),
        (db.TaskRun, db.TaskRun.flow_run_id, task_runs.set_task_run_state),
    ]
    crashed = []
    async with db.session_context(begin_transaction=True, with_for_update=True) as session:
        for table, flow_run_id, set_state in kinds:
            unfinished = table.state_type.in_(["PENDING", "RUNNING"]), flow_run_id.in_(flow_run_ids)
            for run in await session.scalars(select(table).where(*unfinished)):
                if table is db.FlowRun:
                    crashed.append(run.parameters)
                await set_state(session, run.id, Crashed(message=message), force=True)
    return crashed
