"""The Category Match Score paper's experiments on judged pairs."""

from collections.abc import Callable
from math import nan

import numpy as np

from features.jit import Array
from stream.evaluate.results import CmsFindings, Cutoff, GradeGroup
from stream.evaluate.selection import correlation, pearson
from stream.evaluate.sets import JudgedSets
from stream.evaluate.trees import PairTable, by_cutoff, gains

MAX_GRADE_GROUPS = 13
MIN_TASK_PAIRS = 20
_FLOAT32_ERROR = 1e-6


def cutoffs(cms: Array) -> dict[str, Array]:
    """Which pairs pass each of the paper's 12 cut-offs. A pair without a CMS (NaN) passes only the first."""
    steps = {f"{tenth / 10:g}": cms >= tenth / 10 - _FLOAT32_ERROR for tenth in range(1, 11)}
    return {"none": np.ones(len(cms), bool), "0": cms > 0, **steps}


def examine_cms(
    sets: JudgedSets, pairs: Array, relevant: Array, on_progress: Callable[[int, int], None] | None
) -> CmsFindings:
    """With `on_progress`, the slow table of boosted trees by cut-off is made too."""
    cms = np.where(pairs["has_cms"] > 0, pairs["cms"], nan).astype(float)
    known = {"cms": cms} | ({"bid": sets.bids} if np.isfinite(sets.bids).any() else {})
    groups, passing = _grade_groups(sets), cutoffs(cms)
    means = np.array([[_mean(values[group]) for values in (sets.grades, cms)] for group in groups.values()])
    table, tasks = PairTable.of(sets, pairs), _tasks(sets, relevant)
    return CmsFindings(
        classified_share=float(np.isfinite(cms).mean()),
        correlations=[
            correlation(name, values[np.isfinite(values)], sets.grades[np.isfinite(values)])
            for name, values in known.items()
        ],
        pearson_of_means=pearson(*means[np.isfinite(means[:, 1])].T),
        by_grade=[GradeGroup(name, int(group.sum()), _mean(cms[group])) for name, group in groups.items()],
        by_cutoff=[
            Cutoff(name, int(kept.sum()), sets.sign * _mean(sets.grades[kept]), _mean(relevant[kept]))
            for name, kept in passing.items()
        ],
        gains={task: gains(table, labels) for task, labels in tasks.items()},
        trees=by_cutoff(table, passing, tasks, sets.grades, on_progress) if on_progress else None,
    )


def _mean(values: Array) -> float:
    known = values[np.isfinite(values)]
    return float(known.mean()) if len(known) else nan


def _grade_groups(sets: JudgedSets) -> dict[str, Array]:
    """The pairs of each name or grade, worst first. A fine scale is cut into even steps."""
    if all(sets.names):
        names = sorted(set(sets.names), key=lambda name: (_mean(sets.grades[sets.names == name]), name))
        return {name: sets.names == name for name in names}
    grades = sets.grades
    if len(np.unique(grades)) > MAX_GRADE_GROUPS:
        step = np.ptp(grades) / (MAX_GRADE_GROUPS // 2)
        grades = grades.min() + np.round((grades - grades.min()) / step) * step
    return {f"{sets.sign * grade:z.4g}": grades == grade for grade in np.unique(grades)}


def _tasks(sets: JudgedSets, relevant: Array) -> dict[str, Array]:
    """What the trees predict: whether a pair is relevant, and whether it got each named judgment."""
    tasks = {"relevant": relevant} | {name: sets.names == name for name in sorted(set(sets.names) - {""})}
    return {name: labels for name, labels in tasks.items() if min(labels.sum(), (~labels).sum()) >= MIN_TASK_PAIRS}
