"""The log posterior as a C function, so that one compiled sampler serves every likelihood.

Its data are handed over as a pointer to Numba's array structs. That rests on one assumption about
Numba, which is therefore capped: an array whose `meminfo` is null is borrowed, and a tuple of such
arrays can be read through a pointer (`test_arguments_reach_c_whole_however_many_there_are`).
"""

from concurrent.futures import ThreadPoolExecutor
from ctypes import CFUNCTYPE, c_double, c_ssize_t
from typing import Any
from weakref import WeakKeyDictionary, WeakMethod

import numba
import numpy as np
from numba import carray, types
from numba.core import cgutils
from numba.extending import intrinsic

from stability.density.density import Density
from stability.density.families.family import Family
from stability.density.kernels.compile import c_function, kernel
from stability.density.kernels.effects import add_prior, fill_effects
from stability.density.kernels.log_likelihood import Work, log_likelihood

# The addresses of (position, gradient to write, its own data) -> log density
LogDensity = CFUNCTYPE(c_double, c_ssize_t, c_ssize_t, c_ssize_t)

_DOUBLES = types.CPointer(types.float64)
# Tuning changes no argument's type, and finding those types takes as long as fifty small gradients.
_COMPILED = WeakKeyDictionary[Family, Any]()


class Arguments:
    """A tuple of values where a C function can read it, for as long as this object lives."""

    def __init__(self, *values: object) -> None:
        self._values, self._memory = values, _packed(values)
        self.address = self._memory.ctypes.data

    @property
    def pointer_type(self) -> types.CPointer:
        return types.CPointer(numba.typeof(self._values))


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


def _size_of(typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.get_constant(types.intp, context.get_abi_sizeof(values[0].type))

    return types.intp(value), generate


write_borrowed: Any = intrinsic(_write_borrowed)
size_of: Any = intrinsic(_size_of)


@kernel
def _packed(values: tuple) -> np.ndarray:
    memory = np.empty(size_of(values) // 8 + 1)
    write_borrowed(memory, values)
    return memory


@c_function
def _log_posterior(position: Any, gradient: Any, arguments: Any) -> float:
    layout, rows, work = arguments[0]
    theta, slopes = carray(position, len(layout.slot)), carray(gradient, len(layout.slot))
    fill_effects(theta, layout, rows, work.flat)
    value = log_likelihood(work).sum()
    return value + add_prior(theta, layout, rows, work.slopes, slopes)


class Evaluator:
    """The log density up to a constant. It holds scratch space, so each chain needs its own.

    A density of several batches of cells is joined in Python, where `threads` can share them.
    """

    def __init__(self, density: Density, threads: int = 1) -> None:
        self._density, self.rows = density, density.rows()
        self._works = [batch.work() for batch in density.batches]
        self._map: Any = ThreadPoolExecutor(threads).map if threads > 1 else map
        self.error: Exception | None = None
        if len(self._works) == 1:
            self._arguments = arguments = Arguments(density.layout, self.rows, *self._works)
            if density.family not in _COMPILED:
                signature = types.float64(_DOUBLES, _DOUBLES, arguments.pointer_type)
                _COMPILED[density.family] = LogDensity(_log_posterior(signature).address)
            self.function, self.data = _COMPILED[density.family], arguments.address
        else:
            method = WeakMethod(self._called_from_c)  # a cycle would keep the scratch space alive
            self.function, self.data = LogDensity(lambda *given: method()(*given)), 0  # type: ignore[misc]

    def __call__(self, position: np.ndarray) -> tuple[float, np.ndarray]:
        position, gradient = np.ascontiguousarray(position, float), np.empty(self._density.size)
        assert position.shape == gradient.shape
        value = self.function(position.ctypes.data, gradient.ctypes.data, self.data)
        if self.error:
            raise self.error
        return value, gradient

    def tables(self, position: np.ndarray) -> np.ndarray:
        """The flat array of all tables. `rows` then holds the steps that led to them."""
        tables = np.empty(self._density.layout.size)
        fill_effects(position, self._density.layout, self.rows, tables)
        return tables

    def likelihood(self, tables: np.ndarray) -> tuple[float, np.ndarray]:
        """The log likelihood, and its slopes on the tables."""

        def of_batch(work: Work) -> float:
            work.flat[: len(tables)] = tables
            return log_likelihood(work).sum()

        value = sum(self._map(of_batch, self._works))
        return value, sum(work.slopes[: len(tables)] for work in self._works)  # type: ignore[return-value]

    def _called_from_c(self, position: int, gradient: int, _: int) -> float:
        vector, layout = c_double * self._density.size, self._density.layout
        try:
            theta, written = (np.frombuffer(vector.from_address(a)) for a in (position, gradient))
            value, slopes = self.likelihood(self.tables(theta))
            return value + add_prior(theta, layout, self.rows, slopes, written)
        except Exception as error:  # it cannot pass through C
            self.error = error
            return np.nan
