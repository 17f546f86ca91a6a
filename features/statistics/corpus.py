"""Counts over the distinct ads seen: document frequencies and the background models."""

from typing import NamedTuple

import numpy as np

from features.ads import DESCRIPTION, TITLE
from features.jit import Array, Row, inline, kernel, quick_log2
from features.machine import prefetch
from features.ragged import Ragged

TERM_CELLS = 1 << 18
SEEN_BITS = 1 << 23
ADS_PER_ERA = 500_000
"""After this many new ads all counts halve and every ad is new again, so ads that have gone fade out."""

_COUNTS = np.dtype([("ads", "f4"), ("occurrences", "f4", 3)])
_TOTALS = np.dtype([("ads", "f8"), ("occurrences", "f8", 3), ("lengths", "f8", 3), ("ads_this_era", "f8")])
TITLE_TERMS, DESCRIPTION_TERMS, CLASSES = range(3)
"""The three things that a set of ads can be cohesive in."""


class Corpus(NamedTuple):
    counts: Array
    totals: Array
    seen: Array
    """A Bloom filter of the ads that are counted."""


def empty_corpus() -> Corpus:
    return Corpus(np.zeros(TERM_CELLS, _COUNTS), np.zeros(1, _TOTALS), np.zeros(SEEN_BITS // 8, np.uint8))


@inline
def idf(corpus: Corpus, term: int) -> float:
    """log2((N + 1) / (n + 0.5)), for a term that is in n of N ads."""
    ads = corpus.totals[0].ads
    return quick_log2((ads + 1) / (min(corpus.counts[term & (TERM_CELLS - 1)].ads, ads) + 0.5))


@inline
def prefetch_counts(corpus: Corpus, item: int) -> None:
    prefetch(corpus.counts, item & (TERM_CELLS - 1), 0)


@inline
def log_background(corpus: Corpus, kind: int, item: int) -> float:
    """log2 of an item's share among all ads. One that was never seen counts as seen half a time."""
    count = corpus.counts[item & (TERM_CELLS - 1)].occurrences[kind]
    return quick_log2((count if count > 0 else 0.5) / max(corpus.totals[0].occurrences[kind], 1.0))


@inline
def class_share(topics: Row, rank: int) -> float:
    """P(class | ad): the class's share of the ad's confidence."""
    total = 0.0
    for other in range(topics.count):
        total += topics.confidences[other]
    return topics.confidences[rank] / total if total > 0 else 1.0 / topics.count


def unseen(corpus: Corpus, fingerprints: Array) -> Array:
    """Which of these ads are not counted yet."""
    bits = _seen_bits(fingerprints)
    return ~(corpus.seen[bits >> 3] >> (bits & 7) & 1).all(axis=1)


def _seen_bits(fingerprints: Array) -> Array:
    return fingerprints.view(np.int64)[:, None] >> np.array([0, 20, 41]) & (SEEN_BITS - 1)


def add_ads(corpus: Corpus, fingerprints: Array, entries: Ragged, topics: Array) -> Array:
    """Count the ads that are not yet counted, and return which those were."""
    totals = corpus.totals[0]
    if totals["ads_this_era"] >= ADS_PER_ERA:
        corpus.counts.view(np.float32)[:] *= 0.5
        corpus.totals.view(np.float64)[:] *= 0.5
        corpus.seen[:] = totals["ads_this_era"] = 0
    new = np.zeros(len(fingerprints), bool)
    new[np.unique(fingerprints, return_index=True)[1]] = True
    new &= unseen(corpus, fingerprints)
    bits = _seen_bits(fingerprints[new])
    np.bitwise_or.at(corpus.seen, bits >> 3, (1 << (bits & 7)).astype(np.uint8))
    _add_ads(corpus, entries, topics, new)
    return new


@kernel
def _add_ads(corpus: Corpus, entries: Ragged, topics: Array, new: Array) -> None:
    totals = corpus.totals[0]
    for ad in range(len(new)):
        if not new[ad]:
            continue
        totals.ads += 1
        totals.ads_this_era += 1
        for at in range(entries.bounds[ad], entries.bounds[ad + 1]):
            entry = entries.values[at]
            corpus.counts[entry.term & (TERM_CELLS - 1)].ads += 1
            _count(corpus, TITLE_TERMS, entry.term, float(entry.counts[TITLE]))
            _count(corpus, DESCRIPTION_TERMS, entry.term, float(entry.counts[DESCRIPTION]))
            for field in range(3):
                totals.lengths[field] += entry.counts[field]
        for rank in range(topics[ad].count):
            _count(corpus, CLASSES, topics[ad].classes[rank], class_share(topics[ad], rank))


@inline
def _count(corpus: Corpus, kind: int, item: int, amount: float) -> None:
    corpus.counts[item & (TERM_CELLS - 1)].occurrences[kind] += amount
    corpus.totals[0].occurrences[kind] += amount
