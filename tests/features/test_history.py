import numpy as np
import pytest
from numba import njit

from features.statistics.history import MAX_EXPECTED, add_requests, empty_history, past
from stream.examples import EXAMPLE, SLATE_AD


def test_the_context_is_remembered_for_longer_than_a_query():
    table, requests, ads = empty_history(), np.zeros(5000, EXAMPLE), np.zeros(5000, SLATE_AD)
    requests["planned"], requests["query"], requests["context"][:, 0], ads["shown"] = 1, 100, 200, 1
    add_requests(table, requests, ads, np.full(5000, 0.1))
    expected = njit(lambda table, key: past(table, key).expected)
    remembered = [expected(table, np.uint64(key)) for key in (100, 200)]
    assert remembered == pytest.approx([MAX_EXPECTED, 500], rel=0.01)
