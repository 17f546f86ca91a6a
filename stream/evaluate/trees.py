"""Boosted trees on pair features, with and without CMS and the bid."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import nan
from typing import Self

import numpy as np
from sklearn import ensemble
from threadpoolctl import threadpool_limits

from features.jit import Array
from stream.evaluate.folds import FOLDS, masks, thinned
from stream.evaluate.results import Trees
from stream.evaluate.sets import JudgedSets
from stream.evaluate.significance import auc

MAX_GAIN_PAIRS = 10_000
SAMPLE_RANGE = (100, 3000)
"""A cut-off that leaves fewer pairs than the first, or under 1% of all, is too small to set the size of the samples."""
_NOT_BASE = ("cms", "has_cms", "price", "log_bid", "past_price")


@dataclass(frozen=True, slots=True, eq=False)
class PairTable:
    values: Array
    names: list[str]
    """The base features, then `cms`, and `bid` where there is one."""
    folds: Array
    """All pairs of a query are in one fold."""
    shuffled: Array

    @classmethod
    def of(cls, sets: JudgedSets, pairs: Array) -> Self:
        base = [name for name in pairs.dtype.names or () if name not in _NOT_BASE and np.ptp(pairs[name]) > 0]
        named = {name: pairs[name] for name in base or ["log_score"]}
        named["cms"] = np.where(pairs["has_cms"] > 0, pairs["cms"], -1)
        if np.isfinite(sets.bids).any():
            named["bid"] = pairs["price"]
        shuffled = np.random.default_rng(0).permutation(len(pairs))
        return cls(np.column_stack(list(named.values())), list(named), sets.owners % FOLDS, shuffled)

    def feature_sets(self) -> dict[str, Array]:
        without = {"base": ("cms", "bid"), "+cms": ("bid",)}
        without |= {"+bid": ("cms",), "+both": ()} if "bid" in self.names else {}
        return {name: ~np.isin(self.names, left_out) for name, left_out in without.items()}


def gains(table: PairTable, labels: Array) -> dict[str, float]:
    """How much each feature's splits lower the loss, relative to the best feature's. The best comes first."""
    rows = table.shuffled[thinned(labels[table.shuffled], MAX_GAIN_PAIRS)]
    model = ensemble.GradientBoostingClassifier(max_features=0.3, subsample=0.5, random_state=0)
    with np.errstate(invalid="ignore"):
        gain = np.nan_to_num(model.fit(table.values[rows], labels[rows]).feature_importances_)
    return {table.names[at]: float(gain[at] / (gain.max() or 1)) for at in np.argsort(-gain, kind="stable")}


@threadpool_limits.wrap(1)  # these trees are so small that more threads only spin
def by_cutoff(
    table: PairTable,
    passing: Mapping[str, Array],
    tasks: Mapping[str, Array],
    grades: Array,
    on_progress: Callable[[int, int], None],
) -> Trees:
    """Cross-validated AUC and RMSE. All samples are as large as the smallest, because size sways both."""
    least = min(max(SAMPLE_RANGE[0], len(grades) // 100), SAMPLE_RANGE[1])
    usable = {cutoff: kept for cutoff, kept in passing.items() if kept.sum() >= least}
    size = min([int(kept.sum()) for kept in usable.values()] + [SAMPLE_RANGE[1]]) if usable else 0
    found = Trees(size, {task: {} for task in tasks}, {})
    for done, (cutoff, kept) in enumerate(usable.items()):
        on_progress(done, len(usable))
        rows = table.shuffled[kept[table.shuffled]][:size]
        inputs = {name: table.values[rows][:, used] for name, used in table.feature_sets().items()}
        folds = table.folds[rows]
        for task, labels in tasks.items():
            found.auc[task][cutoff] = {name: _auc(values, labels[rows], folds) for name, values in inputs.items()}
        found.rmse[cutoff] = {name: _rmse(values, grades[rows], folds) for name, values in inputs.items()}
    return found


def _auc(values: Array, labels: Array, folds: Array) -> float:
    """NaN unless both classes are in several folds."""
    if min(len(np.unique(folds[labels])), len(np.unique(folds[~labels]))) < 3:
        return nan
    return auc(labels, _predict(values, labels, folds)).value


def _rmse(values: Array, grades: Array, folds: Array) -> float:
    if len(np.unique(folds)) < 2:
        return nan
    return float(np.sqrt(np.mean((_predict(values, grades, folds) - grades) ** 2)))


def _predict(values: Array, targets: Array, folds: Array) -> Array:
    classifying, predicted = targets.dtype == bool, np.zeros(len(targets))
    kind = ensemble.HistGradientBoostingClassifier if classifying else ensemble.HistGradientBoostingRegressor
    for held_out in masks(folds):
        model = kind(max_iter=40, max_leaf_nodes=8, max_bins=32).fit(values[~held_out], targets[~held_out])
        predicted[held_out] = (model.decision_function if classifying else model.predict)(values[held_out])
    return predicted
