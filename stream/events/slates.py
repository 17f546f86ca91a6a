"""Fills a block's arrays from its packed impressions: hashes, scores, bids and each ad's position."""

import numpy as np

from features.jit import Array, Row, as_int, kernel, mix
from stream.events.scan import NOT_TEXT, byte, read_count, read_float, read_text

_HALF = np.uint64(32)
_SCORE, _BID, _CATEGORIES, _ADVERTISER, _SOURCE = (
    (len(name), ord(name[0])) for name in ("score", "bid", "categories", "advertiser_id", "source")
)


@kernel
def fill(words: Array, heads_at: int, requests: Array, slots: Array) -> bool:
    """Return False if an id is an integer, or a slate names an ad that is not a candidate.

    `words` has each request's list of candidates. From `heads_at` on it has one list of every request's id, user,
    placement, text, extras, displayed slate and planned slate.
    """
    ads_at, at, first = as_int(0), read_count(words, heads_at)[1], 0
    for index in range(len(requests)):
        request = requests[index]
        own = slots[first : first + request.ads]
        first += request.ads
        ads_at = _read_candidates(words, ads_at, own)
        request.request, at = read_text(words, at)
        if ads_at == NOT_TEXT or at == NOT_TEXT:
            return False
        user, at = read_text(words, at)
        if at == NOT_TEXT:
            return False
        request.user, request.has_user = user if user else request.request, user != 0
        request.placement, at = read_text(words, at)
        text, at = read_text(words, at)
        extras, at = read_text(words, at)
        at = _read_slates(words, at, request, own)
        if at == NOT_TEXT:
            return False
        if np.isnan(request.p_show):
            request.p_show = request.shown == request.planned

        digest = mix(
            mix(mix(request.ts_us, user), mix(request.placement, text)), mix(extras, np.uint64(request.p_show * 2**30))
        )
        for rank in range(len(own)):
            slot = own[rank]
            numbers = mix(np.float64(slot.score).view(np.uint64), np.float64(slot.bid).view(np.uint64))
            digest = mix(digest, slot.text + slot.origin + numbers + np.uint64(slot.planned << 16 | slot.shown))
        request.digest = request.request >> _HALF << _HALF | digest >> _HALF
    return True


@kernel
def _read_candidates(words: Array, start: int, slots: Array) -> int:
    at = read_count(words, start)[1]
    for rank in range(len(slots)):
        slot = slots[rank]
        slot.start, slot.score, slot.bid, slot.planned, slot.shown = at - start, np.nan, np.nan, 0, 0
        fields, at = read_count(words, at)
        for field in range(fields):
            name = (byte(words, at) & 0x1F, byte(words, at + 1))  # its length and first letter tell a field
            at += 1 + name[0]
            if name == _SCORE:
                slot.score, at = read_float(words, at)
            elif name == _BID:
                slot.bid, at = read_float(words, at)
            else:
                value, at = _read_categories(words, at) if name == _CATEGORIES else read_text(words, at)
                if at == NOT_TEXT:
                    return at
                if field == 0:
                    slot.ad = slot.text = value
                    slot.origin = 0
                elif name in (_ADVERTISER, _SOURCE):
                    slot.origin += value
                elif value:
                    slot.text = mix(slot.text + np.uint64(name[1]), value)
        slot.stop = at - start
    return at


@kernel
def _read_categories(words: Array, at: int) -> tuple[np.uint64, int]:
    count, at = read_count(words, at)
    value = np.uint64(0)
    for _ in range(count):
        name, at = read_text(words, at)
        value = mix(mix(value, name), words[at + 1])
        at += 9
    return value, at


@kernel
def _read_slates(words: Array, at: int, request: Row, slots: Array) -> int:
    """Number the ads of both slates. An ad that is named twice counts once, and a displayed ad counts as planned."""
    for planning in range(2):
        count, at = read_count(words, at)
        placed = 0
        for named in range(len(slots) if count < 0 and not planning else count):
            ad = slots[named].ad if count < 0 else np.uint64(0)
            if count >= 0:
                ad, at = read_text(words, at)
            rank = 0
            while rank < len(slots) and slots[rank].ad != ad:
                rank += 1
            if rank == len(slots) or at == NOT_TEXT:
                return NOT_TEXT
            if planning and not slots[rank].planned:
                slots[rank].planned = placed = placed + 1
            elif not planning and not slots[rank].shown:
                slots[rank].shown = placed = placed + 1
        if planning:
            request.planned = placed
        else:
            request.shown = placed
    unplanned = request.planned == 0
    for rank in range(len(slots)):
        if slots[rank].shown and not slots[rank].planned:
            request.planned += 1
            slots[rank].planned = slots[rank].shown if unplanned else request.planned
    return at
