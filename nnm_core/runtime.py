"""What every stage may use without being handed it: threads, memory, scratch space and progress."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, replace
from functools import cache, wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

from nnm_core import machine

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")
Bar = AbstractContextManager[Callable[[int], object]]


class Progress:
    """Hears how far the work has come. This one shows nothing; the command's draws bars."""

    def bar(self, label: str, total: int | None) -> Bar:
        return nullcontext(lambda done: None)


class _Cancellable(Progress):
    """For work on a pool's thread. It gives up at its next report once nobody waits for it."""

    cancelled = False

    def bar(self, label: str, total: int | None) -> Bar:
        def advance(done: int) -> None:
            if self.cancelled:
                raise CancelledError

        return nullcontext(advance)


@dataclass(frozen=True)
class Runtime:
    progress: Progress
    threads: int
    #: In bytes: the user's, or else most of a container's quota.
    memory_limit: int | None = None
    #: A folder for spills and for tables that remote workers read. Its owner removes it.
    scratch: Path | None = None
    #: Collects the seconds that each stage took.
    timings: dict[str, float] | None = None
    #: Ratings are kept in scratch files even with no memory limit, as they are beside a cluster.
    on_disk: bool = False


_current: ContextVar[Runtime] = ContextVar("nnm_runtime")


def current() -> Runtime:
    if now := _current.get(None):
        return now
    return Runtime(Progress(), machine.threads(), machine.memory_quota())


@contextmanager
def using(
    progress: Progress | None = None,
    threads: int | None = None,
    memory_limit: str | int | None = None,
    scratch: Path | None = None,
    timings: dict[str, float] | None = None,
    on_disk: bool = False,
) -> Iterator[None]:
    """Change the given parts of the runtime for the work inside."""
    now = current()
    token = _current.set(
        Runtime(
            progress or now.progress,
            threads or now.threads,
            machine.in_bytes(memory_limit) if memory_limit else now.memory_limit,
            scratch or now.scratch,
            now.timings if timings is None else timings,
            on_disk or now.on_disk,
        )
    )
    try:
        yield
    finally:
        _current.reset(token)


def progress(label: str, total: int | None) -> Bar:
    """Report on long work. The context gives a function to call with each amount done."""
    return current().progress.bar(label, total)


def stage(function: Callable[P, R]) -> Callable[P, R]:
    """Show a stage of a pipeline while it runs, and note how long it took."""

    @wraps(function)
    def timed(*arguments: P.args, **keywords: P.kwargs) -> R:
        name, started = function.__name__.replace("_", " "), time.perf_counter()
        with progress(name, None):
            result = function(*arguments, **keywords)
        machine.return_freed_memory()
        if (timings := current().timings) is not None:
            timings[name] = round(time.perf_counter() - started, 3)
        return result

    return timed


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    # Keyed by process, because a forked child inherits the pool but not its threads.
    return ThreadPoolExecutor(threads, thread_name_prefix="nnm")


def in_threads(work: Callable[[T], R], parts: Iterable[T]) -> Iterator[R]:
    """Map `work` over `parts` on the runtime's threads, in order.

    Work that is already on one of these threads runs alone and unwatched, so nesting is safe.
    Kernels release the GIL instead of using numba's own threads, which are not safe to nest.
    """
    parts, runtime = list(parts), current()
    if runtime.threads == 1 or len(parts) == 1:
        yield from map(work, parts)
        return

    unwatched = _Cancellable()

    def alone(part: T) -> R:
        _current.set(replace(runtime, progress=unwatched, threads=1))
        return work(part)

    pool = _pool(runtime.threads, os.getpid())
    futures = deque(pool.submit(copy_context().run, alone, part) for part in parts)
    try:
        while futures:
            yield futures[0].result()
            futures.popleft()
    finally:
        unwatched.cancelled = True
        wait([future for future in futures if not future.cancel()])
