"""Scratch space for one request, as one record.

The query's distinct terms are numbered by *place*, and those of its ads by *local*. What the query makes of a local is
worked out once, however many ads have it. Local 0 stands for every term that no ad has.

The loops over terms avoid branches: which way they go depends on the text, so the processor would often guess wrong.
"""

from typing import NamedTuple

import numpy as np

from features.ads import MAX_TOKENS, ROLES, TITLE
from features.columns import PAIR, REQUEST_FEATURES
from features.jit import Array
from features.lanes import WIDTH
from features.numbering import MAX_NUMBER, NUMBERING
from features.statistics.corpus import Corpus
from features.statistics.query_log import QueryLog

MAX_QUERY_TERMS = 2048
KEY_TERMS = 50
"""Translation, PMI and χ² use this many of a page's terms: those with the highest IDF."""
LOOSE_TERMS = 8
"""This many of a query's terms are also matched by their spelling."""
MAX_VISITS = MAX_NUMBER // sum(MAX_TOKENS)
"""The ads that are worked on at a time, which must cover the last depth. A slate that goes on takes more rounds."""
_MAX_BIDS = MAX_VISITS * MAX_TOKENS[TITLE]
_PLACES, _LOCALS = MAX_QUERY_TERMS + 2 * WIDTH, (MAX_NUMBER // WIDTH + 2) * WIDTH

_QUERY = np.dtype(
    [
        ("is_page", "i8"),
        ("terms", "i8"),
        ("head", "i8"),
        ("norm", "f4"),
        ("idf_sum", "f4"),
        ("keys", "i8"),
        ("key_terms", "u4", KEY_TERMS + 2),  # by falling IDF
        ("key_queries", "f8", KEY_TERMS),
        ("spellings", "u8", LOOSE_TERMS + 2),  # this and the next two are by place
        ("idfs", "f4", _PLACES),
        ("weights", "f4", _PLACES),  # tf·idf
        ("places", NUMBERING),
    ],
    align=True,
)
_VISIT = np.dtype(
    [
        ("slot", "i8"),
        ("row", "i8"),
        ("first", "u8"),  # of its entries in `entry_locals`
        ("weight", "f4"),
        ("restarts", "?"),  # whether the ads before it stop counting towards weighted means
        ("described", "?"),  # whether it needs more than the paper's features
    ],
    align=True,
)
_AD_TERM = np.dtype(
    [
        ("values", "f4", ROLES),  # what it adds to an ad's sums each time that it counts in a role
        ("translated_by", "u8"),  # one bit for each key term that translates to it
        ("pmi_max", "f4"),
        ("place", "u2"),  # 0 if the query lacks it
        ("bidded", "u1"),
        ("keys_met", "u1"),  # the key terms that have been in a query with it
    ]
)
_LINK = np.dtype([("local", "u2"), ("key", "u1"), ("target", "u1")])
"""A key term and a local that may be related. `target` is the local's index among the key's translations."""
_COHESION = np.dtype(
    [
        ("weighted", "i8"),  # whether any score was positive
        ("scores", "i8"),
        ("score_mean", "f8"),
        ("score_spread", "f8"),
        ("item_weights", "f8", 3),
        ("backgrounds", "f8", 3),
        ("features", "f4", WIDTH),
        ("masses", "f4", (3, _LOCALS)),  # in the relevance models: by local, by local, and by the number in `classes`
        ("classes", NUMBERING),
    ],
    align=True,
)

WORKSPACE = np.dtype(
    [
        ("ad_terms", _AD_TERM, _LOCALS),
        ("cohesion", _COHESION),
        ("locals", NUMBERING),
        ("query", _QUERY),
        ("visit_count", "i8"),
        ("ranked", "i8"),  # the first visits, which the aggregates cover
        ("bid_count", "i8"),
        ("link_count", "i8"),
        ("request", REQUEST_FEATURES),
        ("visits", _VISIT, MAX_VISITS),
        ("pairs", PAIR, MAX_VISITS + 1),
        ("hits", "u2", sum(MAX_TOKENS) + 1),
        ("entry_locals", "u2", _LOCALS),
        ("bids", "u2", _MAX_BIDS + 1),
        ("links", _LINK, _MAX_BIDS * KEY_TERMS + 1),
    ],
    align=True,
)


class Tables(NamedTuple):
    """The statistics, as kernels take them."""

    corpus: Corpus
    query_log: QueryLog
    partners: Array
    translations: Array
    history: Array
