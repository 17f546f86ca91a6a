"""What an ad caches of the statistics. It is worked out when the ad first meets each snapshot."""

from math import sqrt

from features.ads import BID_PHRASE, DESCRIPTION, TITLE, WHOLE
from features.jit import Array, Row, as_int, inline, kernel
from features.statistics.corpus import CLASSES, DESCRIPTION_TERMS, TITLE_TERMS, Corpus, class_share, idf, log_background

BM25_K1, BM25_B = 1.2, 0.75
BM25_FIELD_WEIGHTS = (2.0, 2.0, 1.0)


@kernel
def weigh_ad(corpus: Corpus, ad: Row, entries: Array, topics: Row) -> None:
    totals = corpus.totals[0]
    per_count = (
        _bm25_weight(totals, ad, TITLE),
        _bm25_weight(totals, ad, BID_PHRASE),
        _bm25_weight(totals, ad, DESCRIPTION),
    )
    title = bid_phrase = description = whole = title_background = description_background = class_background = 0.0
    for at in range(len(entries)):
        entry = entries[at]
        entry.idf = idf(corpus, entry.term)
        in_title, in_bid_phrase, in_description = (
            entry.counts[TITLE],
            entry.counts[BID_PHRASE],
            entry.counts[DESCRIPTION],
        )
        frequency = (
            per_count[TITLE] * in_title
            + per_count[BID_PHRASE] * in_bid_phrase
            + per_count[DESCRIPTION] * in_description
        )
        entry.bm25f = entry.idf * frequency / (BM25_K1 + frequency)
        title += (in_title * entry.idf) ** 2
        bid_phrase += (in_bid_phrase * entry.idf) ** 2
        description += (in_description * entry.idf) ** 2
        whole += ((in_title + in_bid_phrase + in_description) * entry.idf) ** 2
        title_background += in_title * log_background(corpus, TITLE_TERMS, entry.term)
        description_background += in_description * log_background(corpus, DESCRIPTION_TERMS, entry.term)
    for rank in range(topics.count):
        class_background += class_share(topics, rank) * log_background(corpus, CLASSES, topics.classes[rank])
    ad.norms[TITLE], ad.norms[BID_PHRASE] = sqrt(title), sqrt(bid_phrase)
    ad.norms[DESCRIPTION], ad.norms[WHOLE] = sqrt(description), sqrt(whole)
    ad.background[TITLE_TERMS] = title_background / max(ad.lengths[TITLE], 1)
    ad.background[DESCRIPTION_TERMS] = description_background / max(ad.lengths[DESCRIPTION], 1)
    ad.background[CLASSES] = class_background


@inline
def _bm25_weight(totals: Row, ad: Row, field: int) -> float:
    relative_length = ad.lengths[field] * totals.ads / totals.lengths[field] if totals.lengths[field] else 1.0
    return BM25_FIELD_WEIGHTS[as_int(field)] / (1 - BM25_B + BM25_B * relative_length)
