"""Validated events to blocks."""

import struct
from collections.abc import Iterable, Sequence
from math import nan
from typing import Any

import msgspec
import numpy as np

from features.jit import Array
from stream.events import quick, schema
from stream.events.blocks import ARMS, CLICK, NO_ARM, NO_PRICE, OUTCOME, REQUEST, SLOT, Batch, Impressions
from stream.events.scan import keys, overlapping_words
from stream.events.schema import Click, Event, Outcome
from stream.events.slates import fill

_pack_request = struct.Struct("=q32xfH4xB?x").pack
"""The columns of `REQUEST` that `fill` does not write: `ts_us`, `p_show`, `ads`, `arm` and `is_page`."""
_encode = msgspec.msgpack.Encoder().encode
_encode_extras = msgspec.json.Encoder(order="deterministic", enc_hook=str).encode
_NO_DECISION = quick.Decision()


class Extras(msgspec.Struct, array_like=True):
    """The rarer parts of an impression."""

    context: dict[str, Any] | None
    query_categories: dict[str, float] | None
    model_version: str | None


read_extras = msgspec.json.Decoder(Extras).decode


def pack(events: Iterable[Event | quick.Impression]) -> Batch:
    """Sort events by kind into blocks."""
    kinds: dict[str, list[Any]] = {"impression": [], "click": [], "outcome": [], "ad": []}
    for event in events:
        kinds[event["type"] if isinstance(event, dict) else "impression"].append(event)
    impressions = pack_impressions(kinds["impression"])
    return Batch(impressions, _pack_clicks(kinds["click"]), _pack_outcomes(kinds["outcome"]), kinds["ad"])


def pack_impressions(events: Sequence[schema.Impression | quick.Impression]) -> Impressions:
    structs = [quick.from_validated(event) if isinstance(event, dict) else event for event in events]
    if (block := _try_to_pack(structs)) is None:
        for impression in structs:
            _tidy(impression)
        block = _try_to_pack(structs)
    if block is None:
        raise RuntimeError("a tidy impression did not pack")
    return block


def _try_to_pack(events: Sequence[quick.Impression]) -> Impressions | None:
    requests: list[bytes] = []
    heads: list[object] = []
    candidates: list[bytes] = []
    slots = 0
    for event in events:
        decision, text, extras = event.decision or _NO_DECISION, event.query or event.page or "", b""
        if event.context or event.query_categories or decision.model_version:
            extras = _encode_extras((event.context or None, event.query_categories or None, decision.model_version))
        p_show = nan if decision.p_show is None else decision.p_show
        arm = ARMS.get(decision.arm, NO_ARM) if decision.arm else NO_ARM
        requests.append(_pack_request(event.ts, p_show, len(event.ads), arm, text and not event.query))
        heads += (event.request_id, event.user_id, event.placement or "", text, extras, event.shown, decision.planned)
        candidates.append(_encode(event.ads))
        slots += len(event.ads)

    labels = np.fromiter(heads[0::7] + heads[2::7] + heads[3::7] + heads[4::7] + candidates, object, 5 * len(events))
    rows = np.frombuffer(bytearray().join(requests), REQUEST)
    block = Impressions(rows, *[*labels.reshape(5, -1), np.empty(slots, SLOT)])
    packed_heads = _encode(heads)
    words = overlapping_words([*candidates, packed_heads])
    return block if fill(words, len(words) - 1 - len(packed_heads), rows, block.slots) else None


def _tidy(event: quick.Impression) -> None:
    """Make every id text. A slate's ad that is no candidate, such as a house ad, joins the candidates at the end."""
    event.request_id = str(event.request_id)
    event.user_id = None if event.user_id is None else str(event.user_id)
    for ad in event.ads:
        ad.id = str(ad.id)
        if ad.advertiser_id is not None:
            ad.advertiser_id = str(ad.advertiser_id)
    named: list[Any] = []
    if event.decision and event.decision.planned:
        named = event.decision.planned = [str(ad_id) for ad_id in event.decision.planned]
    if event.shown is not None:
        event.shown = [str(ad_id) for ad_id in event.shown]
    known = [ad.id for ad in event.ads]
    if others := dict.fromkeys(named + (event.shown or [])).keys() - known:
        event.shown = known if event.shown is None else event.shown
        event.ads += [quick.Candidate(ad_id) for ad_id in sorted(others)]


def _pack_clicks(events: Sequence[Click]) -> Array:
    clicks = np.empty(len(events), CLICK)
    if events:
        clicks["ts_us"] = [event["ts"] for event in events]
        clicks["request"] = keys([event["request_id"] for event in events])
        clicks["ad"] = keys([event["ad_id"] for event in events])
        clicks["price_nanos"] = [NO_PRICE if (price := event.get("price")) is None else price for event in events]
        clicks["billable"] = [event.get("billable") is not False for event in events]
    return clicks


def _pack_outcomes(events: Sequence[Outcome]) -> Array:
    outcomes = np.empty(len(events), OUTCOME)
    if events:
        outcomes["ts_us"] = [event["ts"] for event in events]
        outcomes["user"] = keys([event["user_id"] for event in events])
        outcomes["name"] = [(event.get("name") or "outcome").encode() for event in events]
        outcomes["value"] = [1.0 if (value := event.get("value")) is None else value for event in events]
    return outcomes
