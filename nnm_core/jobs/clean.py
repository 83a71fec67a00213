"""`nnm clean`: read, clean, guard and publish."""

from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from nnm_core import runtime, sources
from nnm_core.errors import StoreError
from nnm_core.evaluation.table import readable
from nnm_core.outcome import Outcome
from nnm_core.pipeline.steps import Cleaned, Steps, clean, settle
from nnm_core.settings.commands import FlowSettings, JobSettings, MachineSettings
from nnm_core.settings.method import MethodSettings
from nnm_core.settings.names import is_built_in
from nnm_core.store import files, guards, manifest, state
from nnm_core.store.folder import Folder
from nnm_core.store.manifest import Manifest
from nnm_core.store.workspace import workspace

# These say how a run goes about its work, not what it publishes.
_PASSING = {"rebuild", "force", "keep", *MachineSettings.model_fields, *FlowSettings.model_fields}


def run(source: str, out: Path, settings: JobSettings) -> Outcome:
    folder, method, steps = Folder(out), settle(settings), Steps()
    with (
        workspace(out) as scratch,
        runtime.using(None, settings.threads, settings.memory_limit, scratch),
    ):
        previous = _previous(folder, settings)
        continued = previous if previous and previous.position and not settings.rebuild else None
        if continued:
            state.require_match(continued, method)

        table = steps.run("read source", lambda: sources.load(source, settings, exclude=out))
        if previous and _is_up_to_date(folder, previous, table, settings, method):
            folder.prune(settings.keep, scratch)
            unchanged = "The source and the settings are unchanged"
            closed = ", and no new sequence has closed" * bool(continued)
            return Outcome([f"Nothing to do. {unchanged}{closed}. {folder.latest} stands."])
        guards.check_source(table, previous, settings)

        keys = None if method.mode == "batch" else state.row_keys(table.arrays())
        earlier = None
        if continued and keys is not None:
            if state.keeps_scale(continued.scale, table.scale, settings.scale is not None):
                stored = folder.run(continued.run), continued, keys
                earlier = steps.run("read previous state", lambda: state.read(*stored))
            else:
                table.notes.append(f"The stored scale was {continued.scale}, so all starts afresh.")
        cleaned = clean(table, settings, method, steps, earlier)
        guards.check_result(cleaned.summary, settings)

        staged = scratch / folder.new_name(datetime.now(UTC))
        steps.run("write tables", lambda: _write_tables(cleaned, keys, staged))
        steps.run("write report", lambda: _describe(cleaned, settings, steps, folder, staged))
        steps.run("publish", lambda: folder.publish(staged, scratch))
        folder.prune(settings.keep, scratch)

    metrics = cleaned.metrics
    lines = [*cleaned.summary.lines(metrics), f"Published run {staged.name} in {folder.latest}"]
    return Outcome(lines, readable(metrics), (lambda: _chart(metrics)) if len(metrics) else None)


def _previous(folder: Folder, settings: JobSettings) -> Manifest | None:
    folder.current_name()  # Refuses a `latest` that is not ours, even with --rebuild.
    try:
        return folder.current()
    except StoreError:
        if settings.rebuild:
            return None
        raise


def _recorded(settings: JobSettings) -> dict[str, Any]:
    return settings.model_dump(mode="json", exclude=_PASSING)


def _is_up_to_date(
    folder: Folder,
    previous: Manifest,
    table: sources.Table,
    settings: JobSettings,
    method: MethodSettings,
) -> bool:
    position = previous.position
    step_due = (
        position
        and position.next_step is not None
        and (position.next_step <= position.last_closed(method))
    )
    return (
        not (settings.rebuild or step_due)
        and previous.fingerprint == table.fingerprint
        and previous.settings | {"as_of": None} == _recorded(settings) | {"as_of": None}
        and previous.nnm_version == version("nnm")
        # A user's own code may have changed under the same name.
        and all(map(is_built_in, (method.method, method.predictor, *method.models)))
        and all((folder.run(previous.run) / name).exists() for name in previous.files)
    )


def _write_tables(cleaned: Cleaned, keys: state.Keys | None, staged: Path) -> None:
    staged.mkdir()
    if cleaned.replay and keys is not None:
        state.write(cleaned.replay.state(), keys, staged)
    files.write_tables(cleaned, staged)


def _describe(
    cleaned: Cleaned, settings: JobSettings, steps: Steps, folder: Folder, staged: Path
) -> None:
    from nnm_core.report import run_page, tallies

    described = Manifest(
        **dict(cleaned.summary),
        format_version=manifest.FORMAT_VERSION,
        nnm_version=version("nnm"),
        run=staged.name,
        created=datetime.now(UTC),
        previous=folder.current_name(),
        fingerprint=cleaned.table.fingerprint,
        settings=_recorded(settings),
        rules=state.identity(settings.settled()),
        position=cleaned.replay.position() if cleaned.replay else None,
        timings=steps.seconds,
        files=sorted(
            [*(path.name for path in staged.iterdir()), tallies.NAME, run_page.NAME, manifest.NAME]
        ),
    )
    tallies.write(staged, described, cleaned.table.core, cleaned.findings.changes.rows)
    run_page.write(staged, described, folder.manifests())
    described.write(staged)


def _chart(metrics: pd.DataFrame) -> bytes:
    from nnm_core.report.picture import gains_svg

    return gains_svg(metrics)
