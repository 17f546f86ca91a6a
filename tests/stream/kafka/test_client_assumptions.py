"""What the worker relies on in kafka-python and the broker. If one of these fails after an upgrade, so may it."""

import threading
import time
from contextlib import ExitStack

import pytest
from kafka import ConsumerRebalanceListener, OffsetAndMetadata, TopicPartition
from kafka.errors import CommitFailedError, KafkaError, KafkaTimeoutError, OffsetOutOfRangeError
from kafka.structs import ConsumerGroupMetadata

from stream.kafka import clients, topics
from stream.kafka.member import Member
from stream.metrics.status import RoleStatus
from stream.settings import load_settings
from tests.workers import eventually


class Bench:
    """One topic with two partitions, and clients that are closed afterwards."""

    def __init__(self, kafka, exits):
        self.kafka, self.exits, self.topic, self.group = kafka, exits, kafka.own("t"), kafka.own("g")
        self.first, self.second = TopicPartition(self.topic, 0), TopicPartition(self.topic, 1)
        topics.create_missing(kafka, [topics.Topic(self.topic, "", 2, 3600)])

    def consumer(self, **options):
        consumer = clients.consumer(self.kafka, **{"auto_offset_reset": "earliest"} | options)
        self.exits.callback(consumer.close, timeout_ms=1000)
        return consumer

    def reader(self, **options):
        consumer = self.consumer(**options)
        consumer.assign([self.first])
        return consumer

    def member(self, listener=None, **options):
        consumer = self.consumer(group_id=self.group, heartbeat_interval_ms=100, **options)
        consumer.subscribe([self.topic], listener=listener)
        eventually(lambda: consumer.poll(300) is None or consumer.assignment())
        return consumer

    def writing(self, value, **options):
        """A producer with `value` in an open transaction."""
        producer = clients.producer(self.kafka, transactional_id=self.kafka.own(value.decode()), **options)
        self.exits.callback(clients.discard, producer)
        producer.init_transactions()
        producer.begin_transaction()
        producer.send(self.topic, value, partition=0).get(10)
        return producer


@pytest.fixture
def bench(kafka_environment):
    with ExitStack() as exits:
        yield Bench(load_settings(environ=kafka_environment).kafka, exits)


def values(consumer, wait_ms=300):
    return [record.value for records in consumer.poll(wait_ms).values() for record in records]


def test_the_position_passes_aborted_records_and_markers_to_the_committed_end(bench):
    bench.writing(b"aborted").abort_transaction()
    reader, seen = bench.reader(), []
    eventually(lambda: seen.extend(values(reader)) or reader.position(bench.first) == 2)
    assert seen == []
    assert reader.end_offsets([bench.first]) == {bench.first: 2}


def test_an_open_transaction_holds_back_the_end_until_it_times_out(bench):
    bench.writing(b"dead", transaction_timeout_ms=2000)
    bench.writing(b"alive").commit_transaction()
    reader = bench.reader()
    assert reader.end_offsets([bench.first]) == {bench.first: 0}
    assert eventually(lambda: values(reader)) == [b"alive"]


def test_a_member_that_was_dropped_is_fenced_only_by_the_identity_it_had(bench):
    stale = bench.member(max_poll_interval_ms=1000, session_timeout_ms=1000)
    identity, offsets = stale.group_metadata(), {bench.first: OffsetAndMetadata(1)}
    eventually(lambda: stale.group_metadata().generation_id == -1)
    bench.member()
    with pytest.raises(CommitFailedError):
        bench.writing(b"fenced").send_offsets_to_transaction(offsets, identity)
    bench.writing(b"unfenced").send_offsets_to_transaction(offsets, stale.group_metadata())


