"""One batch of requests, from tokens to rows of features."""

from math import copysign
from typing import NamedTuple

import numpy as np

from features.categories.topics import category_match
from features.columns import DEPTHS, MATCH_DEPTH, PAIR, PAIRS, PER_DEPTH, REQUEST_FEATURES, REQUEST_START
from features.jit import Array, Row, inline, kernel, mix, quick_log1p
from features.kernels.aggregate import add_ad, add_score, write_depth, write_matches
from features.kernels.pair import associate, compare, match
from features.kernels.prefetch import prefetch_ads
from features.kernels.query import choose_keys, load_terms, load_translations, weigh_terms
from features.kernels.weigh import weigh_ad
from features.kernels.workspace import WORKSPACE, Tables, forget_request
from features.statistics.corpus import Corpus
from features.statistics.history import age_days, click_ratio, past
from features.text import Tokens

MAX_MAGNITUDE = 1e12
"""Scores and bids are clamped to this, so that no sum overflows."""
Part = tuple[int, int]
"""The start and stop of a range of requests."""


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


class Scratch(NamedTuple):
    work: Array
    pair: Array
    """This and the next are the fields of `work` by those names, with named columns."""
    request: Array


def new_scratch() -> Scratch:
    work = np.zeros(1, WORKSPACE)
    return Scratch(work, work["pair"][0, :PAIRS].view(PAIR), work["request"][0].view(REQUEST_FEATURES))


@kernel
def weigh_ads(corpus: Corpus, stamp: int, plan: Array, requests: Array, candidates: Candidates, weighed: Array) -> None:
    """Bring the ads that `extract` will read up to date with the statistics that `stamp` stands for."""
    at = 0
    for index in range(len(requests)):
        for rank in range(requests[index].ads):
            ad = candidates.ads[candidates.rows[at]]
            if ad.weighed_by != stamp and (rank < plan[0].depth or candidates.slots[at].planned):
                entries = candidates.entries[ad.start : ad.start + ad.terms]
                weigh_ad(corpus, ad, entries, candidates.topics[candidates.rows[at]])
                ad.weighed_by, weighed[at] = stamp, True
            at += 1


@kernel
def extract(
    scratch: Scratch, tables: Tables, plan: Array, queries: Queries, candidates: Candidates, out: Extracted, part: Part
) -> None:
    """It changes only `scratch` and its own requests' part of `out`, so threads may share all else."""
    first_slot = first_pair = 0
    for index in range(part[0]):
        first_slot += queries.requests[index].ads
        first_pair += queries.requests[index].planned
    work, pair, wanted = scratch.work[0], scratch.pair[0], plan[0]
    for index in range(part[0], part[1]):
        request, row, summary = queries.requests[index], out.rows[index], out.queries[index]
        _load_request(scratch, tables, wanted, queries, index, summary, row)
        depth, last = 0, min(request.ads, wanted.depth)
        for rank in range(request.ads):
            at = first_slot + rank
            slot = candidates.slots[at]
            prefetch_ads(candidates.rows, candidates.ads, candidates.topics, candidates.entries, at)
            if rank >= last and not slot.planned:
                continue
            ad, topics = candidates.ads[candidates.rows[at]], candidates.topics[candidates.rows[at]]
            entries = candidates.entries[ad.start : ad.start + ad.terms]

            score = _clamped(slot.score)
            weight = add_score(work, score) if rank < last else 0.0
            compare(work, pair, ad, entries, weight)
            if wanted.association:
                associate(work, pair, tables.query_log)
            pair.price = 0.0 if np.isnan(slot.bid) else _clamped(slot.bid)
            if rank < MATCH_DEPTH or slot.planned:
                match(work, pair, entries)
                _describe_ad(pair, ad, score, category_match(queries.topics[index], topics))
                pair.semantic = candidates.similarities[at] if len(candidates.similarities) else 0.0
            if slot.planned:
                if wanted.history:
                    _recall_ad(pair, tables.history, slot.ad, summary.key)
                out.slate_slots[first_pair + slot.planned - 1] = at
                _copy(work.pair[:PAIRS], out.pairs[first_pair + slot.planned - 1])

            if rank < last:
                add_ad(work, weight, ad, topics)
                if rank + 1 == min(MATCH_DEPTH, last):
                    write_matches(work, row)
                if rank + 1 == min(DEPTHS[depth], last):
                    write_depth(work, tables.corpus.totals[0], wanted.cohesion, row[depth * PER_DEPTH :])
                    depth += 1
        for deeper in range(max(depth, 1), len(DEPTHS)):  # than the ranking goes
            _copy(row[(deeper - 1) * PER_DEPTH : deeper * PER_DEPTH], row[deeper * PER_DEPTH :])
        forget_request(work)
        first_slot += request.ads
        first_pair += request.planned


@inline
def _load_request(
    scratch: Scratch, tables: Tables, wanted: Row, queries: Queries, index: int, summary: Row, row: Array
) -> None:
    work, features, request = scratch.work[0], scratch.request[0], queries.requests[index]
    work.is_page = request.is_page
    load_terms(work, queries.tokens.tokens[queries.tokens.bounds[index] : queries.tokens.bounds[index + 1]])
    weigh_terms(work, tables.corpus, tables.query_log, features, summary)
    choose_keys(work, tables.query_log, summary)
    if wanted.translation:
        load_translations(work, tables.translations)
    _describe_request(features, request, queries.topics[index], summary)
    if wanted.history:
        _recall_request(features, tables.history, summary, queries.contexts[index])
    _copy(work.request, row[REQUEST_START:])


@inline
def _copy(source: Array, target: Array) -> None:
    for at in range(len(source)):
        target[at] = source[at]


@inline
def _clamped(value: float) -> float:
    return copysign(MAX_MAGNITUDE, value) if abs(value) > MAX_MAGNITUDE else value


@inline
def _describe_request(features: Row, request: Row, topics: Row, summary: Row) -> None:
    features.is_page = request.is_page
    features.log_candidates = quick_log1p(np.float64(request.ads))
    features.tcs = topics.confidences[0] if topics.count else 0.0
    summary.tcs = topics.confidences[0] if topics.count else np.nan


@inline
def _describe_ad(pair: Row, ad: Row, score: float, cms: float) -> None:
    pair.has_cms = not np.isnan(cms)
    pair.cms = 0.0 if np.isnan(cms) else cms
    pair.log_score = 0.0 if np.isnan(score) else copysign(quick_log1p(abs(score)), score)
    pair.log_bid = quick_log1p(max(pair.price, 0.0))
    pair.dynamic = ad.dynamic


@inline
def _recall_request(features: Row, history: Array, summary: Row, context: Array) -> None:
    features.query_history = click_ratio(past(history, summary.key))
    features.context_history = 0.0
    for entry in range(len(context)):
        if context[entry]:
            features.context_history += click_ratio(past(history, context[entry]))


@inline
def _recall_ad(pair: Row, history: Array, ad: np.uint64, query: np.uint64) -> None:
    before = past(history, ad)
    pair.ad_history = click_ratio(before)
    pair.past_price = quick_log1p(np.float64(before.price)) if before.prices else pair.log_bid
    pair.ad_age = quick_log1p(age_days(history, before))
    pair.pair_history = click_ratio(past(history, mix(query, ad)))
