"""Graded judgments as a market: real queries and titles, with clicks drawn from the grades."""

from math import fsum

import numpy as np
from numpy.random import Generator

from features.bm25 import bm25
from features.jit import Array
from features.text import Tokenizer
from stream.errors import SwingError
from stream.events.blocks import key
from stream.judgments import Judgments
from stream.simulate.market import Rankings
from stream.simulate.records import Ad, objects
from stream.simulate.settings import Traffic

MIN_JUDGED_ADS = 5
_APPEAL_PER_GRADE = 4.0


class JudgedMarket:
    """A `Market` whose queries are drawn uniformly and ranked by BM25. Nothing in it depends on the order of rows.

    The `unseen` queries make up the end of the log, and only that. The end is shorter than the join window, so a
    learner has scored all of it before any of its labels is known.
    """

    plain = True

    def __init__(self, judgments: Judgments, traffic: Traffic) -> None:
        sets = _judged_sets(judgments)
        self._queries = sorted(sets)
        titles = sorted({title for judged in sets.values() for title in judged}, key=key)
        self.ads = [Ad(f"a{number}", title) for number, title in enumerate(titles)]
        self._rank_all(sets, {title: number for number, title in enumerate(titles)}, traffic.candidates)

        random = np.random.default_rng([traffic.seed, 1])
        self.worth = random.normal(size=len(titles))
        shuffled = random.permutation(len(sets))
        self._unseen, self._seen = np.split(shuffled, [int(traffic.unseen * len(sets))])
        if traffic.unseen and not len(self._unseen):
            raise SwingError(f"unseen: {traffic.unseen} of {len(sets)} queries is less than one")
        last_part = min(int(0.9 * traffic.window * traffic.rate), traffic.requests // 2) if traffic.unseen else 0
        self._first_unseen = traffic.requests - last_part

    def rank(self, random: Generator, numbers: Array, elapsed_s: Array) -> Rankings:
        queries, unseen = random.choice(self._seen, len(numbers)), numbers >= self._first_unseen
        if len(self._unseen):
            queries[unseen] = random.choice(self._unseen, unseen.sum())
        ads, appeal = self._ads[queries], self._appeal[queries]
        groups = objects(["judged", "unseen"])[unseen.astype(np.int64)]
        sources = np.full(ads.shape, None)
        return Rankings(queries, groups, self._counts[queries], ads, self._scores[queries], sources, appeal, appeal)

    def query(self, index: int) -> str:
        return self._queries[index]

    page = query

    def _rank_all(self, sets: dict[str, dict[str, float]], ad_numbers: dict[str, int], width: int) -> None:
        """Ads are numbered in the order of their titles' hashes, which is what breaks ties."""
        pairs = [(row, query, title) for row, query in enumerate(self._queries) for title in sets[query]]
        rows = np.array([row for row, _, _ in pairs])
        ads = np.array([ad_numbers[title] for _, _, title in pairs])
        grades = np.array([sets[query][title] for _, query, title in pairs])
        scores = bm25([query for _, query, _ in pairs], [title for _, _, title in pairs], Tokenizer()).round(4)

        sizes = np.bincount(rows)
        self._counts = np.minimum(sizes, width)
        columns = np.minimum(np.arange(self._counts.max()), sizes[:, None] - 1)  # short rows repeat their last ad
        ranked = np.lexsort((ads, -scores, rows))[(np.cumsum(sizes) - sizes)[:, None] + columns]
        self._ads, self._scores = ads[ranked], scores[ranked]
        self._appeal = _APPEAL_PER_GRADE ** (grades[ranked] - grades.max())


def _judged_sets(judgments: Judgments) -> dict[str, dict[str, float]]:
    """Each query's grade by title. A title that was judged twice for a query gets its mean grade."""
    grades: dict[str, dict[str, list[float]]] = {}
    for query, title, grade in zip(judgments.queries, judgments.titles, judgments.grades.tolist(), strict=True):
        grades.setdefault(query, {}).setdefault(title, []).append(grade)
    sets = {
        query: {title: fsum(given) / len(given) for title, given in judged.items()}
        for query, judged in grades.items()
        if sum(map(len, judged.values())) >= MIN_JUDGED_ADS
    }
    if not sets:
        raise SwingError(f"no query has {MIN_JUDGED_ADS} or more judged ads")
    return sets
