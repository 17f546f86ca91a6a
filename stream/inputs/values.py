"""Their values as the contract has them: units, zones, and lists and objects that a table holds as text."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC
from decimal import Decimal
from functools import partial
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from pydantic_core import from_json

from stream.errors import BadRecord
from stream.inputs.spelling import Spelling
from stream.settings.inputs import MappingSettings

NUMBERS = ("score", "bid", "price", "value", "position", "rank")
TIMES = ("ts", "click_ts")
_PER_UNIT = {"units": 1, "cents": 100, "millis": 10**3, "micros": 10**6, "nanos": 10**9}
_ROUNDED_ID = re.compile(r"\d[.,]\d+[eE]\+\d\d")


class Values:
    """A function for each field that needs one. None stays None."""

    def __init__(self, mapping: MappingSettings, spelling: Spelling) -> None:
        self._spelling = spelling
        self._per_unit = _PER_UNIT[mapping.price_unit]
        zone = UTC if mapping.time_zone == "UTC" else ZoneInfo(mapping.time_zone)
        self._converters: dict[str, Callable[[Any], Any]] = {
            **dict.fromkeys(("request_id", "ad_id", "id", "user_id", "advertiser_id"), _id),
            **dict.fromkeys(TIMES, partial(spelling.time, zone=zone)),
            **dict.fromkeys(("score", "value"), spelling.number),
            **dict.fromkeys(("position", "rank"), self._place),
            **dict.fromkeys(("price", "bid"), self._money),
            **dict.fromkeys(("clicked", "billable", "deleted"), spelling.flag),
            **dict.fromkeys(("categories", "query_categories"), _categories),
            "ads": _parsed,
            "shown": self._shown,
            "context": _context,
            "decision": _decision,
        }

    def convert(self, field: str, value: Any) -> Any:
        return self.converted({field: value}, (field,))[field]

    def converted(self, record: dict[str, Any], fields: Iterable[str]) -> dict[str, Any]:
        """Those of `fields` that the record has."""
        result, converters = {}, self._converters
        for field in fields:
            if field in record:
                value = record[field]
                try:
                    blank = value is None or value == ""
                    result[field] = None if blank else converters[field](value) if field in converters else value
                except BadRecord as error:
                    error.args = (f"{field}: {error}",)
                    raise
        return result

    def converted_column(self, field: str, cells: list[Any]) -> list[Any]:
        """The quick way for cells without blank text, of which all can be converted."""
        convert = self._converters.get(field)
        return [None if cell is None else convert(cell) for cell in cells] if convert else cells

    def _money(self, value: object) -> float | None:
        if isinstance(value, bool):
            raise BadRecord("invalid_field", f"should be a number, not {value}")
        amount = self._spelling.number(value)
        return None if amount is None else amount / self._per_unit

    def _place(self, value: object) -> float | None:
        place = self._spelling.number(value)
        return place if place == place else None

    def _shown(self, value: object) -> object:
        value = _parsed(value)
        return value if isinstance(value, list) else self._spelling.flag(value)


def _id(value: object) -> object:
    if isinstance(value, str):
        if "+" in value and _ROUNDED_ID.fullmatch(value):
            raise BadRecord("invalid_field", f"a spreadsheet has rounded the id to {value}: export it as text")
        return value
    if isinstance(value, bytes):
        return value.decode() if value.isascii() else value.hex()
    return str(value) if isinstance(value, UUID | Decimal) else value


def _parsed(value: object) -> object:
    if not (isinstance(value, str) and value.startswith(("[", "{"))):
        return value
    try:
        return from_json(value)
    except ValueError as error:
        raise BadRecord("invalid_json", f"not valid JSON: {error}") from None


def _categories(value: object) -> object:
    """Categories without confidences are certain."""
    value = _parsed(value)
    if isinstance(value, str):
        return {value: 1.0}
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return dict.fromkeys(value, 1.0)
    return _without_nulls(value)


def _context(value: object) -> object:
    value = _without_nulls(_parsed(value))
    return {name: str(entry) for name, entry in value.items()} if isinstance(value, dict) else value


def _decision(value: object) -> object:
    value = _without_nulls(_parsed(value))
    return value | {"planned": _parsed(value["planned"])} if isinstance(value, dict) and "planned" in value else value


def _without_nulls(value: object) -> object:
    """A Parquet struct has every key that any row has."""
    return {name: entry for name, entry in value.items() if entry is not None} if isinstance(value, dict) else value
