"""The work that is done once for a request's query or page."""

from math import sqrt

import numpy as np

from features.categories.reading import bit_count
from features.jit import Array, Row, as_int, inline, mix, quick_log1p, quick_log2
from features.kernels.workspace import KEY_TERMS, LOOSE_TERMS, MAX_QUERY_TERMS, touch
from features.statistics.corpus import Corpus, idf
from features.statistics.query_log import QueryLog, queries_with
from features.statistics.translation import TARGETS, UNSEEN_PROBABILITY, row_of
from features.text import NUMBER

LOGGED_TERMS = 8
"""How many of a query's key terms go into the statistics."""
SUMMARY = np.dtype([("key", "u8"), ("terms", "u4", LOGGED_TERMS), ("count", "u4"), ("tcs", "f4")])
"""`key` is the same for queries with the same terms, and 0 for none. `tcs` is NaN if the query has no category."""


@inline
def load_terms(work: Row, tokens: Array) -> None:
    """Number the query's terms and count them in `query_weight`."""
    for at in range(len(tokens)):
        token = tokens[at]
        if work.locals < MAX_QUERY_TERMS or work.local_of[token.term]:
            local = as_int(touch(work, token.term))
            work.query_weight[local] += 1
            if not work.is_page:
                if local <= LOOSE_TERMS:
                    work.spellings[local - 1], work.spelling_sizes[local - 1] = token.bigrams, bit_count(token.bigrams)
                if at == 0 or (token.letters > 2 and not token.bigrams & NUMBER):  # the last that is no size or unit
                    work.head = local
    work.terms = work.locals


@inline
def weigh_terms(work: Row, corpus: Corpus, log: QueryLog, features: Row, summary: Row) -> None:
    highest_idf = quick_log2((corpus.totals[0].ads + 1) / 0.5)
    squares = idf_sum = 0.0
    unknown, rarest, key = 0, np.inf, np.uint64(0)
    for local in range(1, work.terms + 1):
        term = work.term[local]
        work.idfs[local] = idf(corpus, term)
        work.query_weight[local] *= work.idfs[local]
        squares += work.query_weight[local] * work.query_weight[local]
        idf_sum += work.idfs[local]
        unknown += work.idfs[local] == highest_idf
        rarest = min(rarest, queries_with(log, term))
        key += mix(term, np.uint32(0))
    work.norm, work.idf_sum, summary.key = sqrt(squares), idf_sum, key

    # These are shares of their highest values, so that they hold still while the statistics grow.
    features.log_query_terms = quick_log1p(np.float64(work.terms))
    features.query_idf = idf_sum / max(work.terms, 1) / highest_idf
    features.query_unknown = unknown / max(work.terms, 1) if corpus.totals[0].ads else 0.0
    features.query_popularity = quick_log1p(rarest) / quick_log1p(log.totals[0].queries + 1) if work.terms else 0.0


@inline
def choose_keys(work: Row, log: QueryLog, summary: Row) -> None:
    """Rank the terms by IDF, the earlier of equal ones first. Counting vectorises, which beats sorting at this size."""
    end = np.uint64(work.terms + 1)
    for local in range(np.uint64(1), end):
        own, rank = work.idfs[local], np.int32(0)
        for other in range(np.uint64(1), local):
            rank = np.int32(rank + (work.idfs[other] >= own))
        for other in range(local, end):
            rank = np.int32(rank + (work.idfs[other] > own))
        work.key_terms[min(rank, KEY_TERMS)] = work.term[local]
    work.keys, summary.count = min(work.terms, KEY_TERMS), min(work.terms, LOGGED_TERMS)
    for key in range(work.keys):
        work.key_queries[key] = queries_with(log, work.key_terms[key])
    for key in range(summary.count):
        summary.terms[key] = work.key_terms[key]


@inline
def load_translations(work: Row, translations: Array) -> None:
    """Mark every term that a key term translates to, so that each ad needs no look-up of its own."""
    for key in range(work.keys):
        row = row_of(translations, work.key_terms[key])
        if row.source == work.key_terms[key] and row.total > 0:
            for at in range(TARGETS):
                probability, local = row.counts[at] / row.total, touch(work, row.targets[at])
                likely = probability >= UNSEEN_PROBABILITY
                work.translation[local] += probability if likely else np.float32(0)
                work.translated_by[local] |= np.uint64(likely) << np.uint64(key)
