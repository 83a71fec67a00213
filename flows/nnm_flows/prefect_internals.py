"""Everything that nnm takes from Prefect beyond its documented interface.

Any minor release may move or change these, so pyproject.toml bounds Prefect to one minor version.
To raise the bound, read this file against the new release and run the long tests of tests/flows.
Only the imports of its server are local, since they take seconds.
"""

import os
import time
from collections.abc import Collection
from typing import Any
from uuid import UUID

from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.context import FlowRunContext, refresh_global_settings_context
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.runtime import deployment

_RECORDING_SECONDS = 20
_SENDING_SECONDS = 10


def change_settings(**variables: str) -> None:
    """Change Prefect's settings for all threads, and for child processes."""
    os.environ.update(variables)
    refresh_global_settings_context()


def deployment_name() -> str | None:
    """None for a local run, which `prefect.runtime` would ask the server about every time."""
    context = FlowRunContext.get()
    is_deployed = context and context.flow_run and context.flow_run.deployment_id
    return deployment.name if is_deployed else None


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


def server_app(ui: bool) -> Any:
    from prefect.server.api.server import create_app

    return create_app(ephemeral=not ui)


async def create_tables() -> None:
    from prefect.server.database import provide_database_interface

    await provide_database_interface().create_db()


async def crash_unfinished(flow_run_ids: Collection[UUID], message: str) -> None:
    """Mark these runs and their tasks crashed in the database, unless they have ended."""
    from prefect.server.database import provide_database_interface
    from prefect.server.models import flow_runs, task_runs
    from prefect.server.schemas.states import Crashed
    from sqlalchemy import select

    db = provide_database_interface()
    kinds: list[tuple[Any, Any, Any]] = [
        (db.FlowRun, db.FlowRun.id, flow_runs.set_flow_run_state),
        (db.TaskRun, db.TaskRun.flow_run_id, task_runs.set_task_run_state),
    ]
    async with db.session_context(begin_transaction=True, with_for_update=True) as session:
        for table, flow_run_id, set_state in kinds:
            unfinished = table.state_type.in_(["PENDING", "RUNNING"]), flow_run_id.in_(flow_run_ids)
            for run in await session.scalars(select(table.id).where(*unfinished)):
                await set_state(session, run, Crashed(message=message), force=True)
