"""Validated events to blocks."""

import struct
from collections.abc import Iterable, Sequence
from math import isfinite, nan
from typing import Any

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest

from features.jit import Array
from stream.events.blocks import ARMS, CLICK, NO_ARM, NO_PRICE, OUTCOME, REQUEST, SLOT, Batch, Impressions, key
from stream.events.schema import Click, Event, Impression, Outcome

_pack_request = struct.Struct("=qQQQQfHHHB??").pack
_pack_slot = struct.Struct("=QddHH").pack
_encode = msgspec.msgpack.Encoder().encode


class Extras(msgspec.Struct, array_like=True):
    """The rarer parts of an impression."""

    context: list[str]
    """Sorted, as `name=value`."""
    query_categories: dict[str, float] | None
    model_version: str | None


read_extras = msgspec.msgpack.Decoder(Extras).decode


def pack(events: Iterable[Event]) -> Batch:
    """Sort events by kind into blocks. The impressions are taken apart, so they cannot be used again."""
    kinds: dict[str, list[Any]] = {"impression": [], "click": [], "outcome": [], "ad": []}
    for event in events:
        kinds[event["type"]].append(event)
    return Batch(
        pack_impressions(kinds["impression"]),
        _pack_clicks(kinds["click"]),
        _pack_outcomes(kinds["outcome"]),
        kinds["ad"],
    )


def pack_impressions(events: Sequence[Impression]) -> Impressions:
    requests: list[bytes] = []
    slots: list[bytes] = []
    ads: list[bytes] = []
    labels: list[str | bytes] = []
    for event in events:
        decision = event.get("decision") or {}
        planned, shown = _positions(event, decision.get("planned"))
        own_slots, own_ads = _pack_candidates(event["ads"], planned, shown)
        query, page = event.get("query"), event.get("page")
        text, placement, extras = query or page or "", event.get("placement") or "", _pack_extras(event)
        request, user_id, p_show = key(event["request_id"]), event.get("user_id"), decision.get("p_show")
        if p_show is None:
            p_show = float(planned == shown)
        digest = xxh3_64_intdigest(
            _encode(
                (event["request_id"], event["ts"], user_id or "", placement, text, extras, p_show, own_slots, own_ads)
            )
        )
        requests.append(
            _pack_request(
                event["ts"],
                request,
                key(placement),
                key(user_id) if user_id else request,
                digest,
                p_show,
                len(own_ads),
                len(planned),
                len(shown),
                ARMS.get(decision.get("arm") or "", NO_ARM),
                bool(page and not query),
                bool(user_id),
            )
        )
        labels += (event["request_id"], placement, text, extras)
        slots.append(own_slots)
        ads += own_ads
    objects = np.fromiter(labels, object, len(labels))
    return Impressions(
        np.frombuffer(bytearray().join(requests), REQUEST),
        objects[0::4],
        objects[1::4],
        objects[2::4],
        objects[3::4],
        np.frombuffer(bytearray().join(slots), SLOT),
        np.fromiter(ads, object, len(ads)),
    )


def _positions(event: Impression, planned_ids: list[str] | None) -> tuple[dict[str, int], dict[str, int]]:
    """Each ad's position in the planned slate and in the one displayed. A displayed ad always counts as planned."""
    shown_ids = event.get("shown")
    if shown_ids is None:
        shown_ids = [ad["id"] for ad in event["ads"]]
    shown = _numbered(shown_ids)
    return (_numbered(planned_ids + shown_ids) if planned_ids else shown), shown


def _numbered(ids: list[str]) -> dict[str, int]:
    return {ad_id: position for position, ad_id in enumerate(dict.fromkeys(ids), 1)}


def _pack_candidates(
    candidates: list[Any], planned: dict[str, int], shown: dict[str, int]
) -> tuple[bytes, list[bytes]]:
    """A slate's ad that is not among the candidates, such as a house ad, joins them at the end."""
    unplaced = planned.copy()
    slots, ads = [], []
    for ad in candidates:
        ad_id, score, bid = ad["id"], ad.pop("score", None), ad.pop("bid", None)
        position = unplaced.pop(ad_id, 0)
        slots.append(
            _pack_slot(
                xxh3_64_intdigest(ad_id.encode()),
                score if score is not None and isfinite(score) else nan,
                bid if bid is not None and isfinite(bid) else nan,
                position,
                position and shown.get(ad_id, 0),
            )
        )
        if len(ad) > 1 and not all(ad.values()):
            ad = {name: value for name, value in ad.items() if value}
        ads.append(_encode(ad))
    if unplaced:
        more_slots, more_ads = _pack_candidates([{"id": ad_id} for ad_id in unplaced], unplaced, shown)
        return b"".join(slots) + more_slots, ads + more_ads
    return b"".join(slots), ads


def _pack_extras(event: Impression) -> bytes:
    context, categories, decision = event.get("context"), event.get("query_categories"), event.get("decision")
    if not (context or categories or decision):
        return b""
    entries = sorted([f"{name}={value}" for name, value in context.items() if value is not None]) if context else []
    return _encode((entries, categories or None, decision.get("model_version") if decision else None))


def _pack_clicks(events: Sequence[Click]) -> Array:
    rows = [
        (
            event["ts"],
            key(event["request_id"]),
            key(event["ad_id"]),
            NO_PRICE if (price := event.get("price")) is None else price,
            event.get("billable") is not False,
        )
        for event in events
    ]
    return np.array(rows, CLICK)


def _pack_outcomes(events: Sequence[Outcome]) -> Array:
    rows = [
        (
            event["ts"],
            key(event["user_id"]),
            (event.get("name") or "outcome").encode(),
            1.0 if (value := event.get("value")) is None else value,
        )
        for event in events
    ]
    return np.array(rows, OUTCOME)
