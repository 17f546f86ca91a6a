"""The work that is done once for a request's query or page."""

from math import sqrt

import numpy as np

from features.jit import Array, Row, as_int, inline, mix, quick_log1p, quick_log2
from features.kernels.prefetch import prefetch_term
from features.kernels.workspace import KEY_TERMS, LOOSE_TERMS, MAX_QUERY_TERMS, Tables
from features.lanes import INDICES, WIDTH, load, where
from features.machine import clear
from features.numbering import begin, enter, find
from features.statistics.corpus import idf
from features.statistics.query_log import QueryLog, queries_with
from features.text import NUMBER

LOGGED_TERMS = 8
"""How many of a query's key terms go into the statistics."""
SUMMARY = np.dtype([("key", "u8"), ("terms", "u4", LOGGED_TERMS), ("count", "u4"), ("tcs", "f4")])
"""`key` is the same for queries with the same terms, and 0 for none. `tcs` is NaN if the query has no category."""


@inline
def load_terms(query: Row, tables: Tables, tokens: Array) -> None:
    """Number the query's terms and count them in `weights`."""
    clear(query.weights, query.terms + 1)
    begin(query.places, min(len(tokens), MAX_QUERY_TERMS))
    for at in range(len(tokens)):
        token = tokens[at]
        if query.places.numbered < MAX_QUERY_TERMS or find(query.places, token.term):
            prefetch_term(tables, token.term)
            place = enter(query.places, token.term)
            query.weights[place] += np.float32(1)
            if not query.is_page:
                query.spellings[min(as_int(place), LOOSE_TERMS + 1)] = token.bigrams
                if at == 0 or (token.letters > 2 and not token.bigrams & NUMBER):  # the last that is no size or unit
                    query.head = place
    query.terms = query.places.numbered


@inline
def weigh_terms(query: Row, tables: Tables, features: Row, summary: Row) -> None:
    corpus, log = tables.corpus, tables.query_log
    highest_idf = quick_log2((corpus.totals[0].ads + 1) / 0.5)
    squares = idf_sum = 0.0
    unknown, rarest, key = 0, np.inf, np.uint64(0)
    for place in range(1, query.terms + 1):
        term = query.places.terms[place]
        own = idf(corpus, term)
        weight = query.weights[place] * own
        query.idfs[place], query.weights[place] = own, weight
        squares += weight * weight
        idf_sum += own
        unknown += own == highest_idf
        rarest = where(queries_with(log, term) < rarest, queries_with(log, term), rarest)
        key += mix(term, np.uint32(0))
    query.norm, query.idf_sum, summary.key = sqrt(squares), idf_sum, key

    # These are shares of their highest values, so that they hold still while the statistics grow.
    features.log_query_terms = quick_log1p(np.float64(query.terms))
    features.query_idf = idf_sum / max(query.terms, 1) / highest_idf
    features.query_unknown = unknown / max(query.terms, 1) if corpus.totals[0].ads else 0.0
    features.query_popularity = quick_log1p(rarest) / quick_log1p(log.totals[0].queries + 1) if query.terms else 0.0


@inline
def choose_keys(query: Row, log: QueryLog, summary: Row) -> None:
    """Rank the terms by IDF, the earlier of equal ones first. Counting in lanes beats sorting at this size."""
    for first in range(1, query.terms + 1, WIDTH):
        own, places = load(query.idfs, first), load(INDICES, 0) + first
        ranks = places * 0
        for other in range(1, query.terms + 1):
            ranks = where((own < query.idfs[other]) | (own == query.idfs[other]) & (places > other), ranks + 1, ranks)
        for lane in range(min(WIDTH, query.terms + 1 - first)):
            query.key_terms[min(ranks[lane], KEY_TERMS)] = query.places.terms[first + lane]
    query.keys, summary.count = min(query.terms, KEY_TERMS), min(query.terms, LOGGED_TERMS)
    for key in range(query.keys):
        query.key_queries[key] = queries_with(log, query.key_terms[key])
    for key in range(LOGGED_TERMS):
        summary.terms[key] = where(key < query.keys, query.key_terms[key], 0)
