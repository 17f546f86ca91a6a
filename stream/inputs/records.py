"""One Kafka record or JSON line, in any dialect, to events."""

from collections.abc import Callable

from pydantic_core import from_json

from stream.errors import BadRecord
from stream.events.parse import parse_json, parse_object
from stream.events.schema import Event
from stream.inputs.metarank import AdUpdates, is_metarank, parse_metarank
from stream.settings import Settings


def parse_record(value: bytes, kind: str | None = None) -> Event:
    try:
        event = parse_json(value, kind)
        if event["type"] == "impression":
            return event
    except BadRecord as error:
        if error.reason in ("invalid_json", "over_limit"):
            raise
    record = from_json(value)
    return parse_metarank(record) if isinstance(record, dict) and is_metarank(record) else parse_object(record, kind)


def record_parser(settings: Settings) -> Callable[[bytes, str | None], list[Event]]:
    """A function from a record, and the type of one that names none, to its events. It raises `BadRecord`."""
    updates = AdUpdates()

    def parse(value: bytes, kind: str | None = None) -> list[Event]:
        event = parse_record(value, kind)
        return [updates.complete(event) if event["type"] == "ad" else event]

    return parse
