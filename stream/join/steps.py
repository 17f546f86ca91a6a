"""Drives the join over a sorted log."""

from collections.abc import Iterable, Iterator

import numpy as np

from features.jit import Array
from stream.events.blocks import Impressions
from stream.join import Join, Joined

STEP = 1024
"""Requests per step. It is fixed, so that how a log was split or stored changes no decision."""
_EXPIRIES_PER_WINDOW = 8


class Cursor:
    """Hands out rows that are in time order, up to a time."""

    def __init__(self, blocks: Iterable[Array]) -> None:
        self._blocks = iter(blocks)
        self._rest = next(self._blocks, None)

    def until(self, ts_us: int) -> Iterator[Array]:
        while self._rest is not None:
            count = int(np.searchsorted(self._rest["ts_us"], ts_us, "right"))
            rows, self._rest = self._rest[:count], self._rest[count:]
            if count:
                yield rows
            if len(self._rest):
                return
            self._rest = next(self._blocks, None)


def joined_steps(join: Join, impressions: Iterable[Impressions], clicks: Iterable[Array]) -> Iterator[Joined]:
    """Join everything. The counts are left in `join`."""
    cursor, expired_us = Cursor(clicks), 0
    for block in _even(map(join.distinct, _pieces(impressions))):
        last_us = int(block.requests["ts_us"][-1])
        for rows in cursor.until(last_us + join.window_us):
            join.hold(rows)
        yield join.attach(block)
        if (last_us - expired_us) * _EXPIRIES_PER_WINDOW >= join.window_us:
            join.expire(last_us)
            expired_us = last_us
    for rows in cursor.until(np.iinfo(np.int64).max):
        join.hold(rows)
        join.expire()
    join.expire()


def _pieces(blocks: Iterable[Impressions]) -> Iterator[Impressions]:
    for block in blocks:
        yield from block.split(STEP)


def _even(blocks: Iterable[Impressions]) -> Iterator[Impressions]:
    """The same impressions in blocks of `STEP`. None of `blocks` is longer than that."""
    waiting: list[Impressions] = []
    room = STEP
    for block in blocks:
        if len(block) >= room:
            yield Impressions.concatenate([*waiting, block.slice(0, room)])
            block, waiting, room = block.slice(room, len(block)), [], STEP
        if len(block):
            waiting.append(block)
            room -= len(block)
    if waiting:
        yield Impressions.concatenate(waiting)
