"""Cross-validation. A method is handed the training labels only, so it cannot see those of its test fold."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, Self

import numpy as np

from features.jit import Array

FOLDS = 10


class Split(NamedTuple):
    """One row for each query."""

    train: Array
    labels: Array
    test: Array

    def only(self, columns: Array | slice) -> Self:
        return type(self)(np.ascontiguousarray(self.train[:, columns]), self.labels, self.test[:, columns].copy())


class Predictions(NamedTuple):
    scores: Array
    swings: Array


def fold_count(labels: Array) -> int:
    """Fewer than usual if some fold would lack a class."""
    return min(FOLDS, int(labels.sum()), int((~labels).sum()))


def deal(labels: Array, folds: int) -> Array:
    """Each query's fold. Dealing out one class after the other gives all folds the same balance.

    >>> deal(np.array([True, False, True, False]), 2).tolist()
    [0, 0, 1, 1]
    """
    return np.argsort(np.argsort(labels, kind="stable")) % folds


def thinned(labels: Array, most: int) -> Array:
    """The indices of about `most` rows, with the classes in proportion. A rare class keeps ten rows if it has them."""
    classes = (np.flatnonzero(labels), np.flatnonzero(~labels))
    return np.sort(np.concatenate([rows[: max(-(-most * len(rows) // len(labels)), 10)] for rows in classes]))


def masks(folds: Array) -> Iterator[Array]:
    """For each fold, which rows are its own."""
    return (folds == fold for fold in np.unique(folds))


def cross_validate(
    methods: Callable[[Array, Array, Array], Mapping[str, Predictions]], labels: Array, folds: Array
) -> dict[str, Predictions]:
    """`methods` takes the training queries' indices, their labels, and the test queries' indices."""
    pooled: dict[str, Predictions] = {}
    for held_out in masks(folds):
        for name, fold in methods(np.flatnonzero(~held_out), labels[~held_out], np.flatnonzero(held_out)).items():
            whole = pooled.setdefault(name, Predictions(np.zeros(len(labels)), np.zeros(len(labels), bool)))
            whole.scores[held_out], whole.swings[held_out] = fold
    return pooled
