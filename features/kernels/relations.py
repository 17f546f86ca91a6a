"""What the query makes of each of its ads' terms: it may have it, translate to it, or have met it in other queries."""

import numpy as np

from features.ads import BID_PHRASE, BIDDED, CHI2, DESCRIPTION, PMI, TITLE, TRANSLATED, WHOLE
from features.jit import Array, Row, as_int, inline, larger, quick_log2
from features.kernels.workspace import Tables
from features.lanes import as_bits, load, where
from features.numbering import find
from features.statistics.partners import may_have_met, prefetch_partners
from features.statistics.query_log import (
    QueryLog,
    chi_squared,
    prefetch_pair,
    queries_with,
    queries_with_both,
)
from features.statistics.translation import TARGETS, UNSEEN_PROBABILITY, row_of

_ONE = np.uint64(1)


@inline
def mark_shared(work: Row) -> None:
    query = work.query
    for place in range(1, query.terms + 1):
        term = work.ad_terms[find(work.locals, query.places.terms[place])]
        product = query.weights[place] * query.idfs[place]  # of the query's tf·idf and the ad's, less the ad's tf
        term.values[TITLE] = term.values[BID_PHRASE] = term.values[DESCRIPTION] = product
        term.values[WHOLE] = term.values[BIDDED] = 1
        term.place = place


@inline
def translate(work: Row, translations: Array) -> None:
    """Sum each term's probability of being the translation of a key term."""
    key_terms, links = work.query.key_terms, np.uint64(0)
    for key in range(work.query.keys):
        row = row_of(translations, key_terms[key])
        if row.source == key_terms[key] and row.total > 0:
            likely = as_bits(load(row.counts, 0) / row.total >= UNSEEN_PROBABILITY)
            for target in range(TARGETS):
                link, local = work.links[links], find(work.locals, row.targets[target])
                link.local, link.key, link.target = local, key, target
                links += likely >> np.uint64(target) & np.uint64(local != 0)
    for at in range(links):
        link = work.links[at]
        row, term = row_of(translations, key_terms[link.key]), work.ad_terms[link.local]
        term.values[TRANSLATED] += row.counts[link.target] / row.total
        term.translated_by |= _ONE << np.uint64(link.key)


@inline
def list_bids(work: Row, tables: Tables) -> None:
    count = np.uint64(0)
    for local in range(1, as_int(work.locals.numbered) + 1):
        work.bids[count] = local
        count += np.uint64(work.ad_terms[local].bidded)
    work.bid_count = count
    for at in range(count):
        prefetch_partners(tables.partners, tables.query_log, work.locals.terms[work.bids[at]])


@inline
def list_pairs(work: Row, tables: Tables) -> None:
    """Link each bidded term to the key terms that it may have met, and ask for their counts."""
    key_terms, links = work.query.key_terms, np.uint64(0)
    for at in range(work.bid_count):
        local = work.bids[at]
        term = work.locals.terms[local]
        work.ad_terms[local].pmi_max = -np.inf
        for key in range(work.query.keys):
            key_term, link = key_terms[key], work.links[links]
            link.local, link.key = local, key
            links += np.uint64(may_have_met(tables.partners, term, key_term) | (term == key_term))
    work.link_count = links
    for at in range(links):
        prefetch_pair(tables.query_log, key_terms[work.links[at].key], work.locals.terms[work.links[at].local])


@inline
def associate(work: Row, log: QueryLog) -> None:
    """PMI and χ² of the pairs that are listed. Terms that never met in a query have a PMI of 0."""
    query, queries, high_chi2 = work.query, log.totals[0].queries, log.totals[0].high_chi2
    for at in range(work.link_count):
        link = work.links[at]
        key, own, term = query.key_terms[link.key], work.locals.terms[link.local], work.ad_terms[link.local]
        with_key, with_own = query.key_queries[link.key], queries_with(log, own)
        both = where(key == own, with_own, queries_with_both(log, key, own))
        if both > 0:
            pmi = quick_log2(both * queries / (with_key * with_own))
            term.values[PMI] += pmi
            term.values[CHI2] += np.float32(chi_squared(both, with_key, with_own, queries) > high_chi2)
            term.pmi_max = larger(term.pmi_max, pmi)
            term.keys_met += 1
    for at in range(work.bid_count):
        term = work.ad_terms[work.bids[at]]
        term.pmi_max = where(term.keys_met < query.keys, larger(term.pmi_max, np.float32(0)), term.pmi_max)
