"""What every export target does, and the rules that they share."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from nnm_core import s3
from nnm_core.errors import InputError, NnmError
from nnm_core.export.published import PublishedTable
from nnm_core.secrets import is_address, scrub
from nnm_core.settings.source import SourceSettings

#: How long a delivery waits for another writer, or for a reader that locks the target.
WAIT_SECONDS = 600
#: In a database, this and the run's stamp mark a table as nnm's.
MARK = "Exported by nnm from run "


class Target(ABC):
    #: With any password, and with an absolute path.
    address: str
    #: The address without its secrets, and any table's name.
    name: str
    table: str | None = None
    #: Whether the user allowed the machine's own role on S3.
    machine_role = False

    def __repr__(self) -> str:
        return f"<export to {self.name}>"

    @abstractmethod
    def holds(self) -> str | None:
        """The stamp of the run in the target, if any. Refuses what nnm did not create."""

    @abstractmethod
    def require_writable(self) -> None:
        """Find out without changing anything."""

    @abstractmethod
    def is_read_by(self, source: str, settings: SourceSettings) -> bool:
        """Whether a run on `source` would take the target's rows for ratings."""

    @abstractmethod
    def replace(self, published: PublishedTable) -> None:
        """All or nothing. Refuses what nnm did not create."""

    @property
    def path(self) -> Path | None:
        """Where it is on this machine."""
        return None

    def not_ours(self) -> InputError:
        return InputError(
            f"{self.name} exists, and is not as nnm exported it. nnm replaces only what it "
            "created: export to another name, or remove this one yourself."
        )

    @contextmanager
    def plain_errors(self) -> Iterator[None]:
        """Each client library has errors of its own, and some of them repeat the address."""
        try:
            with s3.errors(self.name) if "s3://" in self.address else nullcontext():
                yield
        except NnmError:
            raise
        except Exception as error:
            cause = scrub(str(error).strip().partition("\n")[0], self.address).rstrip(".")
            raise InputError(f"Cannot export to {self.name}: {cause}.") from None


def local_path(text: str) -> Path:
    """Links are followed, so that they stay links."""
    return Path(os.path.expanduser(text)).resolve()  # noqa: PTH111


def source_place(source: str) -> str:
    """The absolute path of a source on this machine, or else its address."""
    scheme, _, rest = source.removeprefix("delta:").partition("://")
    if not is_address(source.removeprefix("delta:")):
        return str(local_path(source.removeprefix("delta:")))
    kind = scheme.lower().partition("+")[0]
    if kind in ("sqlite", "duckdb"):
        return str(local_path(rest.removeprefix("/")))
    return str(local_path(unquote(rest))) if kind == "file" else f"{kind}://{rest}"


def overlaps(place: str, source: str) -> bool:
    """Whether `place` is the source, holds it, or lies in its folder or pattern."""
    ours, theirs = PurePosixPath(place).parts, PurePosixPath(source_place(source)).parts
    for depth, (part, pattern) in enumerate(zip(ours, theirs, strict=False)):
        if pattern == "**":
            return any(fnmatchcase(deeper, theirs[-1]) for deeper in ours[depth:])
        if part != pattern and not fnmatchcase(part, pattern):
            return False
    return True


def require_writable_path(path: Path) -> None:
    """For a file or folder that is made, with its parents, when first needed."""
    folder = next(parent for parent in path.parents if parent.exists())
    if not folder.is_dir():
        raise NotADirectoryError(f"{folder} is not a folder")
    for needed in (folder, path) if path.exists() else (folder,):
        if not os.access(needed, os.W_OK):
            raise PermissionError(f"{needed} is not writable")


def stamp_in(comment: str | None) -> str | None:
    """The stamp in a table's comment, which may hold the user's own lines too."""
    _, found, rest = (comment or "").partition(MARK)
    return rest.partition("\n")[0] if found else None


def with_stamp(comment: str | None, stamp: str) -> str:
    old = stamp_in(comment)
    return comment.replace(MARK + old, MARK + stamp) if comment and old else MARK + stamp
