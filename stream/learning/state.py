"""The models' whole state, as plain data. Reading it needs no river."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from features.columns import family
from features.jit import Array
from stream.learning.scaler import Scaler
from stream.policy.decider import MODELS

FIXED = -1
FIRST_PRECISION = 300.0
_BASE_PRECISION, _INTERCEPT_PRECISION = 10.0, 1e-3

MAX_NORMALIZED_ENTROPY = 1.005
"""Worse than the base rate, by more than a model that has nothing to learn is by chance."""
CALIBRATION_RANGE = (0.8, 1.25)
CHECKED_CLICKS = 1000
"""About how many recent clicks the checks rest on."""


@dataclass(slots=True, eq=False)
class Curvature:
    sets: Array
    """Each column's row in `matrix`. Columns share one for as long as they have been equal."""
    matrix: Array
    """The lower triangle."""


@dataclass(slots=True, eq=False)
class Belief:
    """A logistic regression. Its last two columns are the slate's base log-odds and the constant 1."""

    weights: Array
    prior: Array
    families: Array
    precisions: Array
    """Of the prior on each weight, were its feature standardised."""
    penalties: Array
    curvature: Curvature
    unmeasured: int = 0
    unfaded: float = 1.0
    """The batches that `curvature` does not have yet, and the share of it that they would have left."""
    steps: int = 0

    @classmethod
    def new(cls, families: Sequence[int], precision: float) -> Self:
        prior = np.array([*[0.0] * len(families), 1.0, 0.0])
        precisions = np.array([*[precision] * len(families), _BASE_PRECISION, _INTERCEPT_PRECISION])
        flat = Curvature(np.zeros(len(prior), np.int64), np.zeros((1, 1)))
        return cls(prior.copy(), prior, np.array([*families, FIXED, FIXED]), precisions, np.zeros(len(prior)), flat)


@dataclass(slots=True, eq=False)
class Record:
    """How each model did on recent examples before it learned from them."""

    weight: float
    clicks: float
    predicted: Array
    losses: Array

    def normalized_entropy(self) -> Array:
        rate = np.clip(self.clicks / max(self.weight, 1e-9), 1e-9, 1 - 1e-9)
        return self.losses / max(self.weight, 1e-9) / -(rate * np.log(rate) + (1 - rate) * np.log1p(-rate))

    def calibration(self) -> Array:
        return self.predicted / max(self.clicks, 1e-9)

    def sound(self, model: int) -> bool:
        """Whether the model may be published. The limits widen by what chance explains."""
        chance = 1 / max(self.clicks, 1.0)
        low, high = CALIBRATION_RANGE
        calibrated = low / (1 + 2 * chance**0.5) <= self.calibration()[model] <= high * (1 + 2 * chance**0.5)
        return bool(calibrated and self.normalized_entropy()[model] <= MAX_NORMALIZED_ENTROPY + 2 * chance)


class Linear(NamedTuple):
    """Both models as log-odds = intercept + base weight * base log-odds + weights · (clipped features - means)."""

    intercepts: Array
    base_weights: Array
    weights: Array
    means: Array
    low: Array
    high: Array


@dataclass(slots=True, eq=False)
class ModelState:
    names: list[str]
    scaler: Scaler
    logistic: Belief
    perceptron: Array
    """Its weights, then its intercept."""
    averaged: Array
    """The mean of the perceptron's recent weights, which is what predicts."""
    margin_spread: float
    calibrator: Belief
    """Turns the perceptron's margin into a probability."""
    record: Record
    clicks: int = 0

    @classmethod
    def new(cls, names: Sequence[str]) -> Self:
        groups = [family(name) + (".slate" if name.endswith(".slate") else "") for name in names]
        families = np.unique(groups, return_inverse=True)[1].tolist()
        return cls(
            names=list(names),
            scaler=Scaler.new(len(names)),
            logistic=Belief.new(families, FIRST_PRECISION),
            perceptron=np.zeros(len(names) + 1),
            averaged=np.zeros(len(names)),
            margin_spread=1.0,
            calibrator=Belief.new([FIXED], 1.0),
            record=Record(0.0, 0.0, np.zeros(len(MODELS)), np.zeros(len(MODELS))),
        )

    @property
    def steps(self) -> int:
        return self.logistic.steps

    def linear(self) -> Linear:
        means = self.scaler.means
        logistic, (slope, base_weight, intercept) = self.logistic.weights, self.calibrator.weights
        return Linear(
            np.array([logistic[-1] + logistic[:-2] @ means, intercept]),
            np.array([logistic[-2], base_weight]),
            np.array([logistic[:-2], slope * self.averaged / self.margin_spread / self.scaler.spreads]),
            means,
            *self.scaler.bounds(),
        )
