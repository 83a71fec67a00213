"""An output folder: its runs, and the `latest` link."""

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from nnm_core.errors import StoreError
from nnm_core.store.manifest import Manifest
from nnm_core.store.workspace import RUN_NAME, sync


@dataclass(frozen=True)
class Folder:
    """Reading needs no lock. Whatever takes `scratch` must run inside a `workspace`."""

    path: Path

    @property
    def latest(self) -> Path:
        return self.path / "latest"

    def run(self, name: str) -> Path:
        return self.path / "runs" / name

    def names(self) -> list[str]:
        """The runs, oldest first."""
        found = (path.name for path in (self.path / "runs").glob("*") if not path.is_symlink())
        return sorted(filter(RUN_NAME.fullmatch, found), key=number)

    def manifests(self) -> list[Manifest]:
        """Those of the runs that can be read."""
        manifests = []
        for name in self.names():
            with suppress(StoreError):
                manifests.append(Manifest.read(self.run(name)))
        return manifests

    def current_name(self) -> str | None:
        """The run that `latest` stands for, or the newest where there is no such link."""
        link, names = self.latest, self.names()
        if self._has_own_link():
            return link.readlink().name
        # Copying or unzipping turns the link into a folder, or into a file that holds its target.
        with suppress(StoreError, OSError, ValueError):
            name = Manifest.read(link).run if link.is_dir() else Path(link.read_text()).name
            if name in names:
                return name
        return names[-1] if names else None

    def require_own_link(self) -> None:
        if os.path.lexists(self.latest) and not self._has_own_link():
            raise StoreError(
                f"{self.latest} is not a link that nnm made. Move it away, or choose another --out."
            )

    def missing_files(self, manifest: Manifest) -> list[str]:
        return [name for name in manifest.files if not (self.run(manifest.run) / name).exists()]

    def _has_own_link(self) -> bool:
        if not self.latest.is_symlink():
            return False
        target = self.path / self.latest.readlink()
        return (
            bool(RUN_NAME.fullmatch(target.name))
            and target.resolve() == self.run(target.name).resolve()
        )

    def current(self) -> Manifest | None:
        name = self.current_name()
        try:
            return Manifest.read(self.run(name)) if name else None
        except StoreError as error:
            raise StoreError(
                f"{error} To go on without that run, use `nnm rollback`, or clean with --rebuild."
            ) from None

    def new_name(self, now: datetime) -> str:
        # Numbered, so that the order survives a clock that is set back.
        return f"{max(map(number, self.names()), default=0) + 1:04d}-{now:%Y%m%dT%H%M%SZ}"

    def publish(self, staged: Path, scratch: Path) -> None:
        """Move a whole run into place, and then make it the latest."""
        target = self.run(staged.name)
        target.parent.mkdir(exist_ok=True)
        sync(*staged.iterdir(), staged)
        staged.rename(target)
        sync(target.parent)
        self.point_at(staged.name, scratch)

    def point_at(self, name: str, scratch: Path) -> None:
        link = scratch / "latest"
        link.symlink_to(Path("runs") / name, target_is_directory=True)
        link.replace(self.latest)
        sync(self.path)

    def prune(self, keep: int, scratch: Path) -> None:
        """Remove the oldest runs, but no run that is damaged or holds someone else's file."""
        for name in self.names()[:-keep]:
            run = self.run(name)
            with suppress(StoreError, OSError):
                ours = {path.name for path in run.iterdir()} <= set(Manifest.read(run).files)
                if ours and name != self.current_name():
                    # Moved first, so that a crash never leaves half a run among the whole ones.
                    shutil.rmtree(run.rename(scratch / f"pruned-{name}"))


def number(run: str) -> int:
    return int(run.partition("-")[0])
