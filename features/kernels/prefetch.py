"""Asks the processor for an ad's data a few candidates early. Waiting for memory would take half the kernel's time."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from features.jit import Array, inline

_RECORDS_AHEAD, _ENTRIES_AHEAD = 8, 4
_LINE_BYTES, _ENTRY_LINES = 64, 6


@inline
def prefetch_ads(rows: Array, ads: Array, topics: Array, entries: Array, at: int) -> None:
    """The record comes first, since it says where the entries are."""
    later, sooner = rows[min(at + _RECORDS_AHEAD, len(rows) - 1)], rows[min(at + _ENTRIES_AHEAD, len(rows) - 1)]
    _prefetch(ads, later * ads.itemsize)
    _prefetch(ads, later * ads.itemsize + _LINE_BYTES)
    for line in range(4):
        _prefetch(topics, later * topics.itemsize + line * _LINE_BYTES)
    for line in range(_ENTRY_LINES):
        _prefetch(entries, ads[sooner].start * entries.itemsize + line * _LINE_BYTES)


def _emit_prefetch(_: Any, array: Any, offset: Any) -> Any:
    """A hint only: an address past the array's end does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.gep(builder.bitcast(data, cgutils.voidptr_t), [arguments[1]])
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(hint, [address, *map(cgutils.int32_t, (0, 3, 1))])  # to read, into the nearest cache, data

    return types.void(array, types.int64), generate


_prefetch: Any = intrinsic(_emit_prefetch)
