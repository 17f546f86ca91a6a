"""Producing events to the user's topics."""

from collections import Counter
from types import TracebackType
from typing import Self

from kafka.producer.future import FutureRecordMetadata
from xxhash import xxh3_64_intdigest

from stream.errors import SwingError
from stream.kafka import clients, topics
from stream.settings.kafka import KINDS, KafkaSettings

MAX_UNCONFIRMED = 20_000
"""The client's buffer has no limit of its own, and partitions should not drift apart in time."""


class Sender:
    """Sends each event to the topic for its type, creating missing topics. Leaving the `with` block confirms all."""

    def __init__(self, kafka: KafkaSettings) -> None:
        self.sent: Counter[str] = Counter()
        self._kafka = kafka
        self._topics = {kind: names[0] for kind, setting in KINDS.items() if (names := getattr(kafka, setting))}
        self._partitions: dict[str, int] = {}
        self._unconfirmed: list[FutureRecordMetadata] = []
        with clients.plain_errors(kafka):
            topics.create_missing(kafka, topics.source_topics(kafka))
            self._producer = clients.producer(
                kafka,
                compression_type="zstd",
                batch_size=512 << 10,
                linger_ms=200,
                max_request_size=topics.MAX_MESSAGE_BYTES,
            )

    def send(self, kind: str, key: bytes, value: bytes) -> None:
        """`kind` is the event's type, `key` its request, ad or user id, and `value` its JSON."""
        topic = self._topics.get(kind) or self._topics["impression"]
        partition = xxh3_64_intdigest(key) % (self._partitions.get(topic) or self._open(topic))
        self._unconfirmed.append(self._producer.send(topic, value, key, partition=partition))
        self.sent[kind] += 1
        if len(self._unconfirmed) >= MAX_UNCONFIRMED:
            self.flush()

    def flush(self) -> None:
        """Wait until the brokers have everything sent so far."""
        with clients.plain_errors(self._kafka):
            self._producer.flush()
        unconfirmed, self._unconfirmed = self._unconfirmed, []
        if failures := [future.exception for future in unconfirmed if future.failed()]:
            raise SwingError(
                f"Kafka did not take {len(failures):,} of the first {self.sent.total():,} records: "
                f"{clients.describe(failures[0])}"
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        try:
            if error is None or isinstance(error, KeyboardInterrupt):
                self.flush()
        finally:
            clients.discard(self._producer)

    def _open(self, topic: str) -> int:
        with clients.plain_errors(self._kafka):
            self._partitions[topic] = len(self._producer.partitions_for(topic))
        return self._partitions[topic]
