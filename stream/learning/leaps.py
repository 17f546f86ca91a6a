"""Keeps a few wild timestamps from moving the learner's clock, which would date every later version ahead."""

import numpy as np

from features.jit import Array

LEAP_US = 86_400 * 10**6
CONFIRMING = 9
"""Time has really leapt once this many requests in a row say so."""


def doubted(times_us: Array, clock_us: int | None, before: int) -> int:
    """How many of the last of some sorted times lie beyond an unconfirmed leap. So did the `before` that came last.

    >>> day = LEAP_US
    >>> [doubted(np.array(times), 0, 0) for times in ([1, 2], [1, 2, 5 * day], [5 * day] * 9)]
    [0, 1, 0]
    """
    if not len(times_us):
        return 0
    start_us = times_us[len(times_us) // 2] if clock_us is None else clock_us
    if times_us[-1] <= start_us + LEAP_US:
        return 0
    leaps = np.flatnonzero(np.diff(np.maximum(times_us, start_us), prepend=start_us) > LEAP_US)
    beyond = len(times_us) - leaps
    return int(beyond[beyond + before * (leaps == 0) < CONFIRMING].max(initial=0))
