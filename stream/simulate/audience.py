"""Who sees the ads and where, how likely they are to click, and what irrelevant ads do to them."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from features.jit import Array
from stream.simulate.market import Market, Rankings
from stream.simulate.records import Outcome, Timed, objects, stamps
from stream.simulate.settings import Traffic

PLACEMENTS = objects(["search", "sidebar", "footer", "app", "email"])
_PLACEMENT_TRAFFIC = np.array([6.0, 3, 1, 2, 1])
_PLACEMENT_ATTENTION = np.array([1, 0.55, 0.3, 0.8, 0.45])
_POSITION_DECAY = np.array([1, 0.6, 0.4, 1.3, 0.8])
CONTEXTS = objects(
    [{"device": device, "country": land} for land in ("us", "gb", "ca") for device in ("phone", "desktop", "tablet")]
)
_CONTEXT_TRAFFIC = np.outer([0.6, 0.25, 0.15], [0.55, 0.35, 0.1]).ravel()
_CONTEXT_ATTENTION = np.tile([1.15, 0.85, 1], 3)

_MEDIAN_BID, _PRICE_OVER_BID = 0.6, 0.8
_MAX_CHANCE = 0.95
_PILOT_SLOTS = 100_000


@dataclass(frozen=True, slots=True)
class Visits:
    """A block of requests, before any gate. `pull` has a column per position of the longest slate."""

    rankings: Rankings
    users: Array
    placements: Array
    contexts: Array
    slates: Array
    """How many ads the ad server means to show."""
    bids: Array
    pull: Array
    """Proportional to the click chance in first position; 0 past the slate's end."""

    @property
    def prices(self) -> Array:
        return (self.bids[:, : self.pull.shape[1]] * _PRICE_OVER_BID).round(4)

    def planned_positions(self) -> Array:
        positions = np.arange(1, self.pull.shape[1] + 1)
        return np.where(positions <= self.slates[:, None], positions, 0)


class Audience:
    def __init__(self, traffic: Traffic, market: Market) -> None:
        self._traffic, self._market = traffic, market
        random = np.random.default_rng([traffic.seed, 3])
        self._keenness = random.lognormal(0, 0.4, max(1, traffic.users))
        self._annoyed = np.zeros(max(1, traffic.users))
        self._scale = 1.0
        self._calibrate(random)

    def visit(self, random: Generator, numbers: Array, elapsed_s: Array) -> Visits:
        traffic, market, count = self._traffic, self._market, len(numbers)
        rankings = market.rank(random, numbers, elapsed_s)
        users = (traffic.users * random.random(count) ** 2).astype(np.int64)
        weights = _PLACEMENT_TRAFFIC[: 1 if market.plain else traffic.placements]
        placements = random.choice(len(weights), count, p=weights / weights.sum())
        contexts = random.choice(len(CONTEXTS), count, p=_CONTEXT_TRAFFIC)
        longest = min(traffic.slate, rankings.ads.shape[1])
        slates = np.minimum(random.integers(1 if traffic.vary_slate else longest, longest + 1, count), rankings.counts)
        worth = 0.75**0.5 * market.worth[rankings.ads] + 0.5 * random.standard_normal(rankings.ads.shape)
        bids = np.maximum(_MEDIAN_BID * np.exp(traffic.price_sigma * worth), 0.01).round(2)

        pull = np.ones((count, longest)) if traffic.noise else rankings.appeal[:, :longest]
        if not (traffic.noise or market.plain):  # advertisers who pay more also write better ads
            pull = pull * np.exp(0.15 * worth[:, :longest])
            pull *= (self._keenness[users] * _CONTEXT_ATTENTION[contexts])[:, None]
        pull = pull * _PLACEMENT_ATTENTION[placements, None] * (np.arange(longest) < slates[:, None])
        return Visits(rankings, users, placements, contexts, slates, bids, pull)

    def chances(self, visits: Visits, positions: Array) -> Array:
        """The click chance of each planned ad at `positions`, which count from 1, with 0 for not shown."""
        bias = np.maximum(positions, 1) ** -_POSITION_DECAY[visits.placements, None]
        return np.minimum(self._scale * visits.pull * bias, _MAX_CHANCE) * (positions > 0)

    def outcomes(self, random: Generator, visits: Visits, shown: Array, at_ms: Array) -> Timed:
        """Orders. A user's annoyance is a moving average of the share of each slate that was shown and irrelevant."""
        traffic, users = self._traffic, visits.users
        if not (traffic.outcomes and traffic.users):
            return Timed.of(at_ms[:0], [])
        irrelevant = (shown & (visits.rankings.relevance[:, : shown.shape[1]] < 0.2)).sum(axis=1) / visits.slates
        self._annoyed[users] += 0.5 * (irrelevant - self._annoyed[users])
        ordered = random.random(len(users)) < traffic.outcomes * (1 - traffic.annoyance * self._annoyed[users])
        values = random.lognormal(3.3, 0.7, len(users)).round(2)[ordered].tolist()
        at_ms = (at_ms + random.integers(1000, 120_000, len(users)))[ordered]
        orders = zip(users[ordered].tolist(), stamps(at_ms), values, strict=True)
        return Timed.of(at_ms, [Outcome(f"u{user}", ts, "order", value) for user, ts, value in orders])

    def _calibrate(self, random: Generator) -> None:
        """Scale the chances so that a pilot sample of the opening traffic has the click rate that was asked for."""
        traffic = self._traffic
        count = max(4000, _PILOT_SLOTS // max(10, traffic.candidates))
        pilot = self.visit(random, np.zeros(count, np.int64), np.zeros(count))
        positions, target = pilot.planned_positions(), traffic.clicked if traffic.ctr is None else traffic.ctr
        self._scale = target
        for _ in range(20 if target else 0):
            chances = self.chances(pilot, positions)
            clicked = 1 - (1 - chances).prod(axis=1).mean()
            self._scale *= target / (clicked if traffic.ctr is None else chances.sum() / pilot.slates.sum())
