"""When garbage is looked for, and what glibc does with freed memory. Other C libraries are left as they are."""

import ctypes
import gc
import platform
import time

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_SLOW_S, _LEAST_PAUSE_S, _USUAL_PAUSE_S = 0.01, 60, 600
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


class Collector:
    """Frees what only cycles hold. Python does so by the count of objects, but a few of them can hold whole blocks.

    Each poll of Kafka that times out leaves such a cycle: its exception, with the callers' frames and all they had in
    hand. So it looks often, and stays quick by setting the many long-lived objects aside. Looking through those too
    stops every thread for up to seconds, so it is rare: roles that fail in turn would otherwise time each other out.
    """

    def __init__(self) -> None:
        self._thorough_at_s, self._state_dropped = time.monotonic() - _LEAST_PAUSE_S, False

    def state_dropped(self) -> None:
        """Some long-lived objects may now be garbage."""
        self._state_dropped = True

    def collect(self, now_s: float) -> None:
        if now_s - self._thorough_at_s >= (_LEAST_PAUSE_S if self._state_dropped else _USUAL_PAUSE_S):
            self._thorough_at_s, self._state_dropped = now_s, False
            gc.unfreeze()
        started_s = time.thread_time()
        gc.collect()
        if time.thread_time() - started_s > _SLOW_S:  # `gc.get_objects` would break a tuple that a thread is building
            gc.freeze()


def return_freed() -> None:
    if _glibc:
        _glibc.malloc_trim(0)
