"""Whether the model learns, and what it decides by. Every request is scored before anything learns from it."""

from collections.abc import Callable, Iterator
from math import inf

import numpy as np
from scipy.special import logit

from features.columns import family
from features.jit import Array
from stream.lift.figures import model_figures, prediction_sums
from stream.lift.tally import CLICKED, LOGIT_BINS, LOSS, MAX_LOGIT, PREDICTED, UNCLICKED
from stream.metrics.metric import Metrics, Rows
from stream.metrics.reading import MIN_RECENT_CLICKS, RECENT_CLICKS, Reading
from stream.policy.curves import ADS
from stream.policy.decider import CMS_CURVE, CMS_CUTOFFS, GATE, MODELS, STEPS

P_CLICK_BOUNDS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.5)
CMS_BOUNDS = (*CMS_CUTOFFS[1:], 0.7, 0.9, 1.0)


def _predictions(reading: Reading) -> Array:
    return prediction_sums(reading.ledger.tally)


def _figure(name: str, predictions_of: Callable[[Reading], Array | None]) -> Callable[[Reading], Rows]:
    def rows(reading: Reading) -> Rows:
        if (predictions := predictions_of(reading)) is not None:
            yield from ((model, getattr(figures, name)) for model, figures in model_figures(predictions).items())

    return rows


def _sum(*columns: int) -> Callable[[Reading], Rows]:
    return lambda reading: zip(MODELS, _predictions(reading)[:, :, columns].sum(axis=(1, 2)), strict=True)


def _regrouped(counts: Array, bounds: tuple[float, ...], starts: Array) -> Iterator[tuple[float, float]]:
    """Fine bins merged into buckets. `starts` has the first bin above each bound."""
    return zip((*bounds, inf), np.add.reduceat(counts, [0, *np.rint(starts).astype(int)]), strict=True)


def _p_click_buckets(reading: Reading) -> Iterator[tuple[float, float]]:
    bins = _predictions(reading)[reading.model.decider["model"][0]]
    starts = (logit(P_CLICK_BOUNDS) + MAX_LOGIT) / (2 * MAX_LOGIT) * LOGIT_BINS
    return _regrouped(bins[:, UNCLICKED] + bins[:, CLICKED], P_CLICK_BOUNDS, starts)


def _cms_buckets(reading: Reading) -> Iterator[tuple[float, float]]:
    ads = reading.ledger.tally.curves[:, CMS_CURVE, :, ADS].sum(axis=0)
    return _regrouped(ads, CMS_BOUNDS, np.multiply(CMS_BOUNDS, STEPS) + 1)


def _score_cutoff(reading: Reading) -> float:
    decider = reading.model.decider[0]
    cut = min(int(decider["cuts"][GATE]), STEPS - 1)
    return max(decider["edges"][decider["model"], cut - 1], 0) if cut else 0


def _drift(reading: Reading) -> Rows:
    largest = {family(name): distance for name, distance in sorted(reading.drift.items(), key=lambda item: item[1])}
    return iter(largest.items())


def _seconds(time_us: int) -> float | None:
    return time_us / 1e6 if time_us > 0 else None


MODEL = Metrics[Reading]()
for _name, _help in (
    ("auc", "Area under the ROC curve"),
    ("normalized_entropy", "Log loss over that of the base rate"),
    ("calibration", "Predicted over observed clicked requests"),
):
    MODEL.gauge(f"swing_model_{_name}", f"{_help}, since the first model.", _figure(_name, _predictions), ["model"])
MODEL.gauge(
    "swing_model_recent_auc",
    f"AUC over about the last {RECENT_CLICKS:,} clicks. A new learner has none for its first {MIN_RECENT_CLICKS}.",
    _figure("auc", lambda reading: reading.recent_predictions),
    ["model"],
)
for _name, _columns, _help in (
    ("requests", (UNCLICKED, CLICKED), "Labelled requests that a model scored"),
    ("clicked_requests", (CLICKED,), "Those of them that were clicked"),
    ("predicted_clicks", (PREDICTED,), "The sum of its click probabilities"),
    ("log_loss", (LOSS,), "The sum of its log losses"),
):
    MODEL.counter(f"swing_model_{_name}_total", f"{_help}, weighted.", _sum(*_columns), ["model"])
MODEL.histogram("swing_click_probability", "What the gate's model gave each displayed slate.", _p_click_buckets)
MODEL.histogram("swing_cms", "The CMS of planned ads. Ads with none, or exactly 1, are above 1.", _cms_buckets)
MODEL.gauge("swing_gate_score_cutoff", "Slates that score below this are withheld; 0 withholds none.", _score_cutoff)
MODEL.gauge(
    "swing_gate_cms_cutoff", "Ads with a lower CMS are dropped; 0 drops none.", lambda reading: reading.model.cms_cutoff
)
MODEL.gauge(
    "swing_gate_model_info",
    "1 for the model that the gate decides by.",
    lambda reading: [(MODELS[reading.model.decider["model"][0]], 1)],
    ["model"],
)
MODEL.gauge(
    "swing_gate_objective",
    "The objective's target.",
    lambda reading: [(reading.model.terms.objective, reading.model.terms.target)],
    ["objective"],
)
MODEL.gauge(
    "swing_model_phase",
    "0 with no model, 1 while it has not earned the right to withhold ads, 2 once it has.",
    lambda reading: reading.model.decider["phase"][0],
)
MODEL.gauge("swing_model_version", "The version that scores new requests.", lambda reading: reading.model.number)
MODEL.gauge("swing_model_pinned", "1 while a version is pinned.", lambda reading: reading.pinned)
MODEL.gauge(
    "swing_model_trained_timestamp_seconds",
    "The latest event time that its weights have learned from.",
    lambda reading: _seconds(reading.model.trained_us),
)
MODEL.counter(
    "swing_model_refusals_total",
    "Models that failed the checks for publication.",
    lambda reading: reading.progress.refused,
)
MODEL.gauge(
    "swing_learning_paused", "1 while learning waits because clicks collapsed.", lambda reading: reading.watch.paused
)
MODEL.gauge(
    "swing_feature_drift",
    "The most that a feature of this family has moved: the mean of the latest few hundred training rows "
    "from the long-run mean, in standard deviations.",
    _drift,
    ["family"],
)
