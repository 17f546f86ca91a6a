"""The features of one query and one ad. `compare` comes first: it numbers the ad's terms."""

from typing import Any

import numpy as np

from features.ads import BID_PHRASE, DESCRIPTION, TITLE, WHOLE
from features.categories.reading import bit_count
from features.jit import Array, Row, as_int, inline, quick_log1p, quick_log2
from features.kernels.workspace import LOOSE_TERMS, touch
from features.statistics.corpus import DESCRIPTION_TERMS, TITLE_TERMS
from features.statistics.query_log import QueryLog, chi_squared, queries_with, queries_with_both
from features.text import NUMBER

TYPO_SIMILARITY = 0.55
"""The Dice coefficient of two words' letter pairs from which one may be a misspelling of the other."""
PART_SHARE = 0.6
"""The share of a word's letter pairs from which it may be part of another, as "tub" is of "bathtub"."""
_ZERO = np.float32(0)


@inline
def ratio(part: Any, whole: Any) -> Any:
    """0 over 0 is 0."""
    return np.float32(part) / (np.float32(whole) + np.float32(1e-30))


@inline
def compare(work: Row, pair: Row, ad: Row, entries: Array, weight: float) -> None:
    """Word overlap, cosine similarity and translation. The same pass adds the terms to the relevance models."""
    bid = BID_PHRASE if ad.lengths[BID_PHRASE] else TITLE  # a product ad has no bid phrase, and bids on its title
    per_title_term = np.float32(weight / max(ad.lengths[TITLE], 1))
    per_description_term = np.float32(weight / max(ad.lengths[DESCRIPTION], 1))
    shared = shared_bid = text_terms = bids = 0
    title = bid_phrase = description = translation = _ZERO
    translated = np.uint64(0)
    for at in range(len(entries)):
        entry = entries[at]
        local, in_title, in_description = touch(work, entry.term), entry.counts[TITLE], entry.counts[DESCRIPTION]
        in_text, in_bid = in_title | in_description > 0, entry.counts[bid] > 0
        work.masses[TITLE_TERMS, local] += per_title_term * np.float32(in_title)
        work.masses[DESCRIPTION_TERMS, local] += per_description_term * np.float32(in_description)
        work.bid_locals[bids] = local
        bids += in_bid
        text_terms += in_text
        translation += work.translation[local] * np.float32(in_text)
        translated |= work.translated_by[local] * np.uint64(in_text)
        product = work.query_weight[local] * entry.idf
        shared += product > 0
        shared_bid += (product > 0) & in_bid
        title += product * np.float32(in_title)
        bid_phrase += product * np.float32(entry.counts[BID_PHRASE])
        description += product * np.float32(in_description)
    work.bids = bids

    # A page should hold the ad's terms. A query is the shorter text, so there the ad should hold the query's.
    wanted = bids if work.is_page else work.terms
    pair.overlap_whole = ratio(shared, len(entries) if work.is_page else work.terms)
    pair.overlap_all = (wanted > 0) & (wanted == shared_bid)
    pair.overlap_some = shared_bid > 0
    pair.overlap_none = shared_bid == 0
    pair.overlap_pct = ratio(shared_bid, wanted)
    pair.cos_title = ratio(title, work.norm * ad.norms[TITLE])
    pair.cos_description = ratio(description, work.norm * ad.norms[DESCRIPTION])
    pair.cos_bid_phrase = ratio(bid_phrase, work.norm * ad.norms[BID_PHRASE])
    pair.cos_whole = ratio(title + bid_phrase + description, work.norm * ad.norms[WHOLE])
    pair.trans_prob = ratio(translation, work.keys * text_terms)
    pair.trans_prop = ratio(bit_count(translated), work.keys)


