"""A SIMD vector of 16 float32 lanes, with `+`, `-`, `*`, `max`, and `>` giving 1 or 0.

Numba vectorises only innermost loops, and only long ones well. Sums held in lanes stay in
registers through any loop, and LLVM splits them to fit the registers that the processor has.
"""

import math
import operator
from collections.abc import Callable
from ctypes import addressof, c_char
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from quadwalk.kernels.bfloat import emit_widened

LANES = 16

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_FUSED = ["contract"]
_LINE = 64  # bytes in a cache line


def aligned(*shape: int, dtype: type = np.float32) -> np.ndarray:
    """Zeros that start on a cache line. NumPy's do not, so each of their lanes straddles two."""
    size = math.prod(shape)
    room: np.ndarray = np.zeros(size + _LINE, dtype)
    start = -addressof(c_char.from_buffer(room.data)) % _LINE // room.itemsize
    return room[start : start + size].reshape(shape)


class _LanesType(types.Type):
    pass


_LANES = _LanesType("lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _in_every_lane(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    number = context.cast(builder, value, kind, numba.float32)
    first = builder.insert_element(_VECTOR(None), number, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, LANES)(None))


def _holds_lanes(array: Any, *others: Any) -> bool:
    return bool(array.dtype in (numba.float32, *others) and array.layout == "C")


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind, index_kinds = signature.args[:2]
    array = context.make_array(kind)(context, builder, arguments[0])
    index = zip(cgutils.unpack_tuple(builder, arguments[1]), index_kinds, strict=True)
    offsets = [context.cast(builder, *each, numba.intp) for each in index]
    first = cgutils.get_item_pointer(context, builder, kind, array, offsets)
    element = context.get_data_type(kind.dtype)
    return builder.bitcast(first, ir.VectorType(element, LANES).as_pointer())


def _splat(typing: Any, number: Any) -> Any:
    """`number` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _in_every_lane(context, builder, arguments[0], number)

    return _LANES(number), emit


def _load(typing: Any, array: Any, index: Any) -> Any:
    """The lanes from `array[index]` on. Nothing checks that they end inside the array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = builder.load(_address(context, builder, signature, arguments), align=2)
        return emit_widened(builder, lanes, array.dtype)

    return (_LANES(array, index), emit) if _holds_lanes(array, numba.uint16) else None


def _store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The reverse of `load`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return (numba.void(array, index, _LANES), emit) if _holds_lanes(array) else None


def _total(typing: Any, lanes: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _VECTOR])
        name = f"llvm.vector.reduce.fadd.v{LANES}f32"
        add = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(add, [ir.FloatType()(-0.0), *arguments], fastmath=["reassoc"])

    return numba.float32(_LANES), emit


def _define(function: Callable[..., Any], emit: Callable[[Any, Any, Any], Any]) -> None:
    """Let `function` take lanes second, and first either lanes or a number for every lane."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left = _in_every_lane(context, builder, arguments[0], signature.args[0])
        return emit(builder, left, arguments[1])

    type_callable(function)(lambda _: lambda left, right: _LANES if right == _LANES else None)
    for kind in (types.Number, _LANES):
        lower_builtin(function, kind, _LANES)(lower)


_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_FUSED))
_define(operator.iadd, lambda builder, a, b: builder.fadd(a, b, flags=_FUSED))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FUSED))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FUSED))
_define(operator.gt, lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(">", a, b), _VECTOR))
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))

splat: Any = intrinsic(_splat)
load: Any = intrinsic(_load)
store: Any = intrinsic(_store)
total: Any = intrinsic(_total)
