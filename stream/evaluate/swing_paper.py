"""The experiments of "To Swing or not to Swing": every method on the same folds, and the tests between them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from features import columns
from features.jit import Array
from stream.evaluate.folds import Predictions, Split, cross_validate, deal, fold_count
from stream.evaluate.online import named_model, online_models
from stream.evaluate.ranking import Rankings, best
from stream.evaluate.results import Method, Quality
from stream.evaluate.selection import select
from stream.evaluate.significance import auc, mean, p_higher
from stream.evaluate.svm import KERNELS, svms

COVERAGES = tuple(tenth / 10 for tenth in range(1, 11))
PAPER = slice(len(columns.PAPER_NAMES))


@dataclass(frozen=True, slots=True, eq=False)
class Contest:
    rows: Array
    top_scores: Array
    used: Array
    """The columns that the online models get."""
    classifiers: Sequence[str] = ()
    full: bool = False

    def run(self, labels: Array, after_fold: Callable[[], None] = lambda: None) -> dict[str, Predictions]:
        def fold(train: Array, train_labels: Array, test: Array) -> dict[str, Predictions]:
            found = self.predict(train, train_labels, test)
            after_fold()
            return found

        return cross_validate(fold, labels, deal(labels, fold_count(labels)))

    def predict(self, train: Array, labels: Array, test: Array) -> dict[str, Predictions]:
        """Each method's answers for the queries `test`, after learning the `labels` of the queries `train`."""
        everything, names = Split(self.rows[train], labels, self.rows[test]), np.array(columns.NAMES)
        paper, ours = everything.only(PAPER), everything.only(self.used)
        found = {
            "majority": Predictions(np.zeros(len(test)), np.full(len(test), labels.mean() >= 0.5)),
            "threshold": _threshold(Split(self.top_scores[train], labels, self.top_scores[test])),
            **svms(paper, KERNELS if self.full else ()),
        }
        if self.full:
            found["svm_selected"] = svms(paper.only(select(paper.train, labels)))["svm"]
            found["logistic_paper"] = online_models(paper, columns.PAPER_NAMES)["logistic"]
        found |= online_models(ours, names[self.used].tolist())
        chosen = self.used[select(ours.train, labels)]
        found["logistic_selected"] = online_models(everything.only(chosen), names[chosen].tolist())["logistic"]
        return found | {name: named_model(ours, names[self.used].tolist(), name) for name in self.classifiers}


def _threshold(split: Split) -> Predictions:
    """Swing from the top score that was most accurate in training."""
    scores, which = np.unique(split.train, return_inverse=True)
    gained_by_raising = np.cumsum(np.bincount(which, np.where(split.labels, -1, 1)))
    lowest = np.array([-np.inf, *scores[1:], np.inf])[np.argmax([0, *gained_by_raising])]
    return Predictions(split.test, split.test >= lowest)


def compare(predictions: dict[str, Predictions], labels: Array, rankings: Rankings) -> dict[str, Method]:
    majority, svm = mean(predictions["majority"].swings == labels), auc(labels, predictions["svm"].scores)
    always, methods = rankings.whole_sets(np.ones(len(labels), bool)), {}
    for name, (scores, swings) in predictions.items():
        area, accuracy = auc(labels, scores), mean(swings == labels)
        thresholded = rankings.thresholded(int(swings.sum()))
        shown = thresholded if name == "threshold" else rankings.whole_sets(swings)
        methods[name] = Method(
            auc=area.value,
            auc_error=area.error,
            accuracy=accuracy.value,
            coverage=shown.quality.coverage,
            shown=shown.quality,
            thresholded=thresholded.quality,
            p_auc_over_svm=p_higher(area, svm),
            p_accuracy_over_majority=p_higher(accuracy, majority),
            p_bpref_over_always=p_higher(shown.bpref, always.bpref),
            p_bpref_over_threshold=p_higher(shown.bpref, thresholded.bpref),
        )
    return methods


def by_coverage(predictions: dict[str, Predictions], rankings: Rankings) -> dict[str, list[Quality]]:
    counts = [round(coverage * len(predictions["threshold"].scores)) for coverage in COVERAGES]
    curves = {"threshold": [rankings.thresholded(count).quality for count in counts]}
    for name, (scores, _) in predictions.items():
        if name not in ("majority", "threshold"):
            curves[name] = [rankings.whole_sets(best(scores, count)).quality for count in counts]
    return curves
