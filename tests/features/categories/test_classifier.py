import random
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from features.categories.taxonomy import starter_text
from features.categories.topics import category_match
from features.text import TERMS
from tests.features.categories.helpers import Desk

SHOP = """
Home > Tables
Home > Lamps
Home > Coffee & End Tables
Tools > Drills
Power > Batteries
Pets > Cats > Food
Pets > Dogs > Food
Travel > Flights | plane tickets
Kitchen > Refrigerators
"""


@pytest.fixture(scope="module")
def starter():
    return Desk()


@pytest.fixture(scope="module")
def texts():
    rng, words = random.Random(0), [*re.findall(r"\w+", starter_text()), *["qwzx"] * 500]
    return [" ".join(rng.choices(words, k=length)) for length in [0, 1, 2, 3, 5, 12, 40, 3000] * 20]


@pytest.mark.parametrize(
    ("query", "path"),
    [
        ("table lamp", "Home > Lamps"),
        ("lamp table", "Home > Tables"),
        ("coffee table", "Home > Coffee & End Tables"),
        ("dog food", "Pets > Dogs > Food"),
        ("cat food", "Pets > Cats > Food"),
        ("cheap PLANE ticket", "Travel > Flights"),
        ("refridgerator", "Kitchen > Refrigerators"),
        ("weather tomorrow", None),
        ("", None),
    ],
)
def test_top_category(query, path):
    assert Desk(SHOP).top(query) == path


def test_a_titles_head_comes_before_with():
    desk = Desk(SHOP)
    tops = [next(iter(desk.classifier.names(row))) for row in desk.ads("Drill with Battery", "Drill Battery")]
    assert tops == ["Tools > Drills", "Power > Batteries"]


def test_title_and_bid_phrase_outweigh_the_description():
    desk = Desk(SHOP)
    row = desk.ads("Acme", bid_phrase="drill", description="Comes in a box like a lamp")[0]
    assert list(desk.classifier.names(row)) == ["Tools > Drills", "Home > Lamps"]


def test_unknown_words_lower_the_top_category_score():
    desk = Desk(SHOP)
    assert desk.names("lamp")["Home > Lamps"] > desk.names("aladdin genie lamp")["Home > Lamps"]


def test_a_page_is_about_what_it_repeats():
    page = "We compared flights all week and many flights were late. " * 5 + "Then I sat by the lamp."
    assert Desk(SHOP).top(page) == "Travel > Flights"


@pytest.mark.parametrize(
    ("query", "near", "far"),
    [
        ("ski", "Snow goggles", "Cheap flights to Rome"),
        ("refinance", "Low-rate home loans", "Leather sofa"),
        ("part time jobs", "Resume writing help", "Dog food"),
        ("airfare", "Last-minute plane tickets", "Cordless drill"),
    ],
)
def test_the_starter_relates_texts_that_share_no_word(starter, query, near, far):
    assert starter.cms(query, near) > 0.1 > starter.cms(query, far)


@pytest.mark.parametrize(
    ("language", "taxonomy", "query"),
    [("german", "Haus > Lampen\nHaus > Tische", "lampe"), ("none", "运动 > 滑雪镜\n旅行 > 机票", "儿童滑雪镜")],
)
def test_other_languages(language, taxonomy, query):
    assert Desk(taxonomy, language).top(query) == taxonomy.splitlines()[0]


def test_a_taxonomy_without_words_classifies_nothing():
    assert Desk("- > the").names("the refrigerator") == {}


def test_rows_are_well_formed_and_cms_is_a_share(starter, texts):
    queries, ads = starter.queries(*texts), starter.ads(*texts)
    for rows in (queries, ads):
        assert (np.diff(rows["confidences"]) <= 0).all()
        assert ((rows["confidences"] > 0).sum(axis=1) == rows["count"]).all()
        assert rows["confidences"].max() < 1 and rows["classes"].max() < TERMS
        assert np.linalg.norm(rows["weights"], axis=1).max() < 1
        assert not any(rows[rows["count"] == 0].tobytes())
    scores = np.array([category_match(query, ad) for query, ad in zip(queries, ads, strict=True)])
    assert (np.isnan(scores) == ((queries["count"] == 0) | (ads["count"] == 0))).all()
    assert np.nanmin(scores) > 0


def test_results_depend_on_neither_batch_nor_past_nor_thread(starter, texts):
    fresh = Desk()
    with ThreadPoolExecutor(4) as pool:
        for method in ("queries", "ads"):
            whole = getattr(starter, method)(*texts)
            singly = list(pool.map(getattr(fresh, method), texts[::-1]))[::-1]
            assert np.concatenate(singly).tobytes() == whole.tobytes()


def test_empty_batches(starter):
    assert len(starter.queries()) == len(starter.ads()) == 0


class Meanings:
    """An embedder with one axis for each listed set of synonyms, and one for everything else."""

    AXES = ("home", "sofas couch", "lamps", "travel", "flights airfare")

    def embed(self, texts):
        axes = [next((at for at, words in enumerate(self.AXES) if text.lower() in words.split()), 5) for text in texts]
        return np.eye(6, dtype=np.float32)[axes]


def test_embeddings_classify_what_words_cannot():
    taxonomy = "Home > Sofas\nHome > Lamps\nTravel > Flights"
    desk = Desk(taxonomy, embedder=Meanings())
    assert Desk(taxonomy).top("couch") is None
    assert [desk.top(query) for query in ("couch", "airfare", "qwzx")] == ["Home > Sofas", "Travel > Flights", None]
    assert desk.cms("couch", "Sofas") > 0.8 > 0.1 > desk.cms("couch", "airfare")
    assert desk.queries("lamps", "couch")[1:].tobytes() == desk.queries("couch").tobytes()
