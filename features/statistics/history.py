"""Recent clicks against expected clicks, for any key: an ad, a query, the two together, or an entry of the context."""

import numpy as np

from features.jit import Array, Row, as_int, inline, kernel, mix, quick_log1p
from features.lanes import where
from features.machine import prefetch

CELLS = 1 << 18
WAYS = 4
PRIOR_CLICKS = 1.0
MAX_EXPECTED = 40.0
"""Older evidence fades once a key has this many expected clicks, so a query that turns good is noticed."""
MAX_SHARED_EXPECTED = 2000.0
"""The same for an entry of the context. Its noise moves the predictions of a large part of all requests at once."""
MAX_PRICES = 20.0
_MINUTE_US = 60_000_000

_CELL = np.dtype(
    [("tag", "u4"), ("first_minute", "u4"), ("clicks", "f4"), ("expected", "f4"), ("price", "f4"), ("prices", "f4")]
)


def empty_history() -> Array:
    """The last cell stands for every key that is not in the table. Its `first_minute` is the latest minute counted."""
    return np.zeros(CELLS + 1, _CELL)


@inline
def past(table: Array, key: np.uint64) -> Row:
    first, found = as_int(key & np.uint64(CELLS - WAYS)), CELLS
    for way in range(WAYS):
        found = where(table[first + way].tag == _tag(key), first + way, found)
    return table[found]


@inline
def prefetch_past(table: Array, key: np.uint64) -> None:
    for line in range(2):
        prefetch(table, key & np.uint64(CELLS - WAYS), line)


@inline
def age_days(table: Array, cell: Row) -> float:
    """As of the table's own time. By a request's time, every ad would age with the model, and move its predictions."""
    return max(as_int(table[CELLS].first_minute) - as_int(cell.first_minute), 0) / (24 * 60)


@inline
def click_ratio(cell: Row) -> float:
    """The log of clicks over expected clicks, smoothed towards 0."""
    return quick_log1p((cell.clicks - cell.expected) / (cell.expected + PRIOR_CLICKS))


@kernel
def add_requests(table: Array, requests: Array, ads: Array, expected: Array) -> None:
    """Count what was displayed.

    Requests have `ts_us`, a `query` key, `context` keys and the number of their `ads` as `planned`. Those have the
    key `ad`, `shown`, `clicked` and a `price` or NaN. `expected` is the average CTR where each was displayed.
    """
    end = 0
    for index in range(len(requests)):
        request = requests[index]
        start, end = end, end + request.planned
        table[CELLS].first_minute = max(as_int(table[CELLS].first_minute), request.ts_us // _MINUTE_US)
        _prefetch_request(table, requests[min(index + 1, len(requests) - 1)], ads[end:])
        clicks = total = 0.0
        for at in range(start, end):
            ad = ads[at]
            if ad.shown:
                cell = _add(table, ad.ad, request.ts_us, 1.0 * ad.clicked, expected[at], MAX_EXPECTED)
                if ad.price >= 0:
                    cell.prices = min(cell.prices + 1, MAX_PRICES)
                    cell.price += (ad.price - cell.price) / cell.prices
                if request.query:
                    _add(table, mix(request.query, ad.ad), request.ts_us, 1.0 * ad.clicked, expected[at], MAX_EXPECTED)
                clicks += ad.clicked
                total += expected[at]
        for entry in range(len(request.context) + 1 if total > 0 else 0):
            key = request.context[entry - 1] if entry else request.query
            if key:
                _add(table, key, request.ts_us, clicks, total, MAX_SHARED_EXPECTED if entry else MAX_EXPECTED)


@inline
def _prefetch_request(table: Array, request: Row, ads: Array) -> None:
    prefetch_past(table, request.query)
    for ad in ads[: request.planned]:
        prefetch_past(table, ad.ad)
        prefetch_past(table, mix(request.query, ad.ad))


@inline
def _add(table: Array, key: np.uint64, ts_us: int, clicks: float, expected: float, memory: float) -> Row:
    index = _cell(table, key)
    cell = table[index]
    if cell.tag != _tag(key):
        if cell.tag != 0:
            for neighbour in range(index - index % WAYS, index - index % WAYS + WAYS):
                _fade(table[neighbour], 0.99)  # so that keys which are never shown again make way in the end
        cell.tag, cell.first_minute = _tag(key), ts_us // _MINUTE_US
        cell.clicks = cell.expected = cell.price = cell.prices = 0.0
    cell.clicks += clicks
    cell.expected += expected
    if cell.expected > memory:
        _fade(cell, memory / cell.expected)
    return cell


@inline
def _fade(cell: Row, share: float) -> None:
    cell.clicks *= share
    cell.expected *= share


@inline
def _tag(key: np.uint64) -> np.uint32:
    return np.uint32(key >> np.uint64(32) | np.uint64(1))


@inline
def _cell(table: Array, key: np.uint64) -> int:
    """The key's cell, or else the one with the least evidence in its bucket."""
    first = as_int(key & np.uint64(CELLS - WAYS))
    least = first
    for cell in range(first, first + WAYS):
        if table[cell].tag == _tag(key):
            return cell
        if table[cell].expected < table[least].expected:
            least = cell
    return least
