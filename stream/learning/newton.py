"""A river optimizer with no learning rate: online Newton steps under a prior whose strength is learned too.

The features are many and strongly correlated, which makes gradient descent either slow or unstable. Keeping the
curvature of all past batches gives nearly the batch fit in one pass. Each family of features has its own ridge
penalty, set by MacKay's evidence rule ("Bayesian Interpolation", 1992), so families that say nothing shrink away.
"""

from typing import Any

import numpy as np

from features.jit import Array
from stream.learning.curvature import Ridge, measure
from stream.learning.river_parts import optim
from stream.learning.state import FIXED, Belief

EXACT_STEPS = 12
"""After these, a large batch adds so little curvature that a sample of every few batches does as well."""
LARGE_BATCH, REFRESH_EVERY, SAMPLE_EVERY = 512, 4, 2
TUNE_EVERY = 8
FIRST_TUNINGS = 8
SHARED_EVIDENCE = 2.0
"""How many well-determined weights' worth of pull draws each family's penalty towards the common one."""
PRECISION_RANGE = (1.0, 1e6)
MAX_STEP = 1.0
"""The most that one step may change the log-odds of a typical example."""
SURPRISING_STEP = 0.2
"""A step this large says that the features have changed, and the curvature is out of date."""


class Newton(optim.base.Optimizer):
    """Call `prepare` with a batch, then the model's `learn_many` with the same batch."""

    def __init__(self, belief: Belief) -> None:
        super().__init__(lr=1.0)
        self.belief = belief
        self._ridge: Ridge | None = None

    def prepare(self, rows: Array, curvatures: Array, spreads: Array, fade: float) -> None:
        """`curvatures` are the loss's second derivatives, p(1 - p) times each row's weight."""
        self._rows, self._curvatures, self._variances, self._fade = rows, curvatures, spreads**2, fade

    def step(self, w: Any, g: Any) -> Any:
        belief = self.belief
        offset = belief.weights - belief.prior
        # The past data's pull on the weights is what the last penalty held in balance.
        pull = np.fromiter(g.values(), float, len(offset)) * len(self._rows) - self._fade * belief.penalties * offset
        belief.unmeasured += 1
        belief.unfaded *= self._fade
        exact = belief.steps < EXACT_STEPS or len(self._rows) < LARGE_BATCH
        change = None if exact or belief.steps % REFRESH_EVERY == 0 else self._solve(pull, offset)
        if change is None or self._size(change) > SURPRISING_STEP:
            self._measure_curvature(1 if exact else SAMPLE_EVERY)
            for _ in range(FIRST_TUNINGS if belief.steps == 0 else 1):
                belief.penalties, self._ridge = belief.precisions * self._variances, None
                change = self._solve(pull, offset)
                if belief.steps < EXACT_STEPS or belief.steps % TUNE_EVERY == 0:
                    self._tune(offset - change)
        assert change is not None
        for name, amount in zip(g, (change / max(self._size(change) / MAX_STEP, 1.0)).tolist(), strict=True):
            w[name] -= amount
        belief.steps += 1
        return w

    def _measure_curvature(self, every: int) -> None:
        """This batch stands for all since the last that was measured."""
        belief = self.belief
        weights = every * belief.unmeasured * self._curvatures[::every]
        measure(belief.curvature, self._rows[::every], weights, belief.unfaded)
        belief.unmeasured, belief.unfaded = 0, 1.0

    def _solve(self, pull: Array, offset: Array) -> Array:
        return self._factored().solve(pull + self.belief.penalties * offset)

    def _factored(self) -> Ridge:
        self._ridge = self._ridge or Ridge(self.belief.curvature, self.belief.penalties)
        return self._ridge

    def _size(self, change: Array) -> float:
        """How far a step moves the log-odds of this batch's typical example."""
        every = max(len(self._rows) // 256, 1)
        return float(
            np.sqrt(np.average((self._rows[::every] @ change) ** 2, weights=self._curvatures[::every] + 1e-12))
        )

    def _tune(self, offset: Array) -> None:
        belief = self.belief
        free = belief.families != FIXED
        if not free.any():
            return
        determined = self._factored().determined()[free]
        squares, families = (offset**2 * self._variances)[free], belief.families[free]
        common = np.clip(determined.sum() / max(squares.sum(), 1e-12), *PRECISION_RANGE)
        own = (np.bincount(families, determined) + SHARED_EVIDENCE) / (
            np.bincount(families, squares) + SHARED_EVIDENCE / common
        )
        belief.precisions[free] = np.clip(own, *PRECISION_RANGE)[families]
