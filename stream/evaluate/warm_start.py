"""What carries over from grades to clicks: which way the features of a slate point, as a prior.

The intercept, the position effects and the count of clicks do not. So a model that starts from here shows every ad
until clicks have earned it the right to withhold some, and clicks overrule the prior as they come.
"""

import numpy as np

from features import columns
from features.jit import Array
from stream.evaluate.online import train
from stream.learning.state import ModelState

CARRIED = 0.2
"""Clicks follow relevance far less closely than grades do, so the prior is this share of the judged weights."""
_PORTABLE = (
    *("overlap_whole", "overlap_all", "overlap_pct", "cos_title", "cos_whole", "cms", "bm25f_norm", "idf_overlap"),
    *("typo_overlap", "part_overlap", "head_match", "first_match", "phrase_match", "missing_words", "missing_numbers"),
    "semantic",
)
"""These mean the same whatever the ranker, the bids, the number of candidates and the size of the statistics."""


def set_prior(models: ModelState, rows: Array, labels: Array) -> bool:
    """Centre a new logistic model's prior on what the judged `rows` teach. Return whether any feature carries over."""
    names = [name for name in models.names if name.removesuffix(".slate") in _PORTABLE]
    if not names:
        return False
    judged = train(np.ascontiguousarray(rows[:, [columns.NAMES.index(name) for name in names]]), labels, names).linear()
    weights, belief = CARRIED * judged.weights[0], models.logistic
    belief.prior[[models.names.index(name) for name in names]] = weights
    belief.prior[-1] = -weights @ judged.means
    belief.weights = belief.prior.copy()
    return True
