"""One batch of requests, from tokens to rows of features."""

from math import copysign, log1p
from typing import NamedTuple

import numpy as np

from features.categories.topics import category_match
from features.columns import DEPTHS, MATCH_DEPTH, PAIRS, PER_DEPTH, REQUEST_START
from features.jit import Array, Row, kernel, mix
from features.kernels.aggregate import add_ad, add_to_relevance_models, write_depth, write_matches
from features.kernels.pair import associate, compare, match, weigh_ad
from features.kernels.query import load_query, load_translations
from features.kernels.workspace import Tables, Workspace, forget_request
from features.statistics.history import click_ratio, past
from features.text import Tokens

MAX_MAGNITUDE = 1e12
"""Scores and bids are clamped to this, so that no sum overflows."""


class Queries(NamedTuple):
    requests: Array
    tokens: Tokens
    topics: Array
    contexts: Array


class Candidates(NamedTuple):
    slots: Array
    rows: Array
    """Each slot's row in the next two."""
    ads: Array
    topics: Array
    entries: Array
    similarities: Array
    """Each slot's similarity of embeddings, or empty."""


class Extracted(NamedTuple):
    rows: Array
    """For each request, the features of `columns.NAMES`. `write_slate` fills in the last ones."""
    pairs: Array
    """The pair features of each request's slate, in its order, end to end."""
    slate_slots: Array
    """The slot of each of `pairs`."""
    queries: Array
    """Each request's `SUMMARY`."""
    weighed: Array
    """For each slot, whether its ad met these statistics for the first time."""


@kernel
def extract(
    work: Workspace, tables: Tables, stamp: int, plan: Array, queries: Queries, candidates: Candidates, out: Extracted
) -> None:
    first_slot = first_pair = 0
    state, wanted, totals = work.state[0], plan[0], tables.corpus.totals[0]
    for index in range(len(queries.requests)):
        request, row, summary = queries.requests[index], out.rows[index], out.queries[index]
        tokens = queries.tokens.tokens[queries.tokens.bounds[index] : queries.tokens.bounds[index + 1]]
        state.is_page = request.is_page
        load_query(work, tables.corpus, tables.query_log, tokens, summary)
        if wanted.translation:
            load_translations(work, tables.translations)
        _describe_request(work.request[0], request, queries.topics[index], summary)
        if wanted.history:
            _recall_request(work.request[0], tables.history, summary, queries.contexts[index])
        for column in range(len(work.request_values)):
            row[REQUEST_START + column] = work.request_values[column]

        depth, last = 0, min(request.ads, wanted.depth)
        for rank in range(request.ads):
            at = first_slot + rank
            slot = candidates.slots[at]
            if rank >= last and not slot.planned:
                continue
            ad, topics = candidates.ads[candidates.rows[at]], candidates.topics[candidates.rows[at]]
            entries = candidates.entries[ad.start : ad.start + ad.terms]
            if ad.weighed_by != stamp:
                weigh_ad(tables.corpus, ad, entries, topics)
                ad.weighed_by, out.weighed[at] = stamp, True

            pair, score = work.pair[0], _clamped(slot.score)
            compare(work, ad, entries)
            if wanted.association:
                associate(work, tables.query_log, ad, entries)
            pair.price = 0.0 if np.isnan(slot.bid) else _clamped(slot.bid)
            if rank < MATCH_DEPTH or slot.planned:
                match(work, totals, ad, entries)
                _describe_ad(pair, ad, score, category_match(queries.topics[index], topics))
                pair.semantic = candidates.similarities[at] if len(candidates.similarities) else 0.0
            if slot.planned:
                if wanted.history:
                    _recall_ad(pair, tables.history, slot.ad, summary.key, request.ts_us)
                out.slate_slots[first_pair + slot.planned - 1] = at
                for column in range(PAIRS):
                    out.pairs[first_pair + slot.planned - 1, column] = work.pair_values[column]

            if rank < last:
                weight = add_ad(work, score)
                if wanted.cohesion:
                    add_to_relevance_models(work, weight, ad, entries, topics)
                if rank + 1 == min(MATCH_DEPTH, last):
                    write_matches(work, row)
                if rank + 1 == min(DEPTHS[depth], last):
                    write_depth(work, totals, row[depth * PER_DEPTH :])
                    depth += 1
        for column in range(max(depth, 1) * PER_DEPTH, len(DEPTHS) * PER_DEPTH):  # deeper than the ranking goes
            row[column] = row[column - PER_DEPTH]
        forget_request(state, work.local_of, work.locals)
        first_slot += request.ads
        first_pair += request.planned


@kernel
def _clamped(value: float) -> float:
    return copysign(MAX_MAGNITUDE, value) if abs(value) > MAX_MAGNITUDE else value


@kernel
def _describe_request(features: Row, request: Row, topics: Row, summary: Row) -> None:
    features.is_page = request.is_page
    features.log_candidates = log1p(request.ads)
    features.tcs = topics.confidences[0] if topics.count else 0.0
    summary.tcs = topics.confidences[0] if topics.count else np.nan


@kernel
def _describe_ad(pair: Row, ad: Row, score: float, cms: float) -> None:
    pair.has_cms = not np.isnan(cms)
    pair.cms = 0.0 if np.isnan(cms) else cms
    pair.log_score = 0.0 if np.isnan(score) else copysign(log1p(abs(score)), score)
    pair.log_bid = log1p(max(pair.price, 0.0))
    pair.dynamic = ad.dynamic


@kernel
def _recall_request(features: Row, history: Array, summary: Row, context: Array) -> None:
    features.query_history = click_ratio(past(history, summary.key))
    features.context_history = 0.0
    for entry in range(len(context)):
        if context[entry]:
            features.context_history += click_ratio(past(history, context[entry]))


@kernel
def _recall_ad(pair: Row, history: Array, ad: np.uint64, query: np.uint64, ts_us: int) -> None:
    before = past(history, ad)
    pair.ad_history = click_ratio(before)
    pair.past_price = log1p(before.price) if before.prices else pair.log_bid
    pair.ad_age = log1p(max(ts_us / 60e6 - before.first_minute, 0.0) / (24 * 60)) if before.tag else 0.0
    pair.pair_history = click_ratio(past(history, mix(query, ad)))
