"""What models share with the rest of the process: memory, BLAS's threads and random generators."""

import random
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
from threadpoolctl import threadpool_limits

from nnm_core import machine, runtime
from nnm_core.errors import InputError

_generators_lock = threading.RLock()
_blas_lock, _blas_limits, _blas_users = threading.Lock(), ExitStack(), 0


def require_memory(size: int, what: str, way_out: str) -> None:
    limit = runtime.current().memory_limit or machine.usable_memory()
    if size > limit:
        needed, allowed = machine.in_words(size), machine.in_words(limit)
        raise InputError(
            f"{what} would take {needed} of memory, and the limit is {allowed}. {way_out}"
        )


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For work that has threads of its own. The limit is global, so the last to leave lifts it."""
    global _blas_users
    with _blas_lock:
        # Each time, since another library may have loaded its own BLAS meanwhile.
        _blas_limits.enter_context(threadpool_limits(1, "blas"))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _blas_limits.close()


@contextmanager
def seeded_globally(seed: int) -> Iterator[None]:
    """Others' code may draw from the global generators. Seed them, and then put them back."""
    # Should that code call nnm, it must not wait for pool threads that wait for this lock.
    with _generators_lock, runtime.using(threads=1):
        numpy_state, python_state = np.random.get_state(), random.getstate()
        np.random.seed(seed)
        random.seed(seed)
        try:
            yield
        finally:
            np.random.set_state(numpy_state)
            random.setstate(python_state)
