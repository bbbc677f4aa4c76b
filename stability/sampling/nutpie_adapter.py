"""Everything that touches nutpie's internals, or hands Numba's array structs to C.

`nutpie.sample` can neither resume a chain nor take a mass matrix or a C function, so `run_nuts`
builds the sampler from `nutpie._lib`. nutpie is therefore pinned exactly, and Numba is capped.
Each assumption has a test in tests/sampling/test_nutpie_adapter.py:

- nutpie takes its first mass matrix from the first gradient, and nothing else reads that gradient
  (`test_a_stretch_keeps_the_scales_and_step_size_that_it_is_given`).
- With a fixed step size, its one obligatory tuning draw changes nothing (the same test).
- Its Arrow trace has one row for each transition (`test_several_transitions_for_each_draw_...`).
- A Numba array whose `meminfo` is null is borrowed, and a tuple of such arrays can be read through
  a pointer (`test_arguments_reach_c_whole_however_many_there_are`).
"""

from concurrent.futures import ThreadPoolExecutor
from ctypes import CFUNCTYPE, c_double, c_ssize_t, c_void_p
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakMethod

import numba
import numpy as np
import pyarrow as pa
from numba import carray, types
from numba.core import cgutils
from numba.extending import intrinsic
from nutpie import _lib as nutpie

from stability.density.density import Density
from stability.density.kernels.compile import c_function, kernel
from stability.density.kernels.effects import ParameterLayout
from stability.density.kernels.log_posterior import (
    Whitening,
    Work,
    backwards,
    forwards,
    log_likelihood,
)

# (position, gradient to write, the address of its own data) -> log density
LogDensity = CFUNCTYPE(c_double, c_void_p, c_void_p, c_ssize_t)

_DOUBLES = types.CPointer(types.float64)


