"""Takes Kafka's record batches apart in a compiled loop. The client does so in Python, at about 5 µs a record.

Checksums, compression and aborted transactions are still the client's work: it is shown each batch as one record.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from typing import Any

import numpy as np
from kafka import KafkaConsumer
from kafka.consumer.fetcher import ConsumerRecord, Fetcher
from kafka.errors import CorruptRecordError
from kafka.record import MemoryRecords
from kafka.record.default_records import DefaultRecord, DefaultRecordBatch

from features.jit import Array, as_int, inline, kernel

MIN_RECORDS = 8
"""The client is as quick on a smaller batch."""

_TIME, _OFFSET, _KEY_START, _KEY_BYTES, _VALUE_START, _VALUE_BYTES = _COLUMNS = range(6)
_MAX_VARINT_BYTES = 10


def unpack_quickly(consumer: KafkaConsumer) -> None:
    """Its records are then the same, but may lack their headers."""
    consumer._fetcher.PartitionRecords = _PartitionRecords


class _PartitionRecords(Fetcher.PartitionRecords):
    def _unpack_records(self, tp: Any, records: MemoryRecords, *deserializers: Any) -> Iterator[ConsumerRecord]:
        return chain.from_iterable(map(_records_of, super()._unpack_records(tp, _Batches(records), *deserializers)))

    def take(self, n: int | None = None) -> list[ConsumerRecord]:
        records = super().take(n)
        if records and self:  # not drained, so it may have stopped inside a batch
            self.next_fetch_offset = records[-1].offset + 1
        return records


class _Batches:
    def __init__(self, records: MemoryRecords) -> None:
        self._records = records

    def next_batch(self) -> Any:
        batch = self._records.next_batch()
        if isinstance(batch, DefaultRecordBatch) and not batch.is_control_batch and batch.records_count >= MIN_RECORDS:
            batch.__class__ = _WholeBatch
        return batch


class _WholeBatch(DefaultRecordBatch):
    """Has one record, whose value is the batch itself."""

    __slots__ = ()

    def __iter__(self) -> Iterator[DefaultRecord]:
        yield DefaultRecord(
            self.size_in_bytes, self.last_offset, self.max_timestamp, self.timestamp_type, None, self, []
        )

    def __len__(self) -> int:
        return self.records_count

    def records(self, whole: ConsumerRecord) -> Iterable[ConsumerRecord]:
        self._maybe_uncompress()
        data, found = bytes(self._buffer), np.empty((len(_COLUMNS), min(len(self), len(self._buffer))), np.int64)
        if found.shape[1] < len(self) or not _find_records(data, self._pos, found):
            raise CorruptRecordError(f"{whole.topic}, partition {whole.partition}: bad batch at {self.base_offset}")
        found[_OFFSET] += self.base_offset
        found[_TIME] = self.max_timestamp if self.timestamp_type else found[_TIME] + self.first_timestamp
        times_ms, offsets, key_starts, key_bytes, value_starts, value_bytes = found.tolist()
        columns: dict[str, Iterable[object]] = {
            "offset": offsets,
            "timestamp": times_ms,
            "key": _cut(data, key_starts, key_bytes),
            "value": _cut(data, value_starts, value_bytes),
            "serialized_key_size": key_bytes,
            "serialized_value_size": value_bytes,
        }
        rows = zip(*(columns.get(name) or repeat(same) for name, same in whole._asdict().items()), strict=False)
        return map(tuple.__new__, repeat(ConsumerRecord), rows)


def _records_of(record: ConsumerRecord) -> Iterable[ConsumerRecord]:
    return record.value.records(record) if isinstance(record.value, _WholeBatch) else (record,)


def _cut(data: bytes, starts: list[int], lengths: list[int]) -> list[bytes | None]:
    return [None if length < 0 else data[start : start + length] for start, length in zip(starts, lengths, strict=True)]


@kernel
def _find_records(data: bytes, at: int, found: Array) -> bool:
    """Fill a column of `found` for each record from `at` on. Return whether they take up exactly the rest."""
    for record in range(found.shape[1]):
        length, at = _varint(data, at)
        if not 0 < length <= len(data) - at:
            return False
        end = at + length
        found[_TIME, record], at = _varint(data, at + 1)  # after a byte of attributes
        found[_OFFSET, record], at = _varint(data, at)
        for start in (_KEY_START, _VALUE_START):
            size, at = _varint(data, at)
            if not -1 <= size < end - at:
                return False
            found[start, record], found[start + 1, record] = at, size
            at += max(size, 0)
        at = end
    return at == len(data)


@inline
def _varint(data: bytes, start: int) -> tuple[int, int]:
    """A zigzag number, and where it ends: beyond the data if it never does."""
    bits = np.uint64(0)
    for at in range(start, min(start + _MAX_VARINT_BYTES, len(data))):
        bits |= np.uint64(data[at] & 0x7F) << np.uint64(7 * (at - start))
        if data[at] < 0x80:
            return as_int(bits >> np.uint64(1)) ^ -as_int(bits & np.uint64(1)), at + 1
    return 0, len(data) + 1
