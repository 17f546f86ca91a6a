"""How alike the candidates are: in score, and in their relevance models θ(z) = Σ P(z | ad) P(ad | query).

An ad's weight is its score. A score that is missing, zero or negative weighs nothing, unless no ad so far has a
positive one: then all weigh the same.
"""

from math import sqrt

import numpy as np

from features.ads import BIDDED, DESCRIPTION, TITLE
from features.categories.topics import MAX_CATEGORIES
from features.jit import Array, Row, as_int, inline, quick_log2
from features.lanes import WIDTH, ZEROS, load, total
from features.machine import clear
from features.numbering import enter
from features.statistics.corpus import CLASSES, DESCRIPTION_TERMS, TITLE_TERMS

_LEAST_SCORE = 1e-20
MAX_COV = 1000.0


@inline
def add_score(work: Row, visit: Row, score: float) -> None:
    """Take in the next ad's score, and weigh the ad."""
    cohesion, positive = work.cohesion, score > _LEAST_SCORE
    visit.restarts = positive and not cohesion.weighted
    if visit.restarts:
        clear_models(work)
        cohesion.weighted = True
    if not np.isnan(score):  # Welford's update
        cohesion.scores += 1
        step = score - cohesion.score_mean
        cohesion.score_mean += step / cohesion.scores
        cohesion.score_spread += step * (score - cohesion.score_mean)
    visit.weight = score if positive else 1.0 - cohesion.weighted


@inline
def add_items(work: Row, visit: Row, ad: Row, entries: Array) -> None:
    """Give an ad's terms their locals, and add them and its classes to the relevance models."""
    cohesion, weight, entry_locals = work.cohesion, visit.weight, work.entry_locals[visit.first :]
    per_title_term = weight / np.float32(max(ad.lengths[TITLE], 1))
    per_description_term = weight / np.float32(max(ad.lengths[DESCRIPTION], 1))
    for at in range(len(entries)):
        counts, local = entries[at].counts, enter(work.locals, entries[at].term)
        entry_locals[at] = local
        work.ad_terms[local].bidded |= counts[BIDDED]
        cohesion.masses[TITLE_TERMS, local] += per_title_term * np.float32(counts[TITLE])
        cohesion.masses[DESCRIPTION_TERMS, local] += per_description_term * np.float32(counts[DESCRIPTION])
    for rank in range(MAX_CATEGORIES):
        cohesion.masses[CLASSES, enter(cohesion.classes, ad.classes[rank])] += weight * ad.shares[rank]
    has_items = (ad.lengths[TITLE] > 0, ad.lengths[DESCRIPTION] > 0, ad.shares[0] > 0)
    for kind in range(3):
        cohesion.item_weights[kind] += np.float64(weight) * has_items[kind]
        cohesion.backgrounds[kind] += np.float64(weight) * ad.background[kind]


@inline
def measure(work: Row, totals: Row, with_models: bool) -> None:
    """Set the `features` of the ads so far: the scores' variation, three entropies and three clarities."""
    cohesion, features = work.cohesion, work.cohesion.features
    clear(features, WIDTH)
    if cohesion.score_mean != 0:
        features[0] = min(sqrt(max(cohesion.score_spread, 0.0) / cohesion.scores) / abs(cohesion.score_mean), MAX_COV)
    for kind in range(3 if with_models else 0):
        weight = cohesion.item_weights[kind]
        if weight > 0:
            features[1 + kind] = entropy = _entropy(cohesion.masses[kind], _items(work, kind), 1 / weight)
            if totals.occurrences[kind] > 0:  # KL divergence is cross-entropy less entropy
                features[4 + kind] = -cohesion.backgrounds[kind] / weight - entropy


@inline
def _entropy(masses: Array, items: int, scale: float) -> np.float32:
    sums = load(ZEROS, 0)
    for first in range(1, items + 1, WIDTH):  # the masses past the last are 0
        probabilities = load(masses, first) * scale
        sums += probabilities * quick_log2(probabilities + 1e-30)
    return np.float32(0) - total(sums)


@inline
def _items(work: Row, kind: int) -> int:
    return as_int(work.cohesion.classes.numbered if kind == CLASSES else work.locals.numbered)


@inline
def clear_models(work: Row) -> None:
    for kind in range(3):
        work.cohesion.item_weights[kind] = work.cohesion.backgrounds[kind] = 0.0
        clear(work.cohesion.masses[kind], _items(work, kind) + 1)
