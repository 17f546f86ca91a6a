"""Instructions that numba has no name for. They work only in kernels, and check no bounds."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

LINE_BYTES = 64


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """`definition` takes numba's context and the arguments' types. Kernels call the result with the arguments."""
    return extending.intrinsic(definition)


def address(context: Any, builder: Any, source: Any, value: Any) -> Any:
    """Where a record or an array starts."""
    start = value if isinstance(source, types.Record) else context.make_array(source)(context, builder, value).data
    return builder.bitcast(start, cgutils.voidptr_t)


def _item_bytes(context: Any, array: Any) -> Any:
    return cgutils.intp_t(context.get_abi_sizeof(context.get_data_type(array.dtype)))


@intrinsic
def prefetch(_: Any, array: Any, index: Any, line: Any) -> Any:
    """Ask for the cache line that is `line` after that of `array[index]`. An address past the end does no harm."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        item = builder.mul(values[1], _item_bytes(context, array))
        offset = builder.add(item, builder.mul(values[2], cgutils.intp_t(LINE_BYTES)))
        wanted = builder.gep(address(context, builder, array, values[0]), [offset])
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(hint, [wanted, *map(cgutils.int32_t, (0, 3, 1))])  # to read, into the nearest cache, data

    return types.void(array, types.int64, types.int64), generate


@intrinsic
def clear(_: Any, array: Any, count: Any) -> Any:
    """Zero the first `count` items of a contiguous array, whatever their type."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        size = builder.mul(values[1], _item_bytes(context, array))
        cgutils.memset(builder, address(context, builder, array, values[0]), size, 0)

    return types.void(array, types.int64), generate


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set, or 64."""
    return types.int64(types.uint64), lambda _, builder, __, values: builder.cttz(values[0], cgutils.false_bit)
