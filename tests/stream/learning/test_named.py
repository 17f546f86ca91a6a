import numpy as np
import pytest

from stream.errors import SwingError
from stream.evaluate.significance import auc
from stream.learning.named import CLASSIFIERS, Named, classifier


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_every_classifier_learns_an_easy_rule_at_any_scale(name):
    rows = (np.random.default_rng(0).normal(size=(500, 2)) * [1000, 0.01] + 5).astype(np.float32)
    labels, model = rows[:, 1] > 5, Named(name, ["noise", "signal"])
    model.learn(rows[:450], labels[:450], np.ones(450))
    assert auc(labels[450:], model.predict(rows[450:])).value > 0.85


def test_a_mistyped_name_gets_the_nearest():
    with pytest.raises(SwingError, match="Did you mean 'GaussianNB'"):
        classifier("GausianNB")
