"""All the statistics together, and how they grow."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from features.ads import BID_PHRASE, DESCRIPTION, TITLE
from features.categories.agreement import add_agreement
from features.categories.learned import Learned, empty_learned, learn
from features.jit import Array
from features.ragged import Ragged, chained, kept, picked, spans, stacked
from features.statistics.corpus import Corpus, add_ads, empty_corpus
from features.statistics.history import empty_history
from features.statistics.query_log import QueryLog, add_queries, empty_query_log, find_high_chi2
from features.statistics.translation import add_pairs, empty_translations

MAX_TRANSLATED_TERMS = 32


class NewAds(NamedTuple):
    """Ads that the statistics may not have counted yet."""

    fingerprints: Array
    entries: Ragged
    landing_terms: Ragged
    topics: Array

    def only(self, wanted: Array) -> "NewAds":
        entries, landing_terms = _only(self.entries, wanted), _only(self.landing_terms, wanted)
        return NewAds(self.fingerprints[wanted], entries, landing_terms, picked(self.topics, wanted))


class Observations(NamedTuple):
    """What a batch of requests adds to the text statistics."""

    ads: NewAds
    queries: Ragged
    clicked_queries: Ragged
    clicked_ads: Ragged
    """The entries of the ad that each of `clicked_queries` led to."""
    agreement: Array

    def only(self, requests: Array, clicks: Array) -> "Observations":
        """Those of the requests and clicks that are marked. Each new ad is reported only once, so all are kept."""
        return self._replace(
            queries=_only(self.queries, requests),
            clicked_queries=_only(self.clicked_queries, clicks),
            clicked_ads=_only(self.clicked_ads, clicks),
        )

    def half(self, which: int) -> "Observations":
        """The first or second half of what belongs to no one request."""
        ads = self.ads.only(np.arange(len(self.ads.fingerprints)) % 2 == which)
        return self._replace(ads=ads, agreement=self.agreement / 2)

    @classmethod
    def concatenate(cls, parts: Sequence["Observations"]) -> "Observations":
        ads, queries, clicked_queries, clicked_ads, agreements = zip(*parts, strict=True)
        fingerprints, entries, landing_terms, topics = zip(*ads, strict=True)
        new = NewAds(stacked(fingerprints), chained(entries), chained(landing_terms), stacked(topics))
        return cls(new, chained(queries), chained(clicked_queries), chained(clicked_ads), np.sum(agreements, axis=0))


@dataclass(frozen=True, slots=True, eq=False)
class Statistics:
    """About 25 MB, however much was seen. Features are computed from a `snapshot`, which nobody changes."""

    corpus: Corpus = field(default_factory=empty_corpus)
    query_log: QueryLog = field(default_factory=empty_query_log)
    translations: Array = field(default_factory=empty_translations)
    history: Array = field(default_factory=empty_history)
    learned: Learned = field(default_factory=empty_learned)

    def add(self, seen: Observations) -> None:
        self.add_ads(seen.ads)
        add_queries(self.query_log, seen.queries)
        add_pairs(self.translations, seen.clicked_queries, _terms(seen.clicked_ads, TITLE, DESCRIPTION))
        add_agreement(self.learned.agreement, seen.agreement)

    def add_ads(self, ads: NewAds) -> None:
        if not len(ads.fingerprints):
            return
        new = add_ads(self.corpus, ads.fingerprints, ads.entries, ads.topics)
        entries = _only(ads.entries, new)
        add_pairs(self.translations, _only(ads.landing_terms, new), _terms(entries, TITLE, DESCRIPTION))
        learn(self.learned, *_terms(entries, TITLE, BID_PHRASE), ads.topics[new])

    def snapshot(self) -> Self:
        query_log = QueryLog(*map(_copy, self.query_log))
        find_high_chi2(query_log)
        corpus, learned = Corpus(*map(_copy, self.corpus)), Learned(*map(_copy, self.learned))
        return type(self)(corpus, query_log, _copy(self.translations), _copy(self.history), learned)


def _terms(entries: Ragged, one_field: int, other_field: int) -> Ragged:
    """The first terms of each ad that are in either field."""
    counts, lengths = entries.values["counts"], np.diff(entries.bounds)
    early = np.arange(len(counts)) - np.repeat(entries.bounds[:-1], lengths) < MAX_TRANSLATED_TERMS
    return kept(
        Ragged(entries.values["term"], entries.bounds), early & (counts[:, one_field] | counts[:, other_field] > 0)
    )


def _only(lists: Ragged, wanted: Array) -> Ragged:
    return spans(lists.values, lists.bounds[:-1][wanted], np.diff(lists.bounds)[wanted])


def _copy(array: Array) -> Array:
    """As bytes, because numpy copies a structured array column by column."""
    return array.reshape(-1).view(np.uint8).copy().view(array.dtype).reshape(array.shape)
