"""What is particular to a run of a deployment."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from prefect import get_client
from prefect.client.schemas.filters import FlowFilter
from prefect.client.schemas.objects import FlowRun

from nnm_core.errors import GuardError
from nnm_core.settings.commands import FlowSettings, JobSettings, MachineSettings, PublishSettings
from nnm_flows import form

#: The label of a run that `nnm serve` starts in place of a scheduled one.
AUTOMATIC = "nnm.automatic"

# These leave alone how a table is cleaned.
_OPERATIONAL = {"check", "notify", "exports", "export_table"}.union(
    *(model.model_fields for model in (FlowSettings, MachineSettings, PublishSettings))
)


def is_automatic(run: FlowRun) -> bool:
    return run.auto_scheduled or AUTOMATIC in run.labels


def _cleaning(parameters: Mapping[str, Any]) -> dict[str, Any]:
    chosen = form.chosen(JobSettings, parameters)
    method = JobSettings.model_construct(**chosen).method_name
    return {k: v for k, v in chosen.items() if k not in _OPERATIONAL} | {"method": method}


def _differences(given: Mapping[str, Any], usual: Mapping[str, Any]) -> dict[str, Any]:
    """The settings with which `given` cleans differently."""
    ours, theirs = _cleaning(given), _cleaning(usual)
    names = sorted(ours.keys() | theirs.keys())
    return {name: ours.get(name) for name in names if ours.get(name) != theirs.get(name)}


def customisation(run: FlowRun) -> dict[str, Any]:
    """What sets a custom run apart from its deployment's own runs."""
    if run.deployment_id is None or is_automatic(run):
        return {}
    with get_client(sync_client=True) as client:
        usual = client.read_deployment(run.deployment_id).parameters
    places = {name: run.parameters.get(name) for name in ("source", "out")}
    moved = {name: place for name, place in places.items() if place != usual.get(name)}
    return moved | _differences(run.parameters, usual)


def folder_of(parameters: Mapping[str, Any]) -> Path:
    """Where `out` leads, be it valid or not."""
    return Path(os.path.expanduser(str(parameters.get("out")).strip())).resolve()  # noqa: PTH111


def _destinations(parameters: Mapping[str, Any]) -> set[object]:
    exports = parameters.get("exports") or []
    return {
        folder_of(parameters),
        *((target, parameters.get("export_table")) for target in exports),
    }


def require_own_table(run: FlowRun, force: bool) -> list[str]:
    """Refuse a trial of other settings that would replace a scheduled job's table.

    Gives the refusal that `force` overrode, if any.
    """
    if run.deployment_id is None or is_automatic(run):
        return []
    with get_client(sync_client=True) as client:
        same_flow = FlowFilter.model_validate({"id": {"any_": [run.flow_id]}})
        jobs = [job for job in client.read_deployments(flow_filter=same_flow) if job.schedules]
    written = _destinations(run.parameters)
    owners = {
        job.name: _differences(run.parameters, job.parameters)
        for job in jobs
        if written & _destinations(job.parameters)
    }
    if not owners or not all(owners.values()):
        return []
    name, changed = next(iter(owners.items()))
    refusal = f"This run differs from the job {name!r} in {', '.join(changed)}"
    if force:
        return [refusal]
    raise GuardError(
        f"{refusal}, and would replace that job's table. Nothing was published. To try these "
        "settings, choose another `out`, and none of the job's `exports`. To replace the table "
        "until the job's next run, set `force`."
    )
