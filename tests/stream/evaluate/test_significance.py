import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from stream.evaluate.significance import auc, mean, p_higher


def test_auc_with_ties_equals_scikit_learns():
    random = np.random.default_rng(0)
    labels = random.random(200) < 0.3
    scores = random.integers(4, size=200) + labels
    assert auc(labels, scores).value == pytest.approx(roc_auc_score(labels, scores))


def test_two_accuracies_get_the_paired_t_test():
    one, other = np.random.default_rng(0).random((2, 60)) < [[0.7], [0.6]]
    expected = stats.ttest_rel(one * 1.0, other * 1.0, alternative="greater").pvalue
    assert p_higher(mean(one), mean(other)) == pytest.approx(expected)
    assert np.isnan(p_higher(mean(one), mean(one)))


@pytest.mark.parametrize("kind", ["auc", "overlapping means"])
def test_equal_methods_are_called_different_one_time_in_twenty(kind):
    random, alarms = np.random.default_rng(0), []
    for _ in range(600):
        labels, values = random.random(200) < 0.4, random.random(200)
        one, other = values + labels + random.normal(size=(2, 200))
        figures = (auc(labels, one), auc(labels, other)) if kind == "auc" else (mean(values, labels), mean(values))
        alarms.append(p_higher(*figures) < 0.05)
    assert 0.025 < np.mean(alarms) < 0.08
