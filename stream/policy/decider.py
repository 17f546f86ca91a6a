"""Everything that scoring needs besides features, in one record.

Each way of ranking is a *curve*. It gives every ad of a slate a *level*, and a cut keeps the ads above it. For the
models and the ranker's score a level is a quantile of recent requests, so a cut keeps its meaning while they learn.
"""

import numpy as np

from features.columns import NAMES
from features.jit import Array

MODELS = ("logistic", "perceptron")
POLICIES = ("always", "threshold", "cms", *MODELS, "gate")
ALWAYS, GATE = POLICIES.index("always"), POLICIES.index("gate")

CMS_CUTOFFS = (0.0, 0.01, 0.03, 0.06, 0.1, 0.2, 0.3, 0.5)
"""What `auto` chooses from. The gate has a curve for each."""
THRESHOLD_CURVE, CMS_CURVE, TCS_CURVE, MODEL_CURVES = range(4)
GATE_CURVES = MODEL_CURVES + len(MODELS)
CURVES = GATE_CURVES + len(CMS_CUTOFFS)

STEPS = 200
FILTERED, TOP = 0, STEPS + 1
"""The levels that no cut keeps and that every cut keeps. Between them are `STEPS` levels."""
LEVELS = TOP + 1

COLD, LEARNING, DECIDING = range(3)
"""Phases: there is no model; there is one, but it has not earned the right to withhold ads; it has."""
PHASES = 3

MAX_PLACEMENTS = 64
"""Placements that are told apart. Further ones share row 0."""
MAX_POSITIONS = 100
"""Later positions count as this one."""

DECIDER = np.dtype(
    [
        ("phase", "i4"),
        ("model", "i4"),  # the one that the gate goes by
        ("by_revenue", "i4"),
        ("intercepts", "f8", len(MODELS)),
        ("base_weights", "f8", len(MODELS)),
        ("weights", "f4", (len(MODELS), len(NAMES))),  # of each feature, clipped to low and high, less its mean
        ("means", "f4", len(NAMES)),
        ("low", "f4", len(NAMES)),
        ("high", "f4", len(NAMES)),
        ("placements", "u8", MAX_PLACEMENTS + 1),
        ("base_logits", "f4", (MAX_PLACEMENTS + 1, MAX_POSITIONS + 1)),  # of a click on an average slate, by length
        ("edges", "f4", (len(MODELS) + 1, STEPS - 1)),  # between the levels of each model, then of the ranker
        ("cms_cutoffs", "f4", len(CMS_CUTOFFS)),
        ("tcs_cutoff", "f4"),
        ("floors", "u1", MAX_PLACEMENTS + 1),  # from this level on, the gate shows something
        ("curves", "u1", len(POLICIES)),
        ("cuts", "u1", len(POLICIES)),
    ],
    align=True,
)


def new_decider() -> Array:
    """A decider that keeps every ad."""
    decider = np.zeros(1, DECIDER)
    decider["floors"] = TOP
    decider["curves"] = (THRESHOLD_CURVE, THRESHOLD_CURVE, CMS_CURVE, *range(MODEL_CURVES, GATE_CURVES + 1))
    return decider
