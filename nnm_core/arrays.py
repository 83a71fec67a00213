"""Arrays with a value for each rating. Under a memory limit they are kept in scratch files."""

import math
import mmap
import os
import tempfile
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from nnm_core import runtime

T = TypeVar("T", bound=np.generic)

#: Temporaries of this many rows are a few megabytes each.
BLOCK_ROWS = 1 << 18
_LEAST_MAPPED_BYTES = 1 << 20


def zeros(shape: int | tuple[int, ...], dtype: type[T] | np.dtype[T]) -> NDArray[T]:
    """Like `np.zeros`. A mapped file is memory that the system can take back at any time."""
    size = math.prod(np.atleast_1d(shape).tolist()) * np.dtype(dtype).itemsize
    now = runtime.current()
    if now.memory_limit is None or size < _LEAST_MAPPED_BYTES:
        return np.zeros(shape, dtype)
    with tempfile.TemporaryFile(dir=now.scratch) as file:
        file.truncate(size)
        if hasattr(os, "posix_fallocate"):
            # A full disk is then an error here, and not a crash at some later write.
            os.posix_fallocate(file.fileno(), 0, size)
        return np.frombuffer(mmap.mmap(file.fileno(), size), dtype).reshape(shape)


def blocks(length: int) -> list[slice]:
    return [slice(start, min(start + BLOCK_ROWS, length)) for start in range(0, length, BLOCK_ROWS)]


def by_blocks(length: int, dtype: type[T], compute: Callable[[slice], NDArray[Any]]) -> NDArray[T]:
    """An array that `compute` fills a block of rows at a time, on all threads."""
    result = zeros(length, dtype)

    def fill(rows: slice) -> None:
        result[rows] = compute(rows)

    list(runtime.in_threads(fill, blocks(length)))
    return result


def take(values: NDArray[T], rows: NDArray[np.bool_] | NDArray[np.integer[Any]]) -> NDArray[T]:
    """`values[rows]`, for a mask or for row numbers."""
    if rows.dtype != np.bool_:
        return by_blocks(len(rows), values.dtype.type, lambda block: values[rows[block]])
    result, filled = zeros(int(np.count_nonzero(rows)), values.dtype), 0
    for block in blocks(len(rows)):
        chosen = values[block][rows[block]]
        result[filled : filled + len(chosen)] = chosen
        filled += len(chosen)
    return result
