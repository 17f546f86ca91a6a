"""The user's records, validated: events to pass on, and the rest with their reasons."""

from dataclasses import dataclass, field

from kafka.consumer.fetcher import ConsumerRecord

from stream.errors import BadRecord
from stream.events import quick
from stream.events.schema import Event
from stream.inputs.records import record_parser
from stream.inputs.rejects import IGNORED
from stream.settings import Settings

PARSED_AT_ONCE = 256
"""Few enough that their objects are still in the processor's cache when they are packed."""


@dataclass(slots=True)
class Intake:
    events: list[Event | quick.Impression] = field(default_factory=list)
    rejects: list[tuple[ConsumerRecord, BadRecord]] = field(default_factory=list)

    def times_us(self) -> list[int]:
        """Of the impressions and clicks."""
        return [time_us for time_us in map(_time_us, self.events) if time_us >= 0]

    def take_from(self, limit_us: int) -> list[Event | quick.Impression]:
        """Remove and return the impressions and clicks from this time on."""
        taken = [event for event in self.events if _time_us(event) >= limit_us]
        self.events = [event for event in self.events if _time_us(event) < limit_us]
        return taken


def _time_us(event: Event | quick.Impression) -> int:
    """-1 for the events that have no part in the join."""
    if isinstance(event, quick.Impression):
        return event.ts
    return event["ts"] if event["type"] == "impression" or event["type"] == "click" else -1


class SourceReader:
    def __init__(self, settings: Settings) -> None:
        self._parse = record_parser(settings)
        self._kinds = {topic: kinds[0] if len(kinds) == 1 else None for topic, kinds in settings.kafka.sources.items()}

    def read(self, records: list[ConsumerRecord]) -> Intake:
        """The records are from one topic, which gives the type of those that name none."""
        intake, kind = Intake(), self._kinds[records[0].topic]
        for record in records:
            try:
                value = record.value
                intake.events += _tombstone(record, kind) if value is None else self._parse(value, kind)
            except BadRecord as error:
                intake.rejects.append((record, BadRecord(error.reason, str(error))))  # without its traceback
        return intake


def _tombstone(record: ConsumerRecord, kind: str | None) -> list[Event]:
    """In a topic of ads, a key without a value deletes that ad."""
    if kind != "ad" or not record.key:
        raise BadRecord(IGNORED, "the record has no value")
    return [{"type": "ad", "id": record.key.decode(errors="replace"), "ts": record.timestamp * 1000, "deleted": True}]
