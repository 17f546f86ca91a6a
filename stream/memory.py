"""What glibc does with freed memory. Elsewhere these do nothing."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def reuse_freed() -> None:
    """For a batch job. Giving each block's arrays back and faulting them in again takes a tenth of a replay."""
    if _glibc:
        _glibc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        _glibc.mallopt(_M_TRIM_THRESHOLD, 256 << 20)


def share_between_threads() -> None:
    """For a worker, before its roles start. Each thread would otherwise hold on to its own freed blocks."""
    if _glibc:
        _glibc.mallopt(_M_ARENA_MAX, 1)  # Python's threads take turns anyway


def return_freed() -> None:
    if _glibc:
        _glibc.malloc_trim(0)