def test_a_new_owner_waits_for_offsets_in_an_open_transaction(bench):
    producer = bench.writing(b"slow")
    producer.send_offsets_to_transaction(
        {bench.first: OffsetAndMetadata(7, "note")}, ConsumerGroupMetadata(bench.group)
    )
    owner = bench.consumer(group_id=bench.group)
    with pytest.raises(KafkaTimeoutError):
        owner.committed(bench.first, timeout_ms=700)
    producer.commit_transaction()
    assert owner.committed(bench.first, metadata=True)[:2] == (7, "note")


def test_a_record_that_the_broker_refuses_fails_the_commit(bench):
    producer = bench.writing(b"large", max_request_size=2 * topics.MAX_MESSAGE_BYTES)
    producer.send(bench.topic, bytes(topics.MAX_MESSAGE_BYTES + 1), partition=0)
    producer.flush()
    with pytest.raises(KafkaError):
        producer.commit_transaction()


def test_a_transaction_that_timed_out_cannot_commit(bench):
    producer, reader = bench.writing(b"frozen", transaction_timeout_ms=500), bench.reader()
    eventually(lambda: reader.end_offsets([bench.first])[bench.first])
    with pytest.raises(KafkaError):
        producer.commit_transaction()


def test_rebalance_callbacks_run_on_the_network_thread_and_only_during_a_poll(bench):
    calls = []

    class Listener(ConsumerRebalanceListener):
        def on_partitions_revoked(self, revoked):
            calls.append(threading.current_thread())

        on_partitions_assigned = on_partitions_revoked

    first = bench.member(Listener())
    calls.clear()
    second = bench.consumer(group_id=bench.group)
    second.subscribe([bench.topic])
    second.poll(1000)
    assert calls == []
    first.poll(1000)
    assert calls
    assert threading.current_thread() not in calls


def test_a_member_takes_up_a_join_that_completed_between_two_polls(bench):
    member = Member(bench.kafka, "joiner", RoleStatus(), bench.exits)
    member.subscribe([bench.topic])
    eventually(lambda: member.poll(0.1) or len(member.reassigned() or ()) == 2)
    admin = clients.admin(bench.kafka)
    bench.exits.callback(admin.close)
    admin.create_partitions({bench.topic: 3})
    eventually(lambda: member.consumer.topics() and not member.consumer.poll(0) and not member.steady)
    time.sleep(1)
    eventually(lambda: member.poll(0.1) or len(member.reassigned() or ()) == 3, 15)


def test_pausing_loses_nothing_and_seeking_drops_what_was_fetched(bench):
    producer = bench.writing(b"a")
    for value in (b"b", b"c"):
        producer.send(bench.topic, value, partition=0)
    producer.commit_transaction()
    reader = bench.reader(max_poll_records=1)
    assert eventually(lambda: values(reader)) == [b"a"]
    reader.pause(bench.first)
    assert values(reader) == []
    reader.resume(bench.first)
    assert eventually(lambda: values(reader)) == [b"b"]
    reader.seek(bench.first, 0)
    assert eventually(lambda: values(reader)) == [b"a"]


def test_an_expired_offset_raises_and_names_its_partition(bench):
    bench.writing(b"gone").commit_transaction()
    admin = clients.admin(bench.kafka)
    bench.exits.callback(admin.close)
    admin.delete_records({bench.first: 1})
    reader = bench.reader(auto_offset_reset="none")
    reader.seek(bench.first, 0)
    with pytest.raises(OffsetOutOfRangeError) as raised:
        eventually(lambda: values(reader))
    assert raised.value.args[0] == {bench.first: 0}


def test_swings_topics_stamp_records_with_their_arrival(bench):
    producer = bench.writing(b"first")
    stored = producer.send(bench.topic, b"old", partition=0, timestamp_ms=1).get(10)
    assert stored.timestamp / 1000 == pytest.approx(time.time(), abs=60)


def test_a_discarded_producer_leaves_no_thread(bench):
    producer = bench.writing(b"open")
    clients.discard(producer)
    assert eventually(lambda: not producer._sender.is_alive())
