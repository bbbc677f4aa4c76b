"""What the kernels need in order to run on vector instructions.

exp and log are written as plain arithmetic, since a call into libm would keep the loop around it
from being vectorised.
"""

import math

import numpy as np

from stability.density.kernels.compile import kernel
from stability.density.kernels.lanes import LANES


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
