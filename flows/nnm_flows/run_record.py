"""How a flow run is named, and who is told how it ended: the terminal, recipients and the UI."""

import socket
import traceback
from collections.abc import Callable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from prefect import State, get_client, get_run_logger
from prefect.runtime import flow_run
from prefect.states import Failed

from nnm_core import notices
from nnm_core.errors import ExportError, GuardError, NnmError
from nnm_core.notices import Notice
from nnm_core.pipeline.run import Run
from nnm_core.secrets import redact
from nnm_core.studies.output import Study
from nnm_flows import artifacts, deployed, passwords, prefect_internals, tasks
from nnm_flows.prefect_internals import current_flow_run, deployment_name
from nnm_flows.recipients import Recipients
from nnm_flows.server import connection
from nnm_flows.terminal import show
from nnm_flows.text import printable, say, warn

# How long an ended run waits for a server that has gone. Someone is waiting for a local run.
_LOCAL_PATIENCE_SECONDS, _SCHEDULED_PATIENCE_SECONDS = 2, 900
_FORCING = "Force one custom run if you must. In the job itself, `force` would lift every guard."


def run_name() -> str:
    run, given = current_flow_run(), flow_run.parameters
    if run and run.deployment_id:
        if not deployed.is_automatic(run):
            return run.name  # Someone may have typed it.
        return f"{deployment_name()} {datetime.now().astimezone():%Y-%m-%d %H:%M:%S %Z}"
    sources = given["source"]
    first = sources[0] if isinstance(sources, list) and sources else sources
    source = redact(str(first)).split("?")[0]
    what = given.get("paper") or given.get("method")
    return printable(f"{flow_run.flow_name} {Path(source).name}" + (f" ({what})" if what else ""))


class RunRecord:
    """The server is told last, so that nothing else is lost with one that has gone meanwhile."""

    def __init__(self, flow: str, parameters: Mapping[str, Any]) -> None:
        run = current_flow_run()
        assert run
        self.run, self._flow = run, flow
        self._job = deployment_name()
        self._recipients = Recipients(parameters)
        self._started: list[str] = []
        self._token = tasks.started.set(self._started)
        #: Refusals from outside the pipeline that `force` overrode.
        self.overridden: list[str] = []

    def success(self, outcome: Run | Study, undelivered: Notice | None = None) -> None:
        if self._job:
            say(f"\n{self.run.name}")  # Scheduled runs share one terminal.
        show(outcome)
        remarks = [f"Forced past a guard: {refusal}." for refusal in self.overridden]
        get_run_logger().info("%s", printable("\n".join([*outcome.lines, *remarks])))
        tags = ["forced"] if self.overridden else []
        if isinstance(outcome, Run):
            self._recipients.send(notices.of_run(outcome))
            tags += artifacts.tags(outcome)
        if undelivered:
            self._recipients.send(undelivered)
            remarks.append(undelivered.details)
            tags.append("not delivered")
        self._store(tags, lambda key: artifacts.publish(outcome, key, tags, remarks))

    def failure(self, error: Exception) -> State[Any]:
        notice, message = notices.of_error(error), tasks.describe(error)
        prefect_internals.mute_traceback(error)
        if not isinstance(error, NnmError | OSError):
            trace = "".join(traceback.format_exception(error))
            get_run_logger().error("%s", passwords.scrub(trace))
        if isinstance(error, ExportError) and error.run:
            self.success(error.run, undelivered=Notice(notice.event, message))
        else:
            self._recipients.send(notice)
            tags, details = [], message
            if isinstance(error, GuardError):
                tags.append("refused")
                details += f"\n{_FORCING}" if self._job else ""
            shown, is_clean = Notice(notice.event, details), self._flow == "clean"
            self._store(tags, lambda key: artifacts.publish_failure(shown, key, is_clean))
        if self._job:
            warn(f"\n{self.run.name}\nError: {message}")
        return Failed(data=error, message=message)

    def _store(self, tags: list[str], publish: Callable[[str], None]) -> None:
        tasks.started.reset(self._token)
        patience = _SCHEDULED_PATIENCE_SECONDS if self._job else _LOCAL_PATIENCE_SECONDS
        if not connection.is_up(patience):
            connection.stop_retrying()
            return
        try:
            if tags:
                with get_client(sync_client=True) as client:
                    client.update_flow_run(self.run.id, tags=sorted({*self.run.tags, *tags}))
            publish(self._series())
            prefect_internals.wait_until_recorded(len(self._started))
        except Exception as error:
            # A published run has not failed for want of an artifact.
            warn(f"Warning: the history of this run is incomplete: {tasks.describe(error)}")

    def _series(self) -> str:
        """A job's runs are one series, and so are the local runs into one folder."""
        folder = deployed.folder_of(self.run.parameters)
        if not self._job:
            return artifacts.series(self._flow, folder.name, folder, socket.gethostname())
        custom = deployed.customisation(self.run)
        name = f"{self._job} custom" if custom else self._job
        return artifacts.series(self._flow, name, self.run.deployment_id, folder, custom)
