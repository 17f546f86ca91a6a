import numpy as np
from numba import njit

from features.counting import count_item


@njit
def count(rows, item, amount):
    count_item(rows[0].items, rows[0].counts, item, amount)


def test_a_new_item_wears_down_the_rarest_and_then_takes_its_place():
    rows = np.array([([7, 8], [5, 3])], [("items", "u4", 2), ("counts", "f4", 2)])
    seen = []
    for item, amount in [(7, 1.0), (9, 2.0), (9, 3.0)]:
        count(rows, item, amount)
        seen.append(dict(zip(rows["items"][0].tolist(), rows["counts"][0].tolist(), strict=True)))
    assert seen == [{7: 6, 8: 3}, {7: 6, 8: 1}, {7: 6, 9: 2}]
