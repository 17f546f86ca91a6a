import pytest

from features.categories.agreement import add_agreement, no_agreement, taxonomies_differ
from tests.stages import Corpus, impression


def request(query, *ads, number=0):
    ads = [{"id": path, "categories": {path: 1}} for path in ads]
    return impression(number, query_categories={query: 0.8}, ads=ads)


def after(query, *ads):
    return Corpus().feed([request(query, *ads, number=number) for number in range(60)])


@pytest.mark.parametrize("ad", ["Sporting Goods > Ski", "Sports > Winter Gear"], ids=["no root", "a root by chance"])
def test_sides_that_never_meet_have_no_cms(ad):
    features = after("Sports > Skiing", ad).features(request("Sports > Skiing", ad))
    assert (features["has_cms.max@10"], features["tcs"]) == (0, pytest.approx(0.8))


@pytest.mark.parametrize(
    ("query", "ad"), [("Sports > Ski > Wax", "Sports > Ski > Boots"), ("Sports", "Sports"), ("Sports", "Sports > Ski")]
)
def test_in_one_taxonomy_a_root_that_only_one_side_uses_is_off_topic(query, ad):
    corpus = after(query, "Casino > Poker", ad)
    for off_topic in (request(query, "Casino > Poker"), request("News > Weather", ad)):
        features = corpus.features(off_topic)
        assert (features["has_cms.max@10"], features["cms.max@10"]) == (1, 0)


def test_the_verdict_follows_a_change_of_taxonomy():
    agreement, verdicts = no_agreement(), []
    for met in [900] * 500 + [0] * 500:
        add_agreement(agreement, [1000, met])
        verdicts.append(taxonomies_differ(agreement))
    assert (verdicts[499], verdicts[-1]) == (False, True)
