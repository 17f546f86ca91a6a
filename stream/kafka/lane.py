"""One partition in a joiner's hands: it drives a join from the blocks in Kafka."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from kafka import TopicPartition
from kafka.consumer.fetcher import ConsumerRecord

from features.jit import Array
from features.ragged import stacked
from stream import codec
from stream.counts import Counts
from stream.events.blocks import Impressions
from stream.join import Joined
from stream.join.revising import NO_TIME, RevisingJoin
from stream.kafka import topics
from stream.kafka.closing import Closing
from stream.kafka.index import CLICKS, CLOSED, DROPPED, HEADERS, LOADED, NEW, OUTCOMES, Index, Note
from stream.kafka.member import Bookmark
from stream.kafka.reading import place
from stream.kafka.records import ClickBlock
from stream.settings import Settings

KEPT_BLOCKS = 20_000

Fetch = Callable[[TopicPartition, int], bytes | None]
"""A record's value by its offset, or None if it has expired."""


class Closed(NamedTuple):
    joined: list[Joined]
    outcomes: list[Array]
    late_clicks: int
    """How many clicks joined impressions that were closed earlier."""


class Lane:
    """It reads the click blocks in order, and fetches them again, with the impressions, when their time comes."""

    def __init__(self, settings: Settings, number: int, bookmark: Bookmark | None, fetch: Fetch) -> None:
        self.partition = TopicPartition(settings.kafka.own(topics.CLICK_BLOCKS), number)
        self.index, self.closing = Index(), Closing(settings)
        self.bookmark = bookmark
        """The last one committed."""
        self._impressions = TopicPartition(settings.kafka.own(topics.IMPRESSION_BLOCKS), number)
        self._kafka, self._fetch, self._join = settings.kafka, fetch, RevisingJoin(settings.join)
        self._counts = Counts()
        self._note = Note.read(bookmark.note) if bookmark and bookmark.note else None
        self._committed = bookmark.offset if bookmark else 0
        self.position = self._note.restore_from if self._note else self._committed
        self._unread: list[ConsumerRecord] = []

    @property
    def restoring(self) -> bool:
        return self._note is not None

    @property
    def has_news(self) -> bool:
        """Whether there is anything to pass on, even if no block closes."""
        entries = self.index.entries
        late = (entries["first_us"] <= self.index.closed_us() + self._join.window_us) & (entries["kind"] == CLICKS)
        return bool(self._counts.records or (late & (entries["state"] == NEW)).any())

    def read(self, record: ConsumerRecord) -> None:
        if self.restoring and record.offset >= self._committed:
            self._unread.append(record)
            return
        block, arrived_s = codec.loads(record.value, ClickBlock, place(record)), record.timestamp / 1000
        if block.headers is not None:
            self.index.add(HEADERS, record.offset, arrived_s, block.headers["ts_us"], block.impressions_at)
        if block.clicks is not None:
            self.index.add(CLICKS, record.offset, arrived_s, block.clicks["ts_us"])
        if block.outcomes is not None:  # one that is dated ahead must not wait for its time
            self.index.add(
                OUTCOMES, record.offset, arrived_s, block.outcomes["ts_us"].clip(max=record.timestamp * 1000)
            )
        if block.report:
            self.closing.hear(block.report, arrived_s)
        if block.counts and record.offset >= self._committed:  # earlier ones were passed on by a previous owner
            self._counts.add(block.counts)

    def restore(self) -> Iterator[None]:
        """Redo the join up to the last commit, and discard the counts. It yields often, so the group can be polled."""
        assert self._note is not None
        self.index.restore(self._note)
        entries = self.index.entries
        needed = np.flatnonzero((entries["state"] != NEW) & (entries["state"] != DROPPED))
        for row in needed:
            self._load(np.array([row]), restoring=True)
            yield
        closed = needed[(entries["state"][needed] >= CLOSED) & (entries["kind"][needed] == HEADERS)]
        for row in closed[np.argsort(entries["last_us"][closed], kind="stable")]:
            if (impressions := self._impressions_of(row)) is not None:
                self._join.match(impressions)
            yield
        self._judge()
        self._join.take_counts()
        self._note = None
        while self._unread:
            self.read(self._unread.pop(0))

    def close(self, rows: Array) -> Closed:
        """Close some entries of the index, having loaded the headers and clicks that bear on them."""
        entries = self.index.entries
        kinds, first_us = entries["kind"], entries["first_us"]
        until_us = entries["last_us"][rows].max(initial=-1)
        clicks_until_us = max(until_us, self.index.closed_us()) + self._join.window_us
        wanted = first_us <= np.where(kinds == CLICKS, clicks_until_us, until_us)
        loading = np.flatnonzero(wanted & (entries["state"] == NEW))
        late_clicks = self._load(loading)
        entries["state"][loading] = LOADED
        blocks = (self._impressions_of(row) for row in rows[kinds[rows] == HEADERS])
        joined = [self._join.match(block) for block in blocks if block is not None]
        entries["state"][rows] = CLOSED
        outcomes = (self._click_block(row).outcomes for row in rows[kinds[rows] == OUTCOMES])
        return Closed(joined, [each for each in outcomes if each is not None], late_clicks)

    def settle(self, kept_rows: int, now_s: float) -> tuple[Counts, Bookmark]:
        """Forget what is beyond the limits. Returns the counts since the last call, and what to commit with them."""
        arrived_before_s = now_s - self._kafka.retention / 2
        self._join.forget(self.index.retire(kept_rows, KEPT_BLOCKS, arrived_before_s, self._join.memory_us))
        self._judge()
        counts, self._counts = self._counts, Counts()
        counts.add(self._join.take_counts())
        self.bookmark = Bookmark(self.position, self.index.note(self.position).text())
        return counts, self.bookmark

    def _judge(self) -> None:
        self._join.judge(self.index.entries["offset"][self.index.open(CLICKS)].tolist())

    def _load(self, rows: Array, restoring: bool = False) -> int:
        clicks: dict[int, Array] = {}
        for row in rows[self.index.entries["kind"][rows] != OUTCOMES]:
            block = self._click_block(row)
            if block.headers is not None:
                self._join.expect(block.headers)
            if block.clicks is not None:
                clicks[int(self.index.entries["offset"][row])] = block.clicks
        matched = self._matched_before(stacked(list(clicks.values()))) if clicks and not restoring else None
        return self._join.hold_blocks(clicks, matched)

    def _matched_before(self, clicks: Array) -> Impressions | None:
        """Fetch again the impressions that were closed before these clicks of theirs came."""
        times_us, entries = self._join.closed_times_us(clicks), self.index.entries
        late = times_us != NO_TIME
        times_us, requests = np.sort(times_us[late]), clicks["request"][late]
        spans_one = np.searchsorted(times_us, entries["first_us"]) < np.searchsorted(
            times_us, entries["last_us"], "right"
        )
        rows = np.flatnonzero(spans_one & (entries["state"] == CLOSED) & (entries["kind"] == HEADERS))
        blocks = (self._impressions_of(row) for row in rows.tolist())
        found = [block.take(np.flatnonzero(np.isin(block.requests["request"], requests))) for block in blocks if block]
        return Impressions.concatenate(found) if found else None

    def _click_block(self, row: int) -> ClickBlock:
        value = self._fetch(self.partition, int(self.index.entries["offset"][row]))
        return codec.loads(value, ClickBlock, self.partition.topic) if value else ClickBlock()

    def _impressions_of(self, row: int) -> Impressions | None:
        value = self._fetch(self._impressions, int(self.index.entries["impressions_at"][row]))
        return codec.loads(value, Impressions, self._impressions.topic) if value else None
