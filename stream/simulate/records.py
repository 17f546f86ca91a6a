"""Events as the simulator writes them."""

from typing import Any, TypeAlias

import msgspec
import numpy as np

from features.jit import Array


class _Record(msgspec.Struct, omit_defaults=True, gc=False):
    pass


class Candidate(_Record):
    id: str
    score: float
    bid: float
    source: str | None = None
    title: str | None = None
    description: str | None = None
    bid_phrase: str | None = None
    advertiser_id: str | None = None


class Ad(_Record, tag="ad"):
    id: str
    title: str
    description: str | None = None
    bid_phrase: str | None = None
    advertiser_id: str | None = None
    landing_page: str | None = None


class Impression(_Record, tag="impression"):
    request_id: str
    ts: str
    ads: list[Candidate]
    shown: list[str]
    query: str | None = None
    page: str | None = None
    user_id: str | None = None
    placement: str | None = None
    context: dict[str, str] | None = None
    decision: dict[str, Any] | None = None


class Click(_Record, tag="click"):
    request_id: str
    ad_id: str
    ts: str
    price: float
    billable: bool = True


class Outcome(_Record, tag="outcome"):
    user_id: str
    ts: str
    name: str
    value: float


Record: TypeAlias = Ad | Impression | Click | Outcome | msgspec.Raw
"""`Raw` is a malformed record."""


class Timed(msgspec.Struct):
    """Records, and the time of each."""

    at_ms: Array
    records: Array

    @classmethod
    def of(cls, at_ms: Array, records: list[Any]) -> "Timed":
        return cls(at_ms, objects(records))

    @classmethod
    def together(cls, parts: list["Timed"]) -> "Timed":
        return cls(np.concatenate([part.at_ms for part in parts]), np.concatenate([part.records for part in parts]))

    def take(self, rows: Array) -> "Timed":
        return Timed(self.at_ms[rows], self.records[rows])


def objects(items: list[Any]) -> Array:
    return np.fromiter(items, object, len(items))


def stamps(at_ms: Array) -> list[str]:
    return np.datetime_as_string(at_ms.astype("datetime64[ms]"), timezone="UTC").tolist()


encode = msgspec.json.Encoder().encode
encode_lines = msgspec.json.Encoder().encode_lines
