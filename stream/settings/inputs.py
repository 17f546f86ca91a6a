"""Settings that say how to read a company's own logs."""

from pathlib import Path
from typing import Any, Literal
from zoneinfo import ZoneInfo, available_timezones

from pydantic import Field, SecretStr, field_validator

from stream.errors import did_you_mean
from stream.settings.base import Names, Section


class InputSettings(Section):
    encoding: str = Field("utf-8", description="The encoding of text files, such as `cp1252` or `utf-16`.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark, where `1,234` leaves it open.")
    workers: int | None = Field(
        None, ge=1, le=64, description="The cores that a large log is read and replayed on. Unset: all, up to 4."
    )
    memory_mb: float = Field(128, gt=0, description="Events beyond about this size are sorted on disk.")
    temp_dir: Path | None = Field(None, description="Where they are sorted. Unset: the system's temporary folder.")
    schema_registry: str | None = Field(
        None, pattern="^https?://", description="The URL of the schema registry for Avro records on Kafka."
    )
    schema_registry_auth: SecretStr | None = Field(None, description="`user:password` for the schema registry.")

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "a".encode(name)
        except LookupError:
            raise ValueError("should be an encoding such as utf-8, utf-16, cp1252 or latin-1") from None
        return name


def _their(what: str) -> Any:
    return Field(None, description=f"Your name for {what}.")


class FieldNames(Section):
    """Each of our fields by its names or dotted paths in their log. An empty list says that the log lacks it."""

    type: Names | None = _their("the field that tells the kinds of event apart")
    request_id: Names | None = _their("the id that ties a click to its request")
    ts: Names | None = _their("the time of an event")
    query: Names | None = _their("the query")
    page: Names | None = _their("the text of the page, in content match")
    user_id: Names | None = _their("the user's id")
    placement: Names | None = _their("the place on the site")
    context: Names | None = _their("each field to use as context, such as the device")
    query_categories: Names | None = _their("the query's categories")
    decision: Names | None = _their("the gate's logged answer")
    ads: Names | None = _their("the list of candidates, where one record holds them all")
    shown: Names | None = _their("the list of shown ids, or one ad's yes or no")
    ad_id: Names | None = _their("the ad's id")
    title: Names | None = _their("the ad's title")
    description: Names | None = _their("the ad's description")
    bid_phrase: Names | None = _their("the phrase that was bid on")
    categories: Names | None = _their("the ad's categories")
    advertiser_id: Names | None = _their("the advertiser's id")
    source: Names | None = _their("the system that proposed the ad")
    landing_page: Names | None = _their("the text of the landing page")
    deleted: Names | None = _their("the mark on an ad that left the catalogue")
    score: Names | None = _their("the ranker's score")
    bid: Names | None = _their("the bid")
    rank: Names | None = _their("the ad's place among the candidates")
    position: Names | None = _their("the ad's place as displayed")
    clicked: Names | None = _their("the yes or no, or count, of clicks on an ad's row")
    click_ts: Names | None = _their("the time of a click, where it is not `ts`")
    price: Names | None = _their("what a click cost")
    billable: Names | None = _their("whether a click is charged")
    name: Names | None = _their("an outcome's name")
    value: Names | None = _their("an outcome's value")


class MappingSettings(FieldNames):
    impression_type: Names = Field(("impression",), description="The values of `type` that mean an impression.")
    click_type: Names = Field(("click",), description="The values of `type` that mean a click.")
    ad_type: Names = Field(("ad",), description="The values of `type` that mean a catalogue entry.")
    outcome_type: Names = Field(("outcome",), description="The values of `type` that mean an outcome.")
    first_position: int | None = Field(
        None, ge=0, le=1, description="The `position` of the top ad, 0 or 1. Anything lower was not shown."
    )
    price_unit: Literal["units", "cents", "millis", "micros", "nanos"] = Field(
        "units", description="The unit of prices and bids."
    )
    time_zone: str = Field("UTC", description="The zone of times that name none, such as `Europe/Berlin`.")
    date_order: Literal["day-first", "month-first"] | None = Field(
        None, description="How to read a date such as `01/02/2026`."
    )

    @field_validator("price_unit", "date_order", mode="before")
    @classmethod
    def _any_case(cls, word: object) -> object:
        return word.lower() if isinstance(word, str) else word

    @field_validator("time_zone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"should be a zone's IANA name.{did_you_mean(name, available_timezones())}") from None
        return name
