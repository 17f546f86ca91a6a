"""The learner's state at one moment, copied so that a scrape can take its time over it."""

from collections import deque
from copy import copy, deepcopy
from dataclasses import dataclass

import numpy as np

from features.jit import Array
from stream.learning.outage import ClickWatch
from stream.lift.figures import WITH_A_MODEL
from stream.lift.ledger import Ledger
from stream.lift.tally import CLICKED
from stream.pipeline.knowledge import Knowledge, Progress
from stream.pipeline.learner import Learner
from stream.version import Model

RECENT_CLICKS, MIN_RECENT_CLICKS = 2000, 100
RECENT_ROWS, MIN_RECENT_ROWS = 2048, 256
_MARKS = 8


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
        self._rows: Array | None = None
        self._steps, self._waiting = -1, 0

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
            recent_predictions=self._recent(learner.ledger.tally.predictions[WITH_A_MODEL].sum(axis=0)),
            drift=self._drift(known),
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

    def _drift(self, known: Knowledge) -> dict[str, float]:
        """The rows that wait for a full batch are a sample of the latest traffic, which the scaler has not seen."""
        models = known.models
        new = known.rows[self._waiting if models.steps == self._steps else 0 :]
        self._steps, self._waiting = models.steps, len(known.rows)
        self._rows = np.concatenate([new[:0] if self._rows is None else self._rows, new])[-RECENT_ROWS:]
        if not models.steps or len(self._rows) < MIN_RECENT_ROWS:
            return {}
        distances = np.abs(self._rows.mean(axis=0, dtype=float) - models.scaler.means) / models.scaler.spreads
        return dict(zip(models.names, distances.tolist(), strict=True))


def _clicks(predictions: Array) -> float:
    return float(predictions[0, :, CLICKED].sum())
