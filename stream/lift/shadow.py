"""Intervals for the figures that are estimated from logged clicks.

A policy shows a subset of the logged ads, so each figure is a share that it keeps, or one such share over another.
"""

from dataclasses import dataclass
from math import isfinite, sqrt
from typing import NamedTuple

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
    buckets, squares, at_stake = (
        sums[phases].sum(axis=0) for sums in (tally.by_user, tally.squared_weights, tally.at_stake)
    )
    sides = [_Side(buckets[:, policy], squares[policy], at_stake[:, policy]) for policy in range(len(POLICIES))]
    figures = policy_figures(tally, phases)
    return {
        name: _Pair(side, sides[ALWAYS]).intervals(figures[name]) for name, side in zip(POLICIES, sides, strict=True)
    }


class _Side(NamedTuple):
    """One policy's part of the `Tally` arrays of the same names."""

    by_user: Array
    squared_weights: float
    at_stake: Array


class _Pair:
    """A policy beside always showing."""

    def __init__(self, kept: _Side, always: _Side) -> None:
        self._kept, self._always = kept.by_user, always.by_user
        kept_ads, ads = float(self._kept[:, ADS].sum()), float(self._always[:, ADS].sum())
        self._drops_some = 0 < kept_ads < ads * (1 - _ROUNDING)
        self._weight = self._heaviest = float(always.squared_weights / ads) if ads else 1.0
        self._luck = 0.0
        """The variance of the log-odds of the share of ads kept, if the gate drew once for each user."""
        if self._drops_some:
            dropped_squares, share = always.squared_weights - kept.squared_weights, kept_ads / ads
            self._heaviest = float(max(kept.squared_weights / kept_ads, dropped_squares / (ads - kept_ads)))
            stakes = (kept.at_stake - share * always.at_stake) / (ads * share * (1 - share))
            self._luck = float(stakes.var()) * len(stakes)

    def intervals(self, figures: PolicyFigures) -> PolicyIntervals:
        coverage, clicks, revenue = (self._share(measure) for measure in (REQUESTS, CLICKS, REVENUE))
        return PolicyIntervals(
            coverage=coverage,
            ctr_lift=self._lift(figures.ctr_lift, clicks, CLICKS, ADS),
            adjusted_ctr_lift=self._lift(figures.adjusted_ctr_lift, clicks, CLICKS, EXPECTED),
            clicks_kept=clicks,
            revenue_kept=revenue,
            revenue_per_impression_lift=self._lift(figures.revenue_per_impression_lift, revenue, REVENUE, ADS),
        )

    def _observed(self, measure: int) -> float:
        return min(float(self._kept[:, measure].sum() / self._always[:, measure].sum()), 1.0)

    def _errors(self, measure: int) -> float:
        return standard_errors(float(self._events(measure).sum()) / self._weight)

    def _events(self, measure: int) -> Array:
        return self._always[:, REQUESTS if measure == REQUESTS else CLICKS]

    def _most_trials(self, measure: int) -> float:
        """The smaller side may not have had its rare large price or weight yet: it is no steadier than the whole."""
        trials = float(self._events(measure).sum()) / self._weight
        if measure != REQUESTS:
            trials /= max(trials * relative_variance(self._always[:, measure], self._always[:, EXPECTED]), 1.0)
        return trials * self._weight / self._heaviest

    def _share(self, measure: int) -> Interval | None:
        """The share of a measure that is kept."""
        whole = self._always[:, measure]
        if not is_enough(self._events(measure), self._weight) or not whole.any():
            return None
        share, errors = self._observed(measure), self._errors(measure)
        if not self._drops_some:
            return Interval(share, share)
        trials = self._most_trials(measure)
        if (spread := variance(np.divide, self._kept[:, measure], whole)) > 0:
            centre = sum(wilson(share, trials, errors)) / 2
            trials = min(trials, centre * (1 - centre) / spread)
        return wilson(share, trials, errors) if trials > 0 else None

    def _lift(self, lift: float | None, bounds: Interval | None, measure: int, per: int) -> Interval | None:
        """A lift is one share over another. `bounds` are the first one's, which are lopsided near 0 and 1."""
        if lift is None or bounds is None:
            return None
        if not self._drops_some:
            return Interval(lift, lift)
        share, base, errors = self._observed(measure), self._observed(per), self._errors(measure)
        columns = self._kept[:, measure], self._always[:, measure], self._kept[:, per], self._always[:, per]
        with_base, alone = variance(_ratio_of_shares, *columns) * base**2, variance(np.divide, *columns[:2])
        if not isfinite(with_base):
            return None
        # Where the shares move together, as when whole users are dropped, their ratio is steadier than either.
        steadier = (
            max(with_base, share * (1 - share) / self._most_trials(measure)) / alone
            if 0 < share < 1 and alone > 0
            else 1.0
        )

        def reach(bound: float) -> float:
            # The few busy users who were let through weigh most. A log that happens to lack them looks too steady.
            of_base = max(with_base - alone, self._luck * (bound * (bound - base)) ** 2)
            of_share = min(steadier, 1.0) * ((bound - share) / errors) ** 2
            return errors * sqrt(max(of_share + of_base, with_base)) / base

        return Interval(max(lift - reach(bounds.low), -1.0), lift + reach(bounds.high))


def _ratio_of_shares(kept: Array, whole: Array, kept_base: Array, whole_base: Array) -> Array:
    return (kept / whole) / (kept_base / whole_base)
