"""The door to this package: requests in, features out."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from features import columns
from features.ads import AdCache, Prepared
from features.categories.classifier import Classifier
from features.categories.learned import for_classifying
from features.errors import FeatureError
from features.jit import Array
from features.kernels.extract import Candidates, Extracted, Queries, extract
from features.kernels.query import LOGGED_TERMS, SUMMARY
from features.kernels.weigh import list_unweighed, weigh_ads
from features.kernels.workspace import WORKSPACE, Tables
from features.parts import Workspaces, in_parts
from features.ragged import Ragged, aligned_zeros, bounds_of, spans
from features.statistics.bundle import NewAds, Observations, Statistics
from features.statistics.corpus import unseen
from features.statistics.partners import find_partners, no_partners
from features.text import Tokenizer, languages

CONTEXT_ENTRIES = 6
"""How many entries of a request's context have a click history."""
_NO_SIMILARITIES = np.zeros(0, np.float32)


@dataclass(frozen=True, slots=True)
class Recipe:
    """Everything besides the statistics that decides a request's features. It is stored with each model."""

    language: str = "english"
    taxonomy: str | None = None
    """The text of a taxonomy file, or None for the starter taxonomy."""
    history: bool = True
    only: tuple[str, ...] = ()
    semantic: str | None = None


class Requests(NamedTuple):
    """Requests and their ranked candidates. The structured arrays may have more columns than are named here."""

    requests: Array
    """With `is_page`, the number of candidates as `ads`, and the length of the slate as `planned`."""
    texts: Sequence[str]
    categories: Sequence[Mapping[str, float] | None]
    contexts: Array
    """For each request, `CONTEXT_ENTRIES` hashes, padded with 0."""
    slots: Array
    """All candidates end to end, with the id's hash as `ad`, `score`, `bid`, and the position as `planned` (or 0)."""
    ad_rows: Array
    """Each slot's row in `Extractor.ads`."""


class Extractor:
    """Computes features. It holds only caches: the same request, ads and statistics always give the same row."""

    def __init__(self, recipe: Recipe) -> None:
        if recipe.language not in languages():
            raise FeatureError(f"there is no stemmer for {recipe.language!r}. Choose from: {', '.join(languages())}")
        self.recipe = recipe
        self.columns = columns.select(recipe.only)
        self.tokenizer = Tokenizer(recipe.language)
        self._embedder = None
        if recipe.semantic:
            from features.semantic import Embedder

            self._embedder = Embedder(recipe.semantic)
        self.classifier = Classifier(recipe.taxonomy, self.tokenizer, self._embedder)
        self.ads = AdCache(self.tokenizer, self.classifier, self._embedder)
        self._plan = columns.plan(self.columns, recipe.history)
        self.pool: Executor | None = None
        """Threads that share in the work of a long batch. The result is the same with and without."""
        self._workspaces, self._partners = Workspaces(partial(aligned_zeros, (1,), WORKSPACE)), no_partners()
        self._statistics: Statistics | None = None
        self._stamp = 0

    def extract(self, batch: Requests, statistics: Statistics) -> Extracted:
        """What is worked out from `statistics` is kept for as long as they are the same object."""
        if statistics is not self._statistics:
            self._use(statistics)
        tokens, prepared = self.tokenizer.tokenize(batch.texts), self.ads.prepared
        vectors = self._embedder.embed(batch.texts) if self._embedder else None
        topics = self.classifier.classify_queries(tokens, batch.categories, self._learned, vectors, self.pool)
        similarities = _NO_SIMILARITIES if vectors is None else self._similarities(batch, vectors)
        slate_ads = np.count_nonzero(batch.slots["planned"])
        out = Extracted(
            np.empty((len(topics), len(columns.NAMES)), np.float32),
            np.empty((slate_ads, columns.PAIRS), np.float32),
            np.empty(slate_ads, np.int64),
            np.empty(len(topics), SUMMARY),
            self._weigh(batch, prepared, statistics),
        )
        queries = Queries(batch.requests, tokens, topics, batch.contexts)
        candidates = Candidates(batch.slots, batch.ad_rows, similarities, prepared)
        work = partial(self._workspaces.run, extract, self._tables, self._plan, queries, candidates, out)
        in_parts(work, len(topics), self.pool)
        return out

    def _use(self, statistics: Statistics) -> None:
        log = statistics.query_log
        find_partners(log, self._partners)
        self._tables = Tables(statistics.corpus, log, self._partners, statistics.translations, statistics.history)
        self._learned = for_classifying(statistics.learned)
        self._statistics, self._stamp = statistics, self._stamp + 1

    def _weigh(self, batch: Requests, prepared: Prepared, statistics: Statistics) -> Array:
        rows = np.empty(len(batch.slots), np.int64)
        rows = rows[
            : list_unweighed(prepared.ads, self._stamp, self._plan, batch.requests, batch.slots, batch.ad_rows, rows)
        ]
        weigh_ads(statistics.corpus, prepared, rows)
        return rows

    def observe(self, batch: Requests, extracted: Extracted, statistics: Statistics, clicked: Array) -> Observations:
        """What the batch adds to `statistics`. `clicked` says which of the slates' ads were clicked."""
        summaries = extracted.queries
        terms, counts = summaries["terms"].reshape(-1), summaries["count"].astype(np.int64)
        clicked_requests = np.repeat(np.arange(len(summaries)), batch.requests["planned"])[clicked]
        weighed = extracted.weighed
        return Observations(
            self.new_ads(weighed[unseen(statistics.corpus, self.ads.ads["fingerprint"][weighed])]),
            Ragged(terms[(np.arange(LOGGED_TERMS) < counts[:, None]).reshape(-1)], bounds_of(counts)),
            spans(terms, clicked_requests * LOGGED_TERMS, counts[clicked_requests]),
            self._entries(self.ads.ads[batch.ad_rows[extracted.slate_slots[clicked]]]),
            self.classifier.agreement(batch.categories, batch.requests["ads"], batch.ad_rows, self.ads.topics),
        )

    def new_ads(self, rows: Array) -> NewAds:
        """The cached ads at `rows` that have any text or category, as the statistics take them."""
        rows = rows[(self.ads.ads["terms"][rows] > 0) | (self.ads.topics["count"][rows] > 0)]
        ads = self.ads.ads[rows]
        landing_terms = spans(self.ads.landing_terms, ads["landing_start"], ads["landing_terms"])
        return NewAds(ads["fingerprint"].copy(), self._entries(ads), landing_terms, self.ads.topics[rows])

    def _entries(self, ads: Array) -> Ragged:
        return spans(self.ads.entries, ads["start"], ads["terms"])

    def _similarities(self, batch: Requests, vectors: Array) -> Array:
        similarities = np.zeros(len(batch.slots), np.float32)
        needed = np.repeat(np.arange(len(vectors)), batch.requests["ads"])
        ranks = np.arange(len(needed)) - bounds_of(batch.requests["ads"])[needed]
        slots = np.flatnonzero((ranks < columns.MATCH_DEPTH) | (batch.slots["planned"] > 0))
        if len(slots):
            similarities[slots] = np.einsum("ij,ij->i", vectors[needed[slots]], self.ads.vectors[batch.ad_rows[slots]])
        return similarities
