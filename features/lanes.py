"""Short vectors for kernels, which the processor works on in one step.

Arithmetic and comparisons go lane by lane, and a number beside lanes stands for that number in each. Unlike numba's
scalars, lanes keep their type. LLVM splits them to fit any processor, with the same result on each.

Nothing here checks bounds, or works outside a kernel. An array that is read in lanes needs room for whole ones.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from features.machine import address, intrinsic

WIDTH = 16
Lanes: TypeAlias = Any


class _Lanes(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"{dtype}x{width}")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager[lanes.dtype].get_value_type(), lanes.width))


def _like(model: Any, dtype: Any) -> Any:
    """`dtype`, in lanes if `model` is."""
    return _Lanes(dtype, model.width) if isinstance(model, _Lanes) else dtype


def _pick(builder: Any, value: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(value, value, ir.VectorType(cgutils.int32_t, len(lanes))(list(lanes)))


def _coerce(context: Any, builder: Any, value: Any, given: Any, wanted: Any) -> Any:
    if given == wanted or not isinstance(wanted, _Lanes):
        return context.cast(builder, value, given, wanted)
    scalar = context.cast(builder, value, given, wanted.dtype)
    first = builder.insert_element(context.get_value_type(wanted)(None), scalar, cgutils.int32_t(0))
    return _pick(builder, first, [0] * wanted.width)


def _call(builder: Any, name: str, lanes: _Lanes, result: Any, values: Any, suffix: str = "") -> Any:
    """Call the LLVM function of that name for such lanes."""
    name = f"llvm.{name}.v{lanes.width}{'f' if isinstance(lanes.dtype, types.Float) else 'i'}{lanes.dtype.bitwidth}"
    shape = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name + suffix), values)


def _emit(builder: Any, name: str, dtype: Any, left: Any, right: Any) -> Any:
    is_float = isinstance(dtype, types.Float)
    if name.isidentifier():
        return getattr(builder, "f" + name if is_float else name)(left, right)
    compare = builder.fcmp_ordered if is_float else builder.icmp_signed if dtype.signed else builder.icmp_unsigned
    return compare(name, left, right)


def _define(function: Any, name: str) -> None:
    """Give a Python operator its meaning: the name of an LLVM instruction, or a comparison's sign."""

    def result(left: Any, right: Any) -> Any:
        lanes = left if isinstance(left, _Lanes) else right
        if isinstance(lanes, _Lanes):
            return lanes if name.isidentifier() else _like(lanes, types.boolean)
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = next(each for each in signature.args if isinstance(each, _Lanes))
        left, right = (_coerce(context, builder, *each, lanes) for each in zip(values, signature.args, strict=True))
        return _emit(builder, name, lanes.dtype, left, right)

    type_callable(function)(lambda _: result)
    for operands in ((_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)):
        lower_builtin(function, *operands)(generate)


_OPERATORS = {
    "add": "add",
    "iadd": "add",
    "sub": "sub",
    "mul": "mul",
    "truediv": "div",
    "and_": "and_",
    "or_": "or_",
    "xor": "xor",
    "lshift": "shl",
    "rshift": "ashr",
    "lt": "<",
    "le": "<=",
    "eq": "==",
    "ge": ">=",
    "gt": ">",
}
for _function, _name in _OPERATORS.items():
    _define(getattr(operator, _function), _name)


@type_callable(operator.getitem)
def _type_lane(_: Any) -> Any:
    return lambda lanes, index: lanes.dtype if isinstance(lanes, _Lanes) else None


@lower_builtin(operator.getitem, _Lanes, types.Integer)
def _lane(_: Any, builder: Any, __: Any, values: Any) -> Any:
    return builder.extract_element(*values)


def _item(source: Any) -> Any:
    """The type of an array's items, or of a record's columns if all are alike."""
    return source.members[0][1] if isinstance(source, types.Record) else source.dtype


