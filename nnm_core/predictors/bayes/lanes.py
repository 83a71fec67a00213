"""Sixteen floats as one value in a kernel, held in the widest vector registers that the CPU has.

numba vectorises only long loops by itself. A user's or an item's vector is too short for that.
`+`, `-`, `*` and `/` work lane by lane, and a plain number stands for itself in every lane.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import NDArray

from nnm_core import arrays

#: Sixteen floats fill one cache line.
LANES = 16
Singles = NDArray[np.float32]
Lanes = Any

_LINE_BYTES = 64
_HALF = LANES // 2
# AVX2 has sixteen registers. Twelve hold sums, and the rest the terms.
_SUMS_IN_REGISTERS = 12
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_VECTOR = ir.VectorType(_FLOAT, LANES)


class LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = LanesType("Lanes")
register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def aligned_zeros(*shape: int) -> Singles:
    """Zeros that start at a cache line, so that no vector lies across two."""
    size = math.prod(shape)
    spare = arrays.zeros(size + LANES, np.float32)
    start = -spare.ctypes.data % _LINE_BYTES // spare.itemsize
    return spare[start : start + size].reshape(shape)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of `array[index]`, which are the first two arguments."""
    kind, index_kinds = signature.args[:2]
    array = context.make_array(kind)(context, builder, arguments[0])
    parts = zip(cgutils.unpack_tuple(builder, arguments[1]), index_kinds, strict=True)
    index = [context.cast(builder, part, part_kind, types.intp) for part, part_kind in parts]
    address = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(address, _VECTOR.as_pointer())


def _repeated(builder: Any, number: Any, count: int) -> Any:
    vector = builder.insert_element(ir.VectorType(_FLOAT, count)(None), number, _INT(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT, count)(None))


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, arguments, **options)


def _load(typing: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load(_address(context, builder, *call), align=4)

    return _LANES(array, index), generate


def _store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(array, index, _LANES), generate


def _prefetch(typing: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, *call: Any) -> None:
        address = builder.bitcast(_address(context, builder, *call), cgutils.voidptr_t)
        # For reading, into all levels of the cache, as data.
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))

    return types.void(array, index), generate


def _filled(typing: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _repeated(builder, arguments[0], LANES)

    return _LANES(types.float32), generate


def _lane(typing: Any, value: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(*arguments)

    return types.float32(_LANES, types.intp), generate


def _total(typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name = f"llvm.vector.reduce.fadd.v{LANES}f32"
        return _call(builder, name, _FLOAT, _FLOAT(-0.0), *arguments, fastmath=["reassoc"])

    return types.float32(_LANES), generate


def _sqrt(typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, f"llvm.sqrt.v{LANES}f32", _VECTOR, *arguments)

    return _LANES(_LANES), generate


def _least(typing: Any, value: Any, bound: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, bound = arguments[0], _repeated(builder, arguments[1], LANES)
        return builder.select(builder.fcmp_ordered("<", value, bound), value, bound)

    return _LANES(_LANES, types.float32), generate


def _add_gram(typing: Any, gram: Any, rows: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, source = (
            context.make_array(signature.args[at])(context, builder, arguments[at]).data
            for at in (0, 1)
        )

        def half_at(start: Any, offset: int) -> Any:
            address = builder.gep(start, [_INT(offset)])
            return builder.bitcast(address, ir.VectorType(_FLOAT, _HALF).as_pointer())

        halves = [(k, at) for k in range(LANES) for at in (0, _HALF) if at + _HALF > k]
        for first in range(0, len(halves), _SUMS_IN_REGISTERS):
            sums = {
                (k, at): cgutils.alloca_once_value(
                    builder, builder.load(half_at(target, k * LANES + at), align=4)
                )
                for k, at in halves[first : first + _SUMS_IN_REGISTERS]
            }
            with cgutils.for_range(builder, arguments[2]) as loop:
                row = builder.gep(source, [builder.mul(loop.index, loop.index.type(LANES))])
                for (k, at), slot in sums.items():
                    factor = _repeated(builder, builder.load(builder.gep(row, [_INT(k)])), _HALF)
                    terms = factor, builder.load(half_at(row, at), align=4), builder.load(slot)
                    added = _call(builder, f"llvm.fmuladd.v{_HALF}f32", factor.type, *terms)
                    builder.store(added, slot)
            for (k, at), slot in sums.items():
                builder.store(builder.load(slot), half_at(target, k * LANES + at), align=4)

    return types.void(gram, rows, types.intp), generate


def _define(instruction: str, *operators: Any) -> None:
    def lane_by_lane(typing: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            vectors = [x if x.type == _VECTOR else _repeated(builder, x, LANES) for x in arguments]
            return getattr(builder, instruction)(*vectors, flags=["contract"])

        return _LANES(*(x if x == _LANES else types.float32 for x in (left, right))), generate

    apply = intrinsic(lane_by_lane)

    def for_lanes(left: Any, right: Any) -> Any:
        def implementation(left: Any, right: Any) -> Any:
            return apply(left, right)

        return implementation if _LANES in (left, right) else None

    for symbol in operators:
        overload(symbol)(for_lanes)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul)
_define("fdiv", operator.truediv)

#: The sixteen floats from `array[index]` on.
load: Callable[[Singles, tuple[Any, ...]], Lanes] = intrinsic(_load)
store: Callable[[Singles, tuple[Any, ...], Lanes], None] = intrinsic(_store)
prefetch: Callable[[Singles, tuple[Any, ...]], None] = intrinsic(_prefetch)
filled: Callable[[float], Lanes] = intrinsic(_filled)
lane: Callable[[Lanes, int], np.float32] = intrinsic(_lane)
total: Callable[[Lanes], np.float32] = intrinsic(_total)
sqrt: Callable[[Lanes], Lanes] = intrinsic(_sqrt)
least: Callable[[Lanes, float], Lanes] = intrinsic(_least)
#: `gram += rows[:count].T @ rows[:count]` for 16 columns, but for the lower left quarter.
add_gram: Callable[[Singles, Singles, int], None] = intrinsic(_add_gram)
