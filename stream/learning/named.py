"""Other river classifiers, by name, to compare with the two that ship. They are never saved."""

import inspect
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from river import base, forest, linear_model, naive_bayes, neighbors, tree

from features.jit import Array
from stream.errors import SwingError, did_you_mean
from stream.learning.scaler import Scaler

CLASSIFIERS: dict[str, Callable[..., base.Classifier]] = {
    kind.__name__: kind
    for kind in (
        *(linear_model.LogisticRegression, linear_model.Perceptron, linear_model.SoftmaxRegression),
        *(linear_model.ALMAClassifier, linear_model.PAClassifier, naive_bayes.GaussianNB, neighbors.KNNClassifier),
        *(tree.HoeffdingTreeClassifier, tree.HoeffdingAdaptiveTreeClassifier, tree.ExtremelyFastDecisionTreeClassifier),
        *(forest.ARFClassifier, forest.AMFClassifier),
    )
}
"""Those that take real-valued features and need no arguments."""


def classifier(name: str) -> base.Classifier:
    """A new classifier with river's defaults and a fixed seed. Case does not matter, nor does river's module.

    >>> type(classifier("tree.hoeffdingtree")).__name__
    'HoeffdingTreeClassifier'
    """
    wanted = name.rpartition(".")[2].casefold()
    for known, kind in CLASSIFIERS.items():
        if known.casefold() in (wanted, wanted + "classifier"):
            return kind(**({"seed": 0} if "seed" in inspect.signature(kind).parameters else {}))
    hint = did_you_mean(name, CLASSIFIERS) or f" Choose from: {', '.join(CLASSIFIERS)}"
    raise SwingError(f"there is no river classifier {name!r} for these features.{hint}")


class Named:
    """A river classifier on standardised rows. It takes one row at a time, so it is far slower than `Models`."""

    def __init__(self, name: str, feature_names: Sequence[str]) -> None:
        self._model, self._names = classifier(name), list(feature_names)
        self._scaler = Scaler.new(len(self._names))
        self._takes_weights = "w" in inspect.signature(self._model.learn_one).parameters

    def learn(self, rows: Array, labels: Array, weights: Array) -> None:
        """A classifier that takes no weights learns each row once."""
        self._scaler.add(rows, 1.0)
        for features, label, weight in zip(self._dicts(rows), labels.tolist(), weights.tolist(), strict=True):
            self._model.learn_one(features, bool(label), **({"w": weight} if self._takes_weights else {}))

    def predict(self, rows: Array) -> Array:
        """Each row's probability of the label True. Few of these classifiers are calibrated."""
        chances = [self._model.predict_proba_one(features).get(True, 0.0) for features in self._dicts(rows)]
        return np.nan_to_num(np.array(chances, float), nan=0.5)

    def _dicts(self, rows: Array) -> Iterator[dict]:
        standardised = np.empty(rows.shape)
        self._scaler.transform(rows, np.empty(rows.shape), standardised)
        return (dict(zip(self._names, row.tolist(), strict=True)) for row in standardised)
