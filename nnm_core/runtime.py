"""Where steps run and who watches them.

The library runs steps in place and silently. The command and the flows install a `Runner` that
shows progress, records tasks or sends jobs to a cluster; the steps themselves stay the same.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


class Runner:
    """Runs steps in this process."""

    #: True when `spread` runs jobs in other processes. Jobs then name tables by path.
    remote = False

    def step(self, name: str, work: Callable[[], T]) -> T:
        """Run one named step of a pipeline."""
        return work()

    def spread(self, jobs: Mapping[str, Callable[[], T]]) -> Iterator[T]:
        """Run independent named jobs side by side, and yield their results in order."""
        return in_threads(lambda job: job(), jobs.values())

    def progress(self, label: str, total: int) -> AbstractContextManager[Callable[[int], object]]:
        """Report on long work. The context gives a function to call with each amount done."""
        return nullcontext(lambda done: None)


class _Unwatched(Runner):
    """For work on a pool's thread. It gives up at its next report once nobody waits for it."""

    abandoned = False

    def progress(self, label: str, total: int) -> AbstractContextManager[Callable[[int], object]]:
        def advance(done: int) -> None:
            if self.abandoned:
                raise CancelledError

        return nullcontext(advance)


@dataclass(frozen=True)
class Runtime:
    runner: Runner
    threads: int
    memory_limit: str | None = None
    #: A folder for spills and for tables that remote jobs read. Its owner removes it.
    scratch: Path | None = None


_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_DEFAULT = Runtime(Runner(), _CORES)
_current: ContextVar[Runtime] = ContextVar("nnm_runtime", default=_DEFAULT)


def current() -> Runtime:
    return _current.get()


def progress(label: str, total: int) -> AbstractContextManager[Callable[[int], object]]:
    """Report on long work. The context gives a function to call with each amount done."""
    return current().runner.progress(label, total)


@contextmanager
def using(
    runner: Runner | None = None,
    threads: int | None = None,
    memory_limit: str | None = None,
    scratch: Path | None = None,
) -> Iterator[None]:
    """Change the given parts of the runtime for the work inside."""
    now = current()
    token = _current.set(
        Runtime(
            runner or now.runner,
            threads or now.threads,
            memory_limit or now.memory_limit,
            scratch or now.scratch,
        )
    )
    try:
        yield
    finally:
        _current.reset(token)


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

    runner = _Unwatched()

    def alone(part: T) -> R:
        _current.set(replace(runtime, runner=runner, threads=1))
        return work(part)

    pool = _pool(runtime.threads, os.getpid())
    futures = [pool.submit(copy_context().run, alone, part) for part in parts]
    try:
        for future in futures:
            yield future.result()
    finally:
        runner.abandoned = True
        wait([future for future in futures if not future.cancel()])