def _pointer(context: Any, builder: Any, source: Any, value: Any, at: Any, lanes: Any) -> Any:
    offset = builder.mul(at, at.type(lanes.dtype.bitwidth // 8))
    start = builder.gep(address(context, builder, source, value), [offset])
    return builder.bitcast(start, context.get_value_type(lanes).as_pointer())


def loader(width: int | None) -> Callable[[Any, int], Lanes]:
    """Makes `load(source, at)`, which reads `width` items of a contiguous array or a record from index `at` on.

    With no `width`, the source is an array within a record, and its length is the width.
    """

    def load(_: Any, source: Any, at: Any) -> Any:
        lanes = _Lanes(_item(source), width or source.nitems)

        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            return builder.load(_pointer(context, builder, source, values[0], values[1], lanes), align=1)

        return lanes(source, types.int64), generate

    return intrinsic(load)


load, load_whole = loader(WIDTH), loader(None)
ZEROS, INDICES = np.zeros(WIDTH, np.float32), np.arange(WIDTH, dtype=np.int32)


@intrinsic
def store(_: Any, target: Any, at: Any, lanes: Any, count: Any) -> Any:
    """The reverse of `load`, for the first `count` lanes at most."""
    if _item(target) != lanes.dtype:
        return None

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        indices = _like(lanes, types.int32)
        limit = _coerce(context, builder, values[3], types.int64, indices)
        wanted = builder.icmp_signed("<", context.get_value_type(indices)(list(range(lanes.width))), limit)
        pointer = _pointer(context, builder, target, values[0], values[1], lanes)
        _call(builder, "masked.store", lanes, ir.VoidType(), [values[2], pointer, cgutils.int32_t(1), wanted], ".p0")

    return types.void(target, types.int64, lanes, types.int64), generate


@intrinsic
def where(context: Any, condition: Any, one: Any, other: Any) -> Any:
    """`one if condition else other`, without a branch for the processor to guess. It takes plain numbers too."""
    lanes = [each for each in (one, other) if isinstance(each, _Lanes)]
    result = lanes[0] if lanes else _like(condition, context.unify_types(one, other))

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        choices = (_coerce(context, builder, *each, result) for each in zip(values[1:], (one, other), strict=True))
        chosen = builder.select(values[0], *choices)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return result(condition if isinstance(condition, _Lanes) else types.boolean, one, other), generate


@intrinsic
def convert(_: Any, value: Any, dtype: Any) -> Any:
    """A number as another type, or lanes of whole numbers as floats or narrower whole numbers."""
    result = _like(value, dtype.dtype)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        if value == result or not isinstance(value, _Lanes):
            return context.cast(builder, values[0], value, result)
        to_float = builder.sitofp if value.dtype.signed else builder.uitofp
        change = to_float if isinstance(result.dtype, types.Float) else builder.trunc
        return change(values[0], context.get_value_type(result))

    return result(value, dtype), generate


@intrinsic
def view(_: Any, value: Any, dtype: Any) -> Any:
    """The same bits as another type."""
    result = dtype.dtype
    if isinstance(value, _Lanes):
        result = _Lanes(result, value.width * value.dtype.bitwidth // result.bitwidth)
    return result(value, dtype), lambda context, builder, _, values: builder.bitcast(
        values[0], context.get_value_type(result)
    )


@intrinsic
def as_bits(_: Any, conditions: Any) -> Any:
    """A number with a bit for each lane that is true. The first lane is the lowest bit."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(conditions.width)), ir.IntType(64))

    return types.uint64(conditions), generate


@intrinsic
def bit_count(_: Any, value: Any) -> Any:
    """Of a 64-bit number, or of each lane of them."""
    result = _like(value, types.int64)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        if isinstance(value, _Lanes):
            return _call(builder, "ctpop", value, values[0].type, values)
        return builder.ctpop(values[0])

    return result(_like(value, types.uint64)), generate


def _reduction(combine: Callable[[Any, Any, Any, Any], Any]) -> Callable[[Lanes], Any]:
    """It combines halves, in an order that is the same on every processor."""

    def reduce(_: Any, lanes: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            value, width = values[0], lanes.width
            while width % 2 == 0:
                width //= 2
                halves = _pick(builder, value, range(width)), _pick(builder, value, range(width, 2 * width))
                value = combine(builder, lanes.dtype, *halves)
            rest = [builder.extract_element(value, cgutils.int32_t(lane)) for lane in range(width)]
            return functools.reduce(functools.partial(combine, builder, lanes.dtype), rest)

        return lanes.dtype(lanes), generate

    return intrinsic(reduce)


total = _reduction(lambda builder, dtype, *halves: _emit(builder, "add", dtype, *halves))
highest = _reduction(lambda builder, dtype, *halves: builder.select(_emit(builder, ">", dtype, *halves), *halves))
