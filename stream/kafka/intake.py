"""The user's records, validated: events to pass on, and the rest with their reasons."""

from dataclasses import dataclass
from itertools import compress
from typing import cast

import numpy as np
from kafka.consumer.fetcher import ConsumerRecord

from features.jit import Array
from stream.errors import BadRecord
from stream.events import quick
from stream.events.blocks import Impressions
from stream.events.schema import Event
from stream.inputs.records import RecordReader, record_parser
from stream.inputs.rejects import IGNORED
from stream.settings import Settings


@dataclass(slots=True)
class Intake:
    usual: Impressions
    others: list[Event | quick.Impression]
    rejects: list[tuple[ConsumerRecord, BadRecord]]
    _records: Array
    """The index of each event's record: first for `usual`, then for `others`."""

    @property
    def events(self) -> list[Event | quick.Impression | Impressions]:
        return [self.usual, *self.others]

    def times_us(self) -> list[int]:
        """Of the impressions and clicks, in the order of their records."""
        times_us = self._times_us()[np.argsort(self._records, kind="stable")]
        return times_us[times_us >= 0].tolist()

    def take_from(self, limit_us: int) -> list[Event | quick.Impression | Impressions]:
        """Remove and return the impressions and clicks from this time on."""
        late = self._times_us() >= limit_us
        usual, others = np.split(late, [len(self.usual)])
        taken = [self.usual.take(np.flatnonzero(usual)), *compress(self.others, others)]
        self.usual, self.others = self.usual.take(np.flatnonzero(~usual)), list(compress(self.others, ~others))
        self._records = self._records[~late]
        return cast(list[Event | quick.Impression | Impressions], taken)

    def _times_us(self) -> Array:
        return np.concatenate([self.usual.requests["ts_us"], np.fromiter(map(_time_us, self.others), np.int64)])


def _time_us(event: Event | quick.Impression) -> int:
    """-1 for the events that have no part in the join."""
    if isinstance(event, quick.Impression):
        return event.ts
    return event["ts"] if event["type"] == "impression" or event["type"] == "click" else -1


class SourceReader:
    def __init__(self, settings: Settings) -> None:
        self._read_usual, self._parse = RecordReader(settings).read_usual, record_parser(settings)
        self._kinds = {topic: kinds[0] if len(kinds) == 1 else None for topic, kinds in settings.kafka.sources.items()}

    def read(self, records: list[ConsumerRecord]) -> Intake:
        """The records are from one topic, which gives the type of those that name none."""
        kind = self._kinds[records[0].topic]
        usual, rows = self._read_usual([record.value or b"" for record in records], kind)
        others: list[Event | quick.Impression] = []
        rejects, other_rows, left = [], [], np.ones(len(records), bool)
        left[rows] = False
        for row in np.flatnonzero(left).tolist():
            record = records[row]
            try:
                events = _tombstone(record, kind) if record.value is None else self._parse(record.value, kind)
            except BadRecord as error:
                rejects.append((record, BadRecord(error.reason, str(error))))  # without its traceback
            else:
                others += events
                other_rows += [row] * len(events)
        return Intake(usual, others, rejects, np.concatenate([rows, np.array(other_rows, np.int64)]))


def _tombstone(record: ConsumerRecord, kind: str | None) -> list[Event]:
    """In a topic of ads, a key without a value deletes that ad."""
    if kind != "ad" or not record.key:
        raise BadRecord(IGNORED, "the record has no value")
    return [{"type": "ad", "id": record.key.decode(errors="replace"), "ts": record.timestamp * 1000, "deleted": True}]
