"""Fills a block's arrays from its impressions' JSON: hashes, each ad's slot and its positions."""

import numpy as np

from features.jit import Array, Row, as_int, kernel, mix
from stream.events.candidates import read_candidates
from stream.events.scan import CLOSE_LIST, NULL, byte, chained, next_token, read_id, read_text, value_end
from stream.events.schema import MAX_ADS

USUAL, UNUSUAL, STRAY_AD = range(3)
"""What is found of a request. With `STRAY_AD`, a slate names an ad that is not a candidate."""
SMALLEST_CANDIDATE = len('{"id":1}')
_MOST_SLOTS = 3 * MAX_ADS
"""The candidates, and two slates of other ads."""
_HALF = np.uint64(32)


@kernel
def fill(words: Array, sizes: Array, requests: Array, slots: Array, findings: Array) -> tuple[int, int]:
    """Return the number of slots, and the worst finding.

    `words` has one list of every request's id, user, placement, text, extras, displayed slate and planned slate, and
    then each request's list of candidates. `sizes` has the length of each of these lists in bytes.
    """
    at, ads_at, first, worst = as_int(1), sizes[0], 0, USUAL
    for index in range(len(requests)):
        request, size = requests[index], sizes[index + 1]
        count, usual = read_candidates(
            words, ads_at, slots[first : first + min(size // SMALLEST_CANDIDATE, _MOST_SLOTS)]
        )
        own, request.ads = slots[first : first + count], count
        first, ads_at = first + count, ads_at + size

        request.request, at = read_id(words, next_token(words, at))
        user, at = read_id(words, next_token(words, at))
        request.user, request.has_user = user if user else request.request, user != 0
        request.placement, at = read_id(words, next_token(words, at))
        text, at = read_text(words, next_token(words, at))
        extras, at = read_text(words, next_token(words, at))
        at, all_found = _read_slates(words, at, request, own)
        if np.isnan(request.p_show):
            request.p_show = request.shown == request.planned
        request.digest = _digest(request, mix(mix(user, text), extras), own)
        findings[index] = STRAY_AD if not all_found else USUAL if usual else UNUSUAL
        worst = max(worst, findings[index])
    return first, worst


@kernel
def _digest(request: Row, content: np.uint64, slots: Array) -> np.uint64:
    digest = mix(mix(request.ts_us, content), mix(request.placement, np.uint64(request.p_show * 2**30)))
    for rank in range(len(slots)):
        slot = slots[rank]
        numbers = chained(np.float64(slot.score).view(np.uint64), np.float64(slot.bid).view(np.uint64))
        digest = chained(digest, slot.text + slot.origin + numbers + np.uint64(slot.planned << 16 | slot.shown))
    return request.request >> _HALF << _HALF | digest >> _HALF


@kernel
def _read_slates(words: Array, at: int, request: Row, slots: Array) -> tuple[int, bool]:
    """Number the ads of both slates. An ad that is named twice counts once, and a displayed ad counts as planned."""
    all_found = True
    for planning in range(2):
        at = next_token(words, at)
        listed, named, placed = byte(words, at) != NULL, 0, 0
        at = next_token(words, at + 1) if listed else value_end(words, at)
        while byte(words, at) != CLOSE_LIST if listed else not planning and named < len(slots):
            if listed:
                ad, at = read_id(words, at)
                at = next_token(words, at)
            else:
                ad, named = slots[named].ad, named + 1
            rank = 0
            while rank < len(slots) and slots[rank].ad != ad:
                rank += 1
            if rank == len(slots):
                all_found = False
            elif planning and not slots[rank].planned:
                slots[rank].planned = placed = placed + 1
            elif not planning and not slots[rank].shown:
                slots[rank].shown = placed = placed + 1
        at += listed
        if planning:
            request.planned = placed
        else:
            request.shown = placed
    unplanned = request.planned == 0
    for rank in range(len(slots)):
        if slots[rank].shown and not slots[rank].planned:
            request.planned += 1
            slots[rank].planned = slots[rank].shown if unplanned else request.planned
    return at, all_found
