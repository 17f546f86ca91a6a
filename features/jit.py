"""The one way that this project compiles a loop."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast
from zlib import crc32

import numba
import numpy as np
from numba.extending import register_jitable

from features.lanes import convert, view, where

Array: TypeAlias = np.ndarray
Row: TypeAlias = Any
"""One element of a structured array. Kernels read its columns as attributes."""

as_int: Callable[[Any], int] = np.int64  # type: ignore[assignment]
"""In a kernel `int` keeps a value unsigned or constant, and either makes for other arithmetic or more compiling."""

_Function = TypeVar("_Function", bound=Callable[..., Any])
_BITS_OF_ROOT_HALF = np.float32(0.5**0.5).view(np.int32)
_LN_2 = np.float32(np.log(2))
_ATANH = tuple(np.float32(2 / power / np.log(2)) for power in (1, 3, 5, 7))
_ROOT = Path(__file__).parents[1]
_OWN_IMPORT = re.compile(rb"^from ((?:features|stream)[\w.]*) import (\w+(?:, \w+)*)?", re.MULTILINE)


def kernel(function: _Function) -> _Function:
    """Compile `function` with numba and cache the machine code on disk.

    A kernel writes into arrays that its caller owns: it neither allocates nor returns one. That lets numba leave
    out reference counting, which otherwise costs more than the arithmetic when small functions pass tables around.
    """
    return _compile(function)


def summing_kernel(function: _Function) -> _Function:
    """A `kernel` whose floating-point sums may be reordered, so that they vectorise."""
    return _compile(function, fastmath={"reassoc", "nsz"})


def inline(function: _Function) -> _Function:
    """Make `function` a part of each kernel that calls it. From Python it stays a plain function."""
    return cast(
        _Function, register_jitable(error_model="numpy", _nrt=False, forceinline=True, fastmath=False)(function)
    )


def _compile(function: _Function, **options: Any) -> _Function:
    # numba notices only changes to a kernel's own file, though it compiles in the kernels and constants of others.
    # It names cache files after the function, so a digest in the name keeps an upgrade from running old code.
    function.__qualname__ += "_" + _digest(function.__module__)
    options |= {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
    compiled = numba.njit(**options)(function)
    with suppress(RuntimeError):  # no folder can be written, as in a read-only container: compile at each start
        compiled.enable_caching()
    return cast(_Function, compiled)


@cache
def _digest(module: str) -> str:
    """Of a module's source and that of all the project's modules that it imports."""
    sources: dict[str, bytes] = {}
    waiting = [module]
    while waiting:
        if (name := waiting.pop()) not in sources:
            sources[name], imported = _read(name)
            waiting += imported
    return f"{crc32(b''.join(sources.values())):08x}"


@cache
def _read(module: str) -> tuple[bytes, list[str]]:
    path = _ROOT / f"{module.replace('.', '/')}.py"
    source = path.read_bytes() if path.is_file() else b""
    found = [(package.decode(), names.decode().split(", ")) for package, names in _OWN_IMPORT.findall(source)]
    return source, [each for package, names in found for each in (package, *(f"{package}.{name}" for name in names))]


@kernel
def mix(left: Any, right: Any) -> np.uint64:
    """Hash two 64-bit values into one. The order matters."""
    value = (np.uint64(left) ^ np.uint64(0x2545F4914F6CDD1D)) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(right)
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@kernel
def uniform(key: Any, salt: Any) -> float:
    """A number in [0, 1) that is fixed for a key and independent between salts."""
    return float(mix(key, salt) >> np.uint64(11)) / 2.0**53


@inline
def larger(one: Any, other: Any) -> Any:
    """`max` for numbers or lanes that are never NaN, which is one instruction."""
    return where(one > other, one, other)


@inline
def quick_log2(value: Any) -> Any:
    """log2 of a positive number or of lanes of them, to single precision. Unlike the library's, it has no branch."""
    bits = view(convert(value, np.float32), np.int32)
    exponent = convert(bits - _BITS_OF_ROOT_HALF, np.int32) >> 23
    mantissa = view(convert(bits - (exponent << 23), np.int32), np.float32)
    z = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
    square = z * z
    series = _ATANH[0] + square * (_ATANH[1] + square * (_ATANH[2] + square * _ATANH[3]))
    return convert(exponent, np.float32) + z * series


@inline
def quick_log1p(value: Any) -> Any:
    return quick_log2(1 + value) * _LN_2
