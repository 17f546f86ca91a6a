"""Validated events as they are packed: an impression is a struct, and the rarer kinds are dicts."""

from typing import Any, TypeAlias, cast

from stream.events import quick, schema
from stream.events.parse import parse_object

Valid: TypeAlias = quick.Impression | schema.Click | schema.Ad | schema.Outcome


def validated(record: dict[str, Any], kind: str) -> Valid:
    return valid_impression(record) if kind == "impression" else cast(Valid, parse_object(record, kind))


def valid_impression(record: dict[str, Any]) -> quick.Impression:
    return quick.convert_impression(record) or quick.from_validated(
        cast(schema.Impression, parse_object(record, "impression"))
    )
