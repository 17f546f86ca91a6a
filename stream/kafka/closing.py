"""When a block may close: when nothing that belongs with it is still on its way."""

from typing import NamedTuple

import numpy as np

from features.jit import Array
from stream.join import END_OF_TIME_US, SKEW_US
from stream.kafka.index import CLICKS, CLOSED, HEADERS
from stream.kafka.records import Report
from stream.kafka.watermarks import Mark
from stream.settings import Settings

TELLING_IMPRESSIONS, MISSING_CLICKS = 1000, 20
"""Clicks have stopped if this many impressions came after the last one, and should have had this many."""
TELLING_CLICKS = 100
"""Impressions have stopped if this many clicks came after the last one's window."""


class Verdict(NamedTuple):
    ready: Array
    """For each entry of the index, whether it may close now."""
    waiting_for_clicks: bool


class Closing:
    """Keeps the latest mark of every source partition. Times of arrival are the brokers' own."""

    def __init__(self, settings: Settings) -> None:
        self._kafka, self._join = settings.kafka, settings.join
        self._marks: dict[tuple[str, int], tuple[Mark, float]] = {}
        self._sources: dict[str, int] = {}

    def hear(self, report: Report, arrived_s: float) -> None:
        self._sources = report.sources
        self._marks |= {(mark.topic, mark.partition): (mark, arrived_s) for mark in report.marks}

    def verdict(self, entries: Array, now_s: float) -> Verdict:
        headers, is_open = entries["kind"] == HEADERS, entries["state"] < CLOSED
        needs_us = entries["last_us"] + np.where(headers, self._join.window_us, SKEW_US)
        due = is_open & self._sources_are_past(entries, needs_us + self._join.grace_us, now_s)
        stops_us = _other_kind_stops_us(entries, self._join.window_us)
        held = due & (needs_us > stops_us) & (entries["arrived_s"] > now_s - self._kafka.patience)
        # Clicks and outcomes come after the impressions of their time.
        too_soon = ~headers & (needs_us >= entries["first_us"][is_open & headers].min(initial=END_OF_TIME_US))
        return Verdict(due & ~held & ~too_soon, bool((held & headers).any()))

    def _sources_are_past(self, entries: Array, until_us: Array, now_s: float) -> Array:
        """Each source must have passed the time, or have sat idle since well after the block arrived."""
        sources = [(topic, partition) for topic, count in self._sources.items() for partition in range(count)]
        if not sources or any(source not in self._marks for source in sources):
            return np.zeros(len(entries), bool)
        marks = [self._marks[source] for source in sources]
        idle_at_s = min((arrived_s for mark, arrived_s in marks if mark.idle), default=np.inf)
        past = entries["arrived_s"] + self._kafka.idle <= idle_at_s
        if active := [mark.watermark_us or -1 for mark, _ in marks if not mark.idle]:
            return past & (until_us <= min(active))
        # All are idle. A log from the past or the future has ended, but the present is only quiet.
        now_us = now_s * 1e6
        ahead = entries["last_us"][entries["state"] < CLOSED] > now_us + self._join.grace_us + SKEW_US
        return past & ((until_us <= now_us) | (ahead.sum() * 2 > len(ahead)))


def _other_kind_stops_us(entries: Array, window_us: int) -> Array:
    """For impressions, the time at which clicks evidently stop, and the reverse. Infinite where they do not."""
    headers, clicks, rows = entries["kind"] == HEADERS, entries["kind"] == CLICKS, entries["rows"]
    last_click_us, last_impression_us = (entries["last_us"][kind].max(initial=-1) for kind in (clicks, headers))
    unclicked = rows[headers & (entries["first_us"] > last_click_us)].sum()
    unshown = rows[clicks & (entries["first_us"] > last_impression_us + window_us)].sum()
    usual_rate = max(rows[clicks].sum(), 1) / max(rows[headers].sum() - unclicked, 1)
    clicks_stop = unclicked >= TELLING_IMPRESSIONS and unclicked * usual_rate >= MISSING_CLICKS
    return np.where(
        headers, last_click_us if clicks_stop else np.inf, last_impression_us if unshown >= TELLING_CLICKS else np.inf
    )
