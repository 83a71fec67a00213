"""One job of `nnm serve`: its deployment, and which of its runs goes next.

The job keeps to one run at a time by itself. Prefect's concurrency limit is a lease that a stock
server forgets when it restarts, and it cannot cancel a scheduled run while a custom one waits.
"""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.sorting import FlowRunSort
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner
from prefect.states import Cancelled, Crashed
from prefect.types.entrypoint import EntrypointType

from nnm_core.notices import Notice
from nnm_flows import flows, prefect_internals, recording
from nnm_flows.deployed import AUTOMATIC, is_automatic
from nnm_flows.recipients import Recipients
from nnm_flows.server.jobs_file import Job

TAG = "nnm"
NO_HEARTBEAT = "No heartbeat."
_SERVE_ENDED = "`nnm serve` ended or lost the server before this run did."


class ServedJob:
    deployment_id: UUID

    def __init__(self, name: str, job: Job) -> None:
        self.name, self.job = name, job
        self.paused = False
        self.execution: asyncio.Task[None] | None = None
        self._current: FlowRun | None = None
        values = recording.parameters(job, source=job.source, out=job.out)
        known = flows.clean.parameters.properties
        self._parameters = {key: value for key, value in values.items() if key in known}

    @property
    def is_busy(self) -> bool:
        return self.execution is not None and not self.execution.done()

    async def notify(self, notice: Notice) -> None:
        await asyncio.to_thread(lambda: Recipients(self._parameters).send(notice))

    async def deploy(self, client: PrefectClient, runner: Runner) -> None:
        """What was paused in the UI stays paused."""
        paused, active = await self._switches(client)
        deployment = await flows.clean.ato_deployment(
            self.name,
            schedule=replace(self.job.schedule(), active=active),
            paused=paused,
            parameters=self._parameters,
            tags=[TAG],
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        self.deployment_id = await runner.aadd_deployment(deployment)
        self.paused = paused or not active

    async def _switches(self, client: PrefectClient) -> tuple[bool, bool]:
        """Whether the deployment is paused, and whether its schedule is active."""
        try:
            old = await client.read_deployment_by_name(f"{flows.clean.name}/{self.name}")
        except ObjectNotFound:
            return False, True
        return old.paused, not old.schedules or any(entry.active for entry in old.schedules)

    async def catch_up(self, client: PrefectClient) -> None:
        """After downtime, repeat the run that was cut short, and run once for all missed runs."""
        for run in await self._runs(client, "PENDING", "RUNNING", "CANCELLING"):
            await self._report_crash(client, run)
        missed = [run for run in await self._runs(client, "SCHEDULED") if is_automatic(run)]
        for run in missed:
            await client.delete_flow_run(run.id)  # It has the settings of its day.
        paused, active = await self._switches(client)
        may_run = active and not paused
        ended = await self._runs(client, "COMPLETED", "FAILED", "CRASHED", only_last=True)
        is_owed = bool(missed or (self.job.interval and not ended))
        if ended and (state := ended[0].state) and state.is_crashed():
            last, once = ended[0], f"repeat-{ended[0].id}"
            if state.message == NO_HEARTBEAT:
                await self._report_crash(client, last)
            if not is_automatic(last):
                await self._create(client, once, parameters=last.parameters, name=last.name)
            elif may_run and not is_owed:
                await self._create(client, once, labels={AUTOMATIC: True})
        if is_owed and may_run:
            await self._create(client, None, labels={AUTOMATIC: True})

    async def take(self, client: PrefectClient, runner: Runner, due: list[FlowRun]) -> None:
        """Start the oldest run that is due, if the job is free."""
        if due and not self.is_busy:
            self._current, *due = due
            self.execution = asyncio.create_task(prefect_internals.execute(runner, self._current))
        needless = [run for run in due if is_automatic(run)]
        if self._current and not is_automatic(self._current):
            needless = needless[:-1]  # A custom run does not do a scheduled one's work.
        for run in needless:
            state: Any = Cancelled(message="The job's last run was still going.")
            await client.set_flow_run_state(run.id, state, force=True)

    async def _create(self, client: PrefectClient, key: str | None, **options: Any) -> None:
        await client.create_flow_run_from_deployment(
            self.deployment_id, idempotency_key=key, **options
        )

    async def _report_crash(self, client: PrefectClient, run: FlowRun) -> None:
        await client.set_flow_run_state(run.id, Crashed(message=_SERVE_ENDED), force=True)
        await self.notify(Notice("run crashed", f"{run.name}: {_SERVE_ENDED}"))

    async def _runs(
        self, client: PrefectClient, *states: str, only_last: bool = False
    ) -> list[FlowRun]:
        """The job's runs that are in one of `states` and not ahead of us, the latest first."""
        criteria = {
            "deployment_id": {"any_": [self.deployment_id]},
            "state": {"type": {"any_": states}},
            "expected_start_time": {"before_": datetime.now(UTC)},
        }
        runs: list[FlowRun] = []
        # The server answers with at most 200 runs at a time.
        while page := await client.read_flow_runs(
            flow_run_filter=FlowRunFilter.model_validate(criteria),
            sort=FlowRunSort.START_TIME_DESC,
            offset=len(runs),
        ):
            if only_last:
                return page[:1]
            runs += page
        return runs
