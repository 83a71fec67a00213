"""The one way in which numeric loops are compiled."""

import hashlib
import inspect
import numbers
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.extending import intrinsic, is_jitted

F = TypeVar("F", bound=Callable[..., Any])
#: For each module with kernels, a digest of all that their machine code depends on.
_digests: dict[str, str] = {}


def kernel(function: F, fastmath: set[str] | bool = False) -> F:
    """Compile on first use, cache on disk, release the GIL, and divide as numpy does."""
    # numba watches only a kernel's own file, but it names the cache after the function.
    function.__qualname__ += f"_{_digest(function)}"
    options = {"nogil": True, "error_model": "numpy", "fastmath": fastmath}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # No cache folder is writable.
        return cast(F, numba.njit(**options)(function))


def reordering_kernel(function: F) -> F:
    """A kernel whose sums may be reordered, so that they run on vector instructions."""
    return kernel(function, fastmath={"reassoc", "contract", "nsz"})


def _digest(function: Callable[..., Any]) -> str:
    """Of this file, the function's, and the kernels, named tuples and numbers that it imports."""
    if function.__module__ not in _digests:
        parts: list[Any] = [
            Path(file).read_bytes() for file in (__file__, inspect.getfile(function))
        ]
        for value in function.__globals__.values():
            if isinstance(value, numbers.Number | tuple):
                parts.append(value)
            elif isinstance(value, type) and issubclass(value, tuple):
                parts.append(getattr(value, "_fields", None))
            elif inspect.ismodule(value) or is_jitted(value):
                parts.append(_digests.get(getattr(value, "__module__", value.__name__)))
        _digests[function.__module__] = hashlib.sha256(repr(parts).encode()).hexdigest()[:12]
    return _digests[function.__module__]


def _add_at(typing: Any, array: Any, start: Any, terms: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.Constant(ir.VectorType(ir.DoubleType(), len(terms)), None)
        for lane in range(len(terms)):
            term = builder.extract_value(arguments[2], lane)
            vector = builder.insert_element(vector, term, ir.IntType(32)(lane))
        data = context.make_array(array)(context, builder, arguments[0]).data
        target = builder.bitcast(builder.gep(data, [arguments[1]]), vector.type.as_pointer())
        builder.store(builder.fadd(builder.load(target, align=8), vector), target, align=8)

    return numba.void(array, numba.int64, terms), generate


#: In a kernel: `array.flat[start : start + len(terms)] += terms` on contiguous floats, as one
#: vector instruction. numba would use one for each term. Neighbour models spend their time here.
add_at: Callable[[Any, int, tuple[float, ...]], None] = intrinsic(_add_at)
