"""The compiled loop must give what the client's own code gives."""

import random
import struct

import pytest
from kafka import TopicPartition
from kafka.consumer.fetcher import Fetcher
from kafka.errors import CorruptRecordError
from kafka.record import MemoryRecords, MemoryRecordsBuilder

from stream.kafka.unpacking import _PartitionRecords

PARTITION = TopicPartition("events", 3)
LOG_APPEND_TIME, ATTRIBUTES_AT, HEADER_BYTES = 8, 22, 61


def batch(first_offset, count, codec=0, magic=2):
    rng, builder = random.Random(first_offset), MemoryRecordsBuilder(magic, codec, 1 << 24)
    for _ in range(count):
        key, value = (rng.choice([None, b"", rng.randbytes(5), rng.randbytes(200), bytes(20_000)]) for _ in range(2))
        headers = rng.choice([[], [("trace", b"x" * 70), ("none", None)]]) if magic == 2 else []
        builder.append(1_800_000_000_000 + rng.randrange(-(10**11), 10**11), key, value, headers)
    builder.close()
    return bytearray(struct.pack(">q", first_offset) + builder.buffer()[8:])


def read(reader, data, offset=0, at_once=1000, **options):
    """Each poll's records without their headers, and the position after it."""
    part, polls = reader(offset, PARTITION, MemoryRecords(bytes(data)), **options), []
    while part:
        records = [record._replace(headers=[], serialized_header_size=-1) for record in part.take(at_once)]
        polls.append((records, part.next_fetch_offset))
    return polls


@pytest.mark.parametrize("codec", range(5))
@pytest.mark.parametrize(("offset", "at_once"), [(0, 1000), (17, 7), (39, 1), (40, 3), (0, 40)])
def test_records_and_positions_are_the_clients_own(codec, offset, at_once):
    data = batch(0, 40, codec) + batch(40, 3, codec) + batch(50, 200, codec)
    polls = read(_PartitionRecords, data, offset, at_once)
    assert polls == read(Fetcher.PartitionRecords, data, offset, at_once)
    assert sum(len(records) for records, _ in polls) == 243 - offset


def test_the_brokers_time_and_the_old_format_are_read_alike():
    stamped = batch(30, 20)
    stamped[ATTRIBUTES_AT] |= LOG_APPEND_TIME
    data = batch(0, 20, magic=1) + stamped
    polls = read(_PartitionRecords, data, check_crcs=False)
    assert polls == read(Fetcher.PartitionRecords, data, check_crcs=False)
    assert len({record.timestamp for record in polls[0][0][20:]}) == 1


def test_a_damaged_batch_is_refused():
    whole = batch(0, 20)
    flipped = whole[:-1] + bytes([whole[-1] ^ 1])
    with pytest.raises(CorruptRecordError, match="crc"):
        read(_PartitionRecords, flipped)
    for count in (19, 21, 2**31 - 1):
        miscounted = whole[: HEADER_BYTES - 4] + struct.pack(">i", count) + whole[HEADER_BYTES:]
        with pytest.raises(CorruptRecordError, match="events, partition 3"):
            read(_PartitionRecords, miscounted, check_crcs=False)
    with pytest.raises(CorruptRecordError):
        read(_PartitionRecords, whole[:HEADER_BYTES] + b"\xff" * (len(whole) - HEADER_BYTES), check_crcs=False)
