"""One record in; one validated event out, or a `BadRecord` that says why not."""

from collections.abc import Callable
from functools import cache
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import SchemaValidator, from_json

from stream.errors import BadRecord
from stream.events.schema import MAX_RECORD_BYTES, Ad, Click, Event, Impression, Outcome

KINDS: dict[str, type] = {"impression": Impression, "click": Click, "ad": Ad, "outcome": Outcome}
_TELLING_FIELDS = {"ads": "impression", "ad_id": "click", "id": "ad", "name": "outcome"}
_REASONS = {
    "json_invalid": "invalid_json",
    "missing": "missing_field",
    "too_long": "over_limit",
    "string_too_long": "over_limit",
    "union_tag_invalid": "unknown_type",
}


def parse_json(record: bytes | str, kind: str | None = None) -> Event:
    """Validate one JSON record. `kind` is the type of a record that names none; without it the fields tell."""
    if len(record) > MAX_RECORD_BYTES:
        raise BadRecord("over_limit", f"the record is larger than {MAX_RECORD_BYTES} bytes")
    try:
        event = _validator(kind).validate_json(record)
    except ValidationError as error:
        if error.errors()[0]["type"] == "json_invalid":
            raise _bad_record(error) from None
        return parse_object(from_json(record), kind)
    if kind:
        event["type"] = kind
    return event


def parse_object(record: object, kind: str | None = None) -> Event:
    """Validate one record that is already Python data. The result shares no list or ad with `record`."""
    if not isinstance(record, dict):
        raise BadRecord("invalid_field", f"a record should be an object, not {type(record).__name__}")
    kind = record.get("type") or kind or next((_TELLING_FIELDS[key] for key in _TELLING_FIELDS if key in record), None)
    if not isinstance(kind, str) or kind not in KINDS:
        raise BadRecord("unknown_type", f"type should be one of {', '.join(KINDS)}, not {_brief(kind)}")
    try:
        event = _validator(kind).validate_python(record)
    except ValidationError as error:
        raise _bad_record(error) from None
    event["type"] = kind
    return event


@cache
def _validator(kind: str | None) -> SchemaValidator:
    adapter: Callable[[Any], Any] = TypeAdapter
    return adapter(KINDS[kind] if kind else Annotated[Event, Field(discriminator="type")]).validator


def _bad_record(error: ValidationError) -> BadRecord:
    first = error.errors(include_url=False)[0]
    reason = _REASONS.get(first["type"], "invalid_field")
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part[:80]}" for part in first["loc"]).lstrip(".")
    message = first["msg"].removeprefix("Value error, ")
    if reason == "invalid_field":
        message += f", not {_brief(first['input'])}"
    return BadRecord(reason, f"{place}: {message}" if place else message)


def _brief(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."
