"""How good the ads are that a method shows: BPREF, precision and MAP to depth 5, as trec_eval defines them."""

from typing import NamedTuple

import numpy as np

from features.jit import Array
from stream.evaluate.results import Quality
from stream.evaluate.sets import JudgedSets
from stream.evaluate.significance import Figure, mean

DEPTH = 5


class Shown(NamedTuple):
    quality: Quality
    bpref: Figure


class Rankings:
    """Every method shows the top of the same ranking, so each ad's share of each measure is worked out once."""

    def __init__(self, sets: JudgedSets, relevant: Array) -> None:
        self._sets, self._relevant, self._owners, self._ranks = sets, relevant, sets.owners, sets.ranks
        so_far = np.cumsum(relevant)
        so_far -= (so_far - relevant)[sets.bounds[self._owners]]
        good = self._by_query(relevant)[self._owners]
        bad, bad_above = sets.sizes[self._owners] - good, self._ranks + 1 - so_far
        share = relevant / np.maximum(good, 1)
        self._bpref = share * (1 - np.minimum(bad_above, good) / np.maximum(np.minimum(good, bad), 1))
        self._average_precision = share * so_far / (self._ranks + 1)

    def whole_sets(self, swings: Array) -> Shown:
        return self._measure(swings[self._owners])

    def thresholded(self, covered: int) -> Shown:
        """Only the ads that reach one global score, set so that `covered` queries get an ad. All means no cut."""
        swings = best(self._sets.top_scores, covered)
        lowest = self._sets.top_scores[swings].min(initial=np.inf) if covered < len(swings) else -np.inf
        return self._measure(swings[self._owners] & (self._sets.scores >= lowest))

    def _measure(self, shown: Array) -> Shown:
        """Means are over the queries that get an ad."""
        shown = shown & (self._ranks < DEPTH)
        covered, hits = self._by_query(shown) > 0, shown & self._relevant
        bpref = mean(self._by_query(self._bpref * shown), covered)
        precisions = {k: mean(self._by_query(hits & (self._ranks < k)) / k, covered).value for k in range(1, DEPTH + 1)}
        average_precision = mean(self._by_query(self._average_precision * shown), covered)
        return Shown(Quality(float(covered.mean()), bpref.value, average_precision.value, precisions), bpref)

    def _by_query(self, values: Array) -> Array:
        return np.bincount(self._owners, values, len(self._sets))


def best(scores: Array, count: int) -> Array:
    """Which are among the `count` highest. Queries are in the order of their hashes, and that breaks ties."""
    chosen = np.zeros(len(scores), bool)
    chosen[np.argsort(-scores, kind="stable")[:count]] = True
    return chosen
