"""Impressions as structs, which is how they are packed.

An impression that is spelled in the usual way decodes straight into one, four times faster than pydantic validates
it. These types accept less than `schema` does and never more. Whatever they refuse goes to `parse`, which has the
last word and explains.
"""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypeAlias

import msgspec
from msgspec import Meta, Struct

from stream.events import schema
from stream.events.schema import MAX_ADS, MAX_ENTRIES, MAX_ID_LENGTH, MAX_RECORD_BYTES, timestamp_us

_Integer: TypeAlias = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
_Id: TypeAlias = Annotated[str, Meta(min_length=1, max_length=MAX_ID_LENGTH)] | _Integer
_Ids: TypeAlias = Annotated[list[_Id], Meta(max_length=MAX_ADS)]
_Name: TypeAlias = Annotated[str, Meta(max_length=MAX_ID_LENGTH)]
_Text: TypeAlias = Annotated[str, Meta(max_length=schema.MAX_TEXT_LENGTH)]
_Share: TypeAlias = Annotated[float, Meta(ge=0, le=1)]
_Categories: TypeAlias = Annotated[dict[_Text, _Share], Meta(max_length=MAX_ENTRIES)]


class Candidate(Struct, gc=False, omit_defaults=True):
    """It encodes only the fields that it has, in this order."""

    id: _Id
    score: float | None = None
    bid: float | None = None
    title: _Text | None = None
    description: _Text | None = None
    bid_phrase: _Text | None = None
    categories: _Categories | None = None
    advertiser_id: _Name | _Integer | None = None
    source: _Name | None = None


class Decision(Struct, gc=False):
    arm: _Name | None = None
    swing: bool | None = None
    reason: _Name | None = None
    p_click: _Share | None = None
    p_show: _Share | None = None
    model_version: _Name | None = None
    planned: _Ids | None = None


class Impression(Struct, gc=False):
    request_id: _Id
    ts: Any
    """In microseconds, once it has been read."""
    ads: Annotated[list[Candidate], Meta(max_length=MAX_ADS)]
    type: Literal["impression"] | msgspec.UnsetType = msgspec.UNSET
    shown: _Ids | None = None
    query: _Text | None = None
    page: Annotated[str, Meta(max_length=schema.MAX_PAGE_LENGTH)] | None = None
    user_id: _Name | _Integer | None = None
    placement: _Name | None = None
    context: Annotated[dict[str, str | int | float | bool | None], Meta(max_length=MAX_ENTRIES)] | None = None
    query_categories: _Categories | None = None
    decision: Decision | None = None


class _Outline(Impression, gc=False):
    ads: msgspec.Raw  # type: ignore[assignment]


_decode = msgspec.json.Decoder(Impression).decode
_decode_outline = msgspec.json.Decoder(_Outline).decode
_REFUSALS = (ValueError, msgspec.MsgspecError, RecursionError)


def read_impression(record: bytes, kind: str | None = None) -> Impression | None:
    """From JSON. `kind` is the type of a record that names none."""
    if len(record) > MAX_RECORD_BYTES:
        return None
    try:
        impression = _decode(record)
        impression.ts = timestamp_us(impression.ts)
    except _REFUSALS:
        return None
    return impression if impression.type is not msgspec.UNSET or kind in (None, "impression") else None


def read_outlines(records: Sequence[bytes], kind: str | None) -> tuple[list[Impression], list[int]]:
    """The records that are impressions, and their indices. Their `ads` stay JSON, valid but not yet looked into."""
    outlines: list[Impression] = []
    rows, may_lack_type = [], kind in (None, "impression")
    for row, record in enumerate(records):
        if not 0 < len(record) <= MAX_RECORD_BYTES:
            continue
        try:
            outline = _decode_outline(record if record.isascii() else record.decode())
            outline.ts = timestamp_us(outline.ts)
        except _REFUSALS:
            continue
        if may_lack_type or outline.type is not msgspec.UNSET:
            outlines.append(outline)
            rows.append(row)
    return outlines, rows


def convert_impression(record: object) -> Impression | None:
    """From Python data, which it leaves as it is."""
    try:
        impression = msgspec.convert(record, Impression)
        impression.ts = timestamp_us(impression.ts)
    except _REFUSALS:
        return None
    return impression


def from_validated(event: schema.Impression) -> Impression:
    fields: dict[str, Any] = {**event, "ads": [Candidate(**ad) for ad in event["ads"]]}
    if (decision := event.get("decision")) is not None:
        fields["decision"] = Decision(**decision)  # type: ignore[arg-type]
    return Impression(**fields)
