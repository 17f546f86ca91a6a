import numpy as np
import pytest

from features import ads
from features.columns import PAIR
from features.extractor import Recipe
from features.statistics.bundle import Statistics
from stream.events.catalogue import Catalogue
from stream.pipeline.featurizer import Featurizer, look_up
from tests.stages import START_S, batch_of, impression


@pytest.fixture
def catalogue():
    return Catalogue()


@pytest.fixture
def matches(catalogue):
    featurizer, statistics = Featurizer(Recipe(), catalogue), Statistics()

    def overlaps(impressions):
        requests = featurizer.prepare(batch_of(impressions).impressions)
        return featurizer.extractor.extract(requests, statistics).pairs.view(PAIR)["overlap_whole"][:, 0].tolist()

    overlaps.featurizer = featurizer
    return overlaps


def test_an_edit_holds_from_its_time_within_one_block(catalogue, matches):
    catalogue.add([{"id": "a", "title": "sofa"}, {"id": "a", "title": "ski", "ts": (START_S + 10) * 10**6}])
    requests = [impression(at=at, query="ski") for at in (0, 10, 5, 20)]
    assert matches(requests) == matches(requests) == [0, 1, 0, 1]


def test_text_that_arrives_later_replaces_what_was_cached(catalogue, matches):
    assert matches([impression(query="ski")]) == [0]
    catalogue.add([{"id": "a", "title": "ski"}])
    assert matches([impression(query="ski")]) == [1]


def test_inline_fields_win_and_the_catalogue_fills_the_rest(catalogue, matches):
    catalogue.add([{"id": "a", "title": "sofa", "description": "wax"}])
    assert matches([impression(query="ski wax", ads=[{"id": "a", "title": "ski"}]), impression(query="ski wax")]) == [
        1,
        0.5,
    ]


def test_a_full_cache_starts_again_and_answers_the_same(monkeypatch, matches):
    monkeypatch.setattr(ads, "MAX_ADS", 3)
    for number in range(10):
        assert matches(
            [impression(query="ski", ads=[{"id": "a", "title": "ski"}, {"id": number, "title": "sofa"}])]
        ) == [1, 0]
        assert matches.featurizer.extractor.ads.size <= 4


def test_a_block_cut_down_for_scoring_has_the_same_ads(catalogue):
    catalogue.add([{"id": "a", "title": "sofa"}, {"id": "7", "title": "wax"}])
    slates = [[{"id": "a", "source": "exact"}, {"id": 7}], [], [{"id": 7}, {"id": "a", "title": "ski"}], [{"id": "b"}]]
    block = batch_of([impression(ads=ads) for ads in slates]).impressions
    small = block.for_scoring()
    assert [ad.title for ad in look_up(catalogue, small, np.arange(5))[0]] == ["sofa", "wax", "wax", "ski", ""]
    assert list(map(bool, small.packed_ads)) == [False, False, True, False] and not any(small.request_ids)
