"""Which part of a log to replay: a time range, and a sample of users."""

from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np

from features.jit import Array
from features.ragged import picked
from stream.counts import Counts
from stream.events.blocks import Batch
from stream.join import END_OF_TIME_US, SKEW_US
from stream.policy.arms import in_sample
from stream.report.reasons import BEFORE_SAVED_RUN, ORPHAN_CLICK, OUTSIDE_RANGE, OUTSIDE_SAMPLE, UNSELECTED_CLICK


@dataclass(frozen=True, slots=True)
class Selection:
    """Impressions and outcomes from `since_us` up to but not including `until_us`."""

    since_us: int = 0
    until_us: int = END_OF_TIME_US
    sample: float = 1.0

    @property
    def is_partial(self) -> bool:
        return self != Selection()


class Selector:
    """Filters batches, and counts what it leaves out. Ads always pass, and clicks pass if they might still join."""

    def __init__(self, selection: Selection, click_reach_us: int, learned_us: int) -> None:
        """Impressions up to `learned_us` come too late: a resumed backtest is already past them."""
        self._selection, self._click_reach_us, self._learned_us = selection, click_reach_us, learned_us
        self.counts = Counts()

    def __call__(self, batch: Batch) -> Batch:
        impressions, chosen = batch.impressions, self._selection
        wanted = self._wanted(impressions.requests)
        fresh = wanted & (impressions.requests["ts_us"] > self._learned_us)
        self.counts.reject(BEFORE_SAVED_RUN, int(wanted.sum() - fresh.sum()))
        times_us = batch.clicks["ts_us"]
        near = (times_us >= chosen.since_us - SKEW_US) & (times_us < chosen.until_us + self._click_reach_us)
        self.counts.reject_clicks(OUTSIDE_RANGE, batch.clicks["price_nanos"][~near])
        return replace(
            batch,
            impressions=impressions if fresh.all() else impressions.take(np.flatnonzero(fresh)),
            clicks=picked(batch.clicks, near),
            outcomes=picked(batch.outcomes, self._wanted(batch.outcomes)),
        )

    def _wanted(self, rows: Array) -> Array:
        chosen = self._selection
        in_range = (rows["ts_us"] >= chosen.since_us) & (rows["ts_us"] < chosen.until_us)
        wanted = in_range & in_sample(rows["user"], chosen.sample) if chosen.sample < 1 else in_range
        self.counts.reject(OUTSIDE_RANGE, int(len(rows) - in_range.sum()))
        self.counts.reject(OUTSIDE_SAMPLE, int(in_range.sum() - wanted.sum()))
        return wanted


def excuse_clicks(counts: Counts) -> None:
    """A click names no user and no impression time, so one whose impression was left out looks like an orphan."""
    if records := counts.rejected.pop(ORPHAN_CLICK, 0):
        revenue = counts.rejected_revenue.pop(ORPHAN_CLICK, Decimal(0))
        counts.add(Counts(rejected={UNSELECTED_CLICK: records}, rejected_revenue={UNSELECTED_CLICK: revenue}))
