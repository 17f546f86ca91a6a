"""Makes a version of what is known, when one is due."""

import numpy as np

from features import columns
from features.jit import Array, Row, kernel
from stream.events.scan import keys
from stream.learning.positions import base_logits
from stream.learning.state import Linear
from stream.pipeline.knowledge import BatchEdges, Knowledge, Progress
from stream.pipeline.scorer import SETTLED_CLICKS
from stream.policy.budget import edges_of, set_filter
from stream.policy.decider import COLD, DECIDING, LEARNING, MODELS, STEPS, new_decider
from stream.policy.scoring import merit, probability
from stream.settings import Settings
from stream.version import Model, Terms

MODEL_REQUESTS, MODELS_PER_WINDOW = 4096, 10
STATISTICS_REQUESTS = (1024, 32_768)
"""Statistics are snapshotted each time the requests double, within these bounds, and at most once a window."""
QUIET_US = 3600 * 10**6
"""However little traffic there is, a model is due after this long."""
FLOOD_REQUESTS = 100_000
"""From this many on, a model is also due each time the requests double, so that sampling starts early in a flood."""
UNCLICKED_PER_CLICK = 8
"""Training on more unclicked requests than this costs time and adds next to nothing."""
MIN_RECENT_SCORES = 2048
SAME_DISTRIBUTION = 2.0
"""The Kolmogorov-Smirnov limit at about 0.1%. One batch gives noisier edges, so chance should rarely pass it."""
NO_PLACEMENT = 2**64 - 1
"""Fills the rows that no placement has. 0 would not do: it is the key of a request that names none."""


def terms_of(settings: Settings) -> Terms:
    policy = settings.policy
    return Terms(*policy.objective, policy.holdout, policy.explore, policy.rollout)


def model_is_due(progress: Progress, window_us: int) -> bool:
    requests, waited_us = progress.requests_since_version, progress.latest_us - progress.version_us
    enough = requests >= min(MODEL_REQUESTS, max(progress.version_requests // 8, 256))
    flood = requests - progress.unsampled >= max(FLOOD_REQUESTS, progress.version_requests)
    return (enough and waited_us * MODELS_PER_WINDOW >= window_us) or flood or (requests > 0 and waited_us >= QUIET_US)


def rate_since_version(progress: Progress) -> float:
    return progress.requests_since_version * 1e6 / max(progress.latest_us - progress.version_us, 10**6)


def statistics_are_due(progress: Progress, window_us: int) -> bool:
    enough = progress.requests - progress.statistics_requests >= np.clip(
        progress.statistics_requests, *STATISTICS_REQUESTS
    )
    return bool(enough) and progress.latest_us - progress.statistics_us >= window_us


def model_of(known: Knowledge, settings: Settings, requests_per_s: float) -> Model:
    deciders = _scoring_decider(known, known.sound, settings)
    decider, budget = deciders[0], known.budget
    if known.sound is not None:
        decider["edges"] = _edges(known)
        budget.set_floors(decider, settings.policy)
        if budget.has_earned(settings.policy, known.models.clicks):
            decider["phase"] = DECIDING
            budget.set_cuts(decider, settings.policy)
    train_clicked, train_unclicked = _training_shares(known, settings.learning.max_rate, requests_per_s)
    return Model(
        number=known.progress.version,
        stamp_us=known.progress.latest_us,
        trained_us=known.sound_us,
        statistics_number=known.progress.statistics,
        recipe=known.recipe,
        terms=terms_of(settings),
        decider=deciders,
        clicks=known.models.clicks if known.sound is not None else 0,
        train_clicked=train_clicked,
        train_unclicked=train_unclicked,
    )


def batch_edges(known: Knowledge, settings: Settings, rows: Array, labels: Array) -> BatchEdges:
    deciders = _scoring_decider(known, known.models.linear(), settings)
    wide = rows
    if known.recipe.only:
        wide = np.zeros((len(rows), len(columns.NAMES)), np.float32)
        wide[:, columns.select(known.recipe.only)] = rows
    merits = np.empty((len(MODELS), len(rows)))
    _score_rows(deciders, wide, labels, merits)
    weights = labels["weight"] * np.where(labels["whole"], 1, 1e-6)  # levels are those of planned slates
    edges = np.array([edges_of(values, weights) for values in (*merits, labels["top_score"])], np.float32)
    return BatchEdges(edges, float(weights.sum() ** 2 / (weights @ weights)))


def _edges(known: Knowledge) -> Array:
    """Served scores are many, but from older models. Where the latest scores otherwise, they move towards its batch."""
    batch = known.batch_edges
    assert batch is not None
    if len(known.budget.recent) < MIN_RECENT_SCORES:
        return batch.edges
    edges = np.array([edges_of(each) for each in known.budget.recent.T], np.float32)
    for model in range(len(MODELS) if known.sound_us == known.progress.latest_us else 0):
        distance, by_chance = _distance(edges[model], batch.edges[model]), SAME_DISTRIBUTION / batch.rows**0.5
        if distance > by_chance:  # one batch is noisy, so it counts only for the gap that chance does not explain
            edges[model] += (1 - (by_chance / distance) ** 2) * (batch.edges[model] - edges[model])
    return edges


def _distance(edges: Array, others: Array) -> float:
    """The largest gap between the two cumulative distributions."""
    values = np.concatenate([edges, others])
    return float(
        np.abs(np.searchsorted(edges, values, "right") - np.searchsorted(others, values, "right")).max() / STEPS
    )


@kernel
def _score_rows(deciders: Array, rows: Array, labels: Array, merits: Array) -> None:
    for model in range(len(merits)):
        for at in range(len(rows)):
            place, length = labels[at].place, labels[at].shown
            merits[model, at] = merit(
                deciders[0], probability(deciders[0], model, rows[at], place, length), rows[at], place, length
            )


def _scoring_decider(known: Knowledge, linear: Linear | None, settings: Settings) -> Array:
    deciders = new_decider()
    decider: Row = deciders[0]
    set_filter(decider, settings.policy)
    names = known.positions.names
    decider["placements"] = NO_PLACEMENT
    decider["placements"][1 : len(names)] = keys(names[1:])
    decider["base_logits"][: len(names), 1:] = base_logits(known.positions.ctr())
    decider["model"], decider["phase"] = MODELS.index(settings.learning.model), COLD if linear is None else LEARNING
    if linear is not None:
        used = columns.select(known.recipe.only)
        decider["intercepts"], decider["base_weights"] = linear.intercepts, linear.base_weights
        for name in ("weights", "means", "low", "high"):
            decider[name][..., used] = getattr(linear, name)
    return deciders


def _training_shares(known: Knowledge, max_rate: float, requests_per_s: float) -> tuple[float, float]:
    record = known.models.record
    if known.models.clicks < SETTLED_CLICKS:
        return 1.0, 1.0
    clicked = min(max(record.clicks / record.weight, 1e-4), 0.5)
    unclicked = min(UNCLICKED_PER_CLICK * clicked / (1 - clicked), 1.0)
    share = min(max_rate / max(requests_per_s * (clicked + (1 - clicked) * unclicked), 1e-9), 1.0)
    return share, share * unclicked
