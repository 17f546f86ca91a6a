"""The first role: validates the user's records, and sorts them into partitions by request."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

import msgspec
import numpy as np
from kafka import TopicPartition
from kafka.consumer.fetcher import ConsumerRecord

from features.jit import Array
from features.ragged import picked, stacked
from stream import codec, logs
from stream.counts import Counts
from stream.errors import BadRecord
from stream.events.blocks import Batch, Impressions
from stream.events.pack import pack
from stream.inputs.rejects import HARMLESS
from stream.join import Join, headers_of
from stream.kafka import topics
from stream.kafka.chunks import CHUNK_BYTES
from stream.kafka.intake import SourceReader
from stream.kafka.member import Bookmark, Member
from stream.kafka.reading import place
from stream.kafka.records import BLOCK_ROWS, ClickBlock, Report, encoded, fitted
from stream.kafka.unpacking import unpack_quickly
from stream.kafka.watermarks import Mark, Source, stretches, wild_from_us
from stream.lift.comparisons import OUTCOME_LAG_US
from stream.metrics.status import Status
from stream.settings import Settings

BATCH_RECORDS, BATCH_BYTES = 16_384, 24 << 20
MAX_QUOTED_BYTES = 100_000
_LOOK_FOR_TOPICS_S = 5


@dataclass(slots=True)
class _Pending:
    """What has been read since the last commit."""

    batches: list[Batch] = field(default_factory=list)
    rejects: list[tuple[ConsumerRecord, BadRecord]] = field(default_factory=list)
    counts: Counts = field(default_factory=Counts)
    records: int = 0
    bytes: int = 0
    since_s: float = field(default_factory=time.monotonic)


class Rekeyer:
    def __init__(self, settings: Settings, status: Status, exits: ExitStack) -> None:
        self._kafka, self._join = settings.kafka, settings.join
        self._status, self._own_status = status, status.roles["rekeyer"]
        self._reader, self._throttle = SourceReader(settings), logs.Throttle()
        self._member = Member(self._kafka, "rekeyer", self._own_status, exits, fetch_bytes=256 << 10)
        unpack_quickly(self._member.consumer)
        self._send = self._member.transactions.send
        self._partitions = len(self._member.consumer.partitions_for_topic(self._kafka.own(topics.CLICK_BLOCKS)))
        self._sources: dict[TopicPartition, Source] = {}
        self._pending = _Pending()
        self._topics: set[str] = set()
        self._looked_at_s = -np.inf
        self._block_rows = BLOCK_ROWS
        """As many impressions as would have fitted last time, so that few blocks have to be halved."""

    def step(self) -> None:
        self._find_topics()
        polled = self._member.poll(0.1)
        if (bookmarks := self._member.reassigned()) is not None:
            self._pending = _Pending()
            self._sources = {partition: Source(time.monotonic()) for partition in bookmarks}
            for partition, bookmark in bookmarks.items():
                self._member.seek(partition, bookmark and bookmark.offset)
        for partition, records in polled.items():
            if records:
                self._take_in(self._sources[partition], records)
        pending = self._pending
        full = pending.records >= BATCH_RECORDS or pending.bytes >= BATCH_BYTES
        if full or time.monotonic() - pending.since_s >= min(1, self._kafka.idle / 2):
            self.finish()

    def finish(self) -> None:
        """Commit what has been read. Even with nothing, the joiners need to hear that the sources are idle."""
        if not self._member.steady:
            return
        pending, self._pending = self._pending, _Pending()
        if not self._sources:
            self._own_status.progressed()
            return
        bookmarks = {partition: Bookmark(self._member.position(partition)) for partition in self._sources}
        report = self._report(bookmarks)
        self._member.commit(lambda: self._write(pending, report), bookmarks)
        self._own_status.records += pending.records
        for record, error in pending.rejects:
            if error.reason not in HARMLESS:
                self._status.dead_letters[error.reason] += 1
                if self._throttle.allows(error.reason):
                    logs.warning("dead_letter", f"{place(record)}: {error}", reason=error.reason)

    def _find_topics(self) -> None:
        """The topics of ads and outcomes may appear later."""
        if self._topics != set(self._kafka.sources) and time.monotonic() - self._looked_at_s > _LOOK_FOR_TOPICS_S:
            self._looked_at_s = time.monotonic()
            if (found := self._member.consumer.topics() & set(self._kafka.sources)) != self._topics:
                self._topics = found
                self._member.subscribe(found)

    def _take_in(self, source: Source, records: list[ConsumerRecord]) -> None:
        intake = self._reader.read(records)
        times_us = intake.times_us()
        if (wild_us := wild_from_us(source.recent_us + times_us, time.time())) is not None:
            self._count_wild(pack(intake.take_from(wild_us)), records[0])
        source.saw(times_us, time.monotonic())
        batch = pack(intake.events)
        self._pending.batches.append(replace(batch, impressions=batch.impressions.for_scoring()))
        self._pending.rejects += intake.rejects
        self._pending.records += len(records)
        self._pending.bytes += sum(record.serialized_value_size for record in records)

    def _count_wild(self, batch: Batch, near: ConsumerRecord) -> None:
        """They count, as in a replay. But their windows would stay open, and learning would date the model ahead."""
        join = Join(self._join)
        join.hold(batch.clicks)
        join.match(batch.impressions)
        join.expire()
        counts = join.take_counts()
        self._pending.counts.add(counts)
        if counts.records and self._throttle.allows("future"):
            logs.warning("future", f"Records after {place(near)} are dated far ahead: counted, but not learned from")

    def _report(self, bookmarks: dict[TopicPartition, Bookmark]) -> Report:
        ends, now_s, marks = self._member.ends(), time.monotonic(), []
        for partition, source in self._sources.items():
            source.read_to(bookmarks[partition].offset, ends[partition], now_s)
            idle = now_s - source.active_at_s >= self._kafka.idle
            marks.append(Mark(partition.topic, partition.partition, source.watermark_us, idle))
        return Report(marks, {topic: len(self._member.consumer.partitions_for_topic(topic)) for topic in self._topics})

    def _write(self, pending: _Pending, report: Report) -> None:
        counts = pending.counts
        for record, error in pending.rejects:
            counts.reject(error.reason)
            if error.reason not in HARMLESS:
                self._send(topics.DEAD_LETTERS, _dead_letter(record, error))
        for ad in (ad for batch in pending.batches for ad in batch.ads):
            self._send(topics.CATALOGUE, codec.dumps(ad), key=ad["id"].encode())
            counts.use("ad", 1)
        if pending.batches:
            self._write_impressions(Impressions.concatenate([batch.impressions for batch in pending.batches]))
            self._write_clicks(stacked([batch.clicks for batch in pending.batches]))
            self._write_outcomes(stacked([batch.outcomes for batch in pending.batches]))
        for partition in range(self._partitions):
            block = ClickBlock(report=report, counts=counts if partition == 0 and counts.records else None)
            self._send(topics.CLICK_BLOCKS, encoded(block), partition)

    def _write_impressions(self, impressions: Impressions) -> None:
        """The headers say where their block is, so the blocks have to be stored first."""
        sent, size = [], 0
        for partition, rows in self._routes(impressions.requests, self._block_rows):
            for block, value in fitted(impressions.take(rows), encoded, _halves, CHUNK_BYTES):
                sent.append((partition, headers_of(block), self._send(topics.IMPRESSION_BLOCKS, value, partition)))
                size += len(value)
        if size:
            self._block_rows = min(BLOCK_ROWS, 1 + int(0.9 * CHUNK_BYTES * len(impressions) / size))
        self._member.transactions.flush()
        for partition, headers, stored in sent:
            self._send(topics.CLICK_BLOCKS, encoded(ClickBlock(headers, stored.get().offset)), partition)

    def _write_clicks(self, clicks: Array) -> None:
        for partition, rows in self._routes(clicks, BLOCK_ROWS):
            self._send(topics.CLICK_BLOCKS, encoded(ClickBlock(clicks=picked(clicks, rows))), partition)

    def _write_outcomes(self, outcomes: Array) -> None:
        """Each block spans little time, so that the learner gets it with the requests of that time."""
        outcomes = picked(outcomes, np.argsort(outcomes["ts_us"], kind="stable"))
        periods = outcomes["ts_us"] // (OUTCOME_LAG_US // 2)
        for part in np.split(outcomes, np.flatnonzero(np.diff(periods)) + 1):
            for start in range(0, len(part), BLOCK_ROWS):
                self._send(topics.CLICK_BLOCKS, encoded(ClickBlock(outcomes=part[start : start + BLOCK_ROWS])))

    def _routes(self, events: Array, most_rows: int) -> Iterator[tuple[int, Array]]:
        """The partition and the rows of each block. It goes by the hash's high bits, as the join uses the low ones."""
        order = np.argsort(events["ts_us"], kind="stable")
        partitions = (events["request"][order] >> 32) % self._partitions
        stretch = stretches(events["ts_us"][order], self._join.window_us)
        for partition in np.unique(partitions).tolist():
            own = np.flatnonzero(partitions == partition)
            for rows in np.split(order[own], np.flatnonzero(np.diff(stretch[own])) + 1):
                yield from ((partition, part) for part in np.array_split(rows, -(-len(rows) // most_rows)))


def _halves(block: Impressions) -> Iterator[Impressions]:
    return block.split((len(block) + 1) // 2)


def _dead_letter(record: ConsumerRecord, error: BadRecord) -> bytes:
    return msgspec.json.encode(
        {
            "topic": record.topic,
            "partition": record.partition,
            "offset": record.offset,
            "reason": error.reason,
            "message": str(error),
            "record": (record.value or b"")[:MAX_QUOTED_BYTES].decode(errors="backslashreplace"),
        }
    )
