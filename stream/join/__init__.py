"""Joins clicks to impressions. It holds clicks and a small header of each impression, never the impressions."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from features.jit import Array
from features.ragged import picked
from stream.counts import Counts
from stream.events.blocks import CLICK, NOT_CLICKED, Impressions
from stream.join import rules
from stream.join.chains import Chains
from stream.join.rules import HEADER, SKEW_US
from stream.settings.stages import JoinSettings

END_OF_TIME_US = 1 << 62

_CLICK_REASONS = {
    rules.SAME_AGAIN: "duplicate_click",
    rules.DIFFERENT: "conflicting_click",
    rules.WAITING: "click_without_impression",
    rules.AD_NOT_SHOWN: "click_on_unshown_ad",
    rules.AFTER_WINDOW: "click_after_window",
}


class Joined(NamedTuple):
    impressions: Impressions
    prices_nanos: Array
    """For each slot: the price of its click, `NO_PRICE` or `NOT_CLICKED`."""

    def split(self, size: int) -> Iterator["Joined"]:
        first = 0
        for block in self.impressions.split(size):
            yield Joined(block, self.prices_nanos[first : first + len(block.slots)])
            first += len(block.slots)


def headers_of(impressions: Impressions) -> Array:
    headers = np.empty(len(impressions), HEADER)
    for column in ("ts_us", "request", "digest", "placement"):
        headers[column] = impressions.requests[column]
    return headers


class Join:
    """The driver reads ahead with `hold` and `expect`, calls `match` on blocks whose window has closed, and `expire`.

    An impression's window has closed when all clicks up to its `ts` plus the window are held. Blocks may be matched
    in any order, so long as every earlier impression has been expected or matched.
    """

    def __init__(self, settings: JoinSettings) -> None:
        self.window_us = settings.window_us
        self._horizon_us = settings.window_us + settings.grace_us
        self.retention_us = self._horizon_us + settings.window_us + SKEW_US
        """How long before the time given to `expire` a header still matters."""
        self._headers = Chains(rules.HELD_HEADER)
        self._clicks = Chains(rules.HELD_CLICK)
        self._expired_us = -END_OF_TIME_US
        self._counts = Counts()

    def hold(self, clicks: Array) -> None:
        self._clicks.reserve(len(clicks))
        rows = self._clicks.rows[self._clicks.size : self._clicks.size + len(clicks)]
        rows[list(CLICK.names or ())] = clicks
        rows["fate"] = rules.WAITING
        self._clicks.link_new(len(clicks))

    def expect(self, headers: Array) -> None:
        held = self._headers
        if not held.has_room(len(headers)):
            self._drop_old_headers()
            held.reserve(len(headers) + held.size // 4)
        held.size = rules.expect(held.rows, held.heads, held.size, headers, self._horizon_us)

    def match(self, impressions: Impressions) -> Joined:
        return self.attach(self.distinct(impressions))

    def distinct(self, impressions: Impressions) -> Impressions:
        """The first half of `match`: the impressions that count."""
        headers, fates = headers_of(impressions), np.empty(len(impressions), np.uint8)
        self.expect(headers)
        rules.take(self._headers.rows, self._headers.heads, headers, self._horizon_us, fates)
        first, again, different = np.bincount(fates, minlength=3)
        self._counts.reject("duplicate_impression", again)
        self._counts.reject("conflicting_impression", different)
        return impressions if first == len(fates) else impressions.take(np.flatnonzero(fates == rules.FIRST))

    def attach(self, impressions: Impressions) -> Joined:
        """The second half of `match`: their clicks."""
        requests, held = impressions.requests, self._clicks
        rows = np.full(len(impressions.slots), rules.NOT_JOINED)
        rules.attach(held.rows, held.heads, requests, impressions.slots, self.window_us, rows)
        slots = np.flatnonzero(rows != rules.NOT_JOINED)
        clicks = picked(held.rows, rows[slots])
        shown_us = requests["ts_us"][impressions.owners(slots)]
        self._counts.use("impression", len(requests))
        self._counts.use_clicks(clicks["price_nanos"], clicks["ts_us"] - shown_us)
        prices = np.full(len(rows), NOT_CLICKED)
        prices[slots] = clicks["price_nanos"]
        return Joined(impressions, prices)

    def expire(self, before_us: int = END_OF_TIME_US) -> None:
        """All impressions before this time are matched: reject the clicks that no later one can claim."""
        self._expired_us = max(self._expired_us, before_us)
        expired = self._clicks.used["ts_us"] < before_us - SKEW_US
        if not expired.any():
            return
        clicks = picked(self._clicks.used, expired)
        self._clicks.keep(~expired)
        self._counts.add(self._rejections(clicks))

    def take_counts(self) -> Counts:
        """What was used and rejected since the last call."""
        counts, self._counts = self._counts, Counts()
        return counts

    def _drop_old_headers(self) -> None:
        self._headers.keep(self._headers.used["ts_us"] >= self._expired_us - self.retention_us)

    def _rejections(self, clicks: Array) -> Counts:
        """Count those of some held clicks that have not joined. It changes `clicks`, so they should be a copy."""
        rules.find_late(clicks, self._headers.rows, self._headers.heads, self.window_us, self.retention_us - SKEW_US)
        counts, prices, billable = Counts(), clicks["price_nanos"], clicks["billable"]
        counts.reject_clicks("click_not_billable", prices[~billable])
        for fate, reason in _CLICK_REASONS.items():
            counts.reject_clicks(reason, prices[billable & (clicks["fate"] == fate)])
        return counts
