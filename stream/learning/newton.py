"""A river optimizer with no learning rate: online Newton steps under a prior whose strength is learned too.

The features are many and strongly correlated, which makes gradient descent either slow or unstable. Keeping the
curvature of all past batches gives nearly the batch fit in one pass. Each family of features has its own ridge
penalty, set by MacKay's evidence rule ("Bayesian Interpolation", 1992), so families that say nothing shrink away.
"""

from typing import Any

import numpy as np
from river import optim
from scipy.linalg import blas, lapack

from features.jit import Array
from stream.learning.state import FIXED, Belief

EXACT_STEPS = 16
"""After these, the curvature comes from a sample of each batch and the penalties are tuned less often."""
SAMPLE_EVERY = 4
TUNE_EVERY = 8
FIRST_TUNINGS = 8
SHARED_EVIDENCE = 2.0
"""How many well-determined weights' worth of pull draws each family's penalty towards the common one."""
PRECISION_RANGE = (1.0, 1e6)
MAX_STEP = 1.0
"""The most that one step may change the log-odds of a typical example."""


class Newton(optim.base.Optimizer):
    """Call `prepare` with a batch, then the model's `learn_many` with the same batch."""

    def __init__(self, belief: Belief) -> None:
        super().__init__(lr=1.0)
        self.belief = belief

    def prepare(self, rows: Array, curvatures: Array, spreads: Array, fade: float) -> None:
        """`curvatures` are the loss's second derivatives, p(1 - p) times each row's weight."""
        belief = self.belief
        every = SAMPLE_EVERY if belief.steps >= EXACT_STEPS and len(rows) >= 256 * SAMPLE_EVERY else 1
        scaled = rows[::every] * np.sqrt(every * curvatures[::every])[:, None]
        belief.curvature = blas.dsyrk(1.0, scaled.T, beta=fade, c=belief.curvature.T, overwrite_c=True).T
        belief.mass = belief.mass * fade + float(curvatures.sum())
        self._rows, self._variances, self._fade = len(rows), spreads**2, fade

    def step(self, w: Any, g: Any) -> Any:
        belief = self.belief
        offset = belief.weights - belief.prior
        # The past data's pull on the weights is what the last penalty held in balance.
        pull = np.fromiter(g.values(), float, len(offset)) * self._rows - self._fade * belief.penalties * offset
        tuning = belief.steps < EXACT_STEPS or belief.steps % TUNE_EVERY == 0
        for _ in range(FIRST_TUNINGS if belief.steps == 0 else 1):
            belief.penalties = belief.precisions * self._variances
            factor = self._factor()
            change = lapack.dpotrs(factor, pull + belief.penalties * offset)[0]
            if tuning:
                self._tune(factor, offset - change)
        size = np.sqrt(max(change @ blas.dsymv(1.0, belief.curvature.T, change), 0) / max(belief.mass, 1e-9))
        change /= max(size / MAX_STEP, 1.0)
        for name, amount in zip(g, change.tolist(), strict=True):
            w[name] -= amount
        belief.steps += 1
        return w

    def _factor(self) -> Array:
        """The Cholesky factor of the curvature with the penalties."""
        total = self.belief.curvature.copy()
        diagonal = np.einsum("ii->i", total)
        diagonal += self.belief.penalties + 1e-12 * diagonal
        factor, failed = lapack.dpotrf(total.T, overwrite_a=True)
        if failed:
            raise FloatingPointError("the curvature is not positive definite")
        return factor

    def _tune(self, factor: Array, offset: Array) -> None:
        belief = self.belief
        free = belief.families != FIXED
        if not free.any():
            return
        inverse = lapack.dtrtri(factor)[0]
        determined = np.maximum(1 - belief.penalties * np.einsum("ij,ij->i", inverse, inverse), 0)[free]
        squares, families = (offset**2 * self._variances)[free], belief.families[free]
        common = np.clip(determined.sum() / max(squares.sum(), 1e-12), *PRECISION_RANGE)
        own = (np.bincount(families, determined) + SHARED_EVIDENCE) / (
            np.bincount(families, squares) + SHARED_EVIDENCE / common
        )
        belief.precisions[free] = np.clip(own, *PRECISION_RANGE)[families]
