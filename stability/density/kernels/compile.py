"""How every kernel is compiled."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any
from zlib import crc32

import numba

# Sums may be reordered, which lets loops use SIMD. Infinities and NaNs still propagate.
_OPTIONS: Any = {"fastmath": {"contract", "reassoc", "arcp", "nsz"}, "error_model": "numpy"}

# Numba notices an edit to a function's own file only, so the cache is also keyed on all the others.
REVISION = crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))


def kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compile and cache a function, and have its callers inline it.

    Without inlining, all callers would use whichever compiled copy was loaded first. Copies round
    differently, so a seed would no longer fix a fit.
    """
    function.__qualname__ += f"_{REVISION:x}"
    return numba.njit(cache=True, nogil=True, forceinline=True, **_OPTIONS)(function)


def c_function(function: Callable) -> Callable[[Any], Any]:
    """For a function that is called from C. Give the result a signature to compile it."""
    function.__qualname__ += f"_{REVISION:x}"
    return cache(lambda signature: numba.cfunc(signature, cache=True, **_OPTIONS)(function))
