"""Keeps a worker's memory near what it uses. glibc holds on to freed blocks, for each thread apart."""

import ctypes
import platform

_M_ARENA_MAX = -8
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def set_up() -> None:
    """Call it before the roles start."""
    if _glibc:
        _glibc.mallopt(_M_ARENA_MAX, 1)  # Python's threads take turns anyway


def return_freed() -> None:
    if _glibc:
        _glibc.malloc_trim(0)
