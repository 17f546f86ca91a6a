"""One JSON line for each impression used."""

from itertools import repeat
from typing import BinaryIO

import msgspec
import numpy as np

from stream.examples import Examples
from stream.join import Joined
from stream.policy.decider import GATE

PHASE_NAMES = ("cold", "learning", "deciding")


class _Line(msgspec.Struct, gc=False):
    request_id: str
    placement: str
    p_click: float
    swing: bool
    clicked: bool
    ads_kept: int
    model_version: int
    phase: str


class DecisionWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._encoder = msgspec.json.Encoder()

    def __call__(self, joined: Joined, examples: Examples) -> None:
        kept = examples.ads_kept(GATE)
        lines = map(
            _Line,
            joined.impressions.request_ids.tolist(),
            joined.impressions.placements.tolist(),
            examples.scores["p_click"].astype(np.float64).tolist(),
            (kept > 0).tolist(),
            (examples.requests["clicks"] > 0).tolist(),
            kept.tolist(),
            repeat(examples.version),
            repeat(PHASE_NAMES[examples.phase]),
        )
        self._file.write(self._encoder.encode_lines(lines))
