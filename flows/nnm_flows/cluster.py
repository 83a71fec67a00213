"""Sends independent jobs, and work on shards, to a Dask cluster."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from functools import partial
from multiprocessing import resource_tracker
from typing import Any, Self, TypeVar

from nnm_core import runtime
from nnm_core.errors import InputError, NnmError, UnreachableError
from nnm_core.sharing import shared
from nnm_core.workers import Shards
from nnm_flows.signals import shielding_children
from nnm_flows.tasks import TaskWorkers, task
from nnm_flows.worker import load_shard, run_job, work_on_shard

try:
    import dask
    from distributed import Client, KilledWorker
    from prefect_dask.task_runners import DaskTaskRunner
except ImportError:
    raise InputError("--cluster needs the dask extra: pip install '.[dask]'.") from None

T = TypeVar("T")
R = TypeVar("R")

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60
# Vectors go through the scheduler on purpose: it can send them again when a worker dies.
_DASK_CONFIG = {"distributed.admin.large-graph-warning-threshold": "1TB"}


class ClusterWorkers(TaskWorkers):
    """Each job's task stays in this process and waits for a worker.

    Workers therefore need no route to the Prefect server, which may listen only on loopback, and
    are never handed its credentials.
    """

    remote = True

    def __init__(self, address: str) -> None:
        self._address = address
        self._stack = ExitStack()
        local = {
            "n_workers": runtime.current().threads,
            "threads_per_worker": 1,
            "memory_limit": 0,
            "host": "127.0.0.1",
            "dashboard_address": "127.0.0.1:0",
            "scheduler_kwargs": {"dashboard": False},
            "silence_logs": logging.CRITICAL,
        }
        self._dask = DaskTaskRunner(
            address=None if address == "local" else address,
            cluster_kwargs=local if address == "local" else None,
            client_kwargs={"timeout": _CONNECT_SECONDS},
        )

    def __enter__(self) -> Self:
        resource_tracker.ensure_running()  # Started later, it would lift the shield.
        with ExitStack() as stack:
            stack.enter_context(runtime.using(on_disk=True))
            stack.enter_context(dask.config.set(_DASK_CONFIG))
            try:
                with shielding_children():
                    self._client = stack.enter_context(self._dask).client
                self._client.wait_for_workers(1, timeout=_WORKER_SECONDS)
            except (OSError, ValueError):
                raise UnreachableError(
                    f"No Dask scheduler with workers answers at {self._address}. "
                    "Check the address, or use --cluster local."
                ) from None
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    @property
    def threads(self) -> int:
        return max(1, sum(self._client.nthreads().values()))

    @contextmanager
    def shards(
        self, whole: R, cut: Callable[[R, slice], T], spans: Sequence[slice]
    ) -> Iterator[Shards[T]]:
        now = runtime.current()
        with shared(whole) as file:
            jobs = [partial(load_shard, file, cut, span) for span in spans]
            load = partial(run_job, shared=now.scratch, memory_limit=now.memory_limit)
            held = self._client.map(load, jobs, key="shard", pure=False)
            try:
                yield _HeldShards(self._client, held)
            finally:
                self._client.cancel(held)

    def run(self, jobs: Mapping[str, Callable[[], T]]) -> Iterator[T]:
        now = runtime.current()
        futures = [
            self._client.submit(
                run_job, job, now.scratch, now.memory_limit, pure=False, priority=-position
            )
            for position, job in enumerate(jobs.values())
        ]
        with ThreadPoolExecutor(self.threads) as waiters:
            try:
                tasks = [
                    waiters.submit(copy_context().run, task(partial(_result, future), name))
                    for name, future in zip(jobs, futures, strict=True)
                ]
                for waiting in tasks:
                    yield waiting.result()
            finally:
                waiters.shutdown(wait=False, cancel_futures=True)
                self._client.cancel(futures)


class _HeldShards(Shards[T]):
    """Dask runs work where its shard is, and loads a lost shard again on another worker."""

    def __init__(self, client: Client, held: list[Any]) -> None:
        self._client, self._held = client, held

    def map(self, work: Callable[..., R], *common: Any, each: Sequence[Any] = ()) -> Iterator[R]:
        # Bound in partials, which Dask passes on as they are. It would search tuples for futures.
        for_all = self._client.submit(partial(tuple, common), pure=False)
        futures = [
            self._client.submit(
                partial(work_on_shard, work, tuple(each[index : index + 1])),
                shard,
                for_all,
                pure=False,
            )
            for index, shard in enumerate(self._held)
        ]
        return map(_result, futures)


def _result(future: Any) -> Any:
    try:
        return future.result()
    except KilledWorker:
        raise NnmError("A job killed several Dask workers. Give them more memory.") from None
    except CancelledError:
        raise NnmError("The Dask scheduler went away. Start it, and run again.") from None
