"""The learner's state at one moment, copied so that a scrape can take its time over it."""

from collections import deque
from copy import copy, deepcopy
from dataclasses import dataclass

import numpy as np

from features.jit import Array
from stream.learning.outage import ClickWatch
from stream.lift.figures import prediction_sums
from stream.lift.ledger import Ledger
from stream.lift.tally import CLICKED
from stream.pipeline.knowledge import Knowledge, Progress
from stream.pipeline.learner import Learner
from stream.version import Model

RECENT_CLICKS, MIN_RECENT_CLICKS = 2000, 100
_MARKS = 8
_TELLING_SHARE = 0.25


@dataclass(frozen=True, slots=True, eq=False)
class Reading:
    taken_at_s: float
    ledger: Ledger
    placements: list[str]
    progress: Progress
    watch: ClickWatch
    model: Model
    """The one that scores new requests."""
    pinned: bool
    recent_predictions: Array | None
    drift: dict[str, float]
    """By feature: how many long-run standard deviations its recent mean lies from its long-run mean."""


class Reader:
    """Takes successive readings of one learner, and remembers enough of them to tell what is recent."""

    def __init__(self) -> None:
        self._marks: deque[Array] = deque()
        self._drift: dict[str, float] = {}

    def read(self, learner: Learner, pinned: Model | None, now_s: float) -> Reading:
        known = learner.knowledge
        return Reading(
            taken_at_s=now_s,
            ledger=deepcopy(learner.ledger),
            placements=list(known.positions.names),
            progress=copy(known.progress),
            watch=copy(known.watch),
            model=pinned or learner.latest.model,
            pinned=pinned is not None,
            recent_predictions=self._recent(prediction_sums(learner.ledger.tally)),
            drift=self._latest_drift(known, learner.settings.learning.batch),
        )

    def _recent(self, predictions: Array) -> Array | None:
        """What was added since the latest mark that is `RECENT_CLICKS` old, or else since the first reading."""
        marks = self._marks
        if not marks or _clicks(predictions) - _clicks(marks[-1]) >= RECENT_CLICKS / _MARKS:
            marks.append(predictions)
        while len(marks) > 1 and _clicks(predictions) - _clicks(marks[1]) >= RECENT_CLICKS:
            marks.popleft()
        recent = predictions - marks[0]
        return recent if _clicks(recent) >= MIN_RECENT_CLICKS else None

    def _latest_drift(self, known: Knowledge, batch: int) -> dict[str, float]:
        """The rows that wait for a full batch are the latest traffic. While they are few, the last answer stands."""
        scaler = known.models.scaler
        if known.models.steps and len(known.rows) >= batch * _TELLING_SHARE:
            means = np.clip(known.rows, *scaler.bounds()).mean(axis=0)
            distances = np.abs(means - scaler.means) / scaler.spreads
            self._drift = dict(zip(known.models.names, distances.tolist(), strict=True))
        return self._drift


def _clicks(predictions: Array) -> float:
    return float(predictions[0, :, CLICKED].sum())
