import math
import random
from collections import Counter

import pytest

from features.categories.topics import DECAY
from tests.features.categories.helpers import Desk
from tests.stages import Corpus, impression

WINTER = "Sports > Winter > Ski > Goggles | | Board\nSports > Winter > Board\nTravel > Flights"


def summed_expansions(categories):
    total = Counter()
    for path, confidence in categories.items():
        names = path.split(" > ")
        weights = {tuple(names[: len(names) - up]): DECAY**up for up in range(len(names))}
        total.update({node: confidence * weight / math.hypot(*weights.values()) for node, weight in weights.items()})
    return total


def plain_cms(query, ad):
    ad_vector = summed_expansions(ad)
    return min(1, sum(weight * ad_vector[node] for node, weight in summed_expansions(query).items()))


def test_cms_of_siblings_by_hand():
    # Each expansion is (1, 0.6) / sqrt(1.36), and the two share only the parent.
    assert Desk(WINTER).cms({"A > B": 0.5}, {"A > C": 0.8}) == pytest.approx(0.5 * 0.8 * 0.36 / 1.36)


def test_both_parents_count_and_their_common_ancestors_count_once():
    goggles, board = math.hypot(1, 0.6, 0.6, 0.36, 0.216), math.hypot(1, 0.6, 0.36)
    expected = (0.6 * 1 + 0.36 * 0.6 + 0.216 * 0.36) / goggles / board
    desk = Desk(WINTER)
    for parent in ("Ski", "Board"):
        cms = desk.cms({f"Sports > Winter > {parent}": 1}, {"Sports > Winter > Board > Goggles": 1})
        assert cms == pytest.approx(expected)


def test_given_categories_equal_the_plain_formula():
    rng, desk = random.Random(1), Desk(WINTER)

    def draw():
        paths = [" > ".join(rng.choices("abc", k=rng.randint(1, 4))) for _ in range(rng.randint(1, 5))]
        return {path: rng.uniform(0.01, 0.6) for path in paths}

    for query, ad in [(draw(), draw()) for _ in range(200)]:
        assert desk.cms(query, ad) == pytest.approx(plain_cms(query, ad), abs=1e-6)


def test_the_classifiers_cms_is_the_formula_over_the_confidences_it_reports():
    desk = Desk("Home > Lamps > Desk Lamps\nHome > Desks\nOffice > Desk Pads")
    query, ad = "desk lamp", "Brass lamp"
    ad_names = desk.classifier.names(desk.ads(ad)[0])
    assert desk.cms(query, ad) == pytest.approx(plain_cms(desk.names(query), ad_names), abs=1e-3)


def test_very_deep_categories_all_still_match():
    deep = {" > ".join([root, *"abcdefghijklmn"]): 0.9 - 0.1 * at for at, root in enumerate("VWXYZ")}
    desk = Desk(WINTER)
    for path, confidence in deep.items():
        assert 0.8 * confidence < desk.cms({path: 1}, deep) <= confidence + 1e-6


@pytest.mark.parametrize(
    ("query", "ad"),
    [("qwzx", "ski"), ("ski", ""), ("ski", {"Shop > Snow": 1}), ({"Shop > Snow": 1}, "ski"), ({" > ": 1}, "ski")],
)
def test_no_cms_without_a_common_taxonomy(query, ad):
    assert math.isnan(Desk(WINTER).cms(query, ad))


def test_unrelated_categories_score_zero():
    assert Desk(WINTER).cms("flights", "goggles") == 0


def test_the_log_extends_a_chosen_taxonomy():
    assert Desk(WINTER).cms("ski", {"sports>winter>ski>Wax": 1}) > 0.4


def test_a_root_shared_with_the_starter_by_chance_gives_no_cms():
    desk = Desk()
    assert math.isnan(desk.cms("printer", {"Electronics > Print, Copy & Fax": 1}))
    assert desk.cms("headphones", {"Electronics > Audio > Headphones": 1}) > 0.8
    assert desk.cms({"Electronics > Audio": 1}, {"Electronics > Audio > Hi-Fi": 1}) > 0.5


def test_the_log_may_name_a_category_by_id_or_unique_name():
    desk = Desk("1 - Sports\n7 - Sports > Ski")
    assert desk.names({"7": 0.5}) == desk.names({"ski": 0.5}) == {"Sports > Ski": 0.5}


def test_the_five_most_confident_given_categories_are_kept():
    names = Desk(WINTER).names({f"Shop > {n}": n / 10 for n in range(8)})
    assert list(names.items()) == [(f"Shop > {n}", n / 10) for n in (7, 6, 5, 4, 3)]


@pytest.mark.parametrize(
    ("query", "ad"), [({"A > B": 0}, {"A > B": 1}), ({"A > B": 1}, {"A > B": 0}), ("ski", {"Sports": 0})]
)
def test_a_logged_confidence_of_zero_scores_zero(query, ad):
    assert Desk(WINTER).cms(query, ad) == 0


def test_a_logged_confidence_of_zero_is_not_replaced_by_the_classifiers_guess():
    features = Corpus().features(impression(query="ski", query_categories={"A": 0}, ads=[{"id": 1, "title": "Ski"}]))
    assert (features["tcs"], features["has_cms.max@10"]) == (0, 0)
    assert Desk(WINTER).names({"A": 0, "B": 0.5}) == {"B": 0.5}
