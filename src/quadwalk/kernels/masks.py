"""Bit masks, by which a kernel finds the few large values of an array without a branch for each."""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

MASK_BITS = 64


def _at_least(typing: Any, array: Any, start: Any, threshold: Any) -> Any:
    """A bit for each of the MASK_BITS values from `array[start]` on that reach `threshold`.

    Values are uint32 below 2^31. Nothing checks that they end inside the array.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(cgutils.int32_t, MASK_BITS)
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())
        first = builder.insert_element(vector(None), arguments[2], cgutils.int32_t(0))
        thresholds = builder.shuffle_vector(first, first, vector(None))
        reached = builder.icmp_signed(">=", builder.load(address, align=4), thresholds)
        return builder.bitcast(reached, ir.IntType(MASK_BITS))

    return numba.uint64(array, numba.int64, numba.uint32), emit


def _lowest_bit(typing: Any, mask: Any) -> Any:
    """The position of the lowest bit that is set."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return numba.uint64(numba.uint64), emit


at_least: Any = intrinsic(_at_least)
lowest_bit: Any = intrinsic(_lowest_bit)
