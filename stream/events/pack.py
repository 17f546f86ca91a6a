"""Validated events to blocks."""

import struct
from collections.abc import Iterable, Sequence
from itertools import pairwise
from math import nan
from typing import Any

import msgspec
import numpy as np

from features.jit import Array
from stream.events import quick, schema
from stream.events.blocks import ARMS, CLICK, NO_ARM, NO_PRICE, OUTCOME, REQUEST, SLOT, Batch, Impressions
from stream.events.scan import ERASED, keys, overlapping_words
from stream.events.schema import Click, Event, Outcome
from stream.events.slates import SMALLEST_CANDIDATE, STRAY_AD, USUAL, fill

AT_ONCE = 256
"""So few records that their objects are still in the processor's cache when they are packed."""
_pack_request = struct.Struct("=q32xf6xB?x").pack
"""The columns of `REQUEST` that `fill` does not write: `ts_us`, `p_show`, `arm` and `is_page`."""
_encode = msgspec.json.Encoder().encode
_encode_extras = msgspec.json.Encoder(order="deterministic", enc_hook=str).encode
_NO_DECISION = quick.Decision()
_KINDS: dict[type, object] = {quick.Impression: "impression", Impressions: Impressions}


class Extras(msgspec.Struct, array_like=True):
    """The rarer parts of an impression."""

    context: dict[str, Any] | None
    query_categories: dict[str, float] | None
    model_version: str | None


read_extras = msgspec.json.Decoder(Extras).decode


def pack(events: Iterable[Event | quick.Impression | Impressions]) -> Batch:
    """Sort events by kind into blocks. Some impressions may be in blocks already."""
    kinds: dict[object, list[Any]] = {Impressions: [], "impression": [], "click": [], "outcome": [], "ad": []}
    for event in events:
        kinds[event["type"] if isinstance(event, dict) else _KINDS[type(event)]].append(event)
    if kinds["impression"] or not kinds[Impressions]:
        kinds[Impressions].append(pack_impressions(kinds["impression"]))
    impressions = Impressions.concatenate(kinds[Impressions])
    return Batch(impressions, _pack_clicks(kinds["click"]), _pack_outcomes(kinds["outcome"]), kinds["ad"])


def pack_impressions(events: Sequence[schema.Impression | quick.Impression]) -> Impressions:
    structs = [quick.from_validated(event) if isinstance(event, dict) else event for event in events]
    block, findings, worst = _packed(structs)
    if worst != STRAY_AD:
        return block
    for row in np.flatnonzero(findings == STRAY_AD).tolist():
        _add_stray_ads(structs[row])
    return _packed(structs)[0]


def pack_usual(records: Sequence[bytes], kind: str | None = None) -> tuple[Impressions, Array]:
    """The JSON records that are impressions spelled in the usual way, and their indices. None is refused here."""
    blocks, indices = [], []
    for start in range(0, len(records) or 1, AT_ONCE):
        events, rows = quick.read_outlines(records[start : start + AT_ONCE], kind)
        block, findings, worst = _packed(events)
        usual = np.flatnonzero(findings == USUAL)
        blocks.append(block if worst == USUAL else block.take(usual))
        indices.append(np.array(rows, np.int64)[usual] + start)
    return Impressions.concatenate(blocks), np.concatenate(indices)


def _packed(events: Sequence[quick.Impression]) -> tuple[Impressions, Array, int]:
    """The block, with what `fill` found."""
    requests: list[bytes] = []
    heads: list[object] = []
    candidates: list[bytes] = []
    for event in events:
        decision, text, extras = event.decision or _NO_DECISION, event.query or event.page or "", b""
        if event.context or event.query_categories or decision.model_version:
            extras = _encode_extras((event.context or None, event.query_categories or None, decision.model_version))
        p_show = nan if decision.p_show is None else decision.p_show
        arm = ARMS.get(decision.arm, NO_ARM) if decision.arm else NO_ARM
        requests.append(_pack_request(event.ts, p_show, arm, text and not event.query))
        heads += (event.request_id, event.user_id, event.placement or "", text, extras, event.shown, decision.planned)
        candidates.append(_encode(event.ads))

    parts, rows = [_encode(heads), *candidates], np.frombuffer(bytearray().join(requests), REQUEST)
    (words, data), sizes = overlapping_words(parts), np.fromiter(map(len, parts), np.int64, len(parts))
    slots, findings = np.empty(len(words) // SMALLEST_CANDIDATE, SLOT), np.empty(len(events), np.int64)
    count, worst = fill(words, sizes, rows, slots, findings)
    slots.resize(count, refcheck=False)
    if ERASED in data:
        spelled = bytes(data)
        candidates = [spelled[start:stop].translate(None, ERASED) for start, stop in pairwise(sizes.cumsum().tolist())]
    columns = [*map(str, heads[0::7]), *heads[2::7], *heads[3::7], *heads[4::7], *candidates]
    ids, placements, texts, all_extras, packed_ads = np.fromiter(columns, object, len(columns)).reshape(5, -1)
    return Impressions(rows, ids, placements, texts, all_extras, packed_ads, slots), findings, worst


def _add_stray_ads(event: quick.Impression) -> None:
    """A slate's ad that is no candidate, such as a house ad, joins the candidates at the end."""
    known, planned = [ad.id for ad in event.ads], (event.decision or _NO_DECISION).planned
    others = set(map(str, [*(planned or ()), *(event.shown or ())])).difference(map(str, known))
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
