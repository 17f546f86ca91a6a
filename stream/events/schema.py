"""What a valid event is. These types are the source of the published JSON Schemas."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any, Literal, NotRequired, TypeAlias

from pydantic import AfterValidator, Field, GetPydanticSchema, PlainValidator, WithJsonSchema
from pydantic_core import core_schema
from typing_extensions import TypedDict

MAX_RECORD_BYTES = 4 << 20
MAX_ADS = 1_000
MAX_ID_LENGTH = 512
MAX_TEXT_LENGTH = 20_000
MAX_PAGE_LENGTH = 500_000
MAX_ENTRIES = 100
MAX_PRICE = 1e9

NANOS = 10**9
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EPOCH_WITHOUT_ZONE = _EPOCH.replace(tzinfo=None)
_from_iso = datetime.fromisoformat
_MICROSECOND = timedelta(microseconds=1)
_LAST_US = (datetime(2200, 1, 1, tzinfo=UTC) - _EPOCH) // _MICROSECOND


def datetime_of(ts_us: int) -> datetime:
    return _EPOCH + timedelta(microseconds=ts_us)


def timestamp_us(value: object) -> int:
    """Microseconds since the epoch, from ISO 8601 or from epoch seconds, ms, µs or ns (told apart by size).

    >>> timestamp_us("2026-12-01T10:00:00.120Z") == timestamp_us(1796119200120) == timestamp_us(1796119200.12)
    True
    """
    if isinstance(value, str):
        try:
            value = _from_iso(value.strip()) if ":" in value else _read_number_or_date(value.strip())
        except ValueError:
            value = None
    if isinstance(value, datetime):
        micros = (value - (_EPOCH if value.tzinfo else _EPOCH_WITHOUT_ZONE)) // _MICROSECOND
    elif isinstance(value, (int, float)) and not isinstance(value, bool) and 0 <= value < 1e20:
        micros = round(value * 10**6 if value < 1e11 else value * 1000 if value < 1e14 else value)
        micros = micros // 1000 if value >= 1e17 else micros
    else:
        raise ValueError("should be ISO 8601, or epoch seconds, ms, µs or ns")
    if not 0 <= micros < _LAST_US:
        raise ValueError("should be between the years 1970 and 2200")
    return micros


def _read_number_or_date(text: str) -> datetime | int | float:
    if text.isdigit() and len(text) != 8:  # eight digits are an ISO date
        return int(text)
    return float(text) if "." in text and text.replace(".", "", 1).isdigit() else _from_iso(text)


def _nanos(amount: float) -> int:
    return round(Decimal(repr(amount)) * NANOS)


def _id_schema(*_: object) -> core_schema.CoreSchema:
    # A float is refused: as 1.2e18 it has already lost digits.
    text = core_schema.str_schema(strict=True, min_length=1, max_length=MAX_ID_LENGTH)
    digits = core_schema.str_schema(coerce_numbers_to_str=True, max_length=MAX_ID_LENGTH)
    return core_schema.union_schema(
        [text, core_schema.chain_schema([core_schema.int_schema(strict=True), digits])],
        mode="left_to_right",
        custom_error_type="id",
        custom_error_message=f"should be an integer or a string of 1 to {MAX_ID_LENGTH} characters",
    )


Id: TypeAlias = Annotated[str, GetPydanticSchema(_id_schema)]
Name: TypeAlias = Annotated[str, Field(max_length=MAX_ID_LENGTH, coerce_numbers_to_str=True)]
Text: TypeAlias = Annotated[str, Field(max_length=MAX_TEXT_LENGTH, coerce_numbers_to_str=True)]
Page: TypeAlias = Annotated[str, Field(max_length=MAX_PAGE_LENGTH)]
Ids: TypeAlias = Annotated[list[Id], Field(max_length=MAX_ADS)]
Share: TypeAlias = Annotated[float, Field(ge=0, le=1)]
Categories: TypeAlias = Annotated[dict[Text, Share], Field(max_length=MAX_ENTRIES)]
TimestampUs: TypeAlias = Annotated[int, PlainValidator(timestamp_us), WithJsonSchema({"type": ["string", "number"]})]
PriceNanos: TypeAlias = Annotated[float, Field(ge=0, le=MAX_PRICE), AfterValidator(_nanos)]


class AdFields(TypedDict):
    """What describes an ad, in the catalogue or inline."""

    id: Id
    title: NotRequired[Text | None]
    description: NotRequired[Text | None]
    bid_phrase: NotRequired[Text | None]
    categories: NotRequired[Categories | None]
    advertiser_id: NotRequired[Name | None]


class Candidate(AdFields):
    """One of an impression's ranked ads. Fields that it leaves out come from the catalogue."""

    score: NotRequired[float | None]
    bid: NotRequired[float | None]
    source: NotRequired[Name | None]


class Decision(TypedDict, total=False):
    """The gate's answer, as the ad server logged it. `p_show` is the chance that `planned` was shown whole."""

    arm: Name | None
    swing: bool | None
    reason: Name | None
    p_click: Share | None
    p_show: Share | None
    model_version: Name | None
    planned: Ids | None


class Impression(TypedDict):
    """A request for ads, its candidates, and which of them were shown."""

    type: NotRequired[Literal["impression"]]
    request_id: Id
    ts: TimestampUs
    ads: Annotated[list[Candidate], Field(max_length=MAX_ADS)]
    shown: NotRequired[Ids | None]
    query: NotRequired[Text | None]
    page: NotRequired[Page | None]
    user_id: NotRequired[Name | None]
    placement: NotRequired[Name | None]
    context: NotRequired[Annotated[dict[str, Any], Field(max_length=MAX_ENTRIES)] | None]
    query_categories: NotRequired[Categories | None]
    decision: NotRequired[Decision | None]


class Click(TypedDict):
    """A click on an ad."""

    type: NotRequired[Literal["click"]]
    request_id: Id
    ad_id: Id
    ts: TimestampUs
    price: NotRequired[PriceNanos | None]
    billable: NotRequired[bool | None]


class Ad(AdFields):
    """A catalogue entry. It holds from `ts`, or from the start."""

    type: NotRequired[Literal["ad"]]
    ts: NotRequired[TimestampUs | None]
    landing_page: NotRequired[Page | None]
    deleted: NotRequired[bool | None]


class Outcome(TypedDict):
    """Something that the business hopes to gain by annoying people less."""

    type: NotRequired[Literal["outcome"]]
    user_id: Id
    ts: TimestampUs
    name: NotRequired[Name | None]
    value: NotRequired[Annotated[float, Field(ge=-1e15, le=1e15)] | None]


Event: TypeAlias = Impression | Click | Ad | Outcome
"""A validated event always has `type`. Its `ts` is in microseconds and its `price` in billionths."""
