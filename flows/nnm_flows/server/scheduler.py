"""Serves jobs as Prefect deployments."""

import asyncio
import os
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import UUID

from filelock import FileLock, Timeout
from prefect import get_client
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy, FlowRun
from prefect.events.schemas.automations import AutomationCore
from prefect.runner import Runner
from prefect.settings import get_current_settings
from prefect.states import Crashed
from prefect.types.entrypoint import EntrypointType

from nnm_core.errors import InputError
from nnm_flows import flows, recording
from nnm_flows.server.jobs_file import Job
from nnm_flows.server.process import ABANDONED
from nnm_flows.signals import shielding_children
from nnm_flows.text import say

_TAG = "nnm"
_POLL_SECONDS = 2
_MISSED_HEARTBEATS = 3
_ONE_AT_A_TIME = ConcurrencyLimitConfig(
    limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW
)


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


def serve(jobs: Mapping[str, Job], address: str) -> None:
    """Run the jobs on their schedules until Ctrl-C."""
    os.environ["PYTHONSAFEPATH"] = "1"  # A file beside the jobs file must not shadow a library.
    stop = threading.Event()

    def work() -> None:
        with shielding_children():
            asyncio.run(_serve(jobs, address, stop))

    with ThreadPoolExecutor(1) as thread:
        with suppress(KeyboardInterrupt):
            thread.submit(work).result()
        stop.set()


async def _serve(jobs: Mapping[str, Job], address: str, stop: threading.Event) -> None:
    # Pausing at shutdown would drop the missed runs that the next start catches up on.
    runner = Runner(
        query_seconds=_POLL_SECONDS, prefetch_seconds=0, limit=None, pause_on_shutdown=False
    )
    async with get_client() as client:
        await _watch_heartbeats(client)
        for name, job in jobs.items():
            await _deploy(client, runner, name, job)
            when = f"cron {job.cron} ({job.timezone})" if job.cron else f"interval {job.interval}"
            say(f"Serving {name}: {when}, into {Path(job.out).absolute()}")
    say(f"Prefect UI: {address}\nPress Ctrl-C to stop.")
    running = asyncio.create_task(runner.start())
    while not running.done():
        await asyncio.wait([running], timeout=0.2)
        if stop.is_set() and runner.started:
            await runner.astop()
    await running


async def _deploy(client: PrefectClient, runner: Runner, name: str, job: Job) -> None:
    values = recording.parameters(job, source=job.source, out=job.out)
    deployment = await flows.clean.ato_deployment(
        name,
        schedule=job.schedule(),
        parameters={key: values[key] for key in flows.clean.parameters.properties if key in values},
        concurrency_limit=_ONE_AT_A_TIME,
        tags=[_TAG],
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    deployment_id = await runner.aadd_deployment(deployment)
    # What a killed `nnm serve` left behind holds the job's one slot.
    abandoned = await _due_runs(client, deployment_id, "PENDING", "RUNNING", "CANCELLING")
    for run in abandoned:
        await client.set_flow_run_state(run.id, Crashed(message=ABANDONED), force=True)
    missed = await _due_runs(client, deployment_id, "SCHEDULED")
    for run in missed:
        await client.delete_flow_run(run.id)
    is_new = not await _due_runs(client, deployment_id, "COMPLETED", "FAILED", "CRASHED")
    if abandoned or missed or (is_new and job.interval):
        await client.create_flow_run_from_deployment(deployment_id)


async def _due_runs(client: PrefectClient, deployment: UUID, *states: str) -> list[FlowRun]:
    criteria = {
        "deployment_id": {"any_": [deployment]},
        "state": {"type": {"any_": states}},
        "expected_start_time": {"before_": datetime.now(UTC)},
    }
    return await client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(criteria))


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
        "match_related": {"prefect.resource.id": f"prefect.tag.{_TAG}"},
        "for_each": ["prefect.resource.id"],
        "after": ["prefect.flow-run.heartbeat"],
        "expect": ["prefect.flow-run.*"],
        "within": timedelta(seconds=_MISSED_HEARTBEATS * period),
    }
    action = {"type": "change-flow-run-state", "state": "CRASHED", "message": "No heartbeat."}
    automation = {"name": name, "trigger": trigger, "actions": [action]}
    await client.create_automation(AutomationCore.model_validate(automation))
