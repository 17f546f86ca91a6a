"""The pipeline peers' text side: the catalogue, statistics that grow, and caches of the work per ad and per query."""

from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from heapq import nlargest
from math import hypot, log2

from benchmarks.peers.associations import QueryLog, Translation
from benchmarks.peers.categories import Classifier
from features.text import Tokenizer

TEXT_FIELDS = ("title", "description", "bid_phrase")
KEY_TERMS = 50
"""A page takes part in translation, PMI and chi-squared with this many of its terms, those of highest IDF."""
LOGGED_TERMS = 8
REFRESH_REQUESTS = 10_000
"""What is derived from the counts is cached for this many requests, and for fewer at the start."""


class Memo(dict):
    """A dict that computes what it lacks."""

    def __init__(self, compute: Callable) -> None:
        self._compute = compute

    def __missing__(self, key: object) -> object:
        value = self[key] = self._compute(key)
        return value


def _shares(counts: Counter) -> dict:
    total = counts.total()
    return {item: count / total for item, count in counts.items()}


class Ad:
    """An ad's text, analysed once."""

    def __init__(self, fields: list[list[str]], classifier: Classifier) -> None:
        title, description, bid_phrase = map(Counter, fields)
        self.counts = (title, description, bid_phrase, title + description + bid_phrase)
        self.terms, self.bid_terms = self.counts[3].keys(), bid_phrase.keys()
        self.copy_terms = (title + description).keys()
        classes = classifier.classify([stem for field in fields for stem in field])
        self.topics = classifier.expand(classes)
        self.models = (_shares(title), _shares(description), classes)
        """P(item | ad) for the title, the description and the classes."""


class Query:
    """A query or page, analysed once per refresh."""

    def __init__(self, stems: list[str], is_page: bool, corpus: "Corpus") -> None:
        self.is_page = is_page
        self.vector = corpus.tf_idf(Counter(stems))
        self.terms = self.vector.keys()
        self.key_terms = nlargest(KEY_TERMS, self.terms, key=corpus.idf.__getitem__)
        self.topics = corpus.classifier.expand(corpus.classifier.classify(stems))
        self.translations: dict[str, tuple[float, int]] = {}
        """For each target: the sum of its probabilities, and one bit for each key term that translates to it."""
        for bit, term in enumerate(self.key_terms):
            for target, probability in corpus.translation.row(term):
                total, sources = self.translations.get(target, (0, 0))
                self.translations[target] = (total + probability, sources | 1 << bit)
        rows = [corpus.query_log.row(term) for term in self.key_terms]
        self.association = Memo(lambda bid_term: _associate(rows, bid_term))
        """For a bid term, over the key terms: the sum of PMI, its maximum from 0 up, and the high chi-squareds."""


def _associate(rows: list[dict], bid_term: str) -> tuple[float, float, int]:
    total, highest, significant = 0.0, 0.0, 0
    for row in rows:
        if bid_term in row:
            pmi, high = row[bid_term]
            total, highest, significant = total + pmi, max(highest, pmi), significant + high
    return total, highest, significant


class Corpus:
    def __init__(self) -> None:
        tokenizer = Tokenizer("english")
        self._stems = lru_cache(500_000)(tokenizer.words)
        self.classifier, self.translation, self.query_log = Classifier(tokenizer.words), Translation(), QueryLog()
        self._catalogue: dict[str, dict] = {}
        self._ads: dict[tuple, Ad] = {}
        self._ads_having: Counter[str] = Counter()
        self._masses: list[Counter] = [Counter(), Counter(), Counter()]
        self._query = lru_cache(20_000)(lambda text, is_page: Query(self._words(text), is_page, self))
        self._requests, self._next_refresh = 0, 250

        self.idf = Memo(lambda term: log2((len(self._ads) + 1) / (self._ads_having[term] + 0.5)))
        self.vectors = Memo(lambda ad: [self.tf_idf(counts) for counts in ad.counts])
        """An ad's unit TF-IDF vectors: title, description, bid phrase, whole."""
        self.log_background = [Memo(lambda item, mass=mass: log2(mass[item] / len(self._ads))) for mass in self._masses]
        """The collection's models, in the order of `Ad.models`."""
        self.caches: list[dict] = [self.idf, self.vectors, *self.log_background]
        """Emptied at each refresh."""

    def add_to_catalogue(self, ad: dict) -> None:
        self._catalogue[ad["id"]] = ad

    def read(self, request: dict) -> tuple[Query, list[Ad]]:
        self._requests += 1
        if self._requests == self._next_refresh:
            self._refresh()
        ads = []
        for candidate in request["ads"]:
            get = candidate.get
            key = (candidate["id"], get("title"), get("description"), get("bid_phrase"))
            ads.append(self._ads.get(key) or self._add_ad(key, candidate))
        return self._query(request.get("query") or request.get("page") or "", "page" in request), ads

    def observe(self, query: Query, clicked: list[Ad]) -> None:
        """Count a request whose window has closed."""
        terms = query.key_terms[:LOGGED_TERMS]
        self.query_log.add(terms)
        for ad in clicked:
            self.translation.learn(terms, ad.copy_terms)

    def tf_idf(self, counts: Counter) -> dict[str, float]:
        weights = [count * self.idf[term] for term, count in counts.items()]
        length = hypot(*weights) or 1
        return {term: weight / length for term, weight in zip(counts, weights, strict=True)}

    def _words(self, text: str) -> list[str]:
        return [stem for chunk in text.split() for stem in self._stems(chunk)]

    def _add_ad(self, key: tuple, candidate: dict) -> Ad:
        fields = self._catalogue.get(candidate["id"], {}) | candidate
        ad = self._ads[key] = Ad([self._words(fields.get(name) or "") for name in TEXT_FIELDS], self.classifier)
        self._ads_having.update(ad.terms)
        for mass, model in zip(self._masses, ad.models, strict=True):
            mass.update(model)
        if landing_terms := dict.fromkeys(self._words(fields.get("landing_page") or "")):
            self.translation.learn(landing_terms, ad.copy_terms)
        return ad

    def _refresh(self) -> None:
        self._next_refresh += min(self._next_refresh, REFRESH_REQUESTS)
        self._query.cache_clear()
        self.translation.refresh()
        self.query_log.refresh()
        for cache in self.caches:
            cache.clear()
