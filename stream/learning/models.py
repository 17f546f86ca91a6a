"""river's logistic regression and perceptron, trained side by side on the same batches."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

from features.jit import Array
from stream.learning.newton import Newton
from stream.learning.river_parts import linear_model, optim
from stream.learning.state import CHECKED_CLICKS, Belief, ModelState

EARLY_FORGETTING = 0.5
"""Step t keeps 1 - this / t of the past: the first batches met the roughest model and the thinnest statistics."""
MIN_AVERAGING_RATE = 0.005


class Models:
    """Trains `state` in place."""

    def __init__(self, state: ModelState, memory_clicks: int) -> None:
        self.state, self._memory_clicks = state, memory_clicks
        self._logistic = _Logistic(state.logistic, state.names)
        self._calibrator = _Logistic(state.calibrator, ["margin"])
        self._columns = pd.Index(state.names, dtype=object)
        self._perceptron = linear_model.Perceptron()
        _restore(self._perceptron, state.names, state.perceptron[:-1], state.perceptron[-1])

    def learn(self, rows: Array, base_logits: Array, clicked: Array, weights: Array) -> Array:
        """Learn from one batch. Return each model's probabilities for it from before."""
        state, labels, clicks = self.state, clicked.astype(float), int(np.count_nonzero(clicked))
        fade = 1 - max(EARLY_FORGETTING / (state.steps + 1), min(clicks / self._memory_clicks, 0.5))
        state.scaler.add(rows, fade)
        inputs, standardised = np.empty((len(rows), rows.shape[1] + 2)), np.empty(rows.shape)
        state.scaler.transform(rows, inputs, standardised)
        inputs[:, -2], inputs[:, -1] = base_logits, 1

        margins = np.column_stack([standardised @ state.averaged / state.margin_spread, inputs[:, -2:]])
        predicted = np.array(
            [
                self._logistic.learn(inputs, labels, weights, state.scaler.spreads, fade),
                self._calibrator.learn(margins, labels, weights, np.ones(1), fade),
            ]
        )
        self._learn_perceptron(standardised, labels, weights)
        self._keep_record(predicted, labels, weights, min(fade, 1 - min(clicks / CHECKED_CLICKS, 0.5)))
        state.clicks += clicks
        return predicted

    def _learn_perceptron(self, standardised: Array, labels: Array, weights: Array) -> None:
        """Both classes weigh the same, or it would learn only that clicks are rare."""
        state, share = self.state, np.average(labels, weights=weights)
        if not 0 < share < 1:
            return
        balanced = weights / weights.mean() / np.where(labels > 0, share, 1 - share)
        frame = pd.DataFrame(standardised, columns=self._columns, copy=False)
        self._perceptron.learn_many(frame, pd.Series(labels, copy=False), pd.Series(balanced, copy=False))
        state.perceptron = np.append(_weights(self._perceptron, state.names), self._perceptron.intercept)
        state.averaged += max(2 / (state.steps + 1), MIN_AVERAGING_RATE) * (state.perceptron[:-1] - state.averaged)
        state.margin_spread = float(np.std(standardised @ state.averaged)) or 1.0

    def _keep_record(self, predicted: Array, labels: Array, weights: Array, fade: float) -> None:
        record = self.state.record
        losses = -np.log(np.maximum(np.where(labels > 0, predicted, 1 - predicted), 1e-9))
        record.weight = record.weight * fade + float(weights.sum())
        record.clicks = record.clicks * fade + float(weights @ labels)
        record.predicted = record.predicted * fade + predicted @ weights
        record.losses = record.losses * fade + losses @ weights


class _Logistic:
    def __init__(self, belief: Belief, names: Sequence[str]) -> None:
        self._belief, self._names = belief, [*names, "base_log_odds", "constant"]
        self._columns = pd.Index(self._names, dtype=object)
        self._newton = Newton(belief)
        self._model = linear_model.LogisticRegression(self._newton, intercept_lr=0.0)
        _restore(self._model, self._names, belief.weights, 0.0)

    def learn(self, inputs: Array, labels: Array, weights: Array, spreads: Array, fade: float) -> Array:
        if self._belief.steps == 0:
            self._start_at_base_rate(inputs @ self._belief.weights, labels, weights)
        predicted = expit(inputs @ self._belief.weights)
        self._newton.prepare(inputs, weights * predicted * (1 - predicted), np.append(spreads, (1, 1)), fade)
        frame = pd.DataFrame(inputs, columns=self._columns, copy=False)
        with np.errstate(over="ignore"):
            self._model.learn_many(frame, pd.Series(labels, copy=False), pd.Series(weights, copy=False))
        self._belief.weights = _weights(self._model, self._names)
        return predicted

    def _start_at_base_rate(self, logits: Array, labels: Array, weights: Array) -> None:
        """Ads of a slate are not clicked independently, so the positions' own rates can be far off for the slate."""
        rate = (weights @ labels + 0.5) / (weights.sum() + 1)
        self._belief.weights[-1] += brentq(
            lambda shift: np.average(expit(logits + shift), weights=weights) - rate, -99, 99
        )
        _restore(self._model, self._names, self._belief.weights, 0.0)


def _weights(model: linear_model.LogisticRegression, names: Sequence[str]) -> Array:
    return np.fromiter(map(model.weights.__getitem__, names), float, len(names))


class _Overwrite(optim.base.Optimizer):
    def __init__(self, weights: dict[str, float]) -> None:
        super().__init__(lr=0.0)
        self.weights = weights

    def step(self, w: Any, g: Any) -> Any:
        for name, weight in self.weights.items():
            w[name] = weight
        return w


def _restore(model: linear_model.LogisticRegression, names: Sequence[str], weights: Array, intercept: float) -> None:
    """river has no call that sets weights, but an optimizer may write them."""
    optimizer, model.optimizer = model.optimizer, _Overwrite(dict(zip(names, weights.tolist(), strict=True)))
    model.learn_one(dict.fromkeys(names, 0.0), False)
    model.optimizer, model.intercept = optimizer, float(intercept)
