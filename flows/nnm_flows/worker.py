"""What a Dask worker runs. It imports no Prefect."""

from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from nnm_core import runtime
from nnm_core.errors import InputError
from nnm_core.sharing import Shared

T = TypeVar("T")
R = TypeVar("R")


def run_job(job: Callable[[], T], shared: Path | None, memory_limit: int | None) -> T:
    if shared and not shared.is_dir():
        raise InputError(
            f"A Dask worker cannot see {shared.parent}. "
            "Choose an --out that has the same path on every machine."
        )
    # Dask already runs one job on each of the worker's threads.
    with (
        TemporaryDirectory() as spills,
        runtime.using(threads=1, memory_limit=memory_limit, scratch=Path(spills)),
    ):
        return job()


def load_shard(whole: Shared[R], cut: Callable[[R, slice], T], span: slice) -> T:
    """A copy, so that Dask can count it, and move it to disk when the worker is full."""
    return deepcopy(cut(whole.load(), span))


def work_on_shard(
    work: Callable[..., R], own: tuple[Any, ...], shard: Any, common: tuple[Any, ...]
) -> R:
    """`own` is copied, because work may change it, and Dask may run a task again."""
    return work(shard, *common, *deepcopy(own))
