"""Check the targets before a run, and deliver to them after it or after a rollback."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from nnm_core.errors import ExportError, InputError, NnmError
from nnm_core.export import record
from nnm_core.export.addresses import target_at
from nnm_core.export.published import PublishedTable
from nnm_core.export.target import Target
from nnm_core.settings.commands import RunSettings
from nnm_core.settings.source import SourceSettings
from nnm_core.store.folder import number


def check(source: object, out: Path, settings: RunSettings) -> list[Target]:
    """The targets of `settings`, once it is known that each may and can be replaced."""
    found = (target_at(address, settings.export_table, settings) for address in settings.exports)
    targets = list({target.name: target for target in found}.values())
    if settings.export_table and not any(target.table for target in targets):
        raise InputError("--export-table names a table in a database. Give that with --export.")
    named = os.fsdecode(source) if isinstance(source, str | os.PathLike) else None
    for target in targets:
        _require_apart(target, out)
        with target.plain_errors():
            if named and target.is_read_by(named, settings):
                raise InputError(
                    f"{target.name} is the source, or would be read as a part of it. nnm never "
                    "changes the source, and corrections must not pile up. Export elsewhere."
                )
            target.require_writable()
            target.holds()
    return targets


def deliver(targets: Sequence[Target], run: Path) -> list[str]:
    """Bring each target up to a published `run`. Call it under the output folder's lock."""
    if not targets:
        return []
    record.add(targets, run)
    return _deliver_each(
        [partial(_refresh, target, run) for target in targets],
        f"Run {run.name} is published, but not delivered everywhere.",
        "The next run delivers it, even if nothing else has changed.",
    )


def deliver_again(run: Path, addresses: Sequence[str] = ()) -> list[str]:
    """Take the folder's exports back to `run`. `addresses` give their passwords again."""
    recorded, given = record.read(run), {record.without_secrets(each): each for each in addresses}

    def take_back(entry: record.Export) -> str:
        settings = SourceSettings(machine_role=entry.machine_role)
        return _refresh(
            target_at(given.get(entry.address, entry.address), entry.table, settings), run
        )

    # A target that was given up before this run never held it.
    entries = [entry for entry in recorded.exports if entry.newest_run >= number(run.name)]
    if entries and recorded.folder != record.folder_of(run):
        return [
            f"The exports belong to {recorded.folder}, from where this folder was copied or "
            "moved. They were left as they are."
        ]
    return _deliver_each(
        [partial(take_back, entry) for entry in entries],
        f"`latest` is now {run.name}, but not every export went back with it.",
        f"Try again with `nnm rollback {run.parents[1]} {number(run.name)}`. No password is "
        "stored: put it in PGPASSWORD, or repeat the whole address with --export.",
    )


def _require_apart(target: Target, out: Path) -> None:
    folder = out.resolve()
    own = folder / "runs", folder / "latest", folder / ".nnm-scratch"
    if target.path and (
        folder.is_relative_to(target.path) or any(map(target.path.is_relative_to, own))
    ):
        raise InputError(f"{target.name} would mix with the runs in {out}. Export elsewhere.")


def _refresh(target: Target, run: Path) -> str:
    published = PublishedTable(run)
    with target.plain_errors():
        if target.holds() == published.stamp:
            return f"{target.name} holds run {run.name} already."
        target.replace(published)
    return f"Delivered run {run.name} to {target.name}."


def _deliver_each(deliveries: list[Callable[[], str]], state: str, remedy: str) -> list[str]:
    """One failure does not hold up the other targets."""
    lines, failures = [], []
    for delivery in deliveries:
        try:
            lines.append(delivery())
        except NnmError as error:
            failures.append(str(error))
    if failures:
        raise ExportError("\n".join([state, *failures, *lines, remedy]))
    return lines
