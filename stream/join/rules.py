"""The join's rules, as loops over the held headers and clicks."""

import numpy as np

from features.jit import Array, Row, kernel
from stream.events.blocks import CLICK
from stream.join.chains import END, bucket, link

SKEW_US = 60_000_000
"""A click may be stamped this long before its impression."""
MAX_PLACEMENTS = 1_000
"""Of one request within the horizon, which keeps its chain short. Further ones conflict with those."""

HEADER = np.dtype([("ts_us", "i8"), ("request", "u8"), ("digest", "u8"), ("placement", "u4")])
HELD_HEADER = np.dtype([*HEADER.descr, ("next", "i4"), ("taken", "?")])
HELD_CLICK = np.dtype([*CLICK.descr, ("next", "i4"), ("fate", "u1"), ("block", "u4")])

FIRST, SAME_AGAIN, DIFFERENT = range(3)
"""What an impression, or a click on a shown ad, can be."""
WAITING, AD_NOT_SHOWN, AFTER_WINDOW = range(3, 6)
NOT_JOINED = -1


@kernel
def expect(held: Array, heads: Array, size: int, headers: Array, horizon_us: int) -> int:
    """Keep the earliest header of each request and placement within the horizon. Return the new size."""
    for at in range(len(headers)):
        header = headers[at]
        found, placements = _rival(held, heads, header, horizon_us)
        if found == END and placements >= MAX_PLACEMENTS:
            continue
        first = held[size if found == END else found]
        if found == END or (not first.taken and (header.ts_us, header.digest) < (first.ts_us, first.digest)):
            first.ts_us, first.request, first.digest = header.ts_us, header.request, header.digest
            first.placement, first.taken = header.placement, False
        if found == END:
            link(held, heads, size, size + 1)
            size += 1
    return size


@kernel
def take(held: Array, heads: Array, headers: Array, horizon_us: int, fates: Array) -> None:
    """Say of each expected impression whether it is the one that counts."""
    for at in range(len(headers)):
        found, _ = _rival(held, heads, headers[at], horizon_us)
        if found == END or held[found].digest != headers[at].digest:
            fates[at] = DIFFERENT
        else:
            fates[at] = SAME_AGAIN if held[found].taken else FIRST
            held[found].taken = True


@kernel
def _rival(held: Array, heads: Array, header: Row, horizon_us: int) -> tuple[int, int]:
    """Of the request's held headers within the horizon: the earliest of the same placement, and how many there are."""
    found, count, at = END, 0, heads[bucket(heads, header.request)]
    while at != END:
        other = held[at]
        if other.request == header.request and abs(other.ts_us - header.ts_us) <= horizon_us:
            count += 1
            if other.placement == header.placement and (found == END or other.ts_us < held[found].ts_us):
                found = at
        at = other.next
    return found, count


@kernel
def attach(clicks: Array, heads: Array, requests: Array, slots: Array, window_us: int, joined: Array) -> None:
    """Write into `joined` the row of the click that counts for each slot, and settle the fate of its repeats."""
    first_slot = 0
    for index in range(len(requests)):
        request = requests[index]
        for settling in range(2):  # find each ad's earliest click, then compare the others with it
            at = heads[bucket(heads, request.request)]
            while at != END:
                click = clicks[at]
                in_time = -SKEW_US <= click.ts_us - request.ts_us <= window_us
                if click.request == request.request and in_time and click.billable and click.fate >= WAITING:
                    slot = _shown_slot(slots, first_slot, first_slot + request.ads, click.ad)
                    if slot == NOT_JOINED:
                        click.fate = AD_NOT_SHOWN
                    elif settling:
                        same = _rank(click) == _rank(clicks[joined[slot]])
                        click.fate = FIRST if at == joined[slot] else SAME_AGAIN if same else DIFFERENT
                    elif joined[slot] == NOT_JOINED or _wins(click, clicks[joined[slot]]):
                        joined[slot] = at
                at = click.next
        first_slot += request.ads


@kernel
def _wins(click: Row, other: Row) -> bool:
    """Equal clicks go by their block, so that a restore picks the same one in whatever order it holds them."""
    return (_rank(click), click.block) < (_rank(other), other.block)


@kernel
def _rank(click: Row) -> tuple[int, int]:
    return click.ts_us, -click.price_nanos


@kernel
def _shown_slot(slots: Array, start: int, stop: int, ad: np.uint64) -> int:
    for at in range(start, stop):
        if slots[at].ad == ad and slots[at].shown:
            return at
    return NOT_JOINED


@kernel
def find_late(clicks: Array, held: Array, heads: Array, window_us: int, longest_us: int) -> None:
    """Tell the waiting clicks that missed their impression's window from those that have no impression."""
    for index in range(len(clicks)):
        click = clicks[index]
        at = heads[bucket(heads, click.request)] if click.fate == WAITING else END
        while at != END:
            if held[at].request == click.request and window_us < click.ts_us - held[at].ts_us <= longest_us:
                click.fate = AFTER_WINDOW
            at = held[at].next
