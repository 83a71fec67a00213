"""Sends independent jobs to a Dask cluster."""

import logging
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack
from contextvars import copy_context
from functools import partial
from multiprocessing import resource_tracker
from typing import Any, Self, TypeVar

from nnm_core import runtime
from nnm_core.errors import InputError, NnmError, UnreachableError
from nnm_flows.signals import shielding_children
from nnm_flows.tasks import TaskWorkers, task
from nnm_flows.worker import run_job

try:
    from distributed import KilledWorker
    from prefect_dask.task_runners import DaskTaskRunner
except ImportError:
    raise InputError("--cluster needs the dask extra: pip install '.[dask]'.") from None

T = TypeVar("T")

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60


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

    def run(self, jobs: Mapping[str, Callable[[], T]]) -> Iterator[T]:
        now = runtime.current()
        futures = [
            self._client.submit(
                run_job, job, now.scratch, now.memory_limit, pure=False, priority=-position
            )
            for position, job in enumerate(jobs.values())
        ]
        with ThreadPoolExecutor(max(1, sum(self._client.nthreads().values()))) as waiters:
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


def _result(future: Any) -> Any:
    try:
        return future.result()
    except KilledWorker:
        raise NnmError("A job killed several Dask workers. Give them more memory.") from None
    except CancelledError:
        raise NnmError("The Dask scheduler went away. Start it, and run again.") from None
