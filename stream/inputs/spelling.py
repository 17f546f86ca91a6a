"""Numbers, times and yes or no, as people and spreadsheets write them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, datetime, time, tzinfo
from decimal import Decimal
from math import inf
from typing import Self

from stream.errors import BadRecord

_NOTHING = {"", "-", "na", "n/a", "#n/a", "nan", "none", "null"}
_FLAGS = dict.fromkeys(("true", "t", "yes", "y"), True) | dict.fromkeys(("false", "f", "no", "n"), False)
_ORNAMENT = re.compile(r"^[$€£¥₹]\s*|\s*[$€£¥₹]$|(?<=\d)[ '’\xa0\u202f](?=\d{3}(?!\d))")
_WITH_MARK = {
    mark: re.compile(rf"[+-]?(\d*|[1-9]\d{{0,2}}([{group}]\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?")
    for mark, group in (".,", ",.")
}
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?)([/.-])(\d\d?)\2(\d{4}|\d\d)(?!\d)")
_EPOCH = re.compile(r"\d+([.,]\d+)?")
_COMPACT_DATES = (8, 14)  # the lengths of 20261201 and 20261201100000
_LONGEST = 64


class Ambiguous(BadRecord):
    """A value that can be read in two ways. The message names the setting that decides."""

    def __init__(self, message: str) -> None:
        super().__init__("invalid_field", message)


@dataclass(frozen=True, slots=True)
class Spelling:
    """The habits of one file. None is not known yet."""

    decimal: str | None = None
    day_first: bool | None = None
    dots_may_group: bool = False
    """Whether `1.234` is in doubt as well as `1,234`, as it is among semicolons."""

    def seeing(self, numbers: Iterable[object] = (), times: Iterable[object] = ()) -> Self:
        """Settle what is not known yet from values that can be read in one way only."""
        decimal, day_first = self.decimal, self.day_first
        if decimal is None:
            readings = map(_readings, {each for each in numbers if isinstance(each, str) and not each.isdecimal()})
            marks = {mark for reading in readings if len(reading) == 1 for mark in reading}
            decimal = marks.pop() if len(marks) == 1 else None
        if day_first is None:
            texts = {each for each in times if isinstance(each, str)}
            dates = (_YEAR_LAST.search(text) for text in texts if not text[:4].isdecimal())
            orders = {_day_is_first(found) for found in dates if found} - {None}
            day_first = orders.pop() if len(orders) == 1 else None
        return replace(self, decimal=decimal, day_first=day_first)

    def number(self, value: object) -> float | None:
        """
        >>> Spelling().number("1.234,5"), Spelling().number("$0.42"), Spelling(",").number("1,234")
        (1234.5, 0.42, 1.234)
        """
        if isinstance(value, float):
            return value
        if isinstance(value, str):
            if self.decimal == "." and value.replace(".", "", 1).isdecimal():
                return float(value)
            return self._number_in(value)
        if isinstance(value, (int, Decimal)) and -1e300 < value < 1e300:
            return float(value)
        raise _refusal("a number", value)

    def flag(self, value: object) -> bool | None:
        """Yes or no. A count above zero is yes."""
        if isinstance(value, str) and (word := value.strip().lower()) in _FLAGS:
            return _FLAGS[word]
        try:
            count = self.number(value)
        except BadRecord:
            raise _refusal("true or false, yes or no, or 1 or 0", value) from None
        return None if count is None else count > 0

    def time(self, value: object, zone: tzinfo) -> object:
        """A time with its zone, or an epoch time as it came. `zone` is that of a time that names none."""
        if isinstance(value, str):
            value = self._time_in(value.strip())
        if isinstance(value, datetime):
            return value if value.tzinfo else datetime.combine(value, value.time(), zone)
        if isinstance(value, date):
            return datetime.combine(value, time(), zone)
        return str(value) if isinstance(value, Decimal) else value

    def _number_in(self, text: str) -> float | None:
        if text.isdecimal() and len(text) <= _LONGEST:
            return float(text)
        if text.strip().lower() in _NOTHING:
            return None
        if text.lower().lstrip("+-") in ("inf", "infinity"):
            return -inf if text.startswith("-") else inf
        readings = _readings(text)
        if not readings:
            raise _refusal("a number", text)
        if len(set(readings.values())) == 1:
            return readings.popitem()[1]
        mark = self.decimal or ("." if "." in text and not self.dots_may_group else None)
        if not mark:
            raise Ambiguous(f"{text!r} is {readings['.']:g} or {readings[',']:g}: set input.decimal to '.' or ','")
        return readings[mark]

    def _time_in(self, text: str) -> object:
        if text.lower() in _NOTHING:
            return None
        if ":" not in text and _EPOCH.fullmatch(text) and not (text.isdigit() and len(text) in _COMPACT_DATES):
            return text.replace(",", ".")
        try:
            return datetime.fromisoformat(text.removesuffix(" UTC") + "Z" if text.endswith(" UTC") else text)
        except ValueError:
            return self._spelled_time(text)

    def _spelled_time(self, text: str) -> datetime:
        from dateutil.parser import parse

        day_first = False
        if found := _YEAR_LAST.search(text):
            known = [order for order in (self.day_first, _day_is_first(found)) if order is not None]
            if not known and int(found[1]) != int(found[3]):
                raise Ambiguous(f"{text!r} has two readings: set mapping.date_order to day-first or month-first")
            day_first = bool(known and known[0])
        plain = re.sub(r"(UTC|GMT)(?=[+-])", "", text)  # dateutil would turn the sign of GMT+1 round
        plain = re.sub(r"(?<=/\d{4}):", " ", plain)  # a web server's 01/Dec/2026:10:00:00
        try:
            if len(text) <= _LONGEST:
                # A part of the date that the text lacks would come from the default, so two defaults expose it.
                first, second = (
                    parse(plain, default=datetime(year, month, month), dayfirst=day_first, tzinfos=_offset)
                    for year, month in ((2000, 1), (2004, 3))
                )
                if first == second:
                    return first
        except (ValueError, ArithmeticError):
            pass
        raise _refusal("a date and time, with UTC or an offset if it names a zone, or an epoch time", text)


def _readings(text: str) -> dict[str, float]:
    """The value of `text` under each decimal mark that it allows."""
    bare = _ORNAMENT.sub("", text.strip()).replace("−", "-") if len(text) <= _LONGEST else ""
    return {
        mark: float(bare.replace("," if mark == "." else ".", "").replace(",", "."))
        for mark, pattern in _WITH_MARK.items()
        if pattern.fullmatch(bare) and re.match(r"[+-]?[.,]?\d", bare)
    }


def _day_is_first(found: re.Match[str]) -> bool | None:
    if int(found[3]) > 12:
        return False
    return True if int(found[1]) > 12 or found[2] == "." else None


def _offset(name: str | None, seconds: int | None) -> int | None:
    if name and seconds is None:
        raise ValueError("a zone's abbreviation can stand for several zones")
    return seconds


def _refusal(expected: str, value: object) -> BadRecord:
    return BadRecord("invalid_field", f"should be {expected}, not {value!r:.60}")
