import numpy as np
import pytest
from scipy import stats
from sklearn.metrics.pairwise import pairwise_kernels

from features import columns
from stream.evaluate.cms_paper import cutoffs
from stream.evaluate.folds import Split, cross_validate, deal, thinned
from stream.evaluate.selection import correlations, select
from stream.evaluate.significance import auc
from stream.evaluate.svm import KERNELS, Kernel, svms
from stream.evaluate.swing_paper import Contest
from stream.evaluate.trees import PairTable, by_cutoff, gains


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_no_method_sees_the_labels_of_its_test_fold(random):
    rows, labels = random.normal(size=(60, len(columns.NAMES))).astype(np.float32), random.random(60) < 0.5
    contest = Contest(rows, rows[:, 0], np.arange(390, 420), ["GaussianNB"], full=True)
    folds = deal(labels, 2)
    before, after = (cross_validate(contest.predict, each, folds) for each in (labels, labels ^ (folds == 0)))
    for name in before.keys() - {"majority", "threshold"}:
        assert not np.array_equal(before[name].scores[folds == 1], after[name].scores[folds == 1]), name
    for name in before:
        np.testing.assert_array_equal(np.array(before[name])[:, folds == 0], np.array(after[name])[:, folds == 0])


def test_the_threshold_is_the_most_accurate_one_in_training(random):
    scores = np.array([*range(20), 11.5, 13.5, 30])
    contest = Contest(random.normal(size=(23, len(columns.NAMES))).astype(np.float32), scores, np.arange(3))
    labels = (scores[:20] >= 13) | (scores[:20] == 2)
    assert contest.predict(np.arange(20), labels, np.arange(20, 23))["threshold"].swings.tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("kernel", "theirs"),
    [
        (Kernel("linear", 1), {"metric": "linear"}),
        (Kernel("polynomial", 3), {"metric": "poly", "degree": 3, "gamma": 1}),
        (Kernel("rbf", 0.25), {"metric": "rbf", "gamma": 0.25}),
    ],
)
def test_kernels_equal_scikit_learns(random, kernel, theirs):
    left, right = random.normal(size=(4, 3)), random.normal(size=(5, 3))
    assert kernel.between(left, right) == pytest.approx(pairwise_kernels(left, right, **theirs))


def test_tuning_finds_the_kernel_that_a_curved_boundary_needs(random):
    rows = random.normal(size=(400, 2))
    labels = rows[:, 0] * rows[:, 1] > 0
    found = svms(Split(rows[:200], labels[:200], rows[200:]), KERNELS)
    assert auc(labels[200:], found["svm_linear"].scores).value < 0.7
    assert np.mean(found["svm"].swings == labels[200:]) > 0.9


def test_every_kernel_still_ranks_when_one_class_is_rare(random):
    rows = random.normal(size=(1500, 10))
    labels = rows[:, 0] + random.normal(size=1500) > -2
    for found in svms(Split(rows[:500], labels[:500], rows[500:]), KERNELS).values():
        assert auc(labels[500:], found.scores).value > 0.8


def test_thinning_keeps_the_balance_and_a_rare_class():
    assert np.bincount(thinned(np.arange(1000) % 4 == 0, 100) % 4 == 0).tolist() == [75, 25]
    assert set(range(994, 1000)) <= set(thinned(np.arange(1000) >= 994, 100))


def test_selection_passes_over_repeats_and_constants(random):
    strong, weak, noise = random.normal(size=(3, 500))
    rows = np.column_stack([np.ones(500), noise, strong, strong, 2 * strong, weak])
    assert select(rows, 2 * strong + weak > 0).tolist() == [2, 5, 1]


def test_correlations_equal_scipys(random):
    grades = random.integers(3, size=80)
    rows = np.column_stack([random.random(80), random.normal(size=80) - grades, np.zeros(80)])
    found = correlations(rows[:, [0, 1, 1, 2]], ["noise", "falls", "again", "constant"], grades)
    assert [each.feature for each in found] == ["falls", "noise"]
    assert (found[1].rho, found[1].p) == pytest.approx(tuple(stats.spearmanr(rows[:, 0], grades)))


def test_a_pair_without_cms_passes_no_cutoff():
    passing = cutoffs(np.array([np.nan, 0, 0.05, 0.7, 1], np.float32).astype(float))
    assert [int(kept.sum()) for kept in passing.values()] == [5, 3, *[2] * 7, 1, 1, 1]


def test_trees_credit_the_feature_that_matters_on_samples_of_equal_size(random):
    values = random.random((400, 3))
    table = PairTable(values, ["noise", "cms", "bid"], np.arange(400) % 3, np.arange(400))
    labels, passing = (
        values[:, 1] > 0.7,
        {"none": values[:, 1] >= 0, "0.5": values[:, 1] >= 0.5, "1": values[:, 1] > 0.9},
    )
    assert next(iter(gains(table, labels).items())) == ("cms", 1)
    found = by_cutoff(table, passing, {"good": labels}, values[:, 1], lambda *_: None)
    assert (found.sample, list(found.rmse)) == (passing["0.5"].sum(), ["none", "0.5"])
    for areas, errors in zip(found.auc["good"].values(), found.rmse.values(), strict=True):
        assert max(areas["base"], areas["+bid"]) < 0.7 < 0.95 < min(areas["+cms"], areas["+both"])
        assert errors["+cms"] < errors["base"] / 2
