"""The simulator: requests, a gate's answers if there is one, the clicks on what was shown, and their delivery."""

from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import Any, TypeAlias

import msgspec
import numpy as np

from features.jit import Array
from stream.errors import SwingError
from stream.events.schema import timestamp_us
from stream.simulate.audience import Audience
from stream.simulate.delivery import Delivery
from stream.simulate.impressions import ImpressionWriter
from stream.simulate.market import Market
from stream.simulate.ranker import World
from stream.simulate.records import Click, Impression, Record, Timed, encode, stamps
from stream.simulate.settings import Faults, Traffic
from stream.simulate.truth import Chances, Truth

Decide: TypeAlias = Callable[[list[dict[str, Any]]], Sequence[dict[str, Any] | None]]
"""Answers a list of impressions as the gate does. None stands for a call that timed out."""

_MEDIAN_DELAY_MS, _DELAY_SIGMA = 28_000, 1.15  # which puts the 90th percentile at 122 s


class Simulator:
    """One run. Read it once, through `blocks`, `lines` or `events`; `truth` grows as it goes.

    >>> simulator = Simulator(Traffic(requests=500, ads=100))
    >>> sum(event["type"] == "click" for event in simulator.events()) == simulator.truth.clicks
    True
    """

    def __init__(
        self,
        traffic: Traffic,
        faults: Faults | None = None,
        *,
        market: Market | None = None,
        decide: Decide | None = None,
        on_chances: Callable[[Chances], object] | None = None,
    ) -> None:
        try:
            self.start_ms = timestamp_us(traffic.start) // 1000
        except ValueError as error:
            raise SwingError(f"start {error}, not {traffic.start!r}") from None
        self.traffic, self.truth = traffic, Truth()
        self._market, self._decide, self._on_chances = market or World(traffic), decide, on_chances
        self._audience = Audience(traffic, self._market)
        self._writer = ImpressionWriter(traffic, self._market)
        self._delivery = Delivery(traffic, faults or Faults(), self.start_ms, self.truth.faults)
        self._random = np.random.default_rng([traffic.seed, 0])
        self.elapsed_s = 0.0
        """The time of the latest request."""

    def blocks(self, size: Callable[[], int] | None = None) -> Iterator[list[Record]]:
        """The catalogue, then all other records as they arrive. `size` says how many requests to draw next, or 0."""
        for block in self._blocks(size or (lambda: self.traffic.block)):
            self.truth.records += len(block)
            yield block

    def lines(self) -> Iterator[bytes]:
        """Each record as JSON, with no line ending."""
        for block in self.blocks():
            yield from map(encode, block)

    def events(self) -> Iterator[Any]:
        """Each record as a dict, or as bytes if it is malformed."""
        for block in self.blocks():
            yield from (bytes(each) if isinstance(each, msgspec.Raw) else msgspec.to_builtins(each) for each in block)

    def _blocks(self, size: Callable[[], int]) -> Iterator[list[Record]]:
        for first in range(0, 0 if self.traffic.inline else len(self._market.ads), 10_000):
            yield list(self._market.ads[first : first + 10_000])
        while count := min(self.traffic.requests - self.truth.requests, size()):
            yield self._step(count)
        yield self._delivery.arrived(np.inf)

    def _step(self, count: int) -> list[Record]:
        """No draw depends on the gate's answers, so runs with and without a gate see the same visitors."""
        random, audience = self._random, self._audience
        numbers = self.truth.requests + np.arange(count)
        elapsed_s = self.elapsed_s + np.cumsum(random.exponential(1 / self.traffic.rate, count))
        self.elapsed_s, at_ms = float(elapsed_s[-1]), self.start_ms + (elapsed_s * 1000).astype(np.int64)
        visits = audience.visit(random, numbers, elapsed_s)
        impressions = self._writer.write(random, visits, numbers, at_ms)

        planned, planned_positions = [each.shown for each in impressions], visits.planned_positions()
        positions = _ask(self._decide, impressions, planned_positions.shape) if self._decide else planned_positions
        chances = Chances(
            [each.request_id for each in impressions],
            at_ms,
            visits.rankings.groups,
            planned,
            positions > 0,
            audience.chances(visits, positions),
            audience.chances(visits, planned_positions),
            visits.prices,
        )
        clicks = self._delivery.logged(self._click(chances))
        outcomes = audience.outcomes(random, visits, chances.shown, at_ms)

        self._record(chances, clicks, outcomes)
        self._delivery.post(Timed.of(at_ms, impressions), clicks, outcomes)
        return self._delivery.arrived(at_ms[-1])

    def _click(self, chances: Chances) -> Timed:
        shape = chances.p_click.shape
        clicked = self._random.random(shape) < chances.p_click
        delays_ms = _MEDIAN_DELAY_MS * np.exp(_DELAY_SIGMA * self._random.standard_normal(shape)[clicked])
        rows, columns = np.nonzero(clicked)
        at_ms = chances.ts_ms[rows] + delays_ms.astype(np.int64) % round(self.traffic.window * 1000)
        found = zip(rows.tolist(), columns.tolist(), stamps(at_ms), chances.prices[clicked].tolist(), strict=True)
        return Timed.of(
            at_ms,
            [Click(chances.request_ids[row], chances.planned[row][at], ts, price) for row, at, ts, price in found],
        )

    def _record(self, chances: Chances, clicks: Timed, outcomes: Timed) -> None:
        self.truth.add(chances)
        self.truth.clicks += len(clicks.records)
        self.truth.revenue += sum(Decimal(repr(click.price)) for click in clicks.records)
        self.truth.outcomes += len(outcomes.records)
        if self._on_chances:
            self._on_chances(chances)


def _ask(decide: Decide, impressions: list[Impression], shape: tuple[int, ...]) -> Array:
    """Log the gate's answers in `impressions`, and return the position at which each planned ad is shown."""
    answers = decide(msgspec.to_builtins(impressions))
    if len(answers) != len(impressions):
        raise SwingError(f"the gate gave {len(answers)} answers to {len(impressions)} requests")
    positions = np.zeros(shape, np.int64)
    for row, (impression, answer) in enumerate(zip(impressions, answers, strict=True)):
        planned = impression.shown
        if answer is not None:
            impression.shown, impression.decision = list(answer["shown"]), answer.get("decision")
        for position, ad_id in enumerate(impression.shown, 1):
            if ad_id not in planned:
                raise SwingError(f"the gate added the ad {ad_id!r} to the slate of {impression.request_id}")
            positions[row, planned.index(ad_id)] = position
    return positions
