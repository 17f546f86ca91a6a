"""The features that need no text: from a request's or a candidate's own numbers, and from the click history."""

from math import copysign

import numpy as np

from features.jit import Array, Row, inline, mix, quick_log1p
from features.statistics.history import age_days, click_ratio, past, prefetch_past

MAX_MAGNITUDE = 1e12
"""Scores and bids are clamped to this, so that no sum overflows."""


@inline
def clamped(value: float) -> float:
    return copysign(MAX_MAGNITUDE, value) if abs(value) > MAX_MAGNITUDE else value


@inline
def describe_request(features: Row, request: Row, topics: Row, summary: Row) -> None:
    features.is_page = request.is_page
    features.log_candidates = quick_log1p(np.float64(request.ads))
    features.tcs = topics.confidences[0] if topics.count else 0.0
    summary.tcs = topics.confidences[0] if topics.count else np.nan


@inline
def describe_ad(pair: Row, ad: Row, score: float, cms: float) -> None:
    pair.has_cms = not np.isnan(cms)
    pair.cms = 0.0 if np.isnan(cms) else cms
    pair.log_score = 0.0 if np.isnan(score) else copysign(quick_log1p(abs(score)), score)
    pair.log_bid = quick_log1p(max(pair.price, 0.0))
    pair.dynamic = ad.dynamic


@inline
def recall_request(features: Row, history: Array, summary: Row, context: Array) -> None:
    features.query_history = click_ratio(past(history, summary.key))
    features.context_history = 0.0
    for entry in range(len(context)):
        if context[entry]:
            features.context_history += click_ratio(past(history, context[entry]))


@inline
def prefetch_recall(history: Array, ad: np.uint64, query: np.uint64) -> None:
    prefetch_past(history, ad)
    prefetch_past(history, mix(query, ad))


@inline
def recall_ad(pair: Row, history: Array, ad: np.uint64, query: np.uint64) -> None:
    before = past(history, ad)
    pair.ad_history = click_ratio(before)
    pair.past_price = quick_log1p(np.float64(before.price)) if before.prices else pair.log_bid
    pair.ad_age = quick_log1p(age_days(history, before))
    pair.pair_history = click_ratio(past(history, mix(query, ad)))
