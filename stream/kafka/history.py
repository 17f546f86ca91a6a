"""A time range of the user's topics as a log, for a replay. It joins no group and commits nothing."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from kafka import KafkaConsumer, TopicPartition
from kafka.consumer.fetcher import ConsumerRecord

from stream.events.blocks import Batch
from stream.events.pack import pack
from stream.inputs.log import Log
from stream.inputs.reading import Progress
from stream.inputs.rejects import Reject
from stream.join import Join
from stream.kafka import clients, topics
from stream.kafka.intake import Intake, SourceReader
from stream.kafka.reading import batches_until, place
from stream.kafka.unpacking import unpack_quickly
from stream.settings import Settings

MARGIN_US = 3600 * 10**6
"""How far out of order a partition may be. Kafka's own timestamps only narrow the search."""


@contextmanager
def open_topics(
    settings: Settings,
    since_us: int,
    until_us: int,
    *,
    on_reject: Callable[[Reject], None],
    on_progress: Progress | None = None,
    keep: Callable[[Batch], Batch] | None = None,
) -> Iterator[Log]:
    """Read what the topics hold now. The log has some events outside the range too, for `keep` to drop."""
    kafka, reader = settings.kafka, SourceReader(settings)
    since_us, until_us = since_us - MARGIN_US, until_us + Join(settings.join).retention_us + MARGIN_US
    with Log(settings, on_reject=on_reject, keep=keep) as log:
        with (
            clients.plain_errors(kafka),
            closing(clients.consumer(kafka, fetch_max_wait_ms=5, max_poll_records=1024)) as consumer,
        ):
            unpack_quickly(consumer)
            partitions = [TopicPartition(t, p) for t, count in topics.find_sources(kafka).items() for p in range(count)]
            firsts, ends = consumer.beginning_offsets(partitions), consumer.end_offsets(partitions)
            done, total = 0, sum(ends.values()) - sum(firsts.values())
            for partition in partitions:
                whole = "ad" in kafka.sources[partition.topic] or since_us <= 0
                consumer.assign([partition])
                first, end = firsts[partition], ends[partition]
                consumer.seek(partition, first if whole else _start(consumer, partition, first, end, since_us, reader))
                for records in batches_until(consumer, partition, end):
                    intake = reader.read(records)
                    past = records[0].timestamp * 1000 > until_us and min(intake.times_us(), default=0) > until_us
                    if past and "ad" not in kafka.sources[partition.topic]:
                        break
                    _add(log, intake)
                    if on_progress:
                        on_progress(done + min(records[-1].offset + 1, end) - first, total)
                done += end - first
        yield log


def _start(
    consumer: KafkaConsumer, partition: TopicPartition, first: int, end: int, since_us: int, reader: SourceReader
) -> int:
    """The first record that Kafka stamped in the range, unless the events before it are in the range too."""
    found = consumer.offsets_for_times({partition: since_us // 1000})[partition]
    start = min(found.offset, end) if found else end
    consumer.seek(partition, max(first, start - 100))
    before: list[ConsumerRecord] = [
        record for records in batches_until(consumer, partition, start) for record in records if record.offset < start
    ]
    times_us = sorted(reader.read(before).times_us()) if before else []
    return first if times_us and times_us[len(times_us) // 2] >= since_us + MARGIN_US // 2 else start


def _add(log: Log, intake: Intake) -> None:
    log.add(pack(intake.events))
    for record, error in intake.rejects:
        log.reject(Reject.of(place(record), error, record.value))
