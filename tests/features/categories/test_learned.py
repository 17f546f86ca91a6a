import math

import pytest

from features.categories.learned import CATEGORIES, WORDS, Learned, empty_learned
from tests.features.categories.helpers import Desk

CATALOGUE = {
    **{f"{brand} ski goggles": "Shop > Snow > Eyewear" for brand in ("acme", "bolt", "crux")},
    **{f"{brand} ski wax": "Shop > Snow > Care" for brand in ("acme", "bolt", "crux")},
    **{f"{brand} swim goggles": "Shop > Pool" for brand in ("acme", "bolt", "crux")},
    **{f"{brand} espresso": "Cafe > Beans" for brand in ("acme", "bolt", "crux")},
}


@pytest.fixture
def desk():
    desk = Desk()
    desk.learn(CATALOGUE)
    return desk


def test_plain_queries_are_classified_in_the_logs_categories(desk):
    assert math.isnan(Desk().cms("ski goggles", {"Shop > Snow > Eyewear": 1}))
    assert desk.top("ski goggles") == "Shop > Snow > Eyewear"
    paths = ("Shop > Snow > Eyewear", "Shop > Snow > Care", "Cafe > Beans")
    same, sibling, other = (desk.cms("ski goggles", {path: 1}) for path in paths)
    assert same > 0.8 > sibling > 0.2 > other == 0


def test_ads_without_categories_are_still_matched_in_the_taxonomy(desk):
    assert desk.cms("ski goggles", "Snowboard") == Desk().cms("ski goggles", "Snowboard") > 0


@pytest.mark.parametrize("query", ["acme", "qwzx", "red wool winter coat that smells like old wax polish paste"])
def test_weak_evidence_gives_no_cms(desk, query):
    assert math.isnan(desk.cms(query, {"Cafe > Beans": 1}))


def test_nothing_is_learned_from_the_classifiers_own_guesses():
    desk = Desk()
    desk.learn({"ski goggles": None})
    assert not any(any(table.tobytes()) for table in desk.learned)


def test_a_copy_of_the_arrays_is_all_that_another_process_needs(desk):
    other = Desk()
    other.learned = Learned(*(table.copy() for table in desk.learned))
    assert other.queries("ski wax").tobytes() == desk.queries("ski wax").tobytes()


def test_batches_do_not_change_what_is_learned(desk):
    other = Desk()
    for title, path in CATALOGUE.items():
        other.learn({title: path})
    assert [table.tobytes() for table in other.learned] == [table.tobytes() for table in desk.learned]


def test_common_words_survive_a_flood_of_rare_ones_in_fixed_memory():
    desk = Desk()
    desk.learn({f"espresso {n}": "Cafe > Beans" for n in range(50)})
    desk.learn({" ".join(str(1000 + 8 * n + k) for k in range(8)): f"Rare > {n}" for n in range(WORDS // 2)})
    assert desk.top("espresso") == "Cafe > Beans"
    assert (desk.learned.categories["key"] > 0).sum() > 0.95 * CATEGORIES
    assert sum(table.nbytes for table in empty_learned()) <= 2_000_000
