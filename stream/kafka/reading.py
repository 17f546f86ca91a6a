"""Reading partitions by position, outside any group."""

from collections import OrderedDict
from collections.abc import Iterator
from itertools import chain
from time import monotonic

from kafka import KafkaConsumer, TopicPartition
from kafka.consumer.fetcher import ConsumerRecord
from kafka.errors import KafkaTimeoutError, OffsetOutOfRangeError

from stream.kafka import clients
from stream.settings.kafka import KafkaSettings

SHELF_BYTES = 24 << 20


def place(record: ConsumerRecord) -> str:
    return f"topic {record.topic}, partition {record.partition}, offset {record.offset}"


def batches_until(consumer: KafkaConsumer, partition: TopicPartition, end: int) -> Iterator[list[ConsumerRecord]]:
    """The records from the position of a consumer that has only `partition`, to `end` or a little past it."""
    deadline = monotonic() + clients.REQUEST_TIMEOUT_MS / 1000
    while (position := consumer.position(partition, clients.REQUEST_TIMEOUT_MS)) is None or position < end:
        if records := consumer.poll(20).get(partition):
            yield records
            deadline = monotonic() + clients.REQUEST_TIMEOUT_MS / 1000
        elif monotonic() > deadline:
            raise KafkaTimeoutError(f"no answer from {partition.topic}, partition {partition.partition}")


class Tail:
    """Follows a topic that has one partition, from its beginning."""

    def __init__(self, kafka: KafkaSettings, name: str) -> None:
        self.partition = TopicPartition(kafka.own(name), 0)
        self._consumer = clients.consumer(kafka, auto_offset_reset="earliest", fetch_max_wait_ms=5)
        self._consumer.assign([self.partition])

    def news(self) -> Iterator[ConsumerRecord]:
        """Everything that has been committed since the last call."""
        end = self._consumer.end_offsets([self.partition])[self.partition]
        return chain.from_iterable(batches_until(self._consumer, self.partition, end))

    def close(self) -> None:
        self._consumer.close(timeout_ms=1000)


class Shelf:
    """Fetches any record by its offset. What comes along with it is kept for a while, as it is usually wanted next."""

    def __init__(self, kafka: KafkaSettings) -> None:
        self._consumer = clients.consumer(kafka, fetch_max_wait_ms=5, max_partition_fetch_bytes=2 << 20)
        self._values: OrderedDict[tuple[TopicPartition, int], bytes] = OrderedDict()
        self._bytes = 0

    def put(self, record: ConsumerRecord) -> None:
        key = (TopicPartition(record.topic, record.partition), record.offset)
        if key not in self._values:
            self._values[key] = record.value
            self._bytes += len(record.value) + 200
        while self._bytes > SHELF_BYTES:
            self._bytes -= len(self._values.popitem(last=False)[1]) + 200

    def take(self, partition: TopicPartition, offset: int) -> bytes | None:
        """The record's value, or None if it has expired."""
        if (partition, offset) not in self._values:
            self._fetch(partition, offset)
        value = self._values.pop((partition, offset), None)
        self._bytes -= 0 if value is None else len(value) + 200
        return value

    def close(self) -> None:
        self._consumer.close(timeout_ms=1000)

    def _fetch(self, partition: TopicPartition, offset: int) -> None:
        self._consumer.assign([partition])
        self._consumer.seek(partition, offset)
        try:
            for record in chain.from_iterable(batches_until(self._consumer, partition, offset + 1)):
                self.put(record)
        except OffsetOutOfRangeError:
            return
