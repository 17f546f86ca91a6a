"""A block of visits as impression records."""

from itertools import pairwise

import numpy as np
from numpy.random import Generator

from features.jit import Array
from stream.events.blocks import key
from stream.simulate.audience import CONTEXTS, PLACEMENTS, Visits
from stream.simulate.language import made_up
from stream.simulate.market import Market
from stream.simulate.records import Candidate, Impression, objects, stamps
from stream.simulate.settings import Traffic

_INLINE_FIELDS = ("title", "description", "bid_phrase", "advertiser_id")


class ImpressionWriter:
    def __init__(self, traffic: Traffic, market: Market) -> None:
        self._traffic, self._market = traffic, market
        # A run that starts at another time has other request ids, or a restart would look like duplicates.
        self._run = f"r{traffic.seed}" + ("" if traffic.start == Traffic.start else f".{key(traffic.start) >> 32:x}")
        self._ids = objects([ad.id for ad in market.ads])
        self._inline = [objects([getattr(ad, name) for ad in market.ads]) for name in _INLINE_FIELDS if traffic.inline]

    def write(self, random: Generator, visits: Visits, numbers: Array, at_ms: Array) -> list[Impression]:
        traffic, market, count = self._traffic, self._market, len(numbers)
        queries = list(
            zip(visits.rankings.queries.tolist(), (random.random(count) < traffic.pages).tolist(), strict=True)
        )
        slates = self._ids[visits.rankings.ads[:, : visits.pull.shape[1]]].tolist()
        impressions = list(
            map(
                Impression,
                [f"{self._run}-{number}" for number in numbers.tolist()],
                stamps(at_ms),
                self._candidates(visits),
                [ids[:length] for ids, length in zip(slates, visits.slates.tolist(), strict=True)],
                [None if is_page else market.query(query) for query, is_page in queries],
                [market.page(query) if is_page else None for query, is_page in queries],
                [f"u{user}" for user in visits.users.tolist()] if traffic.users else [None] * count,
                PLACEMENTS[visits.placements].tolist(),
                [None] * count if market.plain else CONTEXTS[visits.contexts].tolist(),
            )
        )
        for row in np.flatnonzero(random.random(count) < traffic.novel).tolist():
            self._make_novel(impressions[row], visits.rankings.ads[row, 0], made_up(traffic.names + int(numbers[row])))
        return impressions

    def _candidates(self, visits: Visits) -> list[list[Candidate]]:
        rankings = visits.rankings
        real = np.arange(rankings.ads.shape[1]) < rankings.counts[:, None]
        ads = rankings.ads[real]
        columns = [self._ids[ads], rankings.scores[real], visits.bids[real], rankings.sources[real]]
        columns += [field[ads] for field in self._inline]
        candidates = list(map(Candidate, *(column.tolist() for column in columns)))
        return [candidates[first:end] for first, end in pairwise([0, *np.cumsum(rankings.counts).tolist()])]

    def _make_novel(self, impression: Impression, top_ad: int, word: str) -> None:
        """Add `word` to the request's text, and replace its top ad with a new edition that has the word too."""
        text_field = "query" if impression.page is None else "page"
        setattr(impression, text_field, f"{getattr(impression, text_field)} {word}")
        top, original = impression.ads[0], self._market.ads[top_ad]
        for name in _INLINE_FIELDS:
            setattr(top, name, getattr(original, name))
        top.id = impression.shown[0] = f"{original.id}-{word}"
        top.title = f"{original.title} {word.title()}"
