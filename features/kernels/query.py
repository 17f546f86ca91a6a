"""The work that is done once for a request's query or page."""

from math import log1p, sqrt

import numpy as np

from features.jit import Array, Row, kernel, mix
from features.kernels.workspace import KEY_TERMS, MAX_QUERY_TERMS, Workspace, touch
from features.statistics.corpus import TERM_CELLS, Corpus, idf
from features.statistics.query_log import QueryLog, queries_with
from features.statistics.translation import TARGETS, UNSEEN_PROBABILITY, row_of
from features.text import NUMBER

LOGGED_TERMS = 8
"""How many of a query's key terms go into the statistics."""
SUMMARY = np.dtype([("key", "u8"), ("terms", "u4", LOGGED_TERMS), ("count", "u4"), ("tcs", "f4")])
"""`key` is the same for queries with the same terms, and 0 for none. `tcs` is NaN if the query has no category."""


@kernel
def load_query(work: Workspace, corpus: Corpus, query_log: QueryLog, tokens: Array, summary: Row) -> None:
    state, features = work.state[0], work.request[0]
    for at in range(len(tokens)):
        token = tokens[at]
        if work.local_of[token.term] == 0 and state.terms == MAX_QUERY_TERMS:
            continue
        index = touch(state, work.local_of, work.locals, token.term)
        term = work.terms[index - 1]
        if index > state.terms:
            state.terms = index
            term.term, term.bigrams, term.letters = token.term, token.bigrams, token.letters
            term.idf, term.queries = idf(corpus, token.term), queries_with(query_log, token.term)
            _rank_key(state, work.terms, work.keys)
        work.locals[index].query_weight += term.idf
        if at == 0 or (token.letters > 2 and not token.bigrams & NUMBER):  # the last word that is no size or unit
            state.head = index

    squares = idf_sum = unknown = popularity = 0.0
    summary.key = 0
    for at in range(state.terms):
        term = work.terms[at]
        squares += work.locals[at + 1].query_weight ** 2
        idf_sum += term.idf
        unknown += corpus.totals[0].ads > 0 and corpus.counts[term.term & (TERM_CELLS - 1)].ads == 0
        popularity = term.queries if at == 0 else min(popularity, term.queries)
        summary.key += mix(term.term, 0)
    state.norm, state.idf_sum = sqrt(squares), idf_sum
    summary.count = min(state.keys, LOGGED_TERMS)
    for at in range(summary.count):
        summary.terms[at] = work.terms[work.keys[at]].term

    features.log_query_terms = log1p(state.terms)
    features.query_idf = idf_sum / max(state.terms, 1) / idf_of_unknown(corpus)
    features.query_unknown = unknown / max(state.terms, 1)
    features.query_popularity = log1p(popularity) / log1p(query_log.totals[0].queries + 1)


@kernel
def idf_of_unknown(corpus: Corpus) -> float:
    """The highest IDF. Features are divided by it so that they hold still while the corpus grows."""
    return np.log2((corpus.totals[0].ads + 1) / 0.5)


@kernel
def _rank_key(state: Row, terms: Array, keys: Array) -> None:
    """Insert the newest term among the key terms. Of equal ones the earlier comes first."""
    at = state.keys
    while at > 0 and terms[keys[at - 1]].idf < terms[state.terms - 1].idf:
        keys[at] = keys[at - 1]
        at -= 1
    keys[at] = state.terms - 1
    state.keys = min(state.keys + 1, KEY_TERMS)


@kernel
def load_translations(work: Workspace, translations: Array) -> None:
    """Mark every term that a key term translates to, so that each ad needs no look-up of its own."""
    state = work.state[0]
    for key in range(state.keys):
        source = work.terms[work.keys[key]].term
        row = row_of(translations, source)
        if row.source != source or row.total == 0:
            continue
        for at in range(TARGETS):
            probability = row.counts[at] / row.total
            if probability >= UNSEEN_PROBABILITY:
                local = work.locals[touch(state, work.local_of, work.locals, row.targets[at])]
                local.translation += probability
                local.translated_by |= np.uint64(1) << np.uint64(key)
