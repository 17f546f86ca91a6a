"""Is it learning?"""

from deploy.dashboards import panels
from deploy.dashboards.panels import (
    BAD,
    DOUBTFUL,
    GOOD,
    NUMBER,
    SECONDS,
    SHARE,
    bars,
    distribution,
    lines,
    number,
    state,
)
from deploy.dashboards.promql import growth, latest, series, share

_DECIMAL = "none"


def _recent(name: str) -> str:
    return growth(f"swing_model_{name}_total", by="model")


_REQUESTS, _CLICKED = _recent("requests"), _recent("clicked_requests")
_UNCLICKED = f"({_REQUESTS} - {_CLICKED})"
_BASE_LOSS = f"{_CLICKED} * ln({_REQUESTS} / {_CLICKED}) + {_UNCLICKED} * ln({_REQUESTS} / {_UNCLICKED})"
_ENTROPY = share(_recent("log_loss"), _BASE_LOSS)
_CALIBRATION = share(_recent("predicted_clicks"), _CLICKED)
_AUC = latest("swing_model_recent_auc", by="model")
_AGE = f"clamp_min(time() - {latest('swing_model_trained_timestamp_seconds')}, 0)"
_DRIFT = latest("swing_feature_drift", by="family", family="!~ad_age|.*_history")
"""Ages and click histories grow by themselves."""
_DRIFT_COLOURS = (GOOD, 0.5, DOUBTFUL, 1, BAD)


def _of_the_gate(by_model: str) -> str:
    return f"{by_model} and on (model) {series('swing_gate_model_info')}"


def _shares(histogram: str) -> str:
    buckets = f"{histogram}_bucket"
    return f"{growth(buckets, by='le')} / on () group_left () ({growth(buckets, le='+Inf')} > 0)"


def _per_model(title: str, description: str, recent: str, metric: str, mark: float) -> panels.Panel:
    queries = {"{{model}}, recent": recent, "{{model}}, all time": latest(metric, by="model")}
    return lines(title, description, _DECIMAL, queries, mark=mark).decimals(3)


_HEADLINE = [
    state(
        "Gate",
        "Until the model has earned it, every ad is shown. Bad: still warming up long after 3,000 clicks.",
        latest("swing_model_phase"),
        [("no model yet", DOUBTFUL), ("warming up", DOUBTFUL), ("deciding", GOOD)],
    ),
    state(
        "Learning",
        "A pinned model decides while learning goes on beside it. Bad: paused, because clicks have collapsed.",
        f"clamp_max(2 * {latest('swing_learning_paused')} + {latest('swing_model_pinned')}, 2)",
        [("running", GOOD), ("model pinned", DOUBTFUL), ("paused", BAD)],
    ),
    number(
        "Normalized entropy",
        "The gate's recent log loss over that of the base rate; lower is better. Bad: 1 or more.",
        _DECIMAL,
        _of_the_gate(_ENTROPY),
        (GOOD, 0.99, DOUBTFUL, 1, BAD),
    ).decimals(3),
    number(
        "Calibration",
        "The gate's recent predicted over observed clicks. Bad: under 0.8 or over 1.25.",
        _DECIMAL,
        _of_the_gate(_CALIBRATION),
        (BAD, 0.8, DOUBTFUL, 0.9, GOOD, 1.1, DOUBTFUL, 1.25, BAD),
    ).decimals(2),
    number(
        "AUC",
        "How well the gate's model ranked about the last 2,000 clicks. Bad: near 0.5, which is chance.",
        _DECIMAL,
        _of_the_gate(_AUC),
        (BAD, 0.52, DOUBTFUL, 0.6, GOOD),
        missing="too few clicks",
    ).decimals(3),
    number(
        "Model age",
        "Since the latest event that the weights have learned from. Bad: over two hours while traffic flows.",
        SECONDS,
        _AGE,
        (GOOD, 3600, DOUBTFUL, 7200, BAD),
    ),
]
_QUALITY = [
    _per_model(
        "Normalized entropy per model",
        "Each request is scored before it is learned from. Bad: recent climbs away from all time, or reaches 1.",
        _ENTROPY,
        "swing_model_normalized_entropy",
        1,
    ),
    _per_model(
        "Calibration per model",
        "Predicted over observed clicks. Bad: it stays off 1. A jump upwards often means that clicks are being lost.",
        _CALIBRATION,
        "swing_model_calibration",
        1,
    ),
    _per_model(
        "AUC per model",
        "Recent is about the last 2,000 clicks. Bad: it sinks towards 0.5.",
        _AUC,
        "swing_model_auc",
        0.5,
    ),
]
_SCORES: list[panels.Panel] = [
    distribution(
        "Click probability",
        "Recent slates by what the gate's model gave them. Bad: they all fall in one row, or jump with no cause.",
        SHARE,
        _shares("swing_click_probability"),
    ),
    distribution(
        "Category Match Score",
        "Recent ads by CMS; the top row has none, or exactly 1. Bad: most are there, as the taxonomy does not fit.",
        _DECIMAL,
        _shares("swing_cms"),
    ),
    lines(
        "Thresholds",
        "Slates that score below the first are withheld (by relevance, an average slate scores 1), and ads below the "
        "second dropped. Bad: wide swings, or both at 0 for long.",
        _DECIMAL,
        {"score cut-off": latest("swing_gate_score_cutoff"), "CMS cut-off": latest("swing_gate_cms_cutoff")},
    ).min(0),
]
_CHANGE: list[panels.Panel] = [
    lines(
        "Model age over time",
        "It drops with each new model. Bad: it only climbs, as models are refused or learning is paused.",
        SECONDS,
        {"age": _AGE},
    ).min(0),
    lines(
        "Largest feature drift",
        "The furthest that a feature's recent mean lies from its long-run mean, in standard deviations. "
        "Bad: a step to over 1, as when the ad server stops logging a field.",
        _DECIMAL,
        {"standard deviations": f"max({_DRIFT})"},
        mark=1,
    ).min(0),
    bars(
        "Features that drift most",
        "In standard deviations, by family. Ages and click histories grow anyway, and are left out. Bad: over 1.",
        _DECIMAL,
        "{{family}}",
        f"sort_desc(topk(8, {_DRIFT}))",
        _DRIFT_COLOURS,
    ).decimals(2),
    lines(
        "Models refused",
        "Recent models that failed the checks, so that the last sound one stayed. Bad: more than a stray one.",
        NUMBER,
        {"refused": growth("swing_model_refusals_total")},
        span=12,
    ).min(0),
    lines(
        "Learning paused",
        "1 while clicks have collapsed and nothing is learned. Bad: any time at 1.",
        "bool",
        {"paused": latest("swing_learning_paused")},
        span=12,
    )
    .min(0)
    .max(1),
]

MODEL = panels.board(
    "Model",
    "Is it learning?",
    "15m",
    {"Is it learning?": _HEADLINE, "Quality": _QUALITY, "Scores and thresholds": _SCORES, "Change": _CHANGE},
)
