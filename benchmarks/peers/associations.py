"""Word-to-word tables that grow from the stream: translation probabilities, and co-occurrence in queries."""

from collections import Counter, defaultdict
from collections.abc import Collection
from heapq import nlargest
from itertools import islice
from math import log2
from operator import itemgetter

TRANSLATIONS_PER_WORD = 16


class Translation:
    """IBM Model 1, by online EM."""

    def __init__(self) -> None:
        self._counts: dict[str, dict[str, float]] = defaultdict(dict)
        self._totals: dict[str, float] = defaultdict(float)
        self._rows: dict[str, list[tuple[str, float]]] = {}

    def learn(self, sources: Collection[str], targets: Collection[str]) -> None:
        rows = [self._counts[source] for source in sources]
        scales = [1 / (self._totals[source] + 1) for source in sources]
        gains = [0.0] * len(rows)
        for target in targets:
            chances = [(row.get(target, 0) + 0.01) * scale for row, scale in zip(rows, scales, strict=True)]
            total = sum(chances)
            for at, row in enumerate(rows):
                share = chances[at] / total
                row[target] = row.get(target, 0) + share
                gains[at] += share
        for source, gain in zip(sources, gains, strict=True):
            self._totals[source] += gain

    def row(self, source: str) -> list[tuple[str, float]]:
        """The likeliest translations of `source`, with their probabilities."""
        if source not in self._rows:
            best = nlargest(TRANSLATIONS_PER_WORD, self._counts.get(source, {}).items(), key=itemgetter(1))
            self._rows[source] = [(target, count / self._totals[source]) for target, count in best]
        return self._rows[source]

    def refresh(self) -> None:
        self._rows.clear()


class QueryLog:
    def __init__(self) -> None:
        self._queries = 0
        self._terms: Counter[str] = Counter()
        self._pairs: dict[str, Counter[str]] = defaultdict(Counter)
        self._rows: dict[str, dict[str, tuple[float, bool]]] = {}
        self._chi_squared_cutoff = 0.0

    def add(self, terms: list[str]) -> None:
        self._queries += 1
        self._terms.update(terms)
        for term in terms:
            self._pairs[term].update(terms)

    def row(self, term: str) -> dict[str, tuple[float, bool]]:
        """For each term seen with `term`: their PMI, and whether their chi-squared is in the top 5%."""
        if term not in self._rows:
            self._rows[term] = {
                other: (
                    log2(both * self._queries / (self._terms[term] * self._terms[other])),
                    self._chi_squared(term, other, both) > self._chi_squared_cutoff,
                )
                for other, both in self._pairs.get(term, {}).items()
            }
        return self._rows[term]

    def refresh(self) -> None:
        self._rows.clear()
        pairs = (
            (term, other, both) for term, row in self._pairs.items() for other, both in row.items() if term < other
        )
        sample = sorted(self._chi_squared(*pair) for pair in islice(pairs, 0, None, 20))
        self._chi_squared_cutoff = sample[len(sample) * 95 // 100] if sample else 0

    def _chi_squared(self, term: str, other: str, both: int) -> float:
        first, second, total = self._terms[term], self._terms[other], self._queries
        spread = first * second * (total - first) * (total - second)
        return total * (both * total - first * second) ** 2 / spread if spread else 0
