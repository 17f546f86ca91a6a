"""The features of one query and one ad."""

from math import log1p, log2, sqrt

import numpy as np

from features.ads import BID_PHRASE, DESCRIPTION, TITLE, WHOLE
from features.categories.reading import bit_count
from features.jit import Array, Row, kernel
from features.kernels.workspace import Workspace, touch
from features.statistics.corpus import CLASSES, DESCRIPTION_TERMS, TITLE_TERMS, Corpus, class_share, idf, log_background
from features.statistics.query_log import QueryLog, chi_squared_of_pair, queries_with, queries_with_both
from features.text import NUMBER

BM25_K1, BM25_B = 1.2, 0.75
BM25_FIELD_WEIGHTS = (2.0, 2.0, 1.0)
TYPO_SIMILARITY = 0.55
"""The Dice coefficient of two words' letter pairs from which one may be a misspelling of the other."""
PART_SHARE = 0.6
"""The share of a word's letter pairs from which it may be part of another, as "tub" is of "bathtub"."""
TYPO_TERMS = 8


@kernel
def ratio(part: float, whole: float) -> float:
    return part / whole if whole > 0 else 0.0


@kernel
def weigh_ad(corpus: Corpus, ad: Row, entries: Array, topics: Row) -> None:
    """Bring what the ad caches of the statistics up to date."""
    title = bid_phrase = description = whole = title_background = description_background = class_background = 0.0
    for at in range(len(entries)):
        entry = entries[at]
        entry.idf = idf(corpus, entry.term)
        in_title, in_bid_phrase, in_description = (
            entry.counts[TITLE],
            entry.counts[BID_PHRASE],
            entry.counts[DESCRIPTION],
        )
        title += (in_title * entry.idf) ** 2
        bid_phrase += (in_bid_phrase * entry.idf) ** 2
        description += (in_description * entry.idf) ** 2
        whole += ((in_title + in_bid_phrase + in_description) * entry.idf) ** 2
        if in_title:
            title_background += in_title * log_background(corpus, TITLE_TERMS, entry.term)
        if in_description:
            description_background += in_description * log_background(corpus, DESCRIPTION_TERMS, entry.term)
    for rank in range(topics.count):
        class_background += class_share(topics, rank) * log_background(corpus, CLASSES, topics.classes[rank])
    ad.norms[TITLE], ad.norms[BID_PHRASE] = sqrt(title), sqrt(bid_phrase)
    ad.norms[DESCRIPTION], ad.norms[WHOLE] = sqrt(description), sqrt(whole)
    ad.background[TITLE_TERMS] = ratio(title_background, ad.lengths[TITLE])
    ad.background[DESCRIPTION_TERMS] = ratio(description_background, ad.lengths[DESCRIPTION])
    ad.background[CLASSES] = class_background


@kernel
def bid_field(ad: Row) -> int:
    """Where an ad's bidded terms are. An ad without a bid phrase, such as a product ad, bids on its title."""
    return BID_PHRASE if ad.lengths[BID_PHRASE] else TITLE


@kernel
def compare(work: Workspace, ad: Row, entries: Array) -> None:
    """Word overlap, cosine similarity and translation."""
    state, pair, bid = work.state[0], work.pair[0], bid_field(ad)
    shared = shared_bid = text_terms = 0
    title = bid_phrase = description = translation = 0.0
    translated = np.uint64(0)
    for at in range(len(entries)):
        entry = entries[at]
        local = work.locals[work.local_of[entry.term]]
        if entry.counts[TITLE] | entry.counts[DESCRIPTION]:
            text_terms += 1
            translation += local.translation
            translated |= local.translated_by
        if local.query_weight > 0:
            shared += 1
            shared_bid += entry.counts[bid] > 0
            title += local.query_weight * entry.idf * entry.counts[TITLE]
            bid_phrase += local.query_weight * entry.idf * entry.counts[BID_PHRASE]
            description += local.query_weight * entry.idf * entry.counts[DESCRIPTION]

    # A page should hold the ad's terms. A query is the shorter text, so there the ad should hold the query's.
    wanted = ad.distinct[bid] if state.is_page else state.terms
    pair.overlap_whole = ratio(shared, ad.terms if state.is_page else state.terms)
    pair.overlap_all = 0 < wanted == shared_bid
    pair.overlap_some = shared_bid > 0
    pair.overlap_none = shared_bid == 0
    pair.overlap_pct = ratio(shared_bid, wanted)
    pair.cos_title = ratio(title, state.norm * ad.norms[TITLE])
    pair.cos_description = ratio(description, state.norm * ad.norms[DESCRIPTION])
    pair.cos_bid_phrase = ratio(bid_phrase, state.norm * ad.norms[BID_PHRASE])
    pair.cos_whole = ratio(title + bid_phrase + description, state.norm * ad.norms[WHOLE])
    pair.trans_prob = ratio(translation, state.keys * text_terms)
    pair.trans_prop = ratio(bit_count(translated), state.keys)


