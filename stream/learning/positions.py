"""The CTR that an average ad gets in each placement and position."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from features.jit import Array
from stream.policy.decider import MAX_PLACEMENTS, MAX_POSITIONS

OTHER_PLACEMENTS = "(other)"
PRIOR_CTR = 0.02
PRIOR_CLICKS = 3.0
_MAX_HAZARD = 10.0


@dataclass(slots=True, eq=False)
class Positions:
    """Row 0 is for placements beyond the first `MAX_PLACEMENTS`. Column 0 is position 1."""

    names: list[str] = field(default_factory=lambda: [OTHER_PLACEMENTS])
    shown: Array = field(default_factory=partial(np.zeros, (MAX_PLACEMENTS + 1, MAX_POSITIONS)))
    clicks: Array = field(default_factory=partial(np.zeros, (MAX_PLACEMENTS + 1, MAX_POSITIONS)))

    def rows(self, placements: list[str]) -> Array:
        """Each placement's row. New ones get a row while there is room."""
        known = {name: row for row, name in enumerate(self.names) if row}
        for name in placements:
            if name not in known and len(self.names) <= MAX_PLACEMENTS:
                known[name] = len(self.names)
                self.names.append(name)
        return np.array([known.get(name, 0) for name in placements], np.int64)

    def add(self, rows: Array, positions: Array, clicked: Array, weights: Array, fade: float) -> None:
        cells = rows * MAX_POSITIONS + column_of(positions)
        for table, amounts in ((self.shown, weights), (self.clicks, weights * clicked)):
            used = table[: len(self.names)].reshape(-1)
            used *= fade
            used += np.bincount(cells, amounts, len(used))

    def ctr(self) -> Array:
        """A cell with few clicks leans on its position's CTR times its placement's."""
        shown, clicks = self.shown[: len(self.names)], self.clicks[: len(self.names)]
        overall = _smoothed(clicks.sum(), shown.sum(), PRIOR_CTR)
        by_position = _smoothed(clicks.sum(axis=0), shown.sum(axis=0), overall)
        by_placement = _smoothed(clicks.sum(axis=1), shown @ by_position, 1.0)
        return np.minimum(_smoothed(clicks, shown, np.outer(by_placement, by_position)), 0.99)


def column_of(positions: Array) -> Array:
    return np.minimum(np.maximum(positions, 1, dtype=np.int64), MAX_POSITIONS) - 1


def base_logits(ctr: Array) -> Array:
    """The log-odds that a slate of average ads gets a click, by placement and length. Column 0 is a slate of one."""
    return np.log(np.expm1(np.minimum(np.cumsum(-np.log1p(-ctr), axis=1), _MAX_HAZARD)))


def _smoothed(clicks: Array, shown: Array, prior: Array | float) -> Array:
    return (clicks + PRIOR_CLICKS) / (shown + PRIOR_CLICKS / prior)
