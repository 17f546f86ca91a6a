"""The features of one query and one ad."""

from typing import Any

import numpy as np

from features.ads import BID_PHRASE, BIDDED, CHI2, DESCRIPTION, PMI, ROLES, TITLE, TRANSLATED, WHOLE
from features.jit import Array, Row, as_int, inline, larger, quick_log1p
from features.kernels.weigh import saturated_frequency
from features.kernels.workspace import LOOSE_TERMS
from features.lanes import INDICES, WIDTH, ZEROS, bit_count, convert, highest, load, loader, where
from features.text import NUMBER

TYPO_SIMILARITY = 0.55
"""The Dice coefficient of two words' letter pairs from which one may be a misspelling of the other."""
PART_SHARE = 0.6
"""The share of a word's letter pairs from which it may be part of another, as "tub" is of "bathtub"."""
_ZERO, _ONE = np.float32(0), np.float32(1)
_load_roles = loader(ROLES)


@inline
def ratio(part: Any, whole: Any) -> Any:
    """0 over 0 is 0."""
    return np.float32(part) / (np.float32(whole) + np.float32(1e-30))


@inline
def compare(work: Row, pair: Row, ad: Row, entries: Array, entry_locals: Array) -> None:
    """Word overlap, cosine similarity, translation, and PMI and χ² over all pairs of a key term and a bidded term."""
    query, terms = work.query, work.ad_terms
    sums, translated, pmi_max = _load_roles(ZEROS, 0), np.uint64(0), np.float32(-np.inf)
    for at in range(len(entries)):
        counts, local = entries[at].counts, entry_locals[at]
        sums += convert(_load_roles(counts, 0), np.float32) * _load_roles(terms[local].values, 0)
        translated |= terms[local * counts[TRANSLATED]].translated_by
        pmi_max = larger(pmi_max, terms[local * counts[BIDDED]].pmi_max)

    # A page should hold the ad's terms. A query is the shorter text, so there the ad should hold the query's.
    wanted, shared_bid = np.float32(ad.bids if query.is_page else query.terms), sums[BIDDED]
    pair.overlap_whole = ratio(sums[WHOLE], ad.terms if query.is_page else query.terms)
    pair.overlap_all = where((wanted > 0) & (wanted == shared_bid), _ONE, _ZERO)
    pair.overlap_some = where(shared_bid > 0, _ONE, _ZERO)
    pair.overlap_none = _ONE - pair.overlap_some
    pair.overlap_pct = ratio(shared_bid, wanted)
    pair.cos_title = ratio(sums[TITLE], query.norm * ad.norms[TITLE])
    pair.cos_description = ratio(sums[DESCRIPTION], query.norm * ad.norms[DESCRIPTION])
    pair.cos_bid_phrase = ratio(sums[BID_PHRASE], query.norm * ad.norms[BID_PHRASE])
    pair.cos_whole = ratio(sums[TITLE] + sums[BID_PHRASE] + sums[DESCRIPTION], query.norm * ad.norms[WHOLE])
    pair.trans_prob = ratio(sums[TRANSLATED], query.keys * ad.text_terms)
    pair.trans_prop = ratio(bit_count(translated), query.keys)
    pair.pmi_avg = ratio(sums[PMI], query.keys * ad.bids)
    pair.pmi_max = pmi_max if query.keys * ad.bids else _ZERO
    pair.chi2 = sums[CHI2]


@inline
def match(work: Row, pair: Row, ad: Row, entries: Array, entry_locals: Array) -> int:
    """The exact text features that the swing paper lacks. Returns a bit for each early place that the ad has."""
    query, hits = work.query, np.uint64(0)
    for at in range(len(entries)):
        work.hits[hits] = at
        hits += np.uint64(work.ad_terms[entry_locals[at]].place != 0)
    bm25f = shared_idf = _ZERO
    head = phrases = places = before = place_before = 0
    for hit in range(hits):
        at = work.hits[hit]
        place = work.ad_terms[entry_locals[at]].place
        shared_idf += query.idfs[place]
        bm25f += query.idfs[place] * saturated_frequency(ad, entries[at])
        head |= place == query.head
        phrases += (place > 1) & (place == place_before + 1) & (at == before + 1)
        places |= 1 << min(place, LOOSE_TERMS + 1)
        before, place_before = as_int(at), as_int(place)
    pair.bm25f = quick_log1p(np.float64(bm25f))
    pair.bm25f_norm = ratio(bm25f, query.idf_sum)
    pair.idf_overlap = ratio(shared_idf, query.idf_sum)
    pair.head_match = head * (1 - query.is_page)
    pair.first_match = (places >> 1 & 1) * (1 - query.is_page)
    pair.phrase_match = ratio(phrases, max(query.terms - 1, 0))
    return places


@inline
def match_loosely(query: Row, pair: Row, spellings: Array, places: int) -> None:
    """How near each query term comes to a term of the ad: as a misspelling, and as its part or its whole."""
    terms = 0 if query.is_page else min(query.terms, LOOSE_TERMS)
    alike = contained = _ZERO
    missing_words = missing_numbers = 0
    for place in range(1, terms + 1):
        spelling, found = query.spellings[place], np.float32(places >> place & 1)
        is_number = spelling & NUMBER != 0  # 1000 is no misspelling of 100
        likeness, share = _nearest(spelling, spellings[: 0 if is_number else len(spellings)])
        likeness, share = larger(likeness, found), larger(share, found)
        alike += where(likeness >= TYPO_SIMILARITY, likeness, _ZERO)
        contained += share
        missing_words += as_int((share < PART_SHARE) & (not is_number))
        missing_numbers += (share < PART_SHARE) & is_number
    pair.typo_overlap, pair.part_overlap = ratio(alike, terms), ratio(contained, terms)
    pair.missing_words, pair.missing_numbers = missing_words, missing_numbers


@inline
def _nearest(spelling: np.uint64, spellings: Array) -> tuple[Any, Any]:
    """The highest Dice coefficient, and the highest share of the shorter word, among words with 3 pairs in common."""
    own = np.float32(bit_count(spelling))
    likeness = share = load(ZEROS, 0)
    for first in range(0, len(spellings), WIDTH):
        others = load(spellings, first)
        common, other = convert(bit_count(others & spelling), np.float32), convert(bit_count(others), np.float32)
        near = (common >= 3) & (load(INDICES, 0) < len(spellings) - first)
        likeness = larger(likeness, where(near, (common + common) / (own + other), 0))
        share = larger(share, where(near, common / where(other < own, other, own), 0))
    return highest(likeness), highest(share)
