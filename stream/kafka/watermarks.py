"""How far each source partition has got, in event time and in arrival."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from features.jit import Array

RECENT = 9
"""A watermark is the median of this many latest timestamps, so that a few wild ones cannot move it."""
WILD_US = 86_400 * 10**6
CLOCK_ERROR_US = 3600 * 10**6


class Mark(NamedTuple):
    """One source partition, as its re-keyer saw it when it committed."""

    topic: str
    partition: int
    watermark_us: int | None
    idle: bool


@dataclass(slots=True)
class Source:
    """What a re-keyer knows of one of its partitions. The watermark follows the records, even back in time."""

    active_at_s: float
    """When it last had an impression or a click, or was found behind."""
    end: int = 0
    recent_us: list[int] = field(default_factory=list)

    @property
    def watermark_us(self) -> int | None:
        return sorted(self.recent_us)[RECENT // 2] if len(self.recent_us) == RECENT else None

    def saw(self, times_us: list[int], now_s: float) -> None:
        if times_us:
            self.recent_us = (self.recent_us + times_us[-RECENT:])[-RECENT:]
            self.active_at_s = now_s

    def read_to(self, position: int, end: int, now_s: float) -> None:
        """It is behind if it has not reached the previous end. One that is busy with other events can still be idle."""
        if position < self.end:
            self.active_at_s = now_s
        self.end = end


def wild_from_us(times_us: list[int], now_s: float) -> int | None:
    """The first of the wild times, if there are any: in the future, and over a day ahead of most of the others.

    >>> wild_from_us([1, 2, 3, 10**12], now_s=0)
    1000000000000
    """
    future_us = now_s * 1e6 + CLOCK_ERROR_US
    if max(times_us, default=0) <= future_us:
        return None
    later_half = sorted(times_us)[len(times_us) // 2 :]
    return next((after for before, after in pairwise(later_half) if after > max(before + WILD_US, future_us)), None)


def stretches(times_us: Array, gap_us: int, most: int = 8) -> Array:
    """Number each time by its stretch of the time line, which is cut at the widest gaps over `gap_us`.

    A block waits for its last event, so events that lie far apart should not share one.

    >>> stretches(np.array([5, 900, 7, 901]), 100).tolist()
    [0, 1, 0, 1]
    """
    ordered = np.sort(times_us)
    gaps = np.diff(ordered)
    widest = np.argsort(gaps)[-(most - 1) :]
    return np.searchsorted(np.sort(ordered[widest[gaps[widest] > gap_us]]), times_us)
