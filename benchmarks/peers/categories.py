"""A keyword classifier over the starter taxonomy, in plain Python."""

from collections import defaultdict
from collections.abc import Callable
from heapq import nlargest
from itertools import pairwise
from math import hypot
from operator import itemgetter

from features.categories.taxonomy import parse_taxonomy, starter_text

MAX_CLASSES = 5


class Classifier:
    def __init__(self, words: Callable[[str], list[str]]) -> None:
        self._lineages: dict[int, dict[int, float]] = {}
        having: dict[str | tuple[str, str], set[int]] = defaultdict(set)
        for category in parse_taxonomy(starter_text()).categories:
            self._lineages[category.node] = {node: 0.5 ** (step - 1) for node, step in category.lineage.items()}
            for stems in map(words, [category.name, *category.keywords]):
                for phrase in stems if len(stems) == 1 else pairwise(stems):
                    having[phrase].add(category.node)
        self._votes = {
            phrase: [(node, (1 if isinstance(phrase, str) else 2) / len(nodes)) for node in sorted(nodes)]
            for phrase, nodes in having.items()
        }

    def classify(self, stems: list[str]) -> dict[int, float]:
        """Up to five categories, with confidences that sum to 1."""
        scores: dict[int, float] = defaultdict(float)
        for votes in filter(None, map(self._votes.get, [*stems, *pairwise(stems)])):
            for node, vote in votes:
                scores[node] += vote
        best = nlargest(MAX_CLASSES, scores.items(), key=itemgetter(1))
        total = sum(score for _, score in best)
        return {node: score / total for node, score in best}

    def expand(self, classes: dict[int, float]) -> dict[int, float]:
        """The categories and their ancestors as a unit vector. CMS is the dot product of two of these."""
        weights: dict[int, float] = defaultdict(float)
        for node, confidence in classes.items():
            for ancestor, weight in self._lineages[node].items():
                weights[ancestor] += confidence * weight
        length = hypot(*weights.values())
        return {node: weight / length for node, weight in weights.items()}
