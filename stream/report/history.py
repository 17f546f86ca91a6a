"""Learning curves: the ledger's sums at evenly spaced points, thinned as the log grows."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from features.jit import Array
from stream.lift.figures import ModelFigures, compare, model_figures, prediction_sums
from stream.lift.tally import Tally
from stream.policy.decider import ALWAYS, GATE

MAX_POINTS = 24


@dataclass(frozen=True, slots=True, eq=False)
class _Point:
    requests: int
    predictions: Array
    policies: Array


@dataclass(frozen=True, slots=True)
class Stretch:
    """The figures of the requests since the stretch before."""

    until_request: int
    models: dict[str, ModelFigures]
    coverage: float | None
    clicks_kept: float | None
    revenue_kept: float | None


@dataclass(slots=True, eq=False)
class History:
    requests: int = 0
    stride: int = 1024
    points: list[_Point] = field(default_factory=list)

    def add(self, requests: int, tally: Tally) -> None:
        self.requests += requests
        if self.requests >= (len(self.points) + 1) * self.stride:
            self.points.append(self._now(tally))
        if len(self.points) >= MAX_POINTS:
            self.points, self.stride = self.points[1::2], self.stride * 2

    def stretches(self, tally: Tally) -> list[Stretch]:
        """A last stretch of under half the others' length is joined to the one before."""
        now = self._now(tally)
        start = _Point(0, np.zeros_like(now.predictions), np.zeros_like(now.policies))
        between = [point for point in self.points if point.requests <= self.requests - self.stride // 2]
        return [_stretch(before, after) for before, after in pairwise([start, *between, now])]

    def _now(self, tally: Tally) -> _Point:
        return _Point(self.requests, prediction_sums(tally), tally.by_placement.sum(axis=(0, 1)))


def _stretch(before: _Point, after: _Point) -> Stretch:
    sums = after.policies - before.policies
    gate = compare(sums[GATE], sums[ALWAYS])
    models = model_figures(after.predictions - before.predictions)
    return Stretch(after.requests, models, gate.coverage, gate.clicks_kept, gate.revenue_kept)
