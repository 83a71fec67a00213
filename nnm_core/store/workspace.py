"""One writer at a time in an output folder, with a scratch folder that no crash leaves for long."""

import errno
import os
import re
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import duckdb
from filelock import FileLock, Timeout

from nnm_core.errors import InputError, StoreError

_LOCK, _SCRATCH = ".nnm-lock", ".nnm-scratch"
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
RUN_NAME = re.compile(r"(\d+)-\d{8}T\d{6}Z")


def output_folder(out: str | os.PathLike[str]) -> Path:
    """The folder that a user means by `out`, however it was typed."""
    text = os.fsdecode(out).strip()
    # The message does not repeat an address, which may hold a password.
    if re.match(r"[A-Za-z][\w+.:-]+:/", text):
        raise InputError("--out is a folder on this machine, not an address. See --export.")
    if not text or re.search(r"[\0\r\n]", text):
        raise InputError("--out must name a folder, on one line.")
    path = Path(os.path.expanduser(text))  # noqa: PTH111  (Path's raises where ~name is no user.)
    for folder in (path.resolve(), *path.resolve().parents):
        if RUN_NAME.fullmatch(folder.name) and folder.parent.name == "runs":
            raise InputError(f"{path} is inside a published run. Choose another --out.")
    return path


@contextmanager
def workspace(out: Path) -> Iterator[Path]:
    """Lock `out`, and give an empty folder on the same file system."""
    scratch, is_open = out.absolute() / _SCRATCH, False
    try:
        with ExitStack() as stack:
            is_new = not out.exists()
            out.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(out / _LOCK, blocking=False))
            if is_new:
                stack.callback(_remove_if_unused, out)
            shutil.rmtree(scratch, ignore_errors=True)
            stack.callback(shutil.rmtree, scratch, ignore_errors=True)
            scratch.mkdir()
            is_open = True
            yield scratch
    except Timeout:
        raise StoreError(
            f"Another run is writing to {out}. Wait for it to end, or choose another --out."
        ) from None
    except (OSError, duckdb.IOException) as error:
        number, file = getattr(error, "errno", None), getattr(error, "filename", None)
        is_inside = str(out.absolute()) in str(Path(file).absolute() if file else error)
        if is_open and not is_inside and (file or number not in _DISK_FULL):
            raise  # It comes from the source, or from the user's own code.
        cause = os.strerror(number) if number else error
        raise StoreError(
            f"Cannot write to {out}: {cause}. What was published there before still stands. "
            "Free some space, check the permissions, or choose another --out."
        ) from error


def sync(*paths: Path) -> None:
    """Put files or folders on the disk, so that a power cut cannot undo them."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def syncing(*paths: Path) -> Iterator[None]:
    """`sync` beside the work inside, since it only waits for the disk."""
    with ThreadPoolExecutor(1) as pool:
        synced = pool.submit(sync, *paths)
        yield
        synced.result()


def _remove_if_unused(out: Path) -> None:
    with suppress(OSError):
        if [path.name for path in out.iterdir()] == [_LOCK]:
            (out / _LOCK).unlink()
            out.rmdir()
