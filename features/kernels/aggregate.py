"""From pair features to set features, in one running pass down the ranking."""

from typing import Any, NamedTuple

import numpy as np

from features.columns import (
    DEPTHS,
    MATCH_DEPTH,
    MATCH_PAIRS,
    MATCH_START,
    PAIRS,
    PAPER_PAIRS,
    PER_DEPTH,
    SLATE_START,
)
from features.jit import Array, Row, as_int, inline, kernel, larger
from features.lanes import WIDTH, ZEROS, Lanes, load, store, where


class _Running(NamedTuple):
    """Of some columns of the pairs so far."""

    least: Lanes
    most: Lanes
    sums: Lanes
    weighted_sums: Lanes
    weight: Any
    ads: int


@inline
def write_aggregates(work: Row, row: Array) -> None:
    running = _no_ads()
    for depth in range(len(DEPTHS)):
        running = _run(work, running, as_int(0), min(DEPTHS[depth], work.ranked))  # the paper's fit in one set of lanes
        first = depth * PER_DEPTH
        _write(running, row, first, as_int(PAPER_PAIRS), as_int(PAPER_PAIRS))
        store(row, first + 3 * PAPER_PAIRS, running.weighted_sums * (1 / running.weight), PAPER_PAIRS)
    for column in range(0, MATCH_PAIRS, WIDTH):
        running = _run(work, _no_ads(), PAPER_PAIRS + column, min(MATCH_DEPTH, work.ranked))
        _write(running, row, MATCH_START + column, as_int(MATCH_PAIRS), MATCH_PAIRS - column)


@inline
def _no_ads() -> _Running:
    zeros = load(ZEROS, 0)
    return _Running(zeros + np.inf, zeros - np.inf, zeros, zeros, 0.0, as_int(0))


@inline
def _run(work: Row, running: _Running, column: int, stop: int) -> _Running:
    """Take in further ads, up to rank `stop`."""
    least, most, sums, weighted_sums, weight, start = running
    for rank in range(start, stop):
        visit, values = work.visits[rank], load(work.pairs[rank], column)
        least, most, sums = where(least < values, least, values), larger(most, values), sums + values
        weighted_sums = where(visit.restarts, 0, weighted_sums) + values * visit.weight
        weight = where(visit.restarts, 0.0, weight) + visit.weight
    return _Running(least, most, sums, weighted_sums, weight, stop)


@inline
def _write(running: _Running, row: Array, first: int, step: int, columns: int) -> None:
    store(row, first, running.least, columns)
    store(row, first + step, running.most, columns)
    store(row, first + 2 * step, running.sums * (1 / running.ads), columns)


@kernel
def write_slate(pairs: Array, keep: Array, row: Array) -> int:
    """Describe the slate that is left of `pairs` where `keep` is true, and return its length.

    Each feature is the mean over its ads, weighted by 1 / position.
    """
    position = 0
    for first in range(0, PAIRS, WIDTH):
        column = min(first, PAIRS - WIDTH)
        means, position, weights = load(ZEROS, 0), 0, 0.0
        for ad in range(len(pairs)):
            if keep[ad]:
                position += 1
                weights += 1 / position
                means += (load(pairs[ad], column) - means) * (1 / position / weights)
        store(row, SLATE_START + column, means, WIDTH)
    return position
