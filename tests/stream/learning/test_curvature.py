import numpy as np
import pytest

from stream.learning.curvature import Ridge, measure
from stream.learning.state import Belief


def test_merging_twin_columns_changes_no_step_even_after_they_part():
    rng, curvature, whole = np.random.default_rng(0), Belief.new([0] * 6, 1).curvature, np.zeros((8, 8))
    for sources, sets in (([0, 1, 0, 2, 1, 0, 3, 3], 4), ([0, 1, 0, 2, 4, 0, 3, 3], 5), ([0, 0, 1, 0, 0, 0, 0, 0], 6)):
        rows, weights = np.ascontiguousarray(rng.normal(1, 1, (40, 5))[:, sources]), rng.random(40)
        measure(curvature, rows, weights, 0.9)
        whole = 0.9 * whole + rows.T * weights @ rows
        penalties, gradient = rng.uniform(0.1, 30, 8), rng.normal(size=8)
        ridge, inverse = Ridge(curvature, penalties), np.linalg.inv(whole + np.diag(penalties))
        assert len(curvature.matrix) == sets
        assert ridge.solve(gradient) == pytest.approx(inverse @ gradient)
        assert ridge.determined() == pytest.approx(1 - penalties * np.diag(inverse))
