"""Records that cannot be used."""

from typing import NamedTuple, Self

from stream.errors import BadRecord

IGNORED = "ignored"
"""The reason for a sound record that means nothing to swing."""
DUPLICATE_ROW = "duplicate_row"
HARMLESS = (IGNORED, DUPLICATE_ROW)
"""These are counted, but not reported one by one."""
_MAX_TEXT = 1000


class Reject(NamedTuple):
    place: str
    """`file:line`, or `file row N`."""
    reason: str
    message: str
    text: str
    """The start of the record."""

    @classmethod
    def of(cls, place: str, error: BadRecord, record: object) -> Self:
        text = record[:_MAX_TEXT].decode(errors="replace") if isinstance(record, bytes) else str(record)[:_MAX_TEXT]
        return cls(place, error.reason, str(error), text.strip())
