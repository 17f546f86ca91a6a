"""Scratch space for one request. Each term that the request touches gets a small dense record."""

from typing import NamedTuple

import numpy as np

from features.ads import MAX_TOKENS
from features.columns import AGGREGATES, DEPTHS, MATCH_PAIRS, PAIR, PAIRS, PAPER_PAIRS, REQUEST_FEATURES
from features.jit import Array, Row, kernel
from features.statistics.corpus import Corpus
from features.statistics.query_log import QueryLog
from features.text import TERMS

MAX_QUERY_TERMS = 2048
KEY_TERMS = 50
"""Translation, PMI and χ² use this many of a page's terms: those with the highest IDF."""
_MAX_ITEMS = DEPTHS[-1] * sum(MAX_TOKENS)
_MAX_LOCALS = 1 << 18

LOCAL = np.dtype(
    [
        ("translated_by", "u8"),  # one bit for each key term that translates to this term
        ("term", "u4"),
        ("query_weight", "f4"),  # tf·idf in the query; 0 if it is not there
        ("translation", "f4"),  # summed over the key terms, like the next three
        ("pmi_sum", "f4"),
        ("pmi_max", "f4"),
        ("high_chi2", "f4"),
        ("associated", "i4"),  # whether the three above are worked out
        ("mass_cells", "i4", 3),  # where its masses in the relevance models are; 0 for none
    ]
)
QUERY_TERM = np.dtype([("bigrams", "u8"), ("term", "u4"), ("letters", "u4"), ("idf", "f4"), ("queries", "f4")])
_STATE = np.dtype(
    [
        ("locals", "i8"),
        ("terms", "i8"),  # the query's distinct terms: locals 1 to `terms`, in their order
        ("keys", "i8"),
        ("is_page", "i8"),
        ("norm", "f8"),
        ("idf_sum", "f8"),
        ("head", "i8"),
        ("ads", "i8"),  # the rest is of the candidates so far
        ("weight", "f8"),
        ("weighted", "i8"),  # whether any score was positive
        ("scores", "i8"),
        ("score_mean", "f8"),
        ("score_spread", "f8"),
        ("items", "i8", 3),
        ("item_weights", "f8", 3),
        ("backgrounds", "f8", 3),
    ]
)


class Tables(NamedTuple):
    """The statistics, as kernels take them."""

    corpus: Corpus
    query_log: QueryLog
    translations: Array
    history: Array


class Workspace(NamedTuple):
    state: Array
    local_of: Array
    locals: Array
    """Local 0 stays empty, and stands for every term that the request has not touched."""
    terms: Array
    keys: Array
    """Indices into `terms`, by falling IDF."""
    masses: Array
    running: Array
    """For each aggregate, its running value of each pair feature."""
    pair: Array
    pair_values: Array
    """The same memory as `pair`, as plain numbers."""
    request: Array
    request_values: Array


def new_workspace() -> Workspace:
    pair, request = np.zeros(PAIRS, np.float32), np.zeros(len(REQUEST_FEATURES), np.float32)
    return Workspace(
        state=np.zeros(1, _STATE),
        local_of=np.zeros(TERMS, np.int32),
        locals=np.zeros(_MAX_LOCALS, LOCAL),
        terms=np.zeros(MAX_QUERY_TERMS, QUERY_TERM),
        keys=np.zeros(KEY_TERMS + 1, np.int64),
        masses=np.zeros((3, _MAX_ITEMS + 1)),
        running=np.zeros((len(AGGREGATES), PAPER_PAIRS + MATCH_PAIRS)),
        pair=pair.view(PAIR),
        pair_values=pair,
        request=request.view(REQUEST_FEATURES),
        request_values=request,
    )


@kernel
def touch(state: Row, local_of: Array, locals_: Array, term: int) -> int:
    """The index of a term's record, which is made on first use."""
    if local_of[term] == 0:
        state.locals += 1
        local_of[term] = state.locals
        local = locals_[state.locals]
        local.term, local.translated_by, local.associated = term, 0, 0
        local.query_weight = local.translation = local.pmi_sum = local.pmi_max = local.high_chi2 = 0.0
        local.mass_cells[0] = local.mass_cells[1] = local.mass_cells[2] = 0
    return local_of[term]


@kernel
def forget_request(state: Row, local_of: Array, locals_: Array) -> None:
    for index in range(1, state.locals + 1):
        local_of[locals_[index].term] = 0
    state.locals = state.terms = state.keys = state.ads = state.weighted = state.scores = 0
    state.items[0] = state.items[1] = state.items[2] = 0
    state.score_mean = state.score_spread = 0.0
