"""exp and log as plain arithmetic. A call into libm would stop the loop around it using SIMD.

Operations that Numba has no words for: vector instructions, and handing arrays to C.

How every kernel is compiled.
"""

import math
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any
from zlib import crc32

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

# Sums may be reordered, which lets loops use SIMD. Infinities and NaNs still propagate.
_OPTIONS: Any = {"fastmath": {"contract", "reassoc", "arcp", "nsz"}, "error_model": "numpy"}

# Numba notices an edit to a function's own file only, so the cache is also keyed on all the others.
REVISION = crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))


def kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Callers inline it. Otherwise whichever of its copies was loaded first would serve them all,
    and as the copies round differently, a seed would not fix a fit."""
    function.__qualname__ += f"_{REVISION:x}"
    return numba.njit(cache=True, nogil=True, forceinline=True, **_OPTIONS)(function)


def c_function(function: Callable) -> Callable[[Any], Any]:
    """For a function that is called from C. Give the result a signature to compile it."""
    function.__qualname__ += f"_{REVISION:x}"
    return cache(lambda signature: numba.cfunc(signature, cache=True, **_OPTIONS)(function))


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


def _write_borrowed(typing: Any, memory: Any, value: Any) -> Any:
    """Write nested tuples where a C pointer can reach them. Their arrays are not kept alive."""

    def borrowed(context: Any, builder: Any, kind: Any, item: Any) -> Any:
        if isinstance(kind, types.BaseTuple):
            members = zip(kind, cgutils.unpack_tuple(builder, item), strict=True)  # type: ignore[call-overload]
            return context.make_tuple(
                builder, kind, [borrowed(context, builder, *m) for m in members]
            )
        if isinstance(kind, types.Array):
            array = context.make_array(kind)(context, builder, item)
            array.meminfo = cgutils.get_null_value(array.meminfo.type)
            return array._getvalue()
        return item

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        item = borrowed(context, builder, value, values[1])
        start = context.make_array(memory)(context, builder, values[0]).data
        builder.store(item, builder.bitcast(start, item.type.as_pointer()))

    return types.none(memory, value), generate


add_lanes, multiply_lanes = _on_lanes("fadd"), _on_lanes("fmul")
write_borrowed: Any = intrinsic(_write_borrowed)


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
