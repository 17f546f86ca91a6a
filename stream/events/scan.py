"""Hashes and numbers out of JSON whose syntax msgspec has checked, or that it wrote.

Making a Python object of each ad's each field would take longer than computing its features, so they are visited
here, in compiled code. Nothing here checks syntax or bounds: never give it bytes that msgspec has not been through.
"""

from collections.abc import Sequence

import msgspec
import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from features.jit import Array, as_int, inline, kernel, mix

QUOTE, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT, NULL = b'"[]{}n'
_SPACE, _COMMA, _COLON, _MINUS, _PLUS, _POINT, _ZERO, _EXPONENT = b" ,:-+.0e"
_BACKSLASH, _UNICODE = b"\\u"
_UNESCAPED = np.frombuffer(bytes.maketrans(b"bfnrt", b"\b\f\n\r\t"), np.uint8)
_LEADING = np.array([0, 0, 0xC0, 0xE0, 0xF0])
"""The high bits of a character's first byte, by its size in UTF-8."""
ERASED = b"\xff"
"""What `erase` leaves: a byte that UTF-8 never has."""
_PADDING = bytes(24)
_ONES = np.uint64(0x0101010101010101)
_QUOTES, _BACKSLASHES, _HIGH_BITS = (_ONES * np.uint64(each) for each in b'"\\\x80')
_ODD = np.uint64(0x9E3779B97F4A7C15)
_MOST_MANTISSA = 10**17
_POWERS = np.array([float(10**power) for power in range(309)])


def overlapping_words(parts: Sequence[bytes]) -> tuple[Array, bytearray]:
    """A view in which element `i` is the eight bytes from offset `i` on, and those bytes."""
    data = bytearray().join([*parts, _PADDING])
    return np.ndarray(len(data) - 7, "<u8", data, 0, (1,)), data


def keys(texts: Sequence[str]) -> Array:
    """The stable hashes that stand for ids."""
    hashes = np.empty(len(texts), np.uint64)
    _hash_list(overlapping_words([msgspec.json.encode(texts)])[0], hashes)
    return hashes


@kernel
def _hash_list(words: Array, hashes: Array) -> None:
    at = as_int(1)
    for index in range(len(hashes)):
        hashes[index], at = read_id(words, next_token(words, at))


@inline
def word(words: Array, at: int) -> np.uint64:
    return words[np.uint64(at)]


@inline
def byte(words: Array, at: int) -> int:
    return as_int(word(words, at) & np.uint64(0xFF))


@inline
def first_bytes(value: np.uint64, count: int) -> np.uint64:
    return value if count >= 8 else value & (np.uint64(1) << np.uint64(8 * max(count, 0))) - np.uint64(1)


@inline
def chained(value: np.uint64, part: np.uint64) -> np.uint64:
    """As `mix`, for a long sequence: the parts are mixed side by side, and only one product waits for the last."""
    return value * _ODD + mix(0, part)


@inline
def next_token(words: Array, at: int) -> int:
    """Where the next value, name or closing bracket starts."""
    while _is_gap(byte(words, at)):
        at += 1
    return at


@inline
def _is_gap(found: int) -> bool:
    return (found <= _SPACE) | (found == _COMMA) | (found == _COLON)


@inline
def _marks(value: np.uint64) -> np.uint64:
    """Its lowest set bit is in the first byte that is a quote or a backslash."""
    quotes, backslashes = value ^ _QUOTES, value ^ _BACKSLASHES
    return (quotes - _ONES & ~quotes | backslashes - _ONES & ~backslashes) & _HIGH_BITS


@inline
def _plain_bytes(value: np.uint64) -> int:
    return as_int(trailing_zeros(_marks(value))) >> 3  # type: ignore[call-arg]


@inline
def plain_end(words: Array, at: int) -> int:
    """Where the next quote or backslash is."""
    while not _marks(word(words, at)):
        at += 8
    return at + _plain_bytes(word(words, at))


@inline
def text_end(words: Array, at: int) -> int:
    """Where a string ends."""
    at = plain_end(words, at + 1)
    while byte(words, at) != QUOTE:
        at = plain_end(words, at + 2)
    return at + 1


@kernel
def read_text(words: Array, at: int) -> tuple[np.uint64, int]:
    """A hash of a string's UTF-8, however it is escaped, or 0 if it is empty; and where it ends."""
    value, start, at = np.uint64(0), at, at + 1
    while not _marks(word(words, at)):
        value, at = chained(value, word(words, at)), at + 8
    filled = _plain_bytes(word(words, at))
    part, at = first_bytes(word(words, at), filled), at + filled
    while byte(words, at) != QUOTE:
        piece, size, at = _read_piece(words, at)
        part, filled = part | piece << np.uint64(8 * filled), filled + size
        if filled >= 8:
            filled -= 8
            value, part = chained(value, part), piece >> np.uint64(8 * (size - filled))
    return chained(value, part) if at > start + 1 else np.uint64(0), at + 1


