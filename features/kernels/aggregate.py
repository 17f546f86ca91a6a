"""From pair features to set features, in one running pass down the ranking.

An ad's weight is its score. A score that is missing, zero or negative weighs nothing, unless no ad so far has a
positive one: then all weigh the same.
"""

from math import sqrt

import numpy as np

from features.ads import DESCRIPTION, TITLE
from features.columns import MATCH_PAIRS, MATCH_START, PAIRS, PAPER_PAIRS, SLATE_START
from features.jit import Array, Row, as_int, inline, kernel, quick_log2, summing_kernel
from features.kernels.pair import larger
from features.kernels.workspace import PAIR_WIDTH, touch
from features.statistics.corpus import CLASSES, class_share

_MIN, _MAX, _SUM, _WEIGHTED_SUM = range(4)
_LEAST_SCORE = 1e-20
MAX_COV = 1000.0


@inline
def add_score(work: Row, score: float) -> float:
    """Take in the next ad's score, and return the ad's weight."""
    positive = score > _LEAST_SCORE
    if work.ads == 0 or (positive and not work.weighted):
        _restart_weighting(work)
        work.weighted = positive
    if not np.isnan(score):  # Welford's update
        work.scores += 1
        step = score - work.score_mean
        work.score_mean += step / work.scores
        work.score_spread += step * (score - work.score_mean)
    return score if positive else 1.0 - work.weighted


@inline
def _restart_weighting(work: Row) -> None:
    work.weight = 0.0
    for column in range(PAIR_WIDTH):
        work.running[_WEIGHTED_SUM, column] = 0
        if work.ads == 0:
            work.running[_MIN, column], work.running[_MAX, column], work.running[_SUM, column] = np.inf, -np.inf, 0
    for kind in range(3):
        work.item_weights[kind] = work.backgrounds[kind] = 0.0
        for local in range(as_int(work.locals) + 1 if work.ads else 0):
            work.masses[kind, local] = 0


@inline
def add_ad(work: Row, weight: float, ad: Row, topics: Row) -> None:
    """Take an ad's pair features into the running aggregates, and its classes into their relevance model."""
    work.ads += 1
    work.weight += weight
    for column in range(PAIR_WIDTH):
        value, least = work.pair[column], work.running[_MIN, column]
        work.running[_MIN, column] = least if least < value else value
        work.running[_MAX, column] = larger(work.running[_MAX, column], value)
        work.running[_SUM, column] += value
        work.running[_WEIGHTED_SUM, column] += np.float32(weight) * value
    for rank in range(topics.count):
        work.masses[CLASSES, touch(work, topics.classes[rank])] += weight * class_share(topics, rank)
    has_items = (ad.lengths[TITLE] > 0, ad.lengths[DESCRIPTION] > 0, topics.count > 0)
    for kind in range(3):
        work.item_weights[kind] += weight * has_items[kind]
        work.backgrounds[kind] += weight * ad.background[kind]


@inline
def write_depth(work: Row, totals: Row, with_cohesion: bool, out: Array) -> None:
    """Write the 67 features of the ads so far. A relevance model is θ(z) = Σ P(z | ad) P(ad | query)."""
    for column in range(PAPER_PAIRS):
        out[column] = work.running[_MIN, column]
        out[PAPER_PAIRS + column] = work.running[_MAX, column]
        out[2 * PAPER_PAIRS + column] = work.running[_SUM, column] * np.float32(1 / work.ads)
        out[3 * PAPER_PAIRS + column] = work.running[_WEIGHTED_SUM, column] * np.float32(1 / work.weight)
    cohesion = out[4 * PAPER_PAIRS :]
    if work.score_mean != 0:
        cohesion[0] = min(sqrt(max(work.score_spread, 0.0) / work.scores) / abs(work.score_mean), MAX_COV)
    for kind in range(3 if with_cohesion else 0):
        weight = work.item_weights[kind]
        if weight > 0:
            cohesion[1 + kind] = entropy = _entropy(work, kind, np.float32(1 / weight))
            if totals.occurrences[kind] > 0:  # KL divergence is cross-entropy less entropy
                cohesion[4 + kind] = -work.backgrounds[kind] / weight - entropy


@summing_kernel
def _entropy(work: Row, kind: int, scale: np.float32) -> np.float32:
    entropy = np.float32(0)
    for local in range((as_int(work.locals) | 31) + 1):  # the masses past the last are 0: whole vectors are quicker
        probability = work.masses[kind, local] * scale
        entropy -= probability * quick_log2(probability + np.float32(1e-30))
    return entropy


@inline
def write_matches(work: Row, row: Array) -> None:
    for column in range(MATCH_PAIRS):
        row[MATCH_START + column] = work.running[_MIN, PAPER_PAIRS + column]
        row[MATCH_START + MATCH_PAIRS + column] = work.running[_MAX, PAPER_PAIRS + column]
        row[MATCH_START + 2 * MATCH_PAIRS + column] = work.running[_SUM, PAPER_PAIRS + column] / work.ads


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