class Arguments:
    """A tuple of values where a C function can read it, for as long as this object lives."""

    def __init__(self, *values: object) -> None:
        self._values, self._memory = values, np.zeros(_size_in_bytes(values) // 8 + 1)
        _write(self._memory, values)
        self.address = self._memory.ctypes.data
        self.pointer_type = types.CPointer(numba.typeof(values))


def compiled_density(
    whitening: Whitening, layout: ParameterLayout, work: Work
) -> tuple[Any, Arguments]:
    """A `LogDensity`, and its data."""
    arguments = Arguments(whitening, layout, work)
    function = _log_posterior(types.float64(_DOUBLES, _DOUBLES, arguments.pointer_type))
    return LogDensity(function.address), arguments


def nutpie_callbacks(density: Any, data: int, scales: np.ndarray) -> tuple[int, int, Arguments]:
    """The addresses of nutpie's density and expansion functions, and their data."""
    arguments = Arguments(density, data, scales, np.zeros(1, np.int64))
    pointer, size = arguments.pointer_type, types.uintp
    respond = _respond(types.intc(size, types.voidptr, types.voidptr, _DOUBLES, pointer))
    expand = _expand_to_nothing(types.intc(size, size, _DOUBLES, _DOUBLES, types.voidptr))
    return respond.address, expand.address, arguments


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
def _size_in_bytes(values: tuple) -> int:
    return size_of(values)


@kernel
def _write(memory: np.ndarray, values: tuple) -> None:
    write_borrowed(memory, values)


@c_function
def _log_posterior(position: Any, gradient: Any, arguments: Any) -> float:
    whitening, layout, work = arguments[0]
    size = len(layout.slot)
    theta = forwards(carray(position, size), whitening, layout, work.flat)
    value = log_likelihood(work).sum()
    slopes = carray(gradient, size)
    return value + backwards(theta, whitening, layout, work.flat, work.slopes, slopes)


@c_function
def _respond(size: int, position: Any, gradient: Any, value: Any, arguments: Any) -> int:
    """nutpie has no setting for its first mass matrix. It takes scales of 1/√|gradient| from its
    first call, which only its adaptation sees, so that call is answered with our scales."""
    density, data, scales, calls = arguments[0]
    value[0] = density(position, gradient, data)
    if calls[0] == 0:
        answer = carray(gradient, len(scales), np.float64)
        for i in range(len(scales)):
            answer[i] = 1 / (scales[i] * scales[i])
    calls[0] += 1
    return 0 if np.isfinite(value[0]) else 1  # a positive code is a divergence


@c_function
def _expand_to_nothing(size: int, expanded: int, position: Any, out: Any, data: Any) -> int:
    return 0


class Evaluator:
    """The log density up to a constant. It holds scratch space, so each chain needs its own.

    A density of several batches of cells is joined in Python, where `threads` can share them.
    """

    def __init__(self, density: Density, threads: int = 1) -> None:
        self._density = density
        self._works = [batch.work() for batch in density.batches]
        self.error: Exception | None = None
        if len(self._works) == 1:
            self.function, self._arguments = compiled_density(
                density.whitening, density.layout, *self._works
            )
            self.data = self._arguments.address
        else:
            method = WeakMethod(self._called_from_c)  # a cycle would keep the scratch space alive
            self.function, self.data = LogDensity(lambda *given: method()(*given)), 0  # type: ignore[misc]
            self._map = ThreadPoolExecutor(threads).map if threads > 1 else map

    def __call__(self, position: np.ndarray) -> tuple[float, np.ndarray]:
        position, gradient = np.ascontiguousarray(position, float), np.empty(self._density.size)
        assert position.shape == gradient.shape
        value = self.function(position.ctypes.data, gradient.ctypes.data, self.data)
        if self.error:
            raise self.error
        return value, gradient

    def _called_from_c(self, position: int, gradient: int, _: int) -> float:
        vector = c_double * self._density.size
        try:
            return self._joined(
                *(np.frombuffer(vector.from_address(a)) for a in (position, gradient))
            )
        except Exception as error:  # it cannot pass through C
            self.error = error
            return np.nan

    def _joined(self, position: np.ndarray, gradient: np.ndarray) -> float:
        coordinates = self._density.whitening, self._density.layout
        tables = np.empty(self._density.layout.size)
        theta = forwards(position, *coordinates, tables)

        def of_batch(work: Work) -> float:
            work.flat[: len(tables)] = tables
            return log_likelihood(work).sum()

        value = sum(self._map(of_batch, self._works))
        slopes = np.sum([work.slopes[: len(tables)] for work in self._works], axis=0)
        return value + backwards(theta, *coordinates, tables, slopes, gradient)


STATISTICS = ("diverging", "energy", "n_steps", "step_size", "mean_tree_accept")


@dataclass(frozen=True, eq=False)
class Tuning:
    """Without a step size, nutpie adapts it and the scales at every draw, as in its warm-up."""

    scales: np.ndarray  # the square root of the inverse mass matrix's diagonal
    step_size: float | None = None
    depths: tuple[int, int] = (0, 8)  # the fewest and most doublings of a trajectory
    transitions: int = 1  # for each draw


class Stretch(NamedTuple):
    """One row for each draw."""

    positions: np.ndarray
    gradients: np.ndarray
    statistics: dict[str, np.ndarray]


def run_nuts(
    density: Evaluator, start: np.ndarray, tuning: Tuning, draws: int, seed: int
) -> Stretch:
    # nutpie would quietly replace such scales by ones that depend on where the chain is.
    if not (np.isfinite(tuning.scales) & (tuning.scales > 0)).all():
        raise FloatingPointError("The warm-up failed. Fit again with another seed.")
    respond, expand, arguments = nutpie_callbacks(density.function, density.data, tuning.scales)
    model = nutpie.PyMcModel(
        nutpie.LogpFunc(respond, arguments.address, (arguments, density)),
        nutpie.ExpandFunc(len(start), 0, expand, 0, None),
        [],
        len(start),
        {},
        {},
        lambda _: np.ascontiguousarray(start),
        None,
    )
    unseen, store = nutpie.ProgressType.none(), nutpie.PyStorage.arrow()
    sampler = nutpie.PySampler.from_pymc(
        _settings(tuning, draws * tuning.transitions, seed), 1, model, unseen, None, 1000, store
    )
    try:
        sampler.wait(None)
    finally:
        if density.error:
            raise density.error
    table = pa.record_batch(sampler.take_results().get_arrow_trace()[1][0])
    by_draw = draws, tuning.transitions
    positions, gradients = (
        table.column(name).flatten().to_numpy().reshape(*by_draw, -1)[:, -1]
        for name in ("unconstrained_draw", "gradient")
    )
    columns = {
        name: table.column(name).to_numpy(zero_copy_only=False).reshape(by_draw)
        for name in STATISTICS
    }
    statistics = {name: column[:, -1].copy() for name, column in columns.items()}
    return Stretch(positions, gradients, statistics | {"diverging": columns["diverging"].any(1)})


def _settings(tuning: Tuning, draws: int, seed: int) -> Any:
    """nutpie insists on one tuning draw, but with a fixed step size it changes nothing."""
    adapting = draws if tuning.step_size is None else 1
    settings = nutpie.PyNutsSettings.Diag(seed)
    settings.update(
        {
            "num_chains": 1,
            "num_tune": adapting,
            "num_draws": draws - adapting,
            "step_size_adapt_method": str(tuning.step_size or "dual_average"),
            "mindepth": tuning.depths[0],
            "maxdepth": tuning.depths[1],
            "store_unconstrained": True,
            "store_gradient": True,
        }
    )
    return settings
