"""`nnm runs` and `nnm rollback`."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nnm_core.errors import InputError, StoreError
from nnm_core.outcome import Outcome
from nnm_core.store.folder import Folder, number
from nnm_core.store.manifest import Manifest
from nnm_core.store.workspace import workspace


@dataclass(frozen=True, kw_only=True)
class History(Outcome):
    latest: str | None
    manifests: list[Manifest]

    def to_json(self) -> dict[str, Any]:
        runs = [each.model_dump(mode="json") for each in self.manifests]
        return {"latest": self.latest, "runs": runs, **super().to_json()}


def runs(out: Path) -> History:
    folder = existing(out)
    current, manifests = folder.current(), folder.manifests()
    table = [
        {
            "run": f"{each.run} (latest)" if each == current else each.run,
            "method": each.method,
            "published": f"{each.counts.published:,}",
            "set aside": f"{each.counts.rejected:,}",
            "changed": f"{each.counts.changed:,}",
            "verdict": (each.verdict or "not checked") + (", forced" if each.forced else ""),
        }
        for each in manifests
    ]
    unreadable = sorted(set(folder.names()) - {each.run for each in manifests})
    lines = [f"The manifest of {name} is damaged, or of a newer format." for name in unreadable]
    name = current.run if current else None
    if os.path.lexists(folder.latest):
        lines.append(f"{folder.latest} is {name}.")
    else:
        lines.append(f"{folder.latest} is missing. `nnm rollback {out} {name}` restores it.")
    return History(lines, table, latest=name, manifests=manifests)


def rollback(
    out: Path, run: str | None, follow: Callable[[Path], list[str]] = lambda run: []
) -> Outcome:
    """Point `latest` at `run` (a name or its number), or at the run before the current one.

    `follow` is then called with that run's folder, still under the lock, and says what it did.
    """
    folder = existing(out)
    with workspace(out) as scratch:
        folder.require_own_link()
        name = named(folder, run) if run else _before(folder)
        if missing := folder.missing_files(Manifest.read(folder.run(name))):
            raise StoreError(f"Run {name} has lost {', '.join(missing)}. Choose another run.")
        folder.point_at(name, scratch)
        lines = follow(folder.run(name))
    return Outcome([f"{folder.latest} is now {name}. The next run continues from it.", *lines])


def existing(out: Path) -> Folder:
    folder = Folder(out)
    if not folder.names():
        raise InputError(
            f"There are no runs in {out}. Give the folder that was `nnm clean`'s --out."
        )
    return folder


def named(folder: Folder, run: str) -> str:
    names = folder.names()
    for name in names:
        if run == name or (run.isdecimal() and int(run) == number(name)):
            return name
    raise InputError(f"There is no run {run!r} in {folder.path}. Choose from: {', '.join(names)}.")


def _before(folder: Folder) -> str:
    names, current = folder.names(), folder.current_name()
    # The run that it replaced, which after an earlier rollback is not its neighbour in the list.
    replaced = {each.run: each.previous for each in folder.manifests()}.get(current or "")
    if replaced in names:
        return replaced
    older = names[: names.index(current)] if current in names else names
    if not older:
        raise InputError(f"There is no earlier run in {folder.path} than {current}.")
    return older[-1]
