"""Their values as the contract has them: units, zones, and lists and objects that a table holds as text."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial
from operator import is_
from types import NoneType
from typing import Any, TypeAlias
from uuid import UUID
from zoneinfo import ZoneInfo

from pydantic_core import from_json

from stream.errors import BadRecord
from stream.inputs.fields import TIMES, Columns
from stream.inputs.spelling import Spelling
from stream.settings.inputs import MappingSettings

_Step: TypeAlias = Callable[[Any], Any]
NUMBERS = ("score", "bid", "price", "value", "position", "rank")
_PER_UNIT = {"units": 1, "cents": 100, "millis": 10**3, "micros": 10**6, "nanos": 10**9}
_IDS = ("request_id", "ad_id", "id", "user_id", "advertiser_id")
_FEW = 16
_ROUNDED_ID = re.compile(r"\d[.,]\d+[eE]\+\d\d")
_WHOLE_FLOAT = re.compile(r"\d{1,15}\.0")
_FLAT_LIST = re.compile(r"\[([^][{}]*)]|{([^][{}:]*)}|([^][{}]*)")
_LISTED_ID = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,;|'"]+)""")


class Values:
    """A function for each field that needs one. None stays None."""

    def __init__(self, mapping: MappingSettings, spelling: Spelling) -> None:
        self._spelling = spelling
        self._per_unit = _PER_UNIT[mapping.price_unit]
        self._plain_floats = ("score", "value", *(("price", "bid") if self._per_unit == 1 else ()))
        zone = UTC if mapping.time_zone == "UTC" else ZoneInfo(mapping.time_zone)
        self._converters: dict[str, _Step] = {
            **dict.fromkeys(_IDS, _id),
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

    def converted(self, columns: Columns, fields: Collection[str], clean: _Step | None = None) -> Columns:
        """Those of `fields` that are there. `clean` comes before the conversion, and says that these are cells."""
        result, converters = {}, self._converters
        if clean:
            converters = converters | dict.fromkeys(_IDS, _id_in_cell)
            if "ads" in fields and "ad_id" not in columns:
                converters |= dict.fromkeys(("ads", "shown"), _ids_in_cell)
        for field in fields:
            if field in columns:
                try:
                    result[field] = self._column(field, columns[field], clean, converters.get(field))
                except BadRecord as error:
                    error.args = (f"{field}: {error}",)
                    raise
        return result

    def _column(self, field: str, cells: Sequence[Any], clean: _Step | None, convert: _Step | None) -> Sequence[Any]:
        """A value that repeats is converted once."""
        distinct = cells
        if len(cells) > _FEW:
            types = set(map(type, cells)) - {NoneType}
            if types == {float} and field in self._plain_floats:
                return cells
            if types in ({str}, {int}, {bool}, {datetime}):  # mixed, 1 and True would pass for each other
                distinct = list(dict.fromkeys(cells))
        values = map(clean, distinct) if clean else distinct
        if convert:
            results = [None if value is None or value == "" else convert(value) for value in values]
        else:
            results = [None if value == "" else value for value in values]
        if len(distinct) == len(cells):
            return results
        if all(map(is_, distinct, results)):
            return cells
        return list(map(dict(zip(distinct, results, strict=True)).__getitem__, cells))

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


def _id_in_cell(value: object) -> object:
    """pandas writes 7 as `7.0` in a column that has blanks."""
    if isinstance(value, str) and value.endswith(".0") and _WHOLE_FLOAT.fullmatch(value):
        return value[:-2]
    return _id(value)


def _ids_in_cell(value: object) -> object:
    """JSON, or bare ids as Python, numpy, PostgreSQL and people list them.

    >>> [_ids_in_cell(text) for text in ("['a' 'b']", "{a,b}", "a|b")]
    [['a', 'b'], ['a', 'b'], ['a', 'b']]
    """
    if not (isinstance(value, str) and (flat := _FLAT_LIST.fullmatch(value))):
        return _parsed(value)
    if flat[1]:
        with suppress(BadRecord):
            return _parsed(value)
    return [_id_in_cell("".join(groups)) for groups in _LISTED_ID.findall("".join(flat.groups("")))]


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
