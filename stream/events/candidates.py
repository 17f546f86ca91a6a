"""Fills a request's slots from its list of candidates, and notices where that is not spelled in the usual way.

The usual way is less than `schema` allows and never more. It differs only in what is rare, such as an escape in an id.
"""

import numpy as np

from features.jit import Array, Row, as_int, inline, kernel, mix
from stream.events import scan
from stream.events.scan import CLOSE_LIST, CLOSE_OBJECT, NULL, OPEN_LIST, OPEN_OBJECT, QUOTE, byte, next_token
from stream.events.schema import MAX_ADS, MAX_ENTRIES, MAX_ID_LENGTH, MAX_TEXT_LENGTH

_FIELDS = ("id", "score", "bid", "source", "advertiser_id", "title", "description", "bid_phrase", "categories")
_ID, _SCORE, _BID, _SOURCE, _ADVERTISER, _TITLE, _DESCRIPTION, _BID_PHRASE, _CATEGORIES, _OTHER = range(10)
_NAMES = np.array(_FIELDS, "S16").view("<u8").reshape(-1, 2)
_QUOTES = 2
_MOST_DIGITS = 20
_LARGEST_BID = float(np.finfo(np.float32).max)


@kernel
def read_candidates(words: Array, at: int, slots: Array) -> tuple[int, bool]:
    """The number of candidates, and whether they are usual. It stops where `slots` ends.

    It erases unknown fields, which may be private and so must not be stored.
    """
    if byte(words, at) != OPEN_LIST:
        return 0, False
    count, usual, at = 0, True, next_token(words, at + 1)
    while byte(words, at) == OPEN_OBJECT and count < len(slots):
        at, is_usual = _read_candidate(words, at, slots[count])
        count, usual, at = count + 1, usual and is_usual, next_token(words, at)
    return count, usual and count <= MAX_ADS and byte(words, at) == CLOSE_LIST


@inline
def _read_candidate(words: Array, at: int, slot: Row) -> tuple[int, bool]:
    slot.text, slot.origin, slot.score, slot.bid, slot.planned, slot.shown = 0, 0, np.nan, np.nan, 0, 0
    seen, usual, end, at = 0, True, at + 1, next_token(words, at + 1)
    while byte(words, at) != CLOSE_OBJECT:
        start, name_end = end, scan.plain_end(words, at + 1)
        if byte(words, name_end) == QUOTE:
            field = _field(words, at + 1, name_end)
        else:
            field, usual, name_end = _OTHER, False, scan.text_end(words, at) - 1
        at = next_token(words, name_end + 1)
        if field == _OTHER or (byte(words, at) == NULL and field != _ID):
            end, is_usual = scan.value_end(words, at), True
        else:
            end, is_usual = _read_field(words, at, field, slot)
        at = next_token(words, end)
        if field == _OTHER:  # with the comma before it, or else the one after it
            end = end if seen else at
            scan.erase(words, start, end)
        else:
            usual, seen = usual and is_usual and not seen >> field & 1, seen | 1 << field
    return at + 1, usual and seen >> _ID & 1 == 1


@inline
def _field(words: Array, start: int, stop: int) -> int:
    head = scan.first_bytes(scan.word(words, start), stop - start)
    for field in range(_OTHER):
        if head == _NAMES[field, 0]:
            tail = scan.first_bytes(scan.word(words, start + 8), stop - start - 8)
            return field if tail == _NAMES[field, 1] else _OTHER
    return _OTHER


@inline
def _read_field(words: Array, at: int, field: int, slot: Row) -> tuple[int, bool]:
    """A slot's hashes are sums over its fields, so the order of those does not count."""
    if field in (_SCORE, _BID):
        if not scan.is_number(words, at):
            return scan.value_end(words, at), False
        number, end = scan.read_number(words, at)
        if field == _SCORE:
            slot.score = number
        else:
            slot.bid = np.copysign(_LARGEST_BID, number) if abs(number) > _LARGEST_BID else number
        return end, True
    if field == _ID:
        slot.ad, end = scan.read_id(words, at)
        slot.text += slot.ad
        return end, is_usual_id(words, at, end)
    value, end, usual = _read_hashed(words, at, field)
    value *= np.uint64(2 * field + 1)
    if field in (_SOURCE, _ADVERTISER):
        slot.origin += value
    elif value:
        slot.text += mix(0, value)
    return end, usual


@inline
def is_usual_id(words: Array, at: int, end: int) -> bool:
    if byte(words, at) == QUOTE:
        return _QUOTES < end - at <= MAX_ID_LENGTH + _QUOTES and scan.plain_end(words, at + 1) == end - 1
    return end - at <= _MOST_DIGITS and scan.is_integer(words, at, end)


@inline
def _read_hashed(words: Array, at: int, field: int) -> tuple[np.uint64, int, bool]:
    if field == _CATEGORIES:
        return _read_categories(words, at)
    if field == _ADVERTISER or byte(words, at) != QUOTE:
        value, end = scan.read_id(words, at)
        is_name = byte(words, at) == QUOTE and end - at <= MAX_ID_LENGTH + _QUOTES
        return value, end, field == _ADVERTISER and (is_name or is_usual_id(words, at, end))
    value, end = scan.read_text(words, at)
    return value, end, end - at <= (MAX_ID_LENGTH if field == _SOURCE else MAX_TEXT_LENGTH) + _QUOTES


@kernel
def _read_categories(words: Array, at: int) -> tuple[np.uint64, int, bool]:
    if byte(words, at) != OPEN_OBJECT:
        return np.uint64(0), scan.value_end(words, at), False
    value, count, usual, at = np.uint64(0), as_int(0), True, next_token(words, at + 1)
    while byte(words, at) != CLOSE_OBJECT:
        name, end = scan.read_text(words, at)
        usual, at = usual and end - at <= MAX_TEXT_LENGTH + _QUOTES, next_token(words, end)
        share, end = scan.read_number(words, at) if scan.is_number(words, at) else (np.nan, scan.value_end(words, at))
        value = mix(mix(value, name), np.float64(share).view(np.uint64))
        count, usual, at = count + 1, usual and 0 <= share <= 1, next_token(words, end)
    return value, at + 1, usual and count <= MAX_ENTRIES
