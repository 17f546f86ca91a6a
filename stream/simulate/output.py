"""Simulated traffic to a file or to Kafka."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from stream.files import opened
from stream.simulate.records import Ad, Click, Impression, Outcome, Record, encode, encode_lines

if TYPE_CHECKING:
    from stream.settings.kafka import KafkaSettings


def write_log(blocks: Iterable[list[Record]], path: Path) -> None:
    """Write a simulator's blocks as JSON Lines."""
    with opened(path) as file:
        for block in blocks:
            file.write(encode_lines(block))
            file.flush()


def send_log(blocks: Iterable[list[Record]], kafka: "KafkaSettings") -> None:
    """Send a simulator's blocks to the topics for their types."""
    from stream.kafka.send import Sender  # the client takes a while to import

    with Sender(kafka) as sender:
        for block in blocks:
            for record in block:
                kind, key = _route(record)
                sender.send(kind, key.encode(), encode(record))
            if block and isinstance(block[0], Ad):
                sender.flush()  # so that no impression overtakes its ads


def _route(record: Record) -> tuple[str, str]:
    """A record's type and key."""
    match record:
        case Impression():
            return "impression", record.request_id
        case Click():
            return "click", record.request_id
        case Ad():
            return "ad", record.id
        case Outcome():
            return "outcome", record.user_id
    return "impression", "malformed"
