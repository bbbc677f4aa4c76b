"""What the kernels need in order to run on vector instructions.

exp and log are written as plain arithmetic, since a call into libm would keep the loop around it
from being vectorised.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from stability.density.kernels.compile import kernel

LANES = 8


def _on_lanes(instruction: str) -> Any:
    """f(target, at, source, start) updates target[at : at + LANES] with source[start : ...]."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def lanes(argument: int) -> Any:
            array = context.make_array(signature.args[argument])(context, builder, values[argument])
            first = builder.gep(array.data, [values[argument + 1]])
            return builder.bitcast(first, ir.VectorType(ir.DoubleType(), LANES).as_pointer())

        operands = builder.load(lanes(0), align=8), builder.load(lanes(2), align=8)
        builder.store(getattr(builder, instruction)(*operands), lanes(0), align=8)

    def typed(typing: Any, target: Any, at: Any, source: Any, start: Any) -> Any:
        return types.none(target, types.intp, source, types.intp), generate

    return intrinsic(typed)


add_lanes, multiply_lanes = _on_lanes("fadd"), _on_lanes("fmul")


@kernel
def aligned_full(size: int, value: float, at: int = 0) -> np.ndarray:
    """An array whose element `at` starts a cache line, so that no run from there straddles two."""
    room = np.full(size + LANES, value)
    skip = -(np.int64(room.ctypes.data) // 8 + at) % LANES
    return room[skip : skip + size]


_LN2 = math.log(2)
_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(12, -1, -1))
_ATANH_SERIES = tuple(2 / n for n in range(19, 0, -2))
_SQRT_HALF_BITS = np.float64(math.sqrt(0.5)).view(np.int64)


@kernel
def exp(x: float) -> float:
    """e^x = 2^k · e^r with |r| ≤ ln(2)/2, to a relative 1e-13. Saturates at e^±708."""
    x = -708.0 if x < -708.0 else 708.0 if x > 708.0 else x
    k = np.floor(x / _LN2 + 0.5)
    r, series = x - k * _LN2, 0.0
    for coefficient in _EXP_SERIES:
        series = series * r + coefficient
    return series * np.int64((np.int64(np.int32(k)) + 1023) << 52).view(np.float64)


@kernel
def log(x: float) -> float:
    """ln x = k·ln 2 + 2·atanh((m - 1)/(m + 1)) with x = 2^k · m, for positive finite x."""
    bits = np.float64(x).view(np.int64)
    k = (bits - _SQRT_HALF_BITS) >> 52
    m = np.int64(bits - (k << 52)).view(np.float64)
    s, series = (m - 1) / (m + 1), 0.0
    for coefficient in _ATANH_SERIES:
        series = series * (s * s) + coefficient
    return np.int32(k) * _LN2 + s * series
