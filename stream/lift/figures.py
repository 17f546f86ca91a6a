"""The figures that users read. One that the data does not define is None."""

from dataclasses import dataclass
from math import log

import numpy as np

from features.jit import Array
from stream.lift.tally import CLICKED, LOSS, PREDICTED, UNCLICKED, Tally
from stream.policy.curves import ADS, CLICKS, EXPECTED, REQUESTS, REVENUE
from stream.policy.decider import ALWAYS, DECIDING, LEARNING, MODELS, POLICIES

WHOLE_LOG, WITH_A_MODEL, AFTER_WARM_UP = slice(None), slice(LEARNING, None), slice(DECIDING, None)
"""Which phases a figure covers."""


@dataclass(frozen=True, slots=True)
class PolicyFigures:
    coverage: float | None
    ads_shown: float
    clicks: float
    revenue: float
    ctr: float | None
    ctr_lift: float | None
    adjusted_ctr_lift: float | None
    clicks_kept: float | None
    revenue_kept: float | None
    revenue_per_impression: float | None
    """Per ad shown."""
    revenue_per_impression_lift: float | None


@dataclass(frozen=True, slots=True)
class ModelFigures:
    requests: float
    auc: float | None
    normalized_entropy: float | None
    """Log loss over that of the observed base rate."""
    calibration: float | None
    """Predicted over observed clicked requests."""


def ratio(part: float | None, whole: float | None) -> float | None:
    return float(part / whole) if part is not None and whole else None


def compare(kept: Array, always: Array) -> PolicyFigures:
    """The figures of one set of `MEASURES` against those of always showing."""

    def lift(part: int, whole: int) -> float | None:
        times = ratio(ratio(kept[part], kept[whole]), ratio(always[part], always[whole]))
        return None if times is None else times - 1

    return PolicyFigures(
        coverage=ratio(kept[REQUESTS], always[REQUESTS]),
        ads_shown=float(kept[ADS]),
        clicks=float(kept[CLICKS]),
        revenue=float(kept[REVENUE]),
        ctr=ratio(kept[CLICKS], kept[ADS]),
        ctr_lift=lift(CLICKS, ADS),
        adjusted_ctr_lift=lift(CLICKS, EXPECTED),
        clicks_kept=ratio(kept[CLICKS], always[CLICKS]),
        revenue_kept=ratio(kept[REVENUE], always[REVENUE]),
        revenue_per_impression=ratio(kept[REVENUE], kept[ADS]),
        revenue_per_impression_lift=lift(REVENUE, ADS),
    )


def placement_sums(tally: Tally, phases: slice) -> Array:
    """`[placement, policy, measure]`, where each position expects exactly its average CTR over these phases."""
    sums, kept = tally.by_placement[phases].sum(axis=0), tally.by_position[phases].sum(axis=0)
    ctr = tally.position_clicks[phases].sum(axis=0) / np.maximum(kept[..., ALWAYS], 1e-12)
    sums[..., EXPECTED] = np.einsum("lp,lpk->lk", ctr, kept)
    return sums


def policy_figures(tally: Tally, phases: slice = WHOLE_LOG) -> dict[str, PolicyFigures]:
    sums = placement_sums(tally, phases).sum(axis=0)
    return {name: compare(sums[policy], sums[ALWAYS]) for policy, name in enumerate(POLICIES)}


def prediction_sums(tally: Tally) -> Array:
    """`[model, bin, sum]`, over the requests that had a model."""
    return tally.predictions[WITH_A_MODEL].sum(axis=0)


def model_figures(predictions: Array) -> dict[str, ModelFigures]:
    """From `prediction_sums`, or the difference of two."""
    return {name: judge(predictions[model]) for model, name in enumerate(MODELS)}


def judge(bins: Array) -> ModelFigures:
    unclicked, clicked = bins[:, UNCLICKED], bins[:, CLICKED]
    no, yes = unclicked.sum(), clicked.sum()
    base_loss = -(yes * log(yes / (yes + no)) + no * log(no / (yes + no))) if yes > 0 and no > 0 else None
    return ModelFigures(
        requests=float(yes + no),
        auc=ratio(clicked @ (np.cumsum(unclicked) - unclicked / 2), yes * no),
        normalized_entropy=ratio(bins[:, LOSS].sum(), base_loss),
        calibration=ratio(bins[:, PREDICTED].sum(), yes),
    )
