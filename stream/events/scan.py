"""Hashes and numbers out of MessagePack that `pack` has just written.

msgspec writes a batch far faster than Python can visit its ads, so the ads are visited here, in compiled code.
Only the few forms that `pack` writes are read, and never bytes from outside.
"""

from collections.abc import Sequence

import msgspec
import numpy as np

from features.jit import Array, as_int, inline, kernel, mix

_NIL = 0xC0
_PADDING = bytes(8)
_BYTE = np.uint64(0xFF)
NOT_TEXT = -1


def overlapping_words(packed: Sequence[bytes]) -> Array:
    """A view in which element `i` is the eight bytes from offset `i` on."""
    data = bytearray().join([*packed, _PADDING])
    return np.ndarray(len(data) - 7, "<u8", data, 0, (1,))


def keys(texts: Sequence[str]) -> Array:
    """The stable hashes that stand for ids."""
    hashes = np.empty(len(texts), np.uint64)
    _hash_list(overlapping_words([msgspec.msgpack.encode(texts)]), hashes)
    return hashes


@kernel
def _hash_list(words: Array, hashes: Array) -> None:
    at = read_count(words, as_int(0))[1]
    for index in range(len(hashes)):
        hashes[index], at = read_text(words, at)


@inline
def byte(words: Array, at: int) -> int:
    return as_int(words[at] & _BYTE)


@inline
def _big_endian(words: Array, at: int, size: int) -> np.uint64:
    word, value = words[at], np.uint64(0)
    for index in range(8):
        value = value << np.uint64(8) | word >> np.uint64(8 * index) & _BYTE
    return value >> np.uint64(64 - 8 * size)


@inline
def read_count(words: Array, at: int) -> tuple[int, int]:
    """The length of the list or map that starts here, or -1 for nil, and where its items start."""
    form = byte(words, at)
    if form == _NIL:
        return -1, at + 1
    if form < 0xA0:
        return form & 0x0F, at + 1
    size = 4 if form & 1 else 2
    return as_int(_big_endian(words, at + 1, size)), at + 1 + size


@inline
def read_float(words: Array, at: int) -> tuple[float, int]:
    """NaN for anything that is not finite, and where the next value starts."""
    value = np.uint64(_big_endian(words, at + 1, 8)).view(np.float64)
    return value if np.isfinite(value) else np.nan, at + 9


@kernel
def read_text(words: Array, at: int) -> tuple[np.uint64, int]:
    """The hash of a string or of bytes, and where the next value starts: `NOT_TEXT` if this is an integer.

    Nil and empty text both give 0.
    """
    form, size = byte(words, at), 0
    if 0xD9 <= form <= 0xDB:
        size = 1 << form - 0xD9
    elif 0xC4 <= form <= 0xC6:
        size = 1 << form - 0xC4
    elif not 0xA0 <= form <= _NIL:
        return np.uint64(0), NOT_TEXT
    length = as_int(_big_endian(words, at + 1, size)) if size else form & 0x1F
    at += 1 + size
    value, end = np.uint64(length), at + length
    while at < end:
        value = mix(value, words[at] << np.uint64(8 * max(at + 8 - end, 0)))
        at += 8
    return value, end
