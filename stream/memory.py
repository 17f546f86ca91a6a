"""When garbage is looked for, and what glibc does with freed memory. Other C libraries are left as they are."""

import ctypes
import gc
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_MANY_OBJECTS = 50_000
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def reuse_freed() -> None:
    """Giving each block's arrays back and faulting them in again takes a tenth of a replay."""
    if _glibc:
        _glibc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        _glibc.mallopt(_M_TRIM_THRESHOLD, 256 << 20)


def prepare_for_roles() -> None:
    """For a worker, before its threads start. Each would otherwise hold on to its own freed blocks."""
    reuse_freed()
    gc.freeze()
    if _glibc:
        _glibc.mallopt(_M_ARENA_MAX, 1)  # Python's threads take turns anyway


def collect(*, thoroughly: bool = False) -> None:
    """Free what only cycles hold. Python does so by the count of objects, but a few of them can hold whole blocks.

    Each poll of Kafka that times out leaves such a cycle: its exception, with the callers' frames and all they had in
    hand. So this is called often, and stays quick by setting the many long-lived objects aside until a thorough call.
    """
    if thoroughly:
        gc.unfreeze()
    gc.collect()
    if len(gc.get_objects()) > _MANY_OBJECTS:
        gc.freeze()


def return_freed() -> None:
    if _glibc:
        _glibc.malloc_trim(0)
