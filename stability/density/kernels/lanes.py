"""Numbers that come LANES at a time, so that a formula for one row runs on vector instructions.

Numba vectorises only innermost loops, and a row's own small loops lie inside the loop over rows.
`strip(array, start, stride)[i]` is the LANES numbers from `array[start + i * stride]` on, and takes
part in arithmetic like one number. `strip[i, j]` reads a triangular or symmetric matrix, whose
lower half is stored row by row. Nothing checks the bounds.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

LANES = 8

type Lanes = Any
type Strip = Any

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_START_AND_STRIDE = ir.LiteralStructType([ir.DoubleType().as_pointer(), cgutils.intp_t])


class _LanesType(types.Type):
    pass


class _StripType(types.Type):
    pass


_LANES, _STRIP = _LanesType("lanes"), _StripType("strip")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))
register_model(_StripType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, _START_AND_STRIDE)
)


def _in_every_lane(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if kind == _LANES:
        return value
    number, vector = context.cast(builder, value, kind, types.float64), _VECTOR(ir.Undefined)
    for lane in range(LANES):
        vector = builder.insert_element(vector, number, cgutils.int32_t(lane))
    return vector


def _address(builder: Any, strip: Any, index: Any) -> Any:
    if isinstance(index.type, ir.Aggregate):
        i, j = cgutils.unpack_tuple(builder, index)
        below = builder.icmp_signed(">", i, j)
        i, j = builder.select(below, i, j), builder.select(below, j, i)
        index = builder.add(builder.lshr(builder.mul(i, builder.add(i, i.type(1))), i.type(1)), j)
    start, stride = cgutils.unpack_tuple(builder, strip)
    return builder.bitcast(builder.gep(start, [builder.mul(index, stride)]), _VECTOR.as_pointer())


def _define(function: Callable, kinds: tuple, result: Any, generate: Callable) -> None:
    class Template(AbstractTemplate):
        def generic(self, given: Any, keywords: Any) -> Any:
            given = [types.unliteral(kind) for kind in given]
            return result(*given) if all(map(isinstance, given, kinds)) else None

    infer_global(function)(Template)
    lower_builtin(function, *kinds)(generate)


def _arithmetic(instruction: str) -> Callable:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(signature.args, values, strict=True)
        return getattr(builder, instruction)(*(_in_every_lane(context, builder, *p) for p in pairs))

    return generate


def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_address(builder, *values), align=8)


def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    value = _in_every_lane(context, builder, signature.args[2], values[2])
    builder.store(value, _address(builder, *values[:2]), align=8)
    return context.get_dummy_value()


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _kinds in (_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType):
        for _function in getattr(operator, _name), getattr(operator, f"i{_name}"):
            _define(_function, _kinds, _LANES, _arithmetic(_instruction))
for _index in types.Integer, types.UniTuple:
    _define(operator.getitem, (_StripType, _index), _LANES, _load)
    for _value in _LanesType, types.Number:
        _define(operator.setitem, (_StripType, _index, _value), types.none, _store)


def _strip(typing: Any, array: Any, start: Any, stride: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        return cgutils.make_anonymous_struct(builder, [builder.gep(data, [values[1]]), values[2]])

    return _STRIP(array, types.intp, types.intp), generate


def _lanes(typing: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _in_every_lane(context, builder, types.float64, values[0])

    return _LANES(types.float64), generate


def _sqrt(typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind, name = ir.FunctionType(_VECTOR, [_VECTOR]), f"llvm.sqrt.v{LANES}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    return _LANES(_LANES), generate


def _into_first_lane(typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        each = (builder.extract_element(values[0], cgutils.int32_t(i)) for i in range(LANES))
        zeros = _VECTOR([0.0] * LANES)
        return builder.insert_element(zeros, reduce(builder.fadd, each), cgutils.int32_t(0))

    return _LANES(_LANES), generate


def _from_first_lane(typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.extract_element(values[0], cgutils.int32_t(0))
        return _in_every_lane(context, builder, types.float64, first)

    return _LANES(_LANES), generate


def _from_bytes(typing: Any, array: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        kind = ir.VectorType(ir.IntType(8), LANES).as_pointer()
        address = builder.bitcast(builder.gep(data, [values[1]]), kind)
        return builder.uitofp(builder.load(address, align=1), _VECTOR)

    return _LANES(array, types.intp), generate


def _where_less(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    result = _LANES if _LANES in (left, right, then, otherwise) else types.float64

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *values[:2]), *values[2:])

    return result(*[result] * 4), generate


strip: Any = intrinsic(_strip)
lanes: Any = intrinsic(_lanes)  # one number in every lane
sqrt: Any = intrinsic(_sqrt)
into_first_lane: Any = intrinsic(_into_first_lane)  # the sum of all lanes, and zero in the others
from_bytes: Any = intrinsic(_from_bytes)  # LANES small counts, from `array[start]` on
where_less: Any = intrinsic(_where_less)  # for four numbers, or lane by lane
from_first_lane: Any = intrinsic(_from_first_lane)  # its number in every lane
