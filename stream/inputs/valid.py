"""Validated events as they are packed: an impression is a struct, and the rarer kinds are dicts."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import repeat
from types import GenericAlias
from typing import Any, TypeAlias, cast

import msgspec
from xxhash import xxh3_64_intdigest

from stream.errors import BadRecord
from stream.events import quick, schema
from stream.events.parse import parse_object
from stream.inputs.fields import Columns, given

Valid: TypeAlias = quick.Impression | schema.Click | schema.Ad | schema.Outcome


def validated(record: dict[str, Any], kind: str) -> Valid:
    return valid_impression(record) if kind == "impression" else cast(Valid, parse_object(record, kind))


def valid_impression(record: dict[str, Any]) -> quick.Impression:
    return quick.convert_impression(record) or quick.from_validated(
        cast(schema.Impression, parse_object(record, "impression"))
    )


def valid_requests(columns: Columns, count: int) -> list[quick.Impression]:
    """Impressions without their ads."""
    columns = columns | {"ads": [[]] * count}
    try:
        return _structs(quick.Impression, columns | {"ts": list(map(schema.timestamp_us, columns["ts"]))})
    except (KeyError, ValueError):
        return [valid_impression(given(columns, row)) for row in range(count)]


def valid_candidates(columns: Columns, ranks: Sequence[int]) -> list[quick.Candidate]:
    """An error names an ad by its entry in `ranks`."""
    try:
        return _structs(quick.Candidate, columns)
    except ValueError:
        return [_valid_candidate(given(columns, row), rank) for row, rank in enumerate(ranks)]


def _valid_candidate(ad: dict[str, Any], rank: int) -> quick.Candidate:
    try:
        return valid_impression({"request_id": 0, "ts": 0, "ads": [ad]}).ads[0]
    except BadRecord as error:
        raise BadRecord(error.reason, str(error).replace("ads[0]", f"ads[{rank}]", 1)) from None


def _structs(shape: type[msgspec.Struct], columns: Columns) -> list[Any]:
    """Raises `ValueError` for what `quick` does not accept."""
    return list(map(shape, *msgspec.structs.astuple(msgspec.convert(columns, _by_column(shape)))))


@cache
def _by_column(shape: type[msgspec.Struct]) -> type[msgspec.Struct]:
    """A list for each field of `shape`. One that is left out repeats the field's default."""
    fields: list[Any] = [
        (each.name, GenericAlias(list, each.type), msgspec.NODEFAULT if each.required else repeat(each.default))
        for each in msgspec.structs.fields(shape)
    ]
    return msgspec.defstruct("Columns", fields)


def content_hash(event: Mapping[str, Any]) -> int:
    """62 bits that break a tie in time, so that a replay and `swing send` agree on which edit of an ad is the last."""
    given = {name: value for name, value in event.items() if value is not None}
    return xxh3_64_intdigest(msgspec.json.encode(given, order="deterministic")) >> 2
