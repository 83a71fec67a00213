"""Arrays with a value for each rating. Under a memory limit they are kept in scratch files."""

import math
import mmap
import os
import tempfile
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nnm_core import runtime

T = TypeVar("T", bound=np.generic)

#: Temporaries of this many rows are a few megabytes each.
BLOCK_ROWS = 1 << 18
# A run holds about a dozen arrays at a time, so the small ones leave most of the limit free.
_LARGEST_SHARE_OF_MEMORY = 1 / 64
_SMALL_BYTES = 4_000_000


def spills(size: int) -> bool:
    """Whether an array or a table of so many bytes belongs in a scratch file."""
    now = runtime.current()
    if now.on_disk and size > _SMALL_BYTES:
        return True
    return now.memory_limit is not None and size > now.memory_limit * _LARGEST_SHARE_OF_MEMORY


def zeros(shape: int | tuple[int, ...], dtype: type[T] | np.dtype[T]) -> NDArray[T]:
    """Like `np.zeros`. A mapped file is memory that the system can take back at any time."""
    size = math.prod(shape if isinstance(shape, tuple) else [shape]) * np.dtype(dtype).itemsize
    if not spills(size):
        return np.zeros(shape, dtype)
    with tempfile.TemporaryFile(dir=runtime.current().scratch) as file:
        file.truncate(size)
        if hasattr(os, "posix_fallocate"):
            # A full disk is then an error here, and not a crash at some later write.
            os.posix_fallocate(file.fileno(), 0, size)
        return np.frombuffer(mmap.mmap(file.fileno(), size), dtype).reshape(shape)


def blocks(length: int, size: int | None = None) -> list[slice]:
    size = size or BLOCK_ROWS
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def by_blocks(length: int, dtype: type[T], compute: Callable[[slice], NDArray[Any]]) -> NDArray[T]:
    """An array that `compute` fills a block of rows at a time, on all threads."""
    if 0 < length <= BLOCK_ROWS:
        return np.array(compute(slice(0, length)), dtype)
    result = zeros(length, dtype)

    def fill(rows: slice) -> None:
        result[rows] = compute(rows)

    list(runtime.in_threads(fill, blocks(length)))
    return result


def take(values: NDArray[T], rows: NDArray[np.bool_] | NDArray[np.integer[Any]]) -> NDArray[T]:
    """`values[rows]`, for a mask or for row numbers."""
    if len(rows) <= BLOCK_ROWS:
        return values[rows]
    if rows.dtype != np.bool_:
        return by_blocks(len(rows), values.dtype.type, lambda block: values[rows[block]])
    parts = (values[block][rows[block]] for block in blocks(len(rows)))
    return joined(parts, values.dtype.type, int(np.count_nonzero(rows)))


def joined(parts: Iterable[ArrayLike], dtype: type[T], most: int) -> NDArray[T]:
    """Like `np.concatenate`, holding one part at a time. Room that stays unused costs no memory."""
    result, filled = zeros(most, dtype), 0
    for part in map(np.asarray, parts):
        result[filled : filled + len(part)] = part
        filled += len(part)
    return result[:filled]


def where(length: int, holds: Callable[[slice], NDArray[np.bool_]]) -> NDArray[np.int64]:
    """The ascending rows for which `holds`, which is asked about a block at a time."""
    mask = by_blocks(length, np.bool_, holds)
    parts = (block.start + np.flatnonzero(mask[block]) for block in blocks(length))
    return joined(parts, np.int64, int(np.count_nonzero(mask)))


def count(codes: NDArray[np.integer[Any]], size: int) -> NDArray[np.int64]:
    """`np.bincount`, which would first copy all codes to 64 bits."""
    counts = np.zeros(size, np.int64)
    for block in blocks(len(codes)):
        np.add.at(counts, codes[block], 1)
    return counts
