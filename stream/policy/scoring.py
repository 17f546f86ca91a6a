"""Scores a batch of requests: each model's click probability, each ad's levels, and which policies keep it."""

from math import exp, expm1

import numpy as np

from features.columns import NAMES, PAIR
from features.jit import Array, Row, as_int, inline, kernel, summing_kernel, uniform
from features.kernels.aggregate import write_slate
from stream.events.schema import MAX_ADS
from stream.policy.decider import (
    CMS_CURVE,
    COLD,
    CURVES,
    DECIDING,
    FILTERED,
    GATE,
    GATE_CURVES,
    MAX_POSITIONS,
    MODEL_CURVES,
    MODELS,
    POLICIES,
    STEPS,
    TCS_CURVE,
    THRESHOLD_CURVE,
    TOP,
)

SCORES = np.dtype(
    [
        ("p_click", "f4"),  # of the planned slate, by the gate's model
        ("p_shown", "f4", len(MODELS)),  # of the slate that was displayed
        ("ranked_by", "f4", len(MODELS) + 1),  # each model's score of the planned slate, and the top ranker score
    ]
)
VERDICT = np.dtype([("cms", "f4"), ("levels", "u1", CURVES), ("kept", "u1")])
"""For one ad of a planned slate. `cms` is NaN where there is none. `kept` has a bit for each of `POLICIES`."""
MAX_SLATE = 2 * MAX_ADS
"""A planned and a displayed slate with no ad in common."""

_MODELS, _POLICIES = len(MODELS), len(POLICIES)
_CMS, _HAS_CMS = (list(PAIR.names or ()).index(name) for name in ("cms", "has_cms"))
_PAST_PRICE, _LOG_BID = NAMES.index("past_price.slate"), NAMES.index("log_bid.slate")
_TIE_SALT = 1
_MAX_LOGIT = 15.0
_MAX_SCORE = 1e30
_ROUNDING = 5e-7


@kernel
def score(
    deciders: Array,
    requests: Array,
    slots: Array,
    rows: Array,
    pairs: Array,
    slate_slots: Array,
    queries: Array,
    keep: Array,
    scores: Array,
    verdicts: Array,
) -> None:
    """Fill `scores` and `verdicts`. Each of `rows` is left describing the slate that was displayed."""
    decider, start = deciders[0], 0
    for index in range(len(requests)):
        request, row, out = requests[index], rows[index], scores[index]
        end = start + request.planned
        if end == start:
            continue
        slate, ads, own_slots = pairs[start:end], verdicts[start:end], slate_slots[start:end]
        place, tie = placement_row(decider, request.placement), uniform(request.request, _TIE_SALT)

        top_score = np.nan
        for ad in range(len(ads)):
            ranker = slots[own_slots[ad]].score
            ranker = _MAX_SCORE if ranker > _MAX_SCORE else -_MAX_SCORE if ranker < -_MAX_SCORE else ranker
            top_score = ranker if np.isnan(top_score) or ranker > top_score else top_score
            ads[ad].cms = slate[ad, _CMS] if slate[ad, _HAS_CMS] else np.nan
            ads[ad].levels[THRESHOLD_CURVE] = _quantile_level(decider, _MODELS, ranker, tie)
            ads[ad].levels[CMS_CURVE] = _share_level(float(ads[ad].cms))
            ads[ad].levels[TCS_CURVE] = _share_level(float(queries[index].tcs))
            keep[ad] = True
        out.ranked_by[_MODELS] = top_score

        write_slate(slate, keep, row)
        for model in range(_MODELS):
            out.p_shown[model] = probability(decider, model, row, place, len(ads))
            out.ranked_by[model] = merit(decider, float(out.p_shown[model]), row, place, len(ads))
            level = _quantile_level(decider, model, float(out.ranked_by[model]), tie)
            for ad in range(len(ads)):
                ads[ad].levels[MODEL_CURVES + model] = level
        out.p_click = out.p_shown[decider.model]
        changed = _gate_levels(decider, row, slate, ads, keep, place, tie, float(queries[index].tcs))

        for ad in range(len(ads)):
            keep[ad] = slots[own_slots[ad]].shown > 0
            ads[ad].kept = 0
            for policy in range(_POLICIES):
                waiting = policy == GATE and decider.phase != DECIDING
                kept = ads[ad].levels[decider.curves[policy]] > decider.cuts[policy]
                if decider.curves[policy] == CMS_CURVE and decider.cms_cutoffs[0] == decider.cms_cutoffs[-1]:
                    kept = not _is_below(ads[ad].cms, decider.cms_cutoffs[0])  # a set cut-off need not be on a level
                ads[ad].kept |= (waiting or kept) << policy
        if changed or request.shown != len(ads):
            write_slate(slate, keep, row)
        if request.shown != len(ads):
            for model in range(_MODELS):
                out.p_shown[model] = probability(decider, model, row, place, as_int(request.shown))
        start = end


