"""bfloat16, the upper half of a float32, held as uint16.

Large dense tables are stored so. Kernels then wait half as long for memory, and the values stay
within 0.4%. Whatever reads such a table also takes one of float32.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

EITHER_WIDTH = np.uint16, np.float32


def halved(values: np.ndarray) -> np.ndarray:
    """The float32 `values` as bfloat16. They are rounded in place on the way."""
    bits = values.view(np.uint32)
    bits += 1 << 15
    return np.right_shift(bits, 16, out=np.empty(bits.shape, np.uint16), casting="unsafe")


def widened(values: np.ndarray) -> np.ndarray:
    if values.dtype == np.float32:
        return values
    return np.left_shift(values, 16, dtype=np.uint32).view(np.float32)


def emit_widened(builder: Any, value: Any, kind: Any) -> Any:
    """The instructions that turn one value, or a vector of them, into float32."""
    if kind == numba.float32:
        return value
    bits, floats = ir.IntType(32), ir.FloatType()
    if isinstance(value.type, ir.VectorType):
        bits, floats = (ir.VectorType(each, value.type.count) for each in (bits, floats))
    return builder.bitcast(builder.shl(builder.zext(value, bits), bits(16)), floats)


def _widen(typing: Any, value: Any) -> Any:
    """`widened` in a kernel, for one value."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit_widened(builder, arguments[0], value)

    return numba.float32(value), emit


widen: Any = intrinsic(_widen)
