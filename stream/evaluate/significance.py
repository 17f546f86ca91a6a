"""Figures with their uncertainty, and one-tailed tests between two figures from the same queries.

Each figure carries every query's influence on it, whose squares sum to its variance. The difference of two figures
has the difference of their influences. For accuracy that is the paired t-test, and for AUC it is DeLong's test.
"""

from math import nan, sqrt
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from features.jit import Array


class Figure(NamedTuple):
    value: float
    influences: Array
    queries: int

    @property
    def error(self) -> float:
        """The standard error."""
        return sqrt(self.influences @ self.influences * self.queries / (self.queries - 1)) if self.queries > 1 else nan


def mean(values: Array, among: Array | None = None) -> Figure:
    """The mean over the queries where `among` is true, or over all. NaN if there are none."""
    among = np.ones(len(values), bool) if among is None else among
    count = int(among.sum())
    value = float(values[among].mean()) if count else nan
    return Figure(value, among * (values - value) / max(count, 1), count)


def auc(labels: Array, scores: Array) -> Figure:
    """The chance that a positive outscores a negative, where a tie counts half. NaN if there is one class."""
    ranks, influences = stats.rankdata(scores), np.zeros(len(labels))
    positives, negatives = int(labels.sum()), int((~labels).sum())
    if not positives or not negatives:
        return Figure(nan, influences, 0)
    beaten = (ranks[labels] - stats.rankdata(scores[labels])) / negatives
    beaten_by = 1 - (ranks[~labels] - stats.rankdata(scores[~labels])) / positives
    value = float(beaten.mean())
    influences[labels], influences[~labels] = (beaten - value) / positives, (beaten_by - value) / negatives
    return Figure(value, influences, len(labels))


def p_higher(one: Figure, other: Figure) -> float:
    """The one-tailed p-value of `one` being higher. NaN where the two never differ, or rest on too few queries."""
    difference = Figure(one.value - other.value, one.influences - other.influences, min(one.queries, other.queries))
    if not difference.error > 0:
        return nan
    return float(special.stdtr(difference.queries - 1, -difference.value / difference.error))
