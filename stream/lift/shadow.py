"""Intervals for the figures that are estimated from logged clicks.

A policy shows a subset of the logged ads, so each figure is a share that it keeps, or one such share over another.
"""

from dataclasses import dataclass

import numpy as np

from features.jit import Array
from stream.lift.figures import WHOLE_LOG, PolicyFigures, policy_figures
from stream.lift.sequences import Interval, is_enough, relative_variance, standard_errors, variance, wilson
from stream.lift.tally import Tally
from stream.policy.curves import ADS, CLICKS, EXPECTED, REQUESTS, REVENUE
from stream.policy.decider import ALWAYS, POLICIES

_ROUNDING = 1e-9


@dataclass(frozen=True, slots=True)
class PolicyIntervals:
    """For the `PolicyFigures` of the same names. None where there is too little data."""

    coverage: Interval | None
    ctr_lift: Interval | None
    adjusted_ctr_lift: Interval | None
    clicks_kept: Interval | None
    revenue_kept: Interval | None
    revenue_per_impression_lift: Interval | None


def policy_intervals(tally: Tally, phases: slice = WHOLE_LOG) -> dict[str, PolicyIntervals]:
    """The intervals around `policy_figures(tally, phases)`."""
    buckets, squares = tally.by_user[phases].sum(axis=0), tally.squared_weights[phases].sum(axis=0)
    figures = policy_figures(tally, phases)
    return {
        name: Paired(buckets[:, policy], buckets[:, ALWAYS], squares[policy], squares[ALWAYS]).intervals(figures[name])
        for policy, name in enumerate(POLICIES)
    }


class Paired:
    """A policy beside always showing: `[bucket, measure]` sums of each, and their `Tally.squared_weights`."""

    def __init__(self, kept: Array, always: Array, kept_squares: float, always_squares: float) -> None:
        self._kept, self._always = kept, always
        kept_ads, ads = float(kept[:, ADS].sum()), float(always[:, ADS].sum())
        self._drops_some = 0 < kept_ads < ads * (1 - _ROUNDING)
        self._weight = self._heaviest = float(always_squares / ads) if ads else 1.0
        if self._drops_some:
            sides = (kept_squares / kept_ads, (always_squares - kept_squares) / (ads - kept_ads))
            self._heaviest = float(max(sides))

    def intervals(self, figures: PolicyFigures) -> PolicyIntervals:
        return PolicyIntervals(
            coverage=self._share(REQUESTS),
            ctr_lift=self._lift(CLICKS, ADS, figures.ctr_lift),
            adjusted_ctr_lift=self._lift(CLICKS, EXPECTED, figures.adjusted_ctr_lift),
            clicks_kept=self._share(CLICKS),
            revenue_kept=self._share(REVENUE),
            revenue_per_impression_lift=self._lift(REVENUE, ADS, figures.revenue_per_impression_lift),
        )

    def _lift(self, measure: int, per: int, lift: float | None) -> Interval | None:
        share = self._share(measure, per)
        if share is None or lift is None:
            return None
        kept = self._observed(measure)
        scale = (1 + lift) / kept if kept else 1 / self._observed(per)
        return Interval(share.low * scale - 1, share.high * scale - 1)

    def _observed(self, measure: int) -> float:
        return min(float(self._kept[:, measure].sum() / self._always[:, measure].sum()), 1.0)

    def _share(self, measure: int, per: int | None = None) -> Interval | None:
        """The share of a measure that is kept. With `per`, it has the uncertainty of its ratio to that one's share."""
        events = self._always[:, REQUESTS if measure == REQUESTS else CLICKS]
        if not is_enough(events, self._weight) or not self._always[:, measure].any():
            return None
        share = self._observed(measure)
        if not self._drops_some:
            return Interval(share, share)
        trials = float(events.sum()) / self._weight
        errors = standard_errors(trials)

        # The smaller side may not have had its rare large price or weight yet: it is no steadier than the whole.
        if measure != REQUESTS:
            trials /= max(trials * relative_variance(self._always[:, measure], self._always[:, EXPECTED]), 1.0)
        trials *= self._weight / self._heaviest
        centre = sum(wilson(share, trials, errors)) / 2
        if (spread := self._variance(measure, per)) > 0:
            trials = min(trials, centre * (1 - centre) / spread)
        return wilson(share, trials, errors) if trials > 0 else None

    def _variance(self, measure: int, per: int | None) -> float:
        shares = self._kept[:, measure], self._always[:, measure]
        if per is None:
            return variance(np.divide, *shares)
        bases = self._kept[:, per], self._always[:, per]
        return variance(_ratio_of_shares, *shares, *bases) * self._observed(per) ** 2


def _ratio_of_shares(kept: Array, whole: Array, kept_base: Array, whole_base: Array) -> Array:
    return (kept / whole) / (kept_base / whole_base)
