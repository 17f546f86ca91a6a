"""A role's place in its consumer group."""

import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from functools import cache
from typing import NamedTuple

from kafka import ConsumerRebalanceListener, OffsetAndMetadata, TopicPartition
from kafka.consumer.fetcher import ConsumerRecord
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from kafka.errors import KafkaTimeoutError, OffsetOutOfRangeError

from stream import logs
from stream.console.words import counted
from stream.kafka import clients
from stream.kafka.transactions import Transactions
from stream.metrics.status import RoleStatus
from stream.settings.kafka import KafkaSettings

REBALANCE_TIMEOUT_S = 180


@cache
def _started_ms() -> int:
    return time.time_ns() // 10**6


class Bookmark(NamedTuple):
    """What is committed for a partition: the next offset, and whatever else its next owner must know."""

    offset: int
    note: str = ""


class Member(ConsumerRebalanceListener):
    """Reads a group's share of some topics, and commits in transactions.

    The rebalance callbacks run on the client's network thread, so they only take note. The role learns of a new
    assignment from `reassigned`, between batches.
    """

    def __init__(
        self, kafka: KafkaSettings, role: str, status: RoleStatus, exits: ExitStack, fetch_bytes: int = 1 << 20
    ) -> None:
        self._role, self._status = role, status
        self._settled = self._changed = False
        self._settled_at_s = time.monotonic()
        self._bookmarks: dict[TopicPartition, Bookmark | None] = {}
        self._skipped_to: dict[TopicPartition, int] = {}
        session_ms = round(kafka.session_timeout * 1000)
        self.consumer = clients.consumer(
            kafka,
            group_id=kafka.own(role),
            client_id=f"{kafka.prefix}-{_started_ms()}",  # members sort by age, so a newcomer does not take the learner
            partition_assignment_strategy=[RoundRobinPartitionAssignor],
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(1000, session_ms // 5),
            max_partition_fetch_bytes=fetch_bytes,
            max_poll_interval_ms=REBALANCE_TIMEOUT_S * 1000,
        )
        exits.callback(self.consumer.close, autocommit=False, timeout_ms=2000)
        self.transactions = Transactions(kafka, role, status)
        exits.callback(self.transactions.close)

    def subscribe(self, topics: Iterable[str]) -> None:
        self._settled = False
        self.consumer.subscribe(sorted(topics), listener=self)

    def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        self._settled = False
        # A join that was set off by new metadata, and completes between two polls, is otherwise never taken up.
        self.consumer._coordinator.request_rejoin()

    def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        # Taken now: after a failed heartbeat the client reports generation -1, which brokers do not fence.
        self._identity = self.consumer.group_metadata()
        self.consumer.pause(*assigned)
        for partition in assigned:
            self.consumer.seek(partition, 0)  # having a position keeps the client from looking for one
        self._settled = self._changed = True

    @property
    def steady(self) -> bool:
        """Whether the role may work and commit: no rebalance is under way, and it knows its partitions."""
        return self._settled and not self._changed

    def poll(self, wait_s: float) -> Mapping[TopicPartition, list[ConsumerRecord]]:
        """New records. Offsets that have expired are skipped, and reported as a gap."""
        try:
            records = self.consumer.poll(round(wait_s * 1000))
        except OffsetOutOfRangeError as error:
            for partition, offset in error.args[0].items():
                self._skip_gap(partition, offset)
            return {}
        deadline = time.monotonic() + 2
        while not self._settled and time.monotonic() < deadline:
            self.consumer.poll(500)  # the client drops a join that completes between two polls, and joins again
        if self._settled:
            self._settled_at_s = time.monotonic()
        elif time.monotonic() - self._settled_at_s > 2 * REBALANCE_TIMEOUT_S:
            raise KafkaTimeoutError(f"the {self._role}'s group has not finished rebalancing")
        return records if self.steady else {}

    def reassigned(self) -> dict[TopicPartition, Bookmark | None] | None:
        """After a rebalance, each partition now held, with its last commit. The role must `seek` them all."""
        if not (self._settled and self._changed):
            return None
        self._changed = False
        self._bookmarks = {partition: self._committed(partition) for partition in sorted(self.consumer.assignment())}
        self._status.lag = 0
        self._status.partitions = len(self._bookmarks)
        self._status.rebalances += 1
        names = [f"{partition.topic}:{partition.partition}" for partition in self._bookmarks]
        message = f"The {self._role} holds {counted(len(names), 'partition')}"
        logs.info("assigned", message, role=self._role, partitions=names)
        return self._bookmarks

    def seek(self, partition: TopicPartition, offset: int | None) -> None:
        """Read on from `offset`, or from the beginning."""
        first = self.consumer.beginning_offsets([partition])[partition]
        if offset is not None and (start := max(offset, self._skipped_to.get(partition, 0))) < first:
            self.report_gap(partition, start, first)
            self._skipped_to[partition] = first
        self.consumer.seek(partition, max(first, offset or 0))
        self.consumer.resume(partition)

    def report_gap(self, partition: TopicPartition, start: int, stop: int, cause: str = "expired unread") -> None:
        self._status.gaps += stop - start
        message = f"Offsets {start} to {stop - 1} of {partition.topic}, partition {partition.partition}, {cause}"
        logs.error("gap", message, topic=partition.topic, partition=partition.partition, offsets=stop - start)

    def position(self, partition: TopicPartition) -> int:
        position = self.consumer.position(partition, clients.REQUEST_TIMEOUT_MS)
        if position is None:
            raise KafkaTimeoutError(f"no answer from {partition.topic}, partition {partition.partition}")
        return position

    def ends(self) -> dict[TopicPartition, int]:
        """Where each partition's committed records end. It asks the brokers, and so proves that they answer."""
        ends = self.consumer.end_offsets(list(self._bookmarks)) if self._bookmarks else {}
        self._status.lag = sum(max(0, end - self.position(partition)) for partition, end in ends.items())
        return ends

    def commit(self, write: Callable[[], None], bookmarks: Mapping[TopicPartition, Bookmark]) -> None:
        offsets = {partition: OffsetAndMetadata(*bookmark) for partition, bookmark in bookmarks.items()}
        self.transactions.commit(write, offsets, self._identity)

    def _committed(self, partition: TopicPartition) -> Bookmark | None:
        """This waits for the previous owner's open transaction, if it has one, to end."""
        committed = self.consumer.committed(partition, metadata=True, timeout_ms=120_000)
        return committed and Bookmark(committed.offset, committed.metadata or "")

    def _skip_gap(self, partition: TopicPartition, offset: int) -> None:
        end = self.consumer.end_offsets([partition])[partition]
        if offset > end:
            self.report_gap(partition, end, offset, "no longer exist: reading the topic again from its beginning")
        self.seek(partition, offset if offset <= end else None)
