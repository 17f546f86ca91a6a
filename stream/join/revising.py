"""A join for a stream, where a click or an impression can come after its window was taken to be closed."""

from collections.abc import Sequence

import numpy as np

from features.jit import Array, kernel
from features.ragged import picked
from stream.counts import Counts
from stream.events.blocks import Impressions
from stream.join import Join, headers_of, rules
from stream.join.chains import END, bucket
from stream.join.rules import SKEW_US
from stream.settings.stages import JoinSettings

NO_TIME = -1


class RevisingJoin(Join):
    """Rejects clicks without forgetting them, and corrects its counts when a verdict changes.

    So `take_counts` can give negative numbers, and their running sum is what a replay of the same events gives.
    """

    def __init__(self, settings: JoinSettings) -> None:
        super().__init__(settings)
        self.memory_us = max(self._horizon_us, self.window_us + SKEW_US)
        """How long before the time given to `forget` a header is kept. It is half of what a replay keeps, which only
        serves to tell a click long after its window from one with no impression."""
        self._rejected_for_now = Counts()
        self._drop_at_size = 0

    def closed_times_us(self, clicks: Array) -> Array:
        """For each click, the time of a matched impression in whose window it falls, or `NO_TIME`."""
        times_us = np.full(len(clicks), NO_TIME)
        _find_matched(clicks, self._headers.rows, self._headers.heads, self.window_us, times_us)
        return times_us

    def hold_blocks(self, blocks: dict[int, Array], matched: Impressions | None = None) -> int:
        """Hold numbered blocks of clicks, and join again the `matched` impressions that they came too late for.

        Returns how many more clicks have joined.
        """
        counted = None if matched is None else self._counted(matched)
        before = self._join_again(counted)
        for number, clicks in blocks.items():
            self.hold(clicks)
            self._clicks.used["block"][-len(clicks) :] = number % 2**32
        change = self._join_again(counted)
        change.add(before.negated())
        self._counts.add(change)
        return change.clicks

    def judge(self, open_blocks: Sequence[int]) -> None:
        """Count the clicks that have not joined as rejected, except in blocks whose impressions may yet come."""
        held = self._clicks.used
        rows = np.flatnonzero(held["fate"] != rules.FIRST)
        rows = rows[~np.isin(held["block"][rows], np.asarray(open_blocks) % 2**32)]
        unjoined = picked(held, rows)
        rejected = self._rejections(unjoined)
        held["fate"][rows] = unjoined["fate"]  # the reason must outlast the header that gave it
        self._counts.add(rejected)
        self._counts.add(self._rejected_for_now.negated())
        self._rejected_for_now = rejected

    def forget(self, before_us: int) -> None:
        """Free what is older, making its verdicts final. The time may go back, for a backfill. Call `judge` next."""
        self.expire(before_us)
        self._expired_us = before_us
        if (
            self._headers.size > self._drop_at_size
        ):  # sooner than the table is full, so that its spare room stays unused
            self._drop_old_headers()

    def _drop_old_headers(self) -> None:
        self._headers.keep(self._headers.used["ts_us"] >= self._expired_us - self.memory_us)
        self._drop_at_size = self._headers.size * 9 // 8 + 1024

    def _counted(self, matched: Impressions) -> Impressions:
        """Those that were not duplicates, in time order."""
        fates = np.empty(len(matched), np.uint8)
        rules.take(self._headers.rows, self._headers.heads, headers_of(matched), self._horizon_us, fates)
        rows = np.flatnonzero(fates != rules.DIFFERENT)
        counted = matched.take(rows[np.unique(matched.requests["digest"][rows], return_index=True)[1]])
        return counted.take(counted.order())

    def _join_again(self, impressions: Impressions | None) -> Counts:
        """What these impressions count for with the clicks now held."""
        if impressions is None:
            return Counts()
        others = self.take_counts()
        _reopen(self._clicks.rows, self._clicks.heads, impressions.requests, self.window_us)
        self.attach(impressions)
        own, self._counts = self._counts, others
        return own


@kernel
def _find_matched(clicks: Array, held: Array, heads: Array, window_us: int, times_us: Array) -> None:
    for index in range(len(clicks)):
        at = heads[bucket(heads, clicks[index].request)]
        while at != END:
            in_time = -SKEW_US <= clicks[index].ts_us - held[at].ts_us <= window_us
            if held[at].request == clicks[index].request and held[at].taken and in_time:
                times_us[index] = held[at].ts_us
            at = held[at].next


@kernel
def _reopen(clicks: Array, heads: Array, requests: Array, window_us: int) -> None:
    for index in range(len(requests)):
        at = heads[bucket(heads, requests[index].request)]
        while at != END:
            in_time = -SKEW_US <= clicks[at].ts_us - requests[index].ts_us <= window_us
            if clicks[at].request == requests[index].request and in_time:
                clicks[at].fate = rules.WAITING
            at = clicks[at].next
