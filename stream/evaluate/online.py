"""The product's online models, fed with judged queries in place of clicks."""

from collections.abc import Sequence

import numpy as np
from scipy.special import logit

from features.jit import Array
from stream.evaluate.folds import Predictions, Split
from stream.learning.models import Models
from stream.learning.state import ModelState
from stream.policy.decider import MODELS

BATCH_RANGE = (64, 256)
"""Smaller than in a stream, so that the perceptron gets a few steps even from 250 queries."""
MIN_BATCHES = 3
_NEVER_FORGET = 10**9


def train(rows: Array, labels: Array, names: Sequence[str]) -> ModelState:
    """One pass, in the order given."""
    models, base = Models(ModelState.new(names), _NEVER_FORGET), logit(labels.mean())
    for batch in _batches(len(rows)):
        models.learn(rows[batch], np.full(len(batch), base), labels[batch], np.ones(len(batch)))
    return models.state


def online_models(split: Split, names: Sequence[str]) -> dict[str, Predictions]:
    linear = train(split.train, split.labels, names).linear()
    starts = linear.intercepts + linear.base_weights * logit(split.labels.mean())
    log_odds = starts[:, None] + linear.weights @ (np.clip(split.test, linear.low, linear.high) - linear.means).T
    return {name: Predictions(scores, scores > 0) for name, scores in zip(MODELS, log_odds, strict=True)}


def named_model(split: Split, names: Sequence[str], classifier: str) -> Predictions:
    from stream.learning.named import Named  # river's trees and forests are slow to import

    varying = np.flatnonzero(np.ptp(split.train, axis=0) > 0)
    split, model = split.only(varying), Named(classifier, [names[column] for column in varying.tolist()])
    for batch in _batches(len(split.train)):
        model.learn(split.train[batch], split.labels[batch], np.ones(len(batch)))
    chances = model.predict(split.test)
    return Predictions(chances, chances > 0.5)


def _batches(rows: int) -> list[Array]:
    size = int(np.clip(rows // 8, *BATCH_RANGE))
    return np.array_split(np.arange(rows), max(rows // size, MIN_BATCHES))
