"""The commit: what a role has made, and how far it has read, go to Kafka together or not at all."""

import uuid
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from threading import Thread

from kafka import OffsetAndMetadata, TopicPartition
from kafka.errors import KafkaError, KafkaTimeoutError
from kafka.producer.future import FutureRecordMetadata
from kafka.structs import ConsumerGroupMetadata

from stream.kafka import clients
from stream.kafka.topics import MAX_MESSAGE_BYTES
from stream.metrics.status import RoleStatus
from stream.settings.kafka import KafkaSettings

COMMIT_TIMEOUT_S = 40
STEPS = ("begun", "written", "offsets_sent", "committed")

Offsets = Mapping[TopicPartition, OffsetAndMetadata]


def passed(role: str, step: str) -> None:
    """Called after each step of a commit. The fault suite replaces it to kill the process there."""


class Transactions:
    """One role's producer. After any failure it must be closed: the client would resend the aborted offsets."""

    def __init__(self, kafka: KafkaSettings, role: str, status: RoleStatus) -> None:
        self._kafka, self._role, self._status = kafka, role, status
        self._open = False
        # The id is new each time, so it is the group's generation that fences a stale owner. The timeout bounds how
        # long the open transaction of a dead worker holds up its readers.
        self._producer = clients.producer(
            kafka,
            transactional_id=kafka.own(f"{role}.{uuid.uuid4().hex}"),
            transaction_timeout_ms=round(kafka.session_timeout * 1000),
            max_request_size=MAX_MESSAGE_BYTES,
            batch_size=512 << 10,
            linger_ms=1000,  # a batch goes when it is full or flushed
            retry_backoff_ms=20,
        )
        try:
            self._producer.init_transactions()
        except BaseException:
            self.close()
            raise

    def commit(self, write: Callable[[], None], offsets: Offsets, identity: ConsumerGroupMetadata) -> None:
        """`write` calls `send`. `identity` is the group membership under which the input was read."""

        def steps() -> None:
            # 1. Open a transaction. Readers see nothing of it until step 4.
            self._producer.begin_transaction()
            self._open = True
            passed(self._role, "begun")
            # 2. Write the output.
            write()
            self.flush()
            passed(self._role, "written")
            # 3. Add the input's offsets. The broker refuses them if the partitions have a new owner.
            self._producer.send_offsets_to_transaction(dict(offsets), identity)
            passed(self._role, "offsets_sent")
            # 4. Make both visible at once.
            self._producer.commit_transaction()
            self._open = False
            passed(self._role, "committed")

        _within(COMMIT_TIMEOUT_S, steps)
        self._status.commits += 1
        self._status.progressed()

    def send(self, name: str, value: bytes | None, partition: int = 0, key: bytes = b"") -> FutureRecordMetadata:
        """Write to one of swing's own topics. A send that fails makes the commit fail."""
        future = self._producer.send(self._kafka.own(name), value, key or None, partition=partition)
        if future.failed():  # refused before it was queued, which the transaction would not notice
            raise future.exception
        self._status.bytes_written += len(value or b"")
        return future

    def flush(self) -> None:
        """Wait until all that was sent has its offset, or has failed."""
        self._producer.flush()

    def close(self) -> None:
        if self._open:
            with suppress(KafkaError):
                _within(2, self._producer.abort_transaction)
        clients.discard(self._producer)


def _within(timeout_s: float, work: Callable[[], object]) -> None:
    """The client's transactional calls wait for ever, so they are left to a thread that can be abandoned."""
    outcome: Future[object] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    Thread(target=run, daemon=True).start()
    try:
        outcome.result(timeout_s)
    except TimeoutError:
        raise KafkaTimeoutError(f"a transaction got no answer in {timeout_s} s") from None
