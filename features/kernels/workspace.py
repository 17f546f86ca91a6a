"""Scratch space for one request, as one record.

Each term that the request touches gets a small *local* number, which indexes the dense columns here. The loops over
terms avoid branches: which way they go depends on the text, so the processor would guess wrong half the time.
"""

from typing import Any, NamedTuple

import numpy as np

from features.columns import AGGREGATES, PAIRS, REQUEST_FEATURES
from features.jit import Array, Row, inline
from features.statistics.corpus import Corpus
from features.statistics.query_log import QueryLog
from features.text import TERMS

MAX_QUERY_TERMS = 2048
KEY_TERMS = 50
"""Translation, PMI and χ² use this many of a page's terms: those with the highest IDF."""
LOOSE_TERMS = 8
"""This many of a query's terms are also matched by their spelling."""
_MAX_LOCALS = 1_060_000  # more than there are terms; only the pages that are touched take memory
_MAX_BID_TERMS = 256
PAIR_WIDTH = -(-PAIRS // 16) * 16
"""Whole vectors are quicker."""

WORKSPACE = np.dtype(
    [
        # The query. Its distinct terms are locals 1 to `terms`, in their order.
        ("is_page", "i8"),
        ("terms", "i8"),
        ("head", "i8"),
        ("norm", "f8"),
        ("idf_sum", "f8"),
        ("idfs", "f4", MAX_QUERY_TERMS + 1),
        ("keys", "i8"),
        ("key_terms", "u4", KEY_TERMS + 2),  # by falling IDF
        ("key_queries", "f8", KEY_TERMS + 2),
        ("spellings", "u8", LOOSE_TERMS),
        ("spelling_sizes", "f4", LOOSE_TERMS),
        ("request", "f4", len(REQUEST_FEATURES.descr)),
        # The current ad
        ("pair", "f4", PAIR_WIDTH),
        ("bids", "i8"),
        ("bid_locals", "u4", _MAX_BID_TERMS),
        ("together", "f8", KEY_TERMS),  # the queries that hold one of its terms and each key term
        ("pmis", "f4", KEY_TERMS),
        ("are_high", "f4", KEY_TERMS),
        # The candidates so far
        ("ads", "i8"),
        ("weight", "f8"),
        ("weighted", "i8"),  # whether any score was positive
        ("scores", "i8"),
        ("score_mean", "f8"),
        ("score_spread", "f8"),
        ("item_weights", "f8", 3),
        ("backgrounds", "f8", 3),
        ("running", "f4", (len(AGGREGATES), PAIR_WIDTH)),
        # By local
        ("locals", "u8"),
        ("translated_by", "u8", _MAX_LOCALS),  # one bit for each key term that translates to it
        ("term", "u4", _MAX_LOCALS),
        ("query_weight", "f4", _MAX_LOCALS),  # tf·idf in the query; 0 if it is not there
        ("translation", "f4", _MAX_LOCALS),  # summed over the key terms, like the next three
        ("pmi_sum", "f4", _MAX_LOCALS),
        ("pmi_max", "f4", _MAX_LOCALS),
        ("high_chi2", "f4", _MAX_LOCALS),
        ("associated", "u4", _MAX_LOCALS),  # whether the three above are worked out
        ("masses", "f4", (3, _MAX_LOCALS)),  # in the relevance models
        ("local_of", "u4", TERMS),
    ],
    align=True,
)


class Tables(NamedTuple):
    """The statistics, as kernels take them."""

    corpus: Corpus
    query_log: QueryLog
    translations: Array
    history: Array


@inline
def touch(work: Row, term: int) -> Any:
    """A term's local number, which it gets on first use."""
    known = np.uint64(work.local_of[term])
    work.locals += np.uint64(known == 0)
    local = known if known else work.locals
    work.local_of[term], work.term[local] = local, term
    return local


@inline
def forget_request(work: Row) -> None:
    end = work.locals + np.uint64(1)
    for local in range(end):
        work.local_of[work.term[local]] = 0
    for local in range(end):
        work.translated_by[local] = work.associated[local] = 0
        work.query_weight[local] = work.translation[local] = 0
    work.locals = work.terms = work.ads = work.weighted = work.scores = 0
    work.score_mean = work.score_spread = 0.0
    for kind in range(3):
        for local in range(end):
            work.masses[kind, local] = 0
