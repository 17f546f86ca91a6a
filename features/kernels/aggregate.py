"""From pair features to set features, in one running pass down the ranking.

An ad's weight is its score. A score that is missing, zero or negative weighs nothing, unless no ad so far has a
positive one: then all weigh the same.
"""

from math import log2, sqrt

import numpy as np

from features.ads import DESCRIPTION, TITLE
from features.columns import MATCH_PAIRS, MATCH_START, PAIRS, PAPER_PAIRS, SLATE_START
from features.jit import Array, Row, kernel
from features.kernels.workspace import Workspace, touch
from features.statistics.corpus import CLASSES, DESCRIPTION_TERMS, TITLE_TERMS, class_share

_MIN, _MAX, _SUM, _WEIGHTED_SUM = range(4)
_LEAST_SCORE = 1e-30
MAX_COV = 1000.0


@kernel
def add_ad(work: Workspace, score: float) -> float:
    """Take the current pair into the running aggregates, and return the ad's weight."""
    state, running = work.state[0], work.running
    positive = score > _LEAST_SCORE
    if state.ads == 0 or (positive and not state.weighted):
        _restart_weighting(state, running, work.masses)
        state.weighted = positive
    weight = score if positive else 1.0 - state.weighted
    state.weight += weight
    for column in range(PAPER_PAIRS + MATCH_PAIRS):
        value = work.pair_values[column]
        running[_MIN, column] = min(running[_MIN, column], value) if state.ads else value
        running[_MAX, column] = max(running[_MAX, column], value) if state.ads else value
        running[_SUM, column] = running[_SUM, column] + value if state.ads else value
        running[_WEIGHTED_SUM, column] += weight * value
    state.ads += 1
    if not np.isnan(score):  # Welford's update
        state.scores += 1
        step = score - state.score_mean
        state.score_mean += step / state.scores
        state.score_spread += step * (score - state.score_mean)
    return weight


@kernel
def _restart_weighting(state: Row, running: Array, masses: Array) -> None:
    state.weight = 0.0
    for column in range(running.shape[1]):
        running[_WEIGHTED_SUM, column] = 0.0
    for kind in range(3):
        state.item_weights[kind] = state.backgrounds[kind] = 0.0
        for cell in range(1, state.items[kind] + 1):
            masses[kind, cell] = 0.0


@kernel
def add_to_relevance_models(work: Workspace, weight: float, ad: Row, entries: Array, topics: Row) -> None:
    """θ(z) = Σ P(z | ad) P(ad | query), over title terms, description terms and classes, before normalising."""
    state, masses = work.state[0], work.masses
    per_title_term, per_description_term = weight / ad.lengths[TITLE], weight / ad.lengths[DESCRIPTION]
    for at in range(len(entries)):
        entry = entries[at]
        local = work.locals[touch(state, work.local_of, work.locals, entry.term)]
        if entry.counts[TITLE]:
            _add_mass(state, masses, local, TITLE_TERMS, per_title_term * entry.counts[TITLE])
        if entry.counts[DESCRIPTION]:
            _add_mass(state, masses, local, DESCRIPTION_TERMS, per_description_term * entry.counts[DESCRIPTION])
    for rank in range(topics.count):
        local = work.locals[touch(state, work.local_of, work.locals, topics.classes[rank])]
        _add_mass(state, masses, local, CLASSES, weight * class_share(topics, rank))
    has_items = (ad.lengths[TITLE] > 0, ad.lengths[DESCRIPTION] > 0, topics.count > 0)
    for kind in range(3):
        state.item_weights[kind] += weight * has_items[kind]
        state.backgrounds[kind] += weight * ad.background[kind]


@kernel
def _add_mass(state: Row, masses: Array, local: Row, kind: int, mass: float) -> None:
    if local.mass_cells[kind] == 0:
        state.items[kind] += 1
        local.mass_cells[kind] = state.items[kind]
        masses[kind, state.items[kind]] = 0.0
    masses[kind, local.mass_cells[kind]] += mass


@kernel
def write_depth(work: Workspace, totals: Row, out: Array) -> None:
    """Write the 67 features of the ads so far."""
    state, running = work.state[0], work.running
    for column in range(PAPER_PAIRS):
        out[column] = running[_MIN, column]
        out[PAPER_PAIRS + column] = running[_MAX, column]
        out[2 * PAPER_PAIRS + column] = running[_SUM, column] / state.ads
        out[3 * PAPER_PAIRS + column] = running[_WEIGHTED_SUM, column] / state.weight
    cohesion = out[4 * PAPER_PAIRS :]
    if state.score_mean != 0:
        cohesion[0] = min(sqrt(max(state.score_spread, 0.0) / state.scores) / abs(state.score_mean), MAX_COV)
    for kind in range(3):
        weight = state.item_weights[kind]
        if weight > 0:
            entropy = _entropy(work.masses[kind, 1 : state.items[kind] + 1], weight)
            cohesion[1 + kind] = entropy
            if totals.occurrences[kind] > 0:  # KL divergence is cross-entropy less entropy
                cohesion[4 + kind] = -state.backgrounds[kind] / weight - entropy


@kernel
def _entropy(masses: Array, total: float) -> float:
    entropy, scale = 0.0, 1 / total
    for at in range(len(masses)):
        probability = np.float32(masses[at] * scale)
        if probability > 0:
            entropy -= probability * log2(probability)
    return entropy


@kernel
def write_matches(work: Workspace, row: Array) -> None:
    for column in range(MATCH_PAIRS):
        row[MATCH_START + column] = work.running[_MIN, PAPER_PAIRS + column]
        row[MATCH_START + MATCH_PAIRS + column] = work.running[_MAX, PAPER_PAIRS + column]
        row[MATCH_START + 2 * MATCH_PAIRS + column] = work.running[_SUM, PAPER_PAIRS + column] / work.state[0].ads


@kernel
def write_slate(pairs: Array, keep: Array, row: Array) -> int:
    """Describe the slate that is left of `pairs` where `keep` is true, and return its length.

    Each feature is the mean over its ads, weighted by 1 / position.
    """
    out = row[SLATE_START:]
    for column in range(PAIRS):
        out[column] = 0.0
    position, total = 0, 0.0
    for ad in range(len(pairs)):
        if keep[ad]:
            position += 1
            total += 1 / position
            share = np.float32(1 / position / total)
            for column in range(PAIRS):
                out[column] += share * (pairs[ad, column] - out[column])
    return position
