import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

from stream import codec
from stream.learning.models import Models
from stream.learning.state import ModelState

NAMES = [f"f{column % 8}.mean@{column}" for column in range(40)]
BATCH, BASE = 512, -3.0


def examples(count, signal=1.0, seed=0):
    """Strongly correlated features on very different scales."""
    fixed, rng = np.random.default_rng(0), np.random.default_rng(seed + 1)
    hidden = rng.normal(size=(count, 4))
    rows = (hidden @ fixed.normal(size=(4, 40)) + 0.1 * rng.normal(size=(count, 40)) + 3) * np.logspace(-2, 2, 40)
    return rows.astype(np.float32), rng.random(count) < expit(BASE + signal * (hidden[:, 0] - 0.5 * hidden[:, 1]))


def trained(rows, clicked, state=None, weights=None):
    models = Models(state or ModelState.new(NAMES), 30_000)
    weights = np.ones(len(rows)) if weights is None else weights
    for start in range(0, len(rows) - BATCH + 1, BATCH):
        part = np.s_[start : start + BATCH]
        models.learn(rows[part], np.full(BATCH, BASE), clicked[part], weights[part])
    return models.state


def predictions(state, rows):
    linear = state.linear()
    centred = np.clip(rows, linear.low, linear.high) - linear.means
    return expit(linear.intercepts + linear.base_weights * BASE + centred @ linear.weights.T).T


def test_one_pass_matches_the_batch_fit_and_both_models_are_calibrated():
    (rows, clicked), (new_rows, new_clicked) = examples(40 * BATCH), examples(40_000, seed=1)
    logistic, perceptron = predictions(trained(rows, clicked), new_rows)
    scale = rows.std(axis=0)
    batch = LogisticRegression(C=0.05, max_iter=1000).fit(rows / scale, clicked).predict_proba(new_rows / scale)[:, 1]
    assert log_loss(new_clicked, logistic) < 1.005 * log_loss(new_clicked, batch)
    assert roc_auc_score(new_clicked, perceptron) > roc_auc_score(new_clicked, batch) - 0.05
    assert [logistic.mean(), perceptron.mean()] == pytest.approx([new_clicked.mean()] * 2, rel=0.1)


def test_noise_is_not_learned():
    state = trained(*examples(20 * BATCH, signal=0))
    logistic = predictions(state, examples(5000, seed=1)[0])[0]
    assert logistic.std() < 0.15 * logistic.mean()


def test_weights_undo_sampling():
    rows, clicked = examples(100 * BATCH)
    kept = clicked | (np.arange(len(rows)) % 4 == 0)
    state = trained(rows[kept], clicked[kept], weights=np.where(clicked[kept], 1.0, 4.0))
    assert predictions(state, rows)[0].mean() == pytest.approx(clicked.mean(), rel=0.05)


def test_a_stored_state_goes_on_bit_for_bit():
    rows, clicked = examples(24 * BATCH)
    cut = 19 * BATCH
    resumed = trained(
        rows[cut:], clicked[cut:], codec.loads(codec.dumps(trained(rows[:cut], clicked[:cut])), ModelState)
    )
    assert codec.dumps(resumed) == codec.dumps(trained(rows, clicked))


def test_one_wild_value_does_no_harm():
    rows, clicked = examples(30 * BATCH)
    wild = rows.copy()
    wild[5000, 3] = 1e12
    losses = [log_loss(clicked, predictions(trained(each, clicked), rows)[0]) for each in (rows, wild)]
    assert losses[1] < 1.01 * losses[0]
