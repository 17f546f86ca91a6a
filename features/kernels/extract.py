"""One batch of requests, from tokens to rows of features.

A request's steps are ordered so that each asks for memory that a later one reads.
"""

from typing import NamedTuple

import numpy as np

from features.ads import Prepared, span
from features.categories.topics import MAX_CATEGORIES, category_match
from features.columns import COHESION_START, DEPTHS, MATCH_DEPTH, PAIRS, PER_DEPTH, REQUEST_START, SLATE_START
from features.jit import Array, Row, as_int, inline, kernel
from features.kernels.aggregate import write_aggregates
from features.kernels.cohesion import add_items, add_score, clear_models, measure
from features.kernels.describe import (
    clamped,
    describe_ad,
    describe_request,
    prefetch_recall,
    recall_ad,
    recall_request,
)
from features.kernels.pair import compare, match, match_loosely
from features.kernels.prefetch import prefetch_details, prefetch_lines, prefetch_term, prefetch_translations
from features.kernels.query import choose_keys, load_terms, weigh_terms
from features.kernels.relations import associate, list_bids, list_pairs, mark_shared, translate
from features.kernels.workspace import LOOSE_TERMS, MAX_VISITS, Tables
from features.lanes import WIDTH, load, store
from features.machine import clear
from features.numbering import begin
from features.parts import Part
from features.statistics.history import prefetch_past
from features.text import Tokens


class Queries(NamedTuple):
    requests: Array
    tokens: Tokens
    topics: Array
    contexts: Array


class Candidates(NamedTuple):
    slots: Array
    rows: Array
    """Each slot's row in `prepared`."""
    similarities: Array
    """Each slot's similarity of embeddings, or empty."""
    prepared: Prepared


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
    """The rows of the ads that met these statistics for the first time."""


@kernel
def extract(
    workspace: Array, tables: Tables, plan: Array, queries: Queries, candidates: Candidates, out: Extracted, part: Part
) -> None:
    """It changes only `workspace` and its own requests' part of `out`, so threads may share all else."""
    work, wanted, first_slot, first_pair = workspace[0], plan[0], 0, 0
    for index in range(part[0]):
        first_slot += queries.requests[index].ads
        first_pair += queries.requests[index].planned
    for index in range(part[0], part[1]):
        request, row, summary = queries.requests[index], out.rows[index], out.queries[index]
        clear(row, len(row))
        _read_query(work, tables, queries, index, summary)
        rank = as_int(0)
        while rank < request.ads:
            rank = _choose_ads(work, candidates, first_slot, rank, as_int(request.ads), wanted.depth)
            _read_ads(work, tables, wanted, candidates, summary.key, as_int(request.ads), row)
            _relate_terms(work, tables, wanted)
            _describe_ads(work, candidates, queries.topics[index])
            if wanted.association:
                associate(work, tables.query_log)
            _compare_ads(work, candidates, as_int(request.ads))
            _write_slate_pairs(work, tables, wanted, candidates.slots, summary.key, out, first_pair)
            if work.ranked:
                write_aggregates(work, row)
            _forget_ads(work)
        if wanted.history:
            recall_request(work.request, tables.history, summary, queries.contexts[index])
        _copy(work.request, row[REQUEST_START:SLATE_START])
        first_slot += request.ads
        first_pair += request.planned


@inline
def _read_query(work: Row, tables: Tables, queries: Queries, index: int, summary: Row) -> None:
    query, request, (tokens, bounds) = work.query, queries.requests[index], queries.tokens
    query.is_page = request.is_page
    load_terms(query, tables, tokens[bounds[index] : bounds[index + 1]])
    for token in tokens[bounds[index + 1] : bounds[index + 1] + LOOSE_TERMS]:  # of the requests to come
        prefetch_term(tables, token.term)
    weigh_terms(query, tables, work.request, summary)
    prefetch_past(tables.history, summary.key)
    choose_keys(query, tables.query_log, summary)
    prefetch_translations(query, tables.translations)
    describe_request(work.request, request, queries.topics[index], summary)


@inline
def _choose_ads(work: Row, candidates: Candidates, first_slot: int, rank: int, ads: int, depth: int) -> int:
    """List the next ads from `rank` on that need features, and return the rank after them."""
    work.ranked = 0 if rank else min(ads, depth)
    count = entries = 0
    while rank < ads and count < MAX_VISITS:
        at = first_slot + rank
        if rank < depth or candidates.slots[at].planned:
            visit = work.visits[count]
            visit.slot, visit.row, visit.first, visit.weight = at, candidates.rows[at], entries, 0
            visit.described = rank < MATCH_DEPTH or candidates.slots[at].planned
            entries += candidates.prepared.ads[visit.row].terms
            count += 1
        rank += 1
    work.visit_count = count
    clear(work.pairs, count)
    begin(work.locals, entries)
    begin(work.cohesion.classes, MAX_CATEGORIES * count)
    return rank


