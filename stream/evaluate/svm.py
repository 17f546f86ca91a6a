"""The swing paper's SVMs. Kernel and cost are tuned on the training queries alone."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_kernels
from sklearn.svm import SVC

from features.jit import Array
from stream.evaluate.folds import Predictions, Split, deal, masks, thinned
from stream.evaluate.significance import auc
from stream.learning.scaler import CLIP_SPREADS

KERNELS = ("linear", "polynomial", "rbf")
INNER_FOLDS = 3
MAX_TUNING_QUERIES = 3000
MAX_TRAINING_QUERIES = 8000
"""An SVM's time and memory grow with the square of this."""
_TEST_CHUNK = 2000


class Kernel(NamedTuple):
    name: str
    shape: float
    """The polynomial's degree, or the RBF's γ times the number of features."""

    def between(self, left: Array, right: Array) -> Array:
        """Rows are scaled to a mean squared length of 1."""
        options = {"linear": {}, "polynomial": {"degree": self.shape, "gamma": 1}, "rbf": {"gamma": self.shape}}
        return pairwise_kernels(left, right, self.name, **options[self.name])


GRID = {
    Kernel("linear", 1): (0.3, 3.0, 30.0),
    Kernel("polynomial", 2): (0.03, 0.3, 3.0),
    Kernel("polynomial", 3): (0.01, 0.1),
    Kernel("rbf", 0.05): (3.0, 30.0),
    Kernel("rbf", 0.25): (0.5, 3.0, 20.0),
    Kernel("rbf", 1.0): (0.3, 1.0, 3.0),
}
"""The costs of misclassification to try with each kernel."""


class _Trial(NamedTuple):
    auc: float
    kernel: Kernel
    cost: float
    margins: Array


@config_context(assume_finite=True, skip_parameter_validation=True)  # checking is a fifth of the many small fits
def svms(split: Split, kernels: Collection[str] = ()) -> dict[str, Predictions]:
    """`svm` has the best kernel. Each of `kernels` adds `svm_KERNEL`.

    Margins become log-odds by Platt's method, so that those of different folds and kernels can be pooled.
    """
    train, test = _standardised(split)
    tuning, training = thinned(split.labels, MAX_TUNING_QUERIES), thinned(split.labels, MAX_TRAINING_QUERIES)
    trials = sorted(_trials(train[tuning], split.labels[tuning]), key=lambda trial: -trial.auc)
    train, fitted = train[training], {}
    for name in {trials[0].kernel.name, *kernels}:
        _, kernel, cost, inner_margins = next(trial for trial in trials if trial.kernel.name == name)
        model = _fit(kernel.between(train, train), split.labels[training], cost)
        chunks = np.array_split(test, len(test) // _TEST_CHUNK + 1)
        margins = np.concatenate([_margins(model, kernel.between(chunk, train)) for chunk in chunks])
        platt = LogisticRegression(C=100).fit(inner_margins[:, None], split.labels[tuning])
        log_odds = platt.decision_function(margins[:, None])
        fitted[name] = Predictions(log_odds, log_odds > 0)
    return {"svm": fitted[trials[0].kernel.name]} | {f"svm_{name}": fitted[name] for name in kernels}


def _standardised(split: Split) -> tuple[Array, Array]:
    means, spreads = split.train.mean(axis=0, dtype=float), split.train.std(axis=0, dtype=float)
    varying = spreads > 1e-6 * np.abs(means)
    if not varying.any():
        return np.zeros((len(split.train), 1)), np.zeros((len(split.test), 1))
    train, test = (
        np.clip((rows - means)[:, varying] / spreads[varying], -CLIP_SPREADS, CLIP_SPREADS) / np.sqrt(varying.sum())
        for rows in (split.train, split.test)
    )
    return train.astype(np.float32), test.astype(np.float32)


def _trials(rows: Array, labels: Array) -> list[_Trial]:
    trials = []
    for kernel, costs in GRID.items():
        gram, margins, aucs = kernel.between(rows, rows), np.zeros((len(costs), len(rows))), np.zeros(len(costs))
        for held_out in masks(deal(labels, INNER_FOLDS)):
            columns = gram.compress(~held_out, axis=1)
            known, unknown = columns[~held_out].astype(float), columns[held_out]
            for at, cost in enumerate(costs):
                margins[at, held_out] = _margins(_fit(known, labels[~held_out], cost), unknown)
                aucs[at] += auc(labels[held_out], margins[at, held_out]).value / INNER_FOLDS
        trials += [_Trial(aucs[at], kernel, cost, margins[at]) for at, cost in enumerate(costs)]
    return trials


def _fit(gram: Array, labels: Array, cost: float) -> SVC:
    """Unless both classes weigh the same, an SVM gives up on a rare one and its margins rank nothing."""
    return SVC(C=cost, kernel="precomputed", class_weight="balanced").fit(gram, labels)


def _margins(model: SVC, gram: Array) -> Array:
    """`decision_function`, without its copy of the whole matrix."""
    return gram[:, model.support_] @ model.dual_coef_[0] + model.intercept_[0]
