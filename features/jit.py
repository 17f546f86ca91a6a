"""The one way that this project compiles a loop."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np

Array: TypeAlias = np.ndarray
Row: TypeAlias = Any
"""One element of a structured array. Kernels read its columns as attributes."""

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile `function` with numba and cache the machine code on disk.

    A kernel writes into arrays that its caller owns: it neither allocates nor returns one. That lets numba leave
    out reference counting, which otherwise costs more than the arithmetic when small functions pass tables around.
    """
    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False)(function))


def summing_kernel(function: _Function) -> _Function:
    """A `kernel` whose floating-point sums may be reordered, so that they vectorise."""
    options = {"cache": True, "nogil": True, "error_model": "numpy", "_nrt": False, "fastmath": {"reassoc", "nsz"}}
    return cast(_Function, numba.njit(**options)(function))  # type: ignore[call-overload]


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