@inline
def associate(work: Row, pair: Row, log: QueryLog) -> None:
    """PMI and χ² over all pairs of a key term and a bidded term. Terms that never met in a query have a PMI of 0."""
    total, highest, high_chi2 = _ZERO, np.float32(-np.inf), _ZERO
    for at in range(work.bids):
        local = work.bid_locals[at]
        if not work.associated[local]:
            _associate_term(work, log, local)
        total += work.pmi_sum[local]
        highest = larger(highest, work.pmi_max[local])
        high_chi2 += work.high_chi2[local]
    pair.pmi_avg = ratio(total, work.keys * work.bids)
    pair.pmi_max = highest if work.bids * work.keys else _ZERO
    pair.chi2 = high_chi2


@inline
def _associate_term(work: Row, log: QueryLog, local: int) -> None:
    term, queries, high = work.term[local], log.totals[0].queries, log.totals[0].high_chi2
    with_term = queries_with(log, term)
    for key in range(work.keys):
        both = queries_with_both(log, work.key_terms[key], term)
        work.together[key] = with_term if work.key_terms[key] == term else both
    for key in range(work.keys):
        both, with_key = work.together[key], work.key_queries[key]
        work.pmis[key] = quick_log2(both * queries / (with_key * with_term) if both > 0 else 1.0)
        work.are_high[key] = (both > 0) & (chi_squared(both, with_key, with_term, queries) > high)
    total, highest, high_chi2 = _ZERO, np.float32(-np.inf), _ZERO
    for key in range(work.keys):
        total += work.pmis[key]
        highest = larger(highest, work.pmis[key])
        high_chi2 += work.are_high[key]
    work.pmi_sum[local], work.pmi_max[local], work.high_chi2[local] = total, highest, high_chi2
    work.associated[local] = 1


@inline
def match(work: Row, pair: Row, entries: Array) -> None:
    """The text features that the swing paper lacks."""
    bm25f = shared_idf = _ZERO
    head = first = phrases = previous = exact = 0
    for at in range(len(entries)):
        entry = entries[at]
        local = as_int(work.local_of[entry.term])
        in_query = local <= work.terms
        shared_idf += entry.idf * np.float32(in_query)
        bm25f += entry.bm25f * np.float32(in_query)
        head |= in_query & (local == work.head)
        first |= in_query & (local == 1)
        phrases += in_query & (local > 1) & (local == previous + 1)
        exact |= 1 << min(local, LOOSE_TERMS + 1)
        previous = local
    pair.bm25f = quick_log1p(np.float64(bm25f))
    pair.bm25f_norm = ratio(bm25f, work.idf_sum)
    pair.idf_overlap = ratio(shared_idf, work.idf_sum)
    pair.head_match = head and not work.is_page
    pair.first_match = first and not work.is_page
    pair.phrase_match = ratio(phrases, max(work.terms - 1, 0))
    _match_loosely(work, pair, entries, exact)


@inline
def _match_loosely(work: Row, pair: Row, entries: Array, exact: int) -> None:
    """How near each query term comes to a term of the ad: as a misspelling, and as its part or its whole."""
    terms = 0 if work.is_page else min(work.terms, LOOSE_TERMS)
    alike = contained = _ZERO
    missing_words = missing_numbers = 0
    for index in range(terms):
        spelling, own = work.spellings[index], work.spelling_sizes[index]
        is_number, found = spelling & NUMBER != 0, exact >> index + 1 & 1  # 1000 is no misspelling of 100
        likeness = share = np.float32(found)
        for at in range(0 if found or is_number else len(entries)):
            common = np.float32(bit_count(spelling & entries[at].bigrams))
            if common >= 3:
                other = np.float32(bit_count(entries[at].bigrams))
                likeness = larger(likeness, (common + common) / (own + other))
                share = larger(share, common / min(own, other))
        alike += likeness if likeness >= TYPO_SIMILARITY else _ZERO
        contained += share
        missing_words += as_int((share < PART_SHARE) & (not is_number))
        missing_numbers += (share < PART_SHARE) & is_number
    pair.typo_overlap, pair.part_overlap = ratio(alike, terms), ratio(contained, terms)
    pair.missing_words, pair.missing_numbers = missing_words, missing_numbers


@inline
def larger(one: Any, other: Any) -> Any:
    """`max` for numbers that are never NaN, which is one instruction."""
    return one if one > other else other
