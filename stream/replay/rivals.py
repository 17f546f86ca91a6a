"""Other river classifiers, scored beside the gate's models. They decide nothing and are not saved."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from features.jit import Array
from stream.examples import Examples
from stream.join import Joined
from stream.learning.named import Named
from stream.lift.figures import ModelFigures, judge
from stream.lift.tally import CLICKED, LOGIT_BINS, LOSS, MAX_LOGIT, PREDICTED, UNCLICKED
from stream.policy.decider import COLD

PLACEMENTS = 8
"""The first so many each get a column. With the slate's length, they stand in for the gate's position CTRs."""
_LEAST_CHANCE = 1e-6


class _Lesson(NamedTuple):
    known_us: int
    """When the last of its windows closes."""
    rows: Array
    clicked: Array
    weights: Array


class Rivals:
    """They see the training sample, whose weights make it stand for all requests."""

    def __init__(self, names: Sequence[str], features: list[str], window_us: int) -> None:
        columns = [*features, "log_shown", *(f"placement_{number}" for number in range(PLACEMENTS))]
        self._models = {name: Named(name, columns) for name in names}
        self._bins = {name: np.zeros((LOGIT_BINS, 4)) for name in names}
        self._placements: dict[str, int] = {}
        self._window_us, self._waiting = window_us, deque[_Lesson]()
        self._trained = False

    def __call__(self, _: Joined, examples: Examples) -> None:
        requests = examples.requests[examples.sampled]
        if not len(requests):
            return
        while self._waiting and self._waiting[0].known_us <= requests["ts_us"][0]:
            lesson, self._trained = self._waiting.popleft(), True
            for model in self._models.values():
                model.learn(lesson.rows, lesson.clicked, lesson.weights)
        known_us = int(requests["ts_us"][-1]) + self._window_us
        new = _Lesson(known_us, self._rows(examples, requests), requests["clicks"] > 0, examples.row_weights)
        if self._trained and examples.phase != COLD:
            for name, model in self._models.items():
                _add(self._bins[name], model.predict(new.rows), new)
        self._waiting.append(new)

    def figures(self) -> dict[str, ModelFigures]:
        return {name: judge(bins) for name, bins in self._bins.items()}

    def _rows(self, examples: Examples, requests: Array) -> Array:
        for name in examples.placements:
            if len(self._placements) < PLACEMENTS:
                self._placements.setdefault(name, len(self._placements))
        places = np.array([self._placements.get(name, PLACEMENTS) for name in examples.placements])
        marks = places[requests["placement"], None] == np.arange(PLACEMENTS)
        return np.column_stack([examples.rows, np.log(requests["shown"]), marks]).astype(np.float32)


def _add(bins: Array, p_click: Array, lesson: _Lesson) -> None:
    p_click = np.clip(np.nan_to_num(np.asarray(p_click, np.float64), nan=0.5), _LEAST_CHANCE, 1 - _LEAST_CHANCE)
    log_yes, log_no = np.log(p_click), np.log1p(-p_click)
    at = np.clip(((log_yes - log_no + MAX_LOGIT) / (2 * MAX_LOGIT) * LOGIT_BINS).astype(int), 0, LOGIT_BINS - 1)
    np.add.at(bins, (at, np.where(lesson.clicked, CLICKED, UNCLICKED)), lesson.weights)
    np.add.at(bins, (at, PREDICTED), lesson.weights * p_click)
    np.add.at(bins, (at, LOSS), -lesson.weights * np.where(lesson.clicked, log_yes, log_no))
