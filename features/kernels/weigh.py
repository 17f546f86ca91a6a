"""What an ad caches of the statistics. It is worked out when the ad first meets each snapshot."""

from math import sqrt
from typing import Any

import numpy as np

from features.ads import BID_PHRASE, DESCRIPTION, TITLE, WHOLE, Prepared, span
from features.jit import Array, Row, as_int, inline, kernel
from features.kernels.prefetch import prefetch_lines
from features.machine import prefetch
from features.statistics.corpus import (
    CLASSES,
    DESCRIPTION_TERMS,
    TITLE_TERMS,
    Corpus,
    class_share,
    idf,
    log_background,
    prefetch_counts,
)

BM25_K1, BM25_B = 1.2, 0.75
BM25_FIELD_WEIGHTS = (2.0, 2.0, 1.0)
_SLOTS_AHEAD, _ADS_AHEAD = 32, 2


@kernel
def list_unweighed(ads: Array, stamp: int, plan: Array, requests: Array, slots: Array, rows: Array, out: Array) -> int:
    """Stamp the ads that need features and lack `stamp`. Write their rows, and return how many there are."""
    at = count = 0
    for index in range(len(requests)):
        for rank in range(requests[index].ads):
            prefetch(ads, rows[min(at + _SLOTS_AHEAD, len(rows) - 1)], 0)
            if ads[rows[at]].weighed_by != stamp and (rank < plan[0].depth or slots[at].planned):
                ads[rows[at]].weighed_by, out[count] = stamp, rows[at]
                count += 1
            at += 1
    return count


@kernel
def weigh_ads(corpus: Corpus, prepared: Prepared, rows: Array) -> None:
    for at in range(len(rows)):
        later, sooner = rows[min(at + 2 * _ADS_AHEAD, len(rows) - 1)], rows[min(at + _ADS_AHEAD, len(rows) - 1)]
        prefetch_lines(prepared.entries, prepared.ads[later].start, 4)
        prefetch_lines(prepared.topics, later, 2)
        prefetch(prepared.ads, later, 1)
        for entry in prepared.entries[span(prepared.ads[sooner])]:
            prefetch_counts(corpus, entry.term)
        ad = prepared.ads[rows[at]]
        _weigh_terms(corpus, ad, prepared.entries[span(ad)])
        _weigh_classes(corpus, ad, prepared.topics[rows[at]])


@inline
def _weigh_terms(corpus: Corpus, ad: Row, entries: Array) -> None:
    title = bid_phrase = description = whole = title_background = description_background = 0.0
    for at in range(len(entries)):
        term, counts = entries[at].term, entries[at].counts
        in_title, in_bid_phrase, in_description = counts[TITLE], counts[BID_PHRASE], counts[DESCRIPTION]
        weight = np.float64(idf(corpus, term))
        title += (in_title * weight) ** 2
        bid_phrase += (in_bid_phrase * weight) ** 2
        description += (in_description * weight) ** 2
        whole += (as_int(in_title + in_bid_phrase + in_description) * weight) ** 2
        title_background += in_title * log_background(corpus, TITLE_TERMS, term)
        if ad.lengths[DESCRIPTION]:
            description_background += in_description * log_background(corpus, DESCRIPTION_TERMS, term)
    ad.norms[TITLE], ad.norms[BID_PHRASE] = sqrt(title), sqrt(bid_phrase)
    ad.norms[DESCRIPTION], ad.norms[WHOLE] = sqrt(description), sqrt(whole)
    ad.background[TITLE_TERMS] = title_background / max(ad.lengths[TITLE], 1)
    ad.background[DESCRIPTION_TERMS] = description_background / max(ad.lengths[DESCRIPTION], 1)
    totals = corpus.totals[0]
    for field in range(3):
        relative_length = ad.lengths[field] * totals.ads / totals.lengths[field] if totals.lengths[field] else 1.0
        ad.bm25_weights[field] = BM25_FIELD_WEIGHTS[field] / (1 - BM25_B + BM25_B * relative_length)


@inline
def _weigh_classes(corpus: Corpus, ad: Row, topics: Row) -> None:
    background = 0.0
    for rank in range(topics.count):
        ad.classes[rank], ad.shares[rank] = topics.classes[rank], class_share(topics, rank)
        background += ad.shares[rank] * log_background(corpus, CLASSES, topics.classes[rank])
    ad.background[CLASSES] = background


@inline
def saturated_frequency(ad: Row, entry: Row) -> Any:
    """Times its IDF, what a term adds to the BM25F of a query that has it."""
    frequency = np.float32(0)
    for field in range(3):
        frequency += ad.bm25_weights[field] * np.float32(entry.counts[field])
    return frequency / (np.float32(BM25_K1) + frequency)
