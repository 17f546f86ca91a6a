"""The stored form of everything that swing writes for itself: versioned MessagePack that holds plain data only."""

from functools import lru_cache
from typing import TypeVar

import lz4.frame
import msgspec
import numpy as np
import zstandard
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from stream.errors import SwingError

FORMAT = 1
"""Raised whenever a stored shape changes. `loads` must go on reading every released format."""
MAX_BYTES = 4 << 30

_MAGIC, _LZ4_MAGIC = b"SWNG", b"\x04\x22\x4d\x18"
_NUMBERS, _OBJECTS, _ALIGNED_ROWS = 1, 2, 3
_Shape = TypeVar("_Shape")


def dumps(value: object, *, temporary: bool = False) -> bytes:
    """Encode dataclasses, named tuples, containers, scalars and numpy arrays. `temporary` favours speed over size."""
    packed = _encoder.encode(value)
    return _MAGIC + bytes([FORMAT]) + (lz4.frame.compress(packed) if temporary else zstandard.compress(packed, 1))


def loads(data: bytes, shape: type[_Shape], origin: str = "stored data") -> _Shape:
    """Decode what `dumps` wrote as a `shape`. `origin` names the place in errors."""
    if data[:4] != _MAGIC or len(data) < 5:
        raise SwingError(f"{origin}: not written by swing")
    if data[4] > FORMAT:
        raise SwingError(f"{origin}: format {data[4]} is newer than this swing reads ({FORMAT}): upgrade swing")
    try:
        packed = _decompress(memoryview(data)[5:])
        return msgspec.msgpack.decode(packed, type=shape, ext_hook=_decode_array, dec_hook=_already_decoded)
    except (zstandard.ZstdError, msgspec.MsgspecError, ValueError, TypeError, RuntimeError) as error:
        raise SwingError(f"{origin}: damaged, or not a {shape.__name__}: {error}") from error


def _decompress(frame: memoryview) -> bytes:
    quick = frame[:4] == _LZ4_MAGIC
    size = lz4.frame.get_frame_info(frame)["content_size"] if quick else zstandard.frame_content_size(frame[:18])
    if not 0 < size <= MAX_BYTES:
        raise ValueError(f"of no stated size, or larger than {MAX_BYTES} bytes")
    return lz4.frame.decompress(frame) if quick else zstandard.decompress(frame)


def _encode_array(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, np.ndarray):
        raise TypeError(f"cannot store a {type(value).__name__}")
    if value.dtype == object:
        return msgspec.msgpack.Ext(_OBJECTS, msgspec.msgpack.encode(value.tolist()))
    raw = np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
    code = _ALIGNED_ROWS if value.dtype.isalignedstruct else _NUMBERS  # numba takes the two for different types
    return msgspec.msgpack.Ext(code, msgspec.msgpack.encode((dtype_to_descr(value.dtype), value.shape, raw)))


def _decode_array(code: int, data: memoryview) -> np.ndarray:
    if code == _OBJECTS:
        return np.fromiter(msgspec.msgpack.decode(data), object)
    columns, shape, raw = msgspec.msgpack.decode(data, type=tuple[msgspec.Raw, list[int], bytearray])
    return np.frombuffer(raw, _dtype(bytes(columns), code == _ALIGNED_ROWS)).reshape(shape)


@lru_cache(maxsize=256)
def _dtype(columns: bytes, aligned: bool) -> np.dtype:
    dtype = descr_to_dtype(msgspec.msgpack.decode(columns))
    return np.dtype([(name, dtype[name]) for name in dtype.names or ()], align=True) if aligned else dtype


def _already_decoded(_: type, value: object) -> object:
    return value


_encoder = msgspec.msgpack.Encoder(enc_hook=_encode_array)
