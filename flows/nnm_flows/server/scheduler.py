"""Serves jobs as Prefect deployments."""

import asyncio
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta

import httpx
from filelock import FileLock, Timeout
from prefect import get_client
from prefect.client.orchestration import PrefectClient
from prefect.events.schemas.automations import AutomationCore
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner
from prefect.settings import get_current_settings

from nnm_core.errors import InputError
from nnm_core.notices import Notice
from nnm_flows import signals
from nnm_flows.server import connection, schedules
from nnm_flows.server.jobs_file import Job
from nnm_flows.server.local import LocalServer
from nnm_flows.server.served_job import NO_HEARTBEAT, TAG, ServedJob
from nnm_flows.text import say, warn

_POLL_SECONDS = 2
_MISSED_HEARTBEATS = 3
_NO_SERVER = "The Prefect server does not answer. No job starts until it is back."


@contextmanager
def sole_owner(jobs: Mapping[str, Job]) -> Iterator[None]:
    """A second `nnm serve` of a job would take the first one's run for an abandoned one."""
    with ExitStack() as stack:
        for name in jobs:
            try:
                stack.enter_context(
                    FileLock(get_current_settings().home / f"nnm/job-{name}.lock", 0)
                )
            except Timeout:
                message = f"Another `nnm serve` runs a job {name!r}. Stop it, or rename the job."
                raise InputError(message) from None
        yield


def serve(jobs: Sequence[ServedJob], address: str, server: LocalServer | None) -> None:
    """Run the jobs on their schedules until Ctrl-C, or until our own server stops."""
    os.environ["PYTHONSAFEPATH"] = "1"  # A file beside the jobs file must not shadow a library.
    signals.bind_runs_to_this_process()
    stop = threading.Event()

    def work() -> None:
        with signals.shielding_children():
            asyncio.run(_serve(jobs, address, server, stop))

    with ThreadPoolExecutor(1) as thread:
        with suppress(KeyboardInterrupt):
            thread.submit(work).result()
        stop.set()


async def _serve(
    jobs: Sequence[ServedJob], address: str, server: LocalServer | None, stop: threading.Event
) -> None:
    # Pausing at shutdown would drop the missed runs that the next start catches up on.
    runner = Runner(query_seconds=_POLL_SECONDS, limit=None, pause_on_shutdown=False)
    async with get_client() as client, runner:
        await _watch_heartbeats(client)
        for served in jobs:
            await served.deploy(client, runner)
            say(_describe(served))
        say(f"Prefect UI: {address}\nPress Ctrl-C to stop.")
        polling = asyncio.create_task(_poll(client, runner, jobs))
        while not (stop.is_set() or polling.done() or (server and server.has_stopped())):
            await asyncio.wait([polling], timeout=0.2)
        polling.cancel()
        executions = [served.execution for served in jobs if served.execution]
        if connection.is_up():
            await runner.cancel_all()
        else:
            connection.stop_retrying()
            for execution in executions:
                execution.cancel()  # Kills the run. The next start repeats it.
        await asyncio.gather(*executions, return_exceptions=True)
    if server and not stop.is_set() and server.has_stopped():
        for served in jobs:
            await served.notify(Notice("`nnm serve` stopped", "Its Prefect server has died."))
        server.wait()
    with suppress(asyncio.CancelledError):
        await polling


def _describe(served: ServedJob) -> str:
    job = served.job
    when = f"cron {job.cron}" if job.cron else f"interval {job.interval}"
    upcoming = "none, because it is paused in the UI"
    if not served.paused:
        upcoming = schedules.describe_next(job.schedule())
    heading = f"Serving {served.name}: {when} ({job.timezone}), into {job.out}"
    return f"{heading}\n  Next runs: {upcoming}"


async def _poll(client: PrefectClient, runner: Runner, jobs: Sequence[ServedJob]) -> None:
    """Start runs as they fall due. Unlike the runner's own loop, this outlasts any outage."""
    behind, is_reachable = set(jobs), True
    while True:
        try:
            for served in [served for served in behind if not served.is_busy]:
                if not is_reachable:
                    await served.deploy(client, runner)  # The server may have a new database.
                await served.catch_up(client)
                behind.remove(served)
            due = await client.get_scheduled_flow_runs_for_deployments(
                [served.deployment_id for served in jobs], scheduled_before=datetime.now(UTC)
            )
            for served in jobs:
                own = [run for run in due if run.deployment_id == served.deployment_id]
                await served.take(client, runner, own)
            if not is_reachable:
                warn("The Prefect server is back.")
            is_reachable = True
        except ObjectNotFound:
            pass  # Someone has just deleted a run in the UI.
        except httpx.HTTPError:
            if is_reachable:
                warn(_NO_SERVER)
                for served in jobs:
                    await served.notify(Notice("jobs cannot start", _NO_SERVER))
            behind, is_reachable = set(jobs), False
        await asyncio.sleep(_POLL_SECONDS)


async def _watch_heartbeats(client: PrefectClient) -> None:
    """Have the server mark a run as crashed when its whole machine falls silent."""
    name = "nnm: mark silent runs as crashed"
    period = get_current_settings().flows.heartbeat_frequency
    if not period or await client.read_automations_by_name(name):
        return
    trigger = {
        "type": "event",
        "posture": "Proactive",
        "match": {"prefect.resource.id": "prefect.flow-run.*"},
        "match_related": {"prefect.resource.id": f"prefect.tag.{TAG}"},
        "for_each": ["prefect.resource.id"],
        "after": ["prefect.flow-run.heartbeat"],
        "expect": ["prefect.flow-run.*"],
        "within": timedelta(seconds=_MISSED_HEARTBEATS * period),
    }
    action = {"type": "change-flow-run-state", "state": "CRASHED", "message": NO_HEARTBEAT}
    automation = {"name": name, "trigger": trigger, "actions": [action]}
    await client.create_automation(AutomationCore.model_validate(automation))
