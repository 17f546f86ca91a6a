"""How far each source partition has got, in event time and in arrival."""

from dataclasses import dataclass, field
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
    """When it last had an impression or a click, or was not read to its end."""
    recent_us: list[int] = field(default_factory=list)

    @property
    def watermark_us(self) -> int | None:
        return sorted(self.recent_us)[RECENT // 2] if len(self.recent_us) == RECENT else None

    def saw(self, times_us: list[int], now_s: float) -> None:
        if times_us:
            self.recent_us = (self.recent_us + times_us[-RECENT:])[-RECENT:]
            self.active_at_s = now_s


def latest_plausible_us(times_us: list[int], now_s: float) -> int:
    """A time beyond this is wild: it is both in the future and far ahead of the records around it."""
    usual_us = sorted(times_us)[(len(times_us) - 1) // 2] if times_us else 0
    return max(usual_us + WILD_US, round(now_s * 1e6) + CLOCK_ERROR_US)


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