@inline
def _ahead(candidates: Candidates, visit: Row, slots: int) -> int:
    return candidates.rows[min(visit.slot + slots, len(candidates.rows) - 1)]


@inline
def _read_ads(
    work: Row, tables: Tables, wanted: Row, candidates: Candidates, query_key: np.uint64, ads: int, row: Array
) -> None:
    """Number the ads' terms, and write their cohesion at each depth."""
    prepared, depth = candidates.prepared, 0
    for at in range(work.visit_count):
        visit = work.visits[at]
        slot, ad = candidates.slots[visit.slot], prepared.ads[visit.row]
        prefetch_lines(prepared.ads, _ahead(candidates, visit, ads), 2)
        if visit.described:
            prefetch_details(prepared, visit.row, not work.query.is_page)
        if slot.planned:
            prefetch_recall(tables.history, slot.ad, query_key)
        if at < work.ranked:
            add_score(work, visit, clamped(slot.score))
        add_items(work, visit, ad, prepared.entries[span(ad)])
        if at < work.ranked and at + 1 == min(DEPTHS[depth], work.ranked):
            measure(work, tables.corpus.totals[0], wanted.cohesion)
            while depth < len(DEPTHS) and at + 1 == min(DEPTHS[depth], work.ranked):
                _copy(work.cohesion.features, row[depth * PER_DEPTH + COHESION_START : (depth + 1) * PER_DEPTH])
                depth += 1


@inline
def _relate_terms(work: Row, tables: Tables, wanted: Row) -> None:
    if wanted.association:
        list_bids(work, tables)
    mark_shared(work)
    if wanted.translation:
        translate(work, tables.translations)
    if wanted.association:
        list_pairs(work, tables)
    clear(work.ad_terms, 1)
    work.ad_terms[0].pmi_max = -np.inf


@inline
def _describe_ads(work: Row, candidates: Candidates, query_topics: Row) -> None:
    prepared = candidates.prepared
    for at in range(work.visit_count):
        visit, pair = work.visits[at], work.pairs[at]
        slot, ad = candidates.slots[visit.slot], prepared.ads[visit.row]
        pair.price = 0.0 if np.isnan(slot.bid) else clamped(np.float64(slot.bid))
        if visit.described:
            describe_ad(pair, ad, clamped(slot.score), category_match(query_topics, prepared.topics[visit.row]))
            pair.semantic = candidates.similarities[visit.slot] if len(candidates.similarities) else 0.0
            places = match(work, pair, ad, prepared.entries[span(ad)], work.entry_locals[visit.first :])
            match_loosely(work.query, pair, prepared.spellings[span(ad)], places)


@inline
def _compare_ads(work: Row, candidates: Candidates, ads: int) -> None:
    prepared = candidates.prepared
    for at in range(work.visit_count):
        visit = work.visits[at]
        prefetch_lines(prepared.entries, prepared.ads[_ahead(candidates, visit, ads)].start, 4)
        ad = prepared.ads[visit.row]
        compare(work, work.pairs[at], ad, prepared.entries[span(ad)], work.entry_locals[visit.first :])


@inline
def _write_slate_pairs(
    work: Row, tables: Tables, wanted: Row, slots: Array, query_key: np.uint64, out: Extracted, first_pair: int
) -> None:
    for at in range(work.visit_count):
        slot = slots[work.visits[at].slot]
        if slot.planned:
            if wanted.history:
                recall_ad(work.pairs[at], tables.history, slot.ad, query_key)
            out.slate_slots[first_pair + slot.planned - 1] = work.visits[at].slot
            _copy(work.pairs[at], out.pairs[first_pair + slot.planned - 1, :PAIRS])


@inline
def _forget_ads(work: Row) -> None:
    cohesion = work.cohesion
    clear_models(work)
    clear(work.ad_terms, work.locals.numbered + 1)
    cohesion.weighted = cohesion.scores = 0
    cohesion.score_mean = cohesion.score_spread = 0.0


@inline
def _copy(source: Row, target: Array) -> None:
    """Fill `target` from the start of a record or an array in the workspace."""
    for at in range(0, len(target), WIDTH):
        store(target, at, load(source, at), len(target) - at)