@kernel
def _gate_levels(
    decider: Row, row: Array, slate: Array, ads: Array, keep: Array, place: int, tie: float, tcs: float
) -> bool:
    """At each CMS cut-off: filter, then score what is left. Return whether `row` now describes a trimmed slate."""
    level = ads[0].levels[MODEL_CURVES + decider.model]
    protected = level >= decider.floors[place]
    left, changed = len(ads), False
    for cutoff in range(len(decider.cms_cutoffs)):
        before, left = left, 0
        for ad in range(len(ads)):
            keep[ad] = not (_is_below(ads[ad].cms, decider.cms_cutoffs[cutoff]) or tcs < decider.tcs_cutoff)
            left += keep[ad]
        if 0 < left < before and not protected:
            write_slate(slate, keep, row)
            p_click = probability(decider, as_int(decider.model), row, place, left)
            level = _quantile_level(decider, as_int(decider.model), merit(decider, p_click, row, place, left), tie)
            changed = True
        for ad in range(len(ads)):
            if protected:
                ads[ad].levels[GATE_CURVES + cutoff] = TOP if keep[ad] or left == 0 else FILTERED
            else:
                ads[ad].levels[GATE_CURVES + cutoff] = level if keep[ad] else FILTERED
    return changed


@inline
def _is_below(cms: float, cutoff: float) -> bool:
    """By more than rounding. A pair with no CMS never is."""
    return cms + _ROUNDING < cutoff


@kernel
def placement_row(decider: Row, placement: np.uint64) -> int:
    for row in range(1, len(decider.placements)):
        if decider.placements[row] == placement:
            return row
    return 0


@kernel
def probability(decider: Row, model: int, row: Array, place: int, length: int) -> float:
    """The chance of a click on a slate of `length` ads that `row` describes."""
    if length == 0:
        return 0.0
    logit = float(decider.base_logits[place, min(length, MAX_POSITIONS)])
    if decider.phase != COLD:
        logit = decider.intercepts[model] + decider.base_weights[model] * logit
        logit += _clipped_dot(row, decider.weights[model], decider.means, decider.low, decider.high)
    return 1 / (1 + exp(-min(max(logit, -_MAX_LOGIT), _MAX_LOGIT)))


@kernel
def merit(decider: Row, p_click: float, row: Array, place: int, length: int) -> float:
    """What sets are ranked by: click probability over that of average ads in their positions, or expected revenue."""
    if decider.by_revenue:
        log_price = row[_PAST_PRICE] if row[_PAST_PRICE] > 0 else row[_LOG_BID]
        return p_click * (expm1(log_price) if log_price > 0 else 1.0)
    return p_click * (1 + exp(-decider.base_logits[place, min(length, MAX_POSITIONS)]))


@summing_kernel
def _clipped_dot(row: Array, weights: Array, means: Array, low: Array, high: Array) -> float:
    total = np.float32(0)
    for column in range(len(row)):
        value = row[column] if row[column] > low[column] else low[column]
        value = value if value < high[column] else high[column]
        total += weights[column] * (value - means[column])
    return float(total)


@kernel
def _quantile_level(decider: Row, scale: int, value: float, tie: float) -> int:
    """Where a value lies among the edges. Equal values spread over the levels that they span, by `tie`."""
    if decider.phase == COLD or np.isnan(value):
        return TOP
    edges, rounded = decider.edges[scale], np.float32(value)
    below, span = 0, len(edges) + 1
    while span > 1:
        half = span // 2
        below += half * (edges[below + half - 1] < rounded)
        span -= half
    equal = 0
    while below + equal < len(edges) and edges[below + equal] == rounded:
        equal += 1
    return 1 + below + int(tie * (equal + 1))


@kernel
def _share_level(share: float) -> int:
    """The level of a CMS or TCS, so that the cut `STEPS * c` keeps those of `c` or more, and those that have none."""
    return TOP if np.isnan(share) else min(1 + int((share + _ROUNDING) * STEPS), TOP)
