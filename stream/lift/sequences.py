"""Intervals that hold however often they are looked at, from sums over buckets of users.

The boundary is Robbins' normal mixture, applied as in Waudby-Smith et al., "Time-uniform central limit theory and
asymptotic confidence sequences".
"""

from collections.abc import Callable
from math import inf, isfinite, log, sqrt
from typing import NamedTuple

import numpy as np

from features.jit import Array

USER_BUCKETS = 256
ALPHA = 0.05
"""The chance that an interval ever misses."""
MIN_EVENTS = 100
"""No interval rests on fewer clicks (or users, or outcomes) than this."""
MIN_BUCKETS = 30
"""Nor on events from fewer buckets: a few users say nothing of how users differ."""


class Interval(NamedTuple):
    low: float
    high: float

    @property
    def sign(self) -> int:
        """For a lift: 1 if it is a proven gain, -1 if a proven loss, and 0 if it may be neither."""
        return (self.low > 0) - (self.high < 0)


def standard_errors(events: float) -> float:
    """How many standard errors an interval reaches either way. One that is looked at only once would take 1.96.

    >>> [round(standard_errors(clicks), 1) for clicks in (100, 1000, 10**6)]
    [3.7, 3.0, 3.9]
    """
    time = events / MIN_EVENTS
    return sqrt((1 + 1 / time) * log((1 + time) / ALPHA**2))


def is_enough(events: Array, weight: float = 1.0) -> bool:
    """Whether these events by bucket, each counted about `weight` times, can carry an interval."""
    return bool(events.sum() >= MIN_EVENTS * weight and np.count_nonzero(events) >= MIN_BUCKETS)


def variance(statistic: Callable[..., Array], *columns: Array) -> float:
    """The jackknife variance of a statistic of the columns' totals, leaving out one bucket at a time."""
    with np.errstate(divide="ignore", invalid="ignore"):
        without = statistic(*(column.sum() - column for column in columns))
        shifts = without - without.sum() / USER_BUCKETS
        spread = float(shifts @ shifts) * (1 - 1 / USER_BUCKETS)
    return spread if isfinite(spread) else inf


def relative_variance(part: Array, whole: Array) -> float:
    """The variance of the log of one total over another. Both are positive."""
    return variance(np.divide, part, whole) * float(whole.sum() / part.sum()) ** 2


def wilson(share: float, trials: float, errors: float) -> Interval:
    """The shares from which the observed one is at most `errors` of their own standard errors away."""
    pull = errors**2 / (trials + errors**2)
    centre = share + pull * (0.5 - share)
    reach = sqrt(pull * (1 - pull) * share * (1 - share) + pull**2 / 4)
    return Interval(max(min(centre - reach, share), 0.0), min(max(centre + reach, share), 1.0))