@kernel
def associate(work: Workspace, log: QueryLog, ad: Row, entries: Array) -> None:
    """PMI and χ² over all pairs of a key term and a bidded term. Terms that never met in a query have a PMI of 0."""
    state, pair, bid = work.state[0], work.pair[0], bid_field(ad)
    total, highest, high_chi2 = 0.0, -np.inf, 0.0
    for at in range(min(len(entries), ad.distinct[TITLE] + ad.distinct[BID_PHRASE])):
        if entries[at].counts[bid]:
            local = work.locals[touch(state, work.local_of, work.locals, entries[at].term)]
            if not local.associated:
                _associate_term(log, work.terms, work.keys[: state.keys], local)
            total += local.pmi_sum
            highest = max(highest, local.pmi_max)
            high_chi2 += local.high_chi2
    pair.pmi_avg = ratio(total, state.keys * ad.distinct[bid])
    pair.pmi_max = highest if ad.distinct[bid] else 0.0
    pair.chi2 = high_chi2


@kernel
def _associate_term(log: QueryLog, terms: Array, keys: Array, local: Row) -> None:
    local.associated = 1
    queries, with_term = log.totals[0].queries, queries_with(log, local.term)
    for at in range(len(keys) if with_term > 0 else 0):
        key, pmi = terms[keys[at]], 0.0
        both = queries_with_both(log, key.term, local.term) if key.queries > 0 else 0.0
        if both > 0:
            pmi = log2(both * queries / (key.queries * with_term))
            local.high_chi2 += (
                chi_squared_of_pair(both, float(key.queries), with_term, queries) > log.totals[0].high_chi2
            )
        local.pmi_sum += pmi
        local.pmi_max = pmi if at == 0 else max(local.pmi_max, pmi)


@kernel
def match(work: Workspace, totals: Row, ad: Row, entries: Array) -> None:
    """The text features that the swing paper lacks."""
    state, pair = work.state[0], work.pair[0]
    bm25f = shared_idf = 0.0
    head = first = phrases = previous = 0
    for at in range(len(entries)):
        entry = entries[at]
        index = work.local_of[entry.term]
        if 0 < index <= state.terms:
            shared_idf += entry.idf
            bm25f += entry.idf * _saturated_frequency(totals, ad, entry)
            head |= index == state.head
            first |= index == 1
            phrases += index > 1 and index == previous + 1
        previous = index
    pair.bm25f = log1p(bm25f)
    pair.bm25f_norm = ratio(bm25f, state.idf_sum)
    pair.idf_overlap = ratio(shared_idf, state.idf_sum)
    pair.head_match = head and not state.is_page
    pair.first_match = first and not state.is_page
    pair.phrase_match = ratio(phrases, state.terms - 1)
    _match_loosely(pair, work.terms[: 0 if state.is_page else min(state.terms, TYPO_TERMS)], entries)


@kernel
def _saturated_frequency(totals: Row, ad: Row, entry: Row) -> float:
    frequency = 0.0
    for field in range(3):
        if entry.counts[field]:
            relative_length = ad.lengths[field] * totals.ads / totals.lengths[field] if totals.lengths[field] else 1.0
            frequency += BM25_FIELD_WEIGHTS[field] * entry.counts[field] / (1 - BM25_B + BM25_B * relative_length)
    return frequency / (BM25_K1 + frequency)


@kernel
def _match_loosely(pair: Row, terms: Array, entries: Array) -> None:
    """How near each query term comes to a term of the ad: as a misspelling, and as its part or its whole."""
    alike = contained = 0.0
    missing_words = missing_numbers = 0
    for index in range(len(terms)):
        term, likeness, share = terms[index], 0.0, 0.0
        is_number = term.bigrams & NUMBER != 0  # 1000 is no misspelling of 100
        spelling = np.uint64(0) if is_number else term.bigrams
        for at in range(len(entries)):
            entry = entries[at]
            if entry.term == term.term:
                likeness = share = 1.0
                break
            common = bit_count(spelling & entry.bigrams)
            if common >= 3:
                own, other = bit_count(spelling), bit_count(entry.bigrams)
                likeness, share = max(likeness, 2 * common / (own + other)), max(share, common / min(own, other))
        alike += likeness if likeness >= TYPO_SIMILARITY else 0.0
        contained += share
        missing_words += share < PART_SHARE and not is_number
        missing_numbers += share < PART_SHARE and is_number
    pair.typo_overlap, pair.part_overlap = ratio(alike, len(terms)), ratio(contained, len(terms))
    pair.missing_words, pair.missing_numbers = missing_words, missing_numbers
