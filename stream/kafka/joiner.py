"""The second role: joins each partition's clicks to its impressions, scores them, and writes examples."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing

import numpy as np
from kafka import TopicPartition
from kafka.producer.future import FutureRecordMetadata

from features.jit import Array
from stream import logs
from stream.counts import Counts
from stream.kafka import topics
from stream.kafka.index import HEADERS
from stream.kafka.lane import Closed, Lane
from stream.kafka.member import Bookmark, Member
from stream.kafka.reading import Shelf
from stream.kafka.records import Lesson, encoded
from stream.kafka.teacher import Teacher
from stream.metrics.status import Status
from stream.settings import Settings

STEP_REQUESTS, STEP_BLOCKS = 8192, 1000
MAX_READY_BLOCKS = 2000
"""A partition with this many blocks that could close is not read further ahead."""
KEPT_EVENTS = 1_000_000
"""How many events a worker remembers after their windows have closed, for clicks and impressions that come late."""
_RESTORE_SLICE_S = 0.3
_QUIET_COMMIT_S = 60
"""Even with nothing to say it commits this often, so that its offset does not expire behind it."""


class Joiner:
    def __init__(self, settings: Settings, status: Status, exits: ExitStack) -> None:
        self._settings, self._status, self._own_status = settings, status, status.roles["joiner"]
        self._member = Member(settings.kafka, "joiner", self._own_status, exits)
        self._shelf = exits.enter_context(closing(Shelf(settings.kafka)))
        self._teacher, self._throttle = Teacher(settings, exits), logs.Throttle()
        self._lanes: dict[TopicPartition, Lane] = {}
        self._restores: dict[Lane, Iterator[None]] = {}
        self._busy, self._closed_at_s = False, 0.0
        self._member.subscribe([settings.kafka.own(topics.CLICK_BLOCKS)])

    def step(self) -> None:
        self._read()
        if not self._member.steady:
            return
        idle_s = self._settings.kafka.idle
        self._own_status.restoring = any(lane.restoring for lane in self._lanes.values())
        if self._own_status.restoring:
            self._restore()
        elif self._busy or time.monotonic() - self._closed_at_s >= min(0.5 * self._stride, idle_s / 2):
            self._closed_at_s = time.monotonic()
            self._close_windows()

    def finish(self) -> None:
        """Each step commits its own work."""

    @property
    def _stride(self) -> int:
        """A busy learner spends a millisecond or two on each step, however many requests it has."""
        return 2 if self._teacher.summarizing else 1

    def _read(self) -> None:
        polled = self._member.poll(0 if self._busy else 0.1)
        if (bookmarks := self._member.reassigned()) is not None:
            self._lanes = {partition: self._lane(partition, bookmark) for partition, bookmark in bookmarks.items()}
            self._restores = {lane: rest for lane, rest in self._restores.items() if lane in self._lanes.values()}
            for partition, lane in self._lanes.items():
                self._member.seek(partition, lane.position if lane.position or lane.bookmark else None)
        if self._member.steady:
            for partition, lane in self._lanes.items():
                for record in polled.get(partition, ()):
                    self._shelf.put(record)
                    lane.read(record)
                lane.position = self._member.position(partition)

    def _lane(self, partition: TopicPartition, bookmark: Bookmark | None) -> Lane:
        """A partition that nobody else has touched since our last commit needs no restore."""
        lane = self._lanes.get(partition)
        if lane and lane.bookmark == bookmark:
            return lane
        return Lane(self._settings, partition.partition, bookmark, self._fetch)

    def _fetch(self, partition: TopicPartition, offset: int) -> bytes | None:
        value = self._shelf.take(partition, offset)
        if value is None:
            self._member.report_gap(partition, offset, offset + 1)
        return value

    def _restore(self) -> None:
        for partition, lane in self._lanes.items():
            if not lane.restoring or (lane.bookmark and lane.position >= lane.bookmark.offset):
                self._member.consumer.pause(partition)
                if lane.restoring and lane not in self._restores:
                    self._restores[lane] = lane.restore()
        deadline_s = time.monotonic() + _RESTORE_SLICE_S
        for lane, rest in list(self._restores.items()):
            if not any(time.monotonic() > deadline_s for _ in rest):
                del self._restores[lane]
                logs.info("restored", f"Restored partition {lane.partition.partition}", role="joiner")
            self._own_status.progressed()
        self._busy = bool(self._restores)

    def _close_windows(self) -> None:
        now_s, self._busy = time.time(), False
        ready = self._ready(now_s)
        chosen = _earliest(ready, STEP_REQUESTS * self._stride)
        times_us = [time_us for lane, rows in ready.items() if (time_us := _first_us(lane, rows)) is not None]
        overdue = time.monotonic() - self._teacher.wrote_at_s > _QUIET_COMMIT_S
        if not times_us and not any(overdue or lane.has_news for lane in self._lanes.values()):
            self._member.ends()
            self._own_status.progressed()
            return
        if self._teacher.may_go_on(min(times_us, default=None)):
            next_us = {
                lane.partition.partition: _first_us(lane, np.setdiff1d(ready[lane], chosen[lane])) for lane in ready
            }
            self._commit([lane.close(rows) for lane, rows in chosen.items()], next_us, now_s)
            self._busy = any(time_us is not None for time_us in next_us.values())

    def _commit(self, closed: list[Closed], next_us: dict[int, int | None], now_s: float) -> None:
        counts, bookmarks = Counts(), {}
        for partition, lane in self._lanes.items():
            lane_counts, bookmarks[partition] = lane.settle(KEPT_EVENTS // len(self._lanes), now_s)
            counts.add(lane_counts)
        joined = [block for each in closed for block in each.joined]
        lessons = list(self._teacher.lessons(joined))
        lessons += [encoded(Lesson(outcomes=outcomes)) for each in closed for outcomes in each.outcomes]
        lessons.append(encoded(Lesson(counts=counts, next_us=next_us)))

        sent: list[FutureRecordMetadata] = []
        send = self._member.transactions.send
        self._member.commit(lambda: sent.extend(send(topics.EXAMPLES, lesson) for lesson in lessons), bookmarks)
        self._teacher.wrote(sent[-1].get().offset, joined)
        self._member.ends()
        self._own_status.records += counts.requests
        self._status.late_clicks += sum(each.late_clicks for each in closed)

    def _ready(self, now_s: float) -> dict[Lane, Array]:
        """The entries of each index that may close."""
        ready, pending, oldest_s, waiting = {}, 0, now_s, False
        for partition, lane in self._lanes.items():
            entries, is_open = lane.index.entries, lane.index.open(HEADERS)
            verdict = lane.closing.verdict(entries, now_s)
            ready[lane], waiting = np.flatnonzero(verdict.ready), waiting or verdict.waiting_for_clicks
            pending += int(entries["rows"][is_open].sum())
            oldest_s = float(entries["arrived_s"][is_open].min(initial=oldest_s))
            consumer = self._member.consumer
            (consumer.pause if len(ready[lane]) >= MAX_READY_BLOCKS else consumer.resume)(partition)
        join, status = self._settings.join, self._status
        status.pending_requests, status.waiting_for_clicks = pending, waiting
        status.delay_s = max(0.0, now_s - oldest_s - join.window - join.grace)
        if waiting and self._throttle.allows("waiting"):
            message = f"Clicks have stopped. {pending:,} impressions wait for them, for up to kafka.patience"
            logs.warning("waiting_for_clicks", message, impressions=pending)
        return ready


def _first_us(lane: Lane, rows: Array) -> int | None:
    """When the earliest of these entries ends."""
    return int(lane.index.entries["last_us"][rows].min()) if len(rows) else None


def _earliest(ready: dict[Lane, Array], requests: int) -> dict[Lane, Array]:
    """One step's worth of the entries, taken in time order across the partitions."""
    if not ready:
        return {}
    times_us, rows = (
        np.concatenate([lane.index.entries[column][own] for lane, own in ready.items()])
        for column in ("last_us", "rows")
    )
    order = np.argsort(times_us, kind="stable")[:STEP_BLOCKS]
    chosen = np.zeros(len(rows), bool)
    chosen[order[np.cumsum(rows[order]) - rows[order] < requests]] = True
    parts = np.split(chosen, np.cumsum([len(own) for own in ready.values()])[:-1])
    return {lane: own[part] for (lane, own), part in zip(ready.items(), parts, strict=True)}
