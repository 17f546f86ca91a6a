"""Which features matter: greedy forward selection, and correlations with the mean grade."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from features.columns import family
from features.jit import Array
from stream.evaluate.results import Correlation

SELECTED = 10
_NOTHING_NEW = 1e-3
"""A feature is spent when those already chosen leave less than this share of its variance."""


def select(rows: Array, labels: Array, count: int = SELECTED) -> Array:
    """The columns in the order chosen. Each step adds the one that most lowers a linear classifier's squared error.

    The paper refits an SVM for every candidate and counts its errors. Least squares scores all candidates at once.
    """
    table = np.column_stack([rows, labels]).astype(float)
    table -= table.mean(axis=0)
    table /= np.maximum(np.linalg.norm(table, axis=0), 1e-6)
    left = table.T @ table  # the covariances that the chosen features do not explain
    chosen: list[int] = []
    while len(chosen) < count and (usable := left.diagonal()[:-1] > _NOTHING_NEW).any():
        gains = np.where(usable, left[-1, :-1] ** 2 / np.maximum(left.diagonal()[:-1], _NOTHING_NEW), -1)
        best = int(np.argmax(gains >= gains.max() * (1 - 1e-9)))  # of equal ones, the shallowest depth
        left -= np.outer(left[best], left[best]) / left[best, best]
        chosen.append(best)
    return np.array(chosen or [0])


def correlations(rows: Array, names: Sequence[str], grades: Array) -> list[Correlation]:
    """Spearman's ρ of each feature, strongest first. Constant features and exact repeats are left out."""
    distinct = {rows[:, column].tobytes(): column for column in reversed(range(len(names)))}.values()
    found = [correlation(names[column], rows[:, column], grades) for column in sorted(distinct)]
    return sorted((each for each in found if not np.isnan(each.rho)), key=lambda each: -abs(each.rho))


def correlation(name: str, values: Array, grades: Array) -> Correlation:
    """With a two-tailed p-value. Both are NaN if either side is constant."""
    rho, p = stats.spearmanr(values, grades) if _both_vary(values, grades) else (np.nan, np.nan)
    return Correlation(name, float(rho), float(p))


def pearson(one: Array, other: Array) -> float:
    return float(np.corrcoef(one, other)[0, 1]) if _both_vary(one, other) else np.nan


def _both_vary(one: Array, other: Array) -> bool:
    return bool(len(one) > 1 and np.ptp(one) > 0 and np.ptp(other) > 0)


def best_of_each_family(ranked: Sequence[Correlation]) -> list[Correlation]:
    best: dict[str, Correlation] = {}
    for each in ranked:
        best.setdefault(family(each.feature), each)
    return list(best.values())