@inline
def _read_piece(words: Array, at: int) -> tuple[np.uint64, int, int]:
    """Up to seven bytes of a string's UTF-8, their number, and where their spelling ends."""
    if byte(words, at) != _BACKSLASH:
        size = min(_plain_bytes(word(words, at)), 7)
        return first_bytes(word(words, at), size), size, at + size
    if byte(words, at + 1) != _UNICODE:
        return np.uint64(_UNESCAPED[byte(words, at + 1)]), 1, at + 2
    code, at = _read_hex(words, at + 2), at + 6
    if 0xD800 <= code < 0xDC00:  # msgspec has seen to it that the pair's other half follows
        code, at = 0x10000 + (code - 0xD800 << 10) + _read_hex(words, at + 2) - 0xDC00, at + 6
    size, piece = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000), 0
    for _ in range(size - 1):
        piece, code = (piece | 0x80 | code & 0x3F) << 8, code >> 6
    return np.uint64(piece | _LEADING[size] | code), size, at


@inline
def _read_hex(words: Array, at: int) -> int:
    code = 0
    for place in range(4):
        digit = byte(words, at + place)
        code = code << 4 | (digit & 0xF) + 9 * (digit >> 6)
    return code


@inline
def erase(words: Array, start: int, stop: int) -> None:
    for at in range(start, stop, 8):
        words[at] |= first_bytes(~np.uint64(0), stop - at)


@inline
def read_id(words: Array, at: int) -> tuple[np.uint64, int]:
    """The hash of a string or of an integer's digits, and where it ends. Null and empty text give 0."""
    if byte(words, at) == QUOTE:
        end = text_end(words, at)
        start, stop = at + 1, end - 1
    else:
        end = value_end(words, at)
        start, stop = at, at if byte(words, at) == NULL else end
    value = np.uint64(stop - start)
    while start < stop:
        value = mix(value, word(words, start) << np.uint64(8 * max(start + 8 - stop, 0)))
        start += 8
    return value, end


@kernel
def value_end(words: Array, at: int) -> int:
    """Where a value of any kind ends."""
    depth = 0
    while True:
        found = byte(words, at)
        if found == QUOTE:
            at = text_end(words, at)
        elif found in (OPEN_LIST, OPEN_OBJECT):
            depth, at = depth + 1, at + 1
        elif found in (CLOSE_LIST, CLOSE_OBJECT):
            depth, at = depth - 1, at + 1
        else:
            while not _is_gap(byte(words, at)) and byte(words, at) not in (CLOSE_LIST, CLOSE_OBJECT):
                at += 1
        if depth == 0:
            return at
        at = next_token(words, at)


@inline
def _digit(words: Array, at: int) -> int:
    """Negative for anything else."""
    digit = byte(words, at) - _ZERO
    return digit if digit < 10 else -1


@inline
def is_number(words: Array, at: int) -> bool:
    return _digit(words, at) >= 0 or byte(words, at) == _MINUS


@inline
def is_integer(words: Array, at: int, end: int) -> bool:
    """Written as Python writes one, which -0 is not."""
    if byte(words, at) == _MINUS and _digit(words, at + 1) > 0:
        at += 1
    while _digit(words, at) >= 0:
        at += 1
    return at == end


@inline
def read_number(words: Array, at: int) -> tuple[float, int]:
    """A number, or NaN if no float holds it, and where it ends. Beyond 15 digits, its last two bits may be off."""
    negative = byte(words, at) == _MINUS
    mantissa, power, at = 0, 0, at + negative
    for decimals in range(2):
        while _digit(words, at) >= 0:
            fits = mantissa < _MOST_MANTISSA
            mantissa = mantissa * 10 + _digit(words, at) if fits else mantissa
            power, at = power + 1 - fits - decimals, at + 1
        if byte(words, at) != _POINT:
            break
        at += 1
    if byte(words, at) | 0x20 == _EXPONENT:
        exponent, at = _read_exponent(words, at + 1)
        power += exponent
    if -len(_POWERS) < power <= 0:
        value = mantissa / _POWERS[np.uint64(-power)]
    else:
        value = mantissa * 10.0 ** float(power) if mantissa else 0.0
    return np.nan if value == np.inf else -value if negative else value, at


@kernel
def _read_exponent(words: Array, at: int) -> tuple[int, int]:
    sign, size = byte(words, at), 0
    at += sign in (_MINUS, _PLUS)
    while _digit(words, at) >= 0:
        size, at = min(size * 10 + _digit(words, at), _MOST_MANTISSA), at + 1
    return -size if sign == _MINUS else size, at
