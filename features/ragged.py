"""Lists of unequal length in two arrays, and quick ways to move rows about."""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from features.jit import Array
from features.machine import LINE_BYTES


class Ragged(NamedTuple):
    """List `i` is `values[bounds[i]:bounds[i + 1]]`."""

    values: Array
    bounds: Array


def bounds_of(lengths: Array) -> Array:
    bounds = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=bounds[1:])
    return bounds


def span_indices(starts: Array, lengths: Array) -> Array:
    """The indices of several spans, end to end.

    >>> span_indices(np.array([7, 2]), np.array([2, 3])).tolist()
    [7, 8, 2, 3, 4]
    """
    bounds = bounds_of(lengths)
    return np.repeat(starts - bounds[:-1], lengths) + np.arange(bounds[-1])


def picked(array: Array, rows: Any) -> Array:
    """`array[rows]`. numpy copies a structured array column by column, so this moves its rows as plain bytes."""
    if array.dtype.names is None:
        return array[rows]
    return array.view(f"V{array.itemsize}")[rows].view(array.dtype)


def stacked(arrays: Sequence[Array]) -> Array:
    """`np.concatenate`, moving structured rows as plain bytes."""
    if arrays[0].dtype.names is None:
        return np.concatenate(arrays)
    return np.concatenate([array.view(f"V{array.itemsize}") for array in arrays]).view(arrays[0].dtype)


def chained(parts: Sequence[Ragged]) -> Ragged:
    lengths = np.concatenate([np.diff(part.bounds) for part in parts])
    return Ragged(stacked([part.values for part in parts]), bounds_of(lengths))


def spans(values: Array, starts: Array, lengths: Array) -> Ragged:
    return Ragged(picked(values, span_indices(starts, lengths)), bounds_of(lengths))


def kept(lists: Ragged, keep: Array) -> Ragged:
    """The same lists with only the values where `keep` is true."""
    return Ragged(picked(lists.values, keep), bounds_of(keep)[lists.bounds])


def aligned_zeros(shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """It starts on a cache line, so that a row is in as few of them as can be."""
    size = prod(shape) * dtype.itemsize
    memory = np.zeros(size + LINE_BYTES, np.uint8)
    return memory[-memory.ctypes.data % LINE_BYTES :][:size].view(dtype).reshape(shape)


def grown(array: Array, length: int) -> Array:
    """`array` itself if it has `length` rows, or else a copy with room to spare and zeros in the new rows."""
    if length <= len(array):
        return array
    larger = aligned_zeros((max(length, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    larger.reshape(-1).view(np.uint8)[: array.nbytes] = array.reshape(-1).view(np.uint8)
    return larger
