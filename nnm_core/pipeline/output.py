"""The output folder before a run: what stands in it, and what the run can take over from that."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from nnm_core import health, runtime, secrets
from nnm_core.errors import StoreError
from nnm_core.pipeline import guards
from nnm_core.pipeline.run import Run
from nnm_core.pipeline.stages import resolve_defaults
from nnm_core.previous import Previous
from nnm_core.review import decisions
from nnm_core.review.decisions import Decisions
from nnm_core.runtime import stage
from nnm_core.settings.commands import MachineSettings, RunSettings
from nnm_core.settings.export import ExportSettings
from nnm_core.settings.method import MethodOptions, MethodSettings
from nnm_core.settings.metric import METRICS
from nnm_core.settings.names import is_built_in
from nnm_core.sources import Table
from nnm_core.store import rules, state
from nnm_core.store.folder import Folder
from nnm_core.store.manifest import Manifest
from nnm_core.store.workspace import output_folder, workspace

# These say how a run goes about its work, not what it publishes.
_NOT_RECORDED = {
    *("rebuild", "force", "keep", "notify"),
    *MachineSettings.model_fields,
    *ExportSettings.model_fields,
}


@dataclass(frozen=True, eq=False)
class Output:
    """An output folder, locked for one run."""

    folder: Folder
    scratch: Path
    settings: RunSettings
    method: MethodSettings
    #: The run that this one would replace.
    last: Manifest | None
    decisions: Decisions | None

    def recorded_settings(self) -> dict[str, Any]:
        """The settings in force, as a manifest holds them."""
        others = set(RunSettings.model_fields) - set(MethodOptions.model_fields) - _NOT_RECORDED
        given = secrets.public(self.settings.model_dump(mode="json", include=others))
        if self.decisions:
            given["decisions_fingerprint"] = self.decisions.fingerprint
        return self.settings.method_settings().in_force() | given


@contextmanager
def opened(out: str | os.PathLike[str], settings: RunSettings) -> Iterator[Output]:
    folder, method = Folder(output_folder(out)), resolve_defaults(settings)
    answers = decisions.read(settings.decisions)
    with (
        workspace(folder.path) as scratch,
        runtime.using(None, settings.threads, settings.memory_limit, scratch, timings={}),
    ):
        folder.require_own_link()
        try:
            last = folder.current()
        except StoreError:
            if not settings.rebuild:
                raise
            last = None
        if last and last.position and not settings.rebuild:
            rules.require_match(last, method)
        yield Output(folder, scratch, settings, method, last, answers)


@stage
def compare(table: Table, output: Output) -> Run | None:
    """The run that stands, if this one would only repeat it."""
    last, folder, method = output.last, output.folder, output.method
    if last is None or output.settings.rebuild or not folder.latest.is_symlink():
        return None
    position = last.position
    next_step = position.next_step if position else None
    if position and next_step is not None and next_step <= method.last_closed(position.origin):
        return None
    is_same = (
        last.fingerprint == table.fingerprint
        and last.settings | {"as_of": None} == output.recorded_settings() | {"as_of": None}
        and last.nnm_version == version("nnm")
        # A user's own code may have changed under the same name.
        and all(map(is_built_in, (method.method, *method.fitted_models(), *method.models)))
        and method.metric in METRICS
        and not folder.missing_files(last)
    )
    if not is_same:
        return None
    folder.prune(output.settings.keep, output.scratch)
    return Run.stored(folder, last, published=False)


@stage
def recall(table: Table, output: Output) -> Previous | None:
    """Find the previous run's rows in today's source, with its corrections and its state."""
    last, settings = output.last, output.settings
    if last is None:
        return None
    guards.enforce(guards.of_source(table, last), settings)
    is_continued = not settings.rebuild and not rules.differences(last, output.method)
    if is_continued and last.position:
        is_continued = rules.keeps_scale(last.scale, table.scale, settings.scale is not None)
    elif last.scale != table.scale:
        is_continued = False
    if not is_continued and not settings.rebuild and last.scale != table.scale:
        table.notes.append(f"The stored scale was {last.scale}, so all starts afresh.")
    if not is_continued and last.fingerprint == table.fingerprint:
        return None
    previous = state.read(output.folder.run(last.run), last, table, is_continued)
    if previous is None or previous.position:
        return previous
    return decisions.undone(previous, table.arrays())


@stage
def watch(table: Table, previous: Previous | None, output: Output) -> health.Watched:
    """Measure the table's health, and refuse a bad batch before the long work."""
    watched = health.watch(table, previous)
    guards.enforce(guards.of_health(watched.health), output.settings)
    return watched
