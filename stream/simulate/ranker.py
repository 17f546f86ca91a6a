"""The made-up world as a market: who asks what, what an imperfect ad server finds, and how much it appeals."""

from functools import lru_cache

import numpy as np
from numpy.random import Generator

from features.jit import Array
from stream.simulate.language import language
from stream.simulate.market import Rankings
from stream.simulate.records import objects
from stream.simulate.settings import Traffic
from stream.simulate.world import MEANING, NONE, make_catalogue, make_query, write_page

_LEVELS = ("product", "topic", "department")
_RELEVANCE = np.array([0.02, 0.07, 0.3, 1.0])
"""By the number of levels that query and ad share."""
_INTENT = {"shopping": 1.0, "misspelt": 1.0, "asking": 0.25, "no_good_ad": 0.6}
_SOURCES = objects(["exact", "broad", "broad", "keyword", "backfill"])
"""By pool: the ads of the query's product, topic and department, those that share a word with it, and all."""
_DORMANT_INTENT = 0.03


class World:
    """A `Market`. Queries are written when they are first asked, so a large world starts at once."""

    plain = False

    def __init__(self, traffic: Traffic) -> None:
        random = np.random.default_rng([traffic.seed, 1])
        self._traffic, self._catalogue = traffic, make_catalogue(traffic)
        self.ads, meanings, topics = self._catalogue.ads, self._catalogue.meanings, len(language().topics)
        self.worth = 0.5 * random.normal(size=topics)[meanings["topic"]] + 0.75**0.5 * random.normal(size=traffic.ads)
        self._meanings = {name: meanings[name].copy() for name in MEANING.names or ()}
        self._quality = random.lognormal(0, 0.3, traffic.ads)
        self._taste_phase = random.random(topics)
        self._index_words()

        self._asked = np.zeros(traffic.queries, MEANING)
        self._texts = np.full(traffic.queries, None)
        self._groups = np.full(traffic.queries, None)
        self._written = np.zeros(traffic.queries, bool)
        self._word_pools = np.zeros((traffic.queries, 2), np.int64)
        self._intent = random.lognormal(0, 0.35, traffic.queries)
        self._skill = random.beta(1.2, 1.5, traffic.queries)  # how well the ad server understands each query
        self._score_scale = random.lognormal(1, 0.5, traffic.queries)
        self._phase = random.random(traffic.queries)
        self.query = self._texts.item
        self.page = lru_cache(4096)(self._write_page)

    def rank(self, random: Generator, numbers: Array, elapsed_s: Array) -> Rankings:
        queries = self._draw_queries(random, elapsed_s)
        asked = self._asked[queries]
        ads, pools = self._retrieve(random, queries, asked)
        same = {name: column[ads] == asked[name][:, None] for name, column in self._meanings.items()}
        levels = same["department"].astype(np.int8) + same["topic"] + same["product"]
        merit = 0.25 * levels + 0.3 * (pools == 3) + 0.2 * same["brand"] + 0.3 * random.standard_normal(ads.shape)
        scores = (self._score_scale[queries, None] * np.exp(merit)).round(3)

        relevance = _RELEVANCE[levels]
        fit = np.where(same["brand"], 1.8, np.where(asked["brand"] == NONE, 1, 0.7)[:, None])
        fit *= np.where(same["trait"] & same["topic"], 1.3, 1)
        intent, groups = self._intent_now(queries, asked["topic"], elapsed_s)
        appeal = relevance * fit * self._quality[ads] * intent[:, None]

        order = (np.arange(len(ads))[:, None], np.argsort(-scores, axis=1, kind="stable"))
        counts = np.full(len(ads), ads.shape[1])
        return Rankings(
            queries, groups, counts, ads[order], scores[order], _SOURCES[pools[order]], relevance[order], appeal[order]
        )

    def _draw_queries(self, random: Generator, elapsed_s: Array) -> Array:
        """Zipf's law, with a head flat enough that no single query sets the averages."""
        count, head = self._traffic.queries, 10
        ranks = (head * (1 + count / head) ** random.random(len(elapsed_s)) - head).astype(np.int64)
        if self._traffic.drift:
            ranks += 1009 * (elapsed_s / self._traffic.drift + self._phase[ranks % count]).astype(np.int64)
        queries = ranks % count
        for index in np.unique(queries[~self._written[queries]]).tolist():
            self._write_query(index)
        return queries

    def _write_query(self, index: int) -> None:
        query = make_query(index, self._traffic, self._catalogue)
        self._texts[index], self._asked[index], self._groups[index] = query.text, query.meaning, query.group
        words = query.text.split()
        pools = [self._word_ranges[word] for word in words if word in self._word_ranges] or [(0, len(self.ads))]
        self._word_pools[index] = pools[index % len(pools)]
        self._intent[index] *= _INTENT[query.group]
        self._skill[index] *= 0.5 if query.group == "misspelt" else 1
        self._score_scale[index] *= len(words) ** 0.5
        self._written[index] = True

    def _write_page(self, index: int) -> str:
        return write_page(index, self._texts[index], self._asked["topic"][index], self._traffic)

    def _index_words(self) -> None:
        """`_postings` is all ads in order, followed by the ads whose title has each word."""
        having: dict[str, list[int]] = {}
        for number, ad in enumerate(self.ads):
            for word in ad.title.lower().split():
                having.setdefault(word, []).append(number)
        postings = list(range(len(self.ads)))
        self._word_ranges = {}
        for word, numbers in having.items():
            self._word_ranges[word] = (len(postings), len(postings) + len(numbers))
            postings += numbers
        self._postings = np.array(postings)

    def _retrieve(self, random: Generator, queries: Array, asked: Array) -> tuple[Array, Array]:
        """Distinct candidates for each request, and the pool that each came from."""
        count, width, total = len(queries), self._traffic.candidates, len(self.ads)
        ranges = np.empty((count, len(_SOURCES), 2), np.int64)
        for pool, level in enumerate(_LEVELS):
            ranges[:, pool] = np.searchsorted(self._meanings[level], asked[level][:, None] + [0, 1])
        ranges[:, 3], ranges[:, 4] = self._word_pools[queries], (0, total)
        idle = asked["product"] == NONE
        ranges[idle, :3] = ranges[idle, 3:4]

        draws = random.random((count, width)) - self._skill[queries, None] ** 2
        pools = np.searchsorted([0, 0.2, 0.4, 0.65], draws)
        pools[idle] = np.maximum(pools[idle], 3)
        rows = np.arange(count)[:, None]
        first, end = ranges[rows, pools, 0], ranges[rows, pools, 1]
        ads = self._postings[first + ((end - first) * random.random((count, width)) ** 2).astype(np.int64)]

        ads, pools = np.divmod(np.sort(ads * len(_SOURCES) + pools, axis=1), len(_SOURCES))
        steps = np.arange(width)  # an ad that was drawn twice gives way to its neighbour in the catalogue
        return np.minimum(np.maximum.accumulate(ads - steps, axis=1), total - width) + steps, pools

    def _intent_now(self, queries: Array, topics: Array, elapsed_s: Array) -> tuple[Array, Array]:
        """How much each user wants to buy, and the query's group."""
        intent, groups, traffic = self._intent[queries], self._groups[queries], self._traffic
        if traffic.drift:
            intent *= np.exp(0.6 * np.sin(2 * np.pi * (elapsed_s / traffic.drift + self._taste_phase[topics])))
        if traffic.turn_at is not None:
            turning = (topics % 6 == 0) & (groups != "asking")
            intent[turning & (elapsed_s < traffic.turn_at)] *= _DORMANT_INTENT
            groups[turning] = "turning"
        return intent, groups
