"""Validated events as they are packed: an impression is a struct, and the rarer kinds are dicts."""

from collections.abc import Mapping
from typing import Any, TypeAlias, cast

import msgspec
from xxhash import xxh3_64_intdigest

from stream.events import quick, schema
from stream.events.parse import parse_object

Valid: TypeAlias = quick.Impression | schema.Click | schema.Ad | schema.Outcome


def validated(record: dict[str, Any], kind: str) -> Valid:
    return valid_impression(record) if kind == "impression" else cast(Valid, parse_object(record, kind))


def valid_impression(record: dict[str, Any]) -> quick.Impression:
    return quick.convert_impression(record) or quick.from_validated(
        cast(schema.Impression, parse_object(record, "impression"))
    )


def content_hash(event: Mapping[str, Any]) -> int:
    """62 bits that break a tie in time, so that a replay and `swing send` agree on which edit of an ad is the last."""
    given = {name: value for name, value in event.items() if value is not None}
    return xxh3_64_intdigest(msgspec.json.encode(given, order="deterministic")) >> 2
