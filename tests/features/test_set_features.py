import random
from concurrent.futures import ThreadPoolExecutor
from math import log2, sqrt

import numpy as np
import pytest
from pytest import approx

from features import parts
from features.columns import NAMES, PAIR, PAPER_NAMES, family
from features.errors import FeatureError
from features.extractor import Recipe
from features.statistics.translation import SOURCES, UNSEEN_PROBABILITY
from features.text import term_id
from tests.features.reference import Reference
from tests.stages import Corpus, impression

VOCABULARY = [f"{first}{second}" for first in ("bo", "ka", "mu", "zi", "vo") for second in "bdfgkptxzm"]


def ad(name, **fields):
    return {"id": name, **fields}


def pair_features(corpus, one):
    return corpus.extract([one]).pairs.view(PAIR)[:, 0]


def test_the_paper_has_402_features_with_the_counts_of_its_table():
    counts = {}
    for name in PAPER_NAMES:
        group = family(name).split("_")[0]
        counts[group] = counts.get(group, 0) + 1
    per_pair = {"overlap": 120, "cos": 96, "trans": 48, "pmi": 48, "chi2": 24, "price": 24}
    assert counts == per_pair | {"score": 6, "entropy": 18, "clarity": 18}
    assert len(set(NAMES)) == len(NAMES)


def test_overlap_asks_for_the_query_in_the_ad_but_for_the_ad_in_a_page():
    ads = [ad("a", bid_phrase="ski wax", title="warm gloves")]
    query = Corpus().features(impression(query="ski wax gloves", ads=ads))
    page = Corpus().features(impression(page="ski wax gloves", ads=ads))
    names = [f"overlap_{name}.max@1" for name in ("whole", "all", "some", "none", "pct")]
    assert [query[name] for name in names] == approx([1, 0, 1, 0, 2 / 3])
    assert [page[name] for name in names] == approx([3 / 4, 1, 1, 0, 1])


def test_cosine_uses_tf_idf():
    ads = [ad("a", title="ski ski wax"), ad("b", title="ski boot"), ad("c", title="sofa")]
    features = Corpus().feed([impression(ads=ads)]).features(impression(query="ski", ads=ads))
    ski, wax = log2(4 / 2.5), log2(4 / 1.5)
    assert features["cos_title.max@1"] == approx(2 * ski / sqrt(4 * ski**2 + wax**2))
    assert features["cos_title.min@5"] == features["cos_description.max@5"] == 0


def test_aggregates_and_score_variation():
    features = Corpus().features(impression(ads=[ad("a", score=3, bid=1), ad("b", score=1, bid=5)]))
    assert [features[f"price.{how}@5"] for how in ("min", "max", "mean", "wmean")] == [1, 5, 3, 2]
    assert (features["score_cov@1"], features["score_cov@100"]) == (0, 0.5)


def test_pmi_and_chi_squared_come_from_the_query_log():
    queries = ["ski wax", "ski wax", "ski boot", "sofa boot", "sofa", "lamp", "lamp", "lamp"]
    corpus = Corpus().feed([impression(str(number), query=query) for number, query in enumerate(queries)])
    features = corpus.features(impression(query="ski", ads=[ad("a", bid_phrase="wax lamp")]))
    pmi = log2((2 / 8) / (3 / 8 * 2 / 8))
    assert (features["pmi_max.max@1"], features["pmi_avg.max@1"]) == approx((pmi, pmi / 2))
    # The three pairs have χ² of 4.44, 0.18 and 0.89, so only the first is above their 95th percentile.
    assert features["chi2.max@1"] == 1


def test_translation_is_model_1_over_clicked_pairs_and_landing_pages():
    corpus = Corpus().feed([impression(query="couch", ads=[ad("a", title="sofa bed")])], clicked=True)
    features = corpus.features(impression(query="couch lamp", ads=[ad("b", title="sofa sale")]))
    assert features["trans_prob.max@1"] == approx(0.5 / 4)
    assert features["trans_prop.max@1"] == 0.5

    # Second step: "sofa" aligns to "couch" by 0.5 against 0.01 for "red" and 0.01 for the empty word.
    corpus.feed([impression(query="red couch", ads=[ad("c", title="sofa")])], clicked=True)
    gained = 0.5 / 0.52
    features = corpus.features(impression(query="couch", ads=[ad("d", title="sofa")]))
    assert features["trans_prob.max@1"] == approx((0.5 + gained) / (1 + gained))


def test_entropy_and_clarity_of_the_relevance_model():
    ads = [
        ad("a", score=3, title="ski", categories={"X": 0.8}),
        ad("b", score=1, title="ski wax", categories={"X": 0.2, "Y": 0.2}),
    ]
    features = Corpus().feed([impression(ads=ads)]).features(impression(ads=ads))
    entropy = -(7 / 8 * log2(7 / 8) + 1 / 8 * log2(1 / 8))
    assert (features["entropy_title@1"], features["entropy_title@5"], features["entropy_class@5"]) == approx(
        (0, entropy, entropy)
    )
    assert features["clarity_title@5"] == approx(
        7 / 8 * log2(7 / 8 / (2 / 3)) + 1 / 8 * log2(1 / 8 / (1 / 3)), abs=1e-6
    )
    assert features["clarity_class@1"] == approx(log2(1 / 0.75))


def random_case(rng):
    def text(most):
        return " ".join(rng.choices(VOCABULARY, range(len(VOCABULARY), 0, -1), k=rng.randint(0, most)))

    def categories():
        return {name: rng.uniform(0.1, 1) for name in rng.sample(["P", "Q > R", "Q > S", "T"], rng.randint(1, 3))}

    catalogue = [
        ad(str(n), title=text(5), description=text(12), bid_phrase=text(2), categories=categories()) for n in range(130)
    ]
    catalogue += [ad("bare"), ad("empty", title="", description=" ")]

    def request(number, count):
        scores = rng.choice([[0], [None], [-1.5, -3], [None, 0, -2.5, 1, 7.5], [0.5, 2, 30]])
        ads = [
            each | {"score": rng.choice(scores), "bid": rng.choice([None, 0, 0.3, 12])}
            for each in rng.sample(catalogue, count)
        ]
        if rng.random() < 0.3:
            return impression(
                str(number), page=text(150) + " " + " ".join(f"u{a}{b}" for a in "bdfgk" for b in "bdfgk"), ads=ads
            )
        return impression(str(number), query=text(4), ads=ads)

    log = [impression(str(n), query=text(4), ads=rng.sample(catalogue[:90], 2)) for n in range(40)]
    return log, [request(number, count) for number, count in enumerate([0, 1, 1, 2, 5, 7, 10, 11, 30, 120])]


@pytest.mark.parametrize("seed", range(4))
def test_random_requests_equal_the_plain_reference(seed):
    log, requests = random_case(random.Random(seed))
    log = log if seed else []
    corpus = Corpus().feed(log, clicked=True)

    def translate(source, target):
        row = corpus.frozen.translations[term_id(source) % SOURCES]
        if row["source"] != term_id(source) or not row["total"]:
            return 0
        probability = row["counts"][row["targets"] == term_id(target)].sum() / row["total"]
        return probability if probability >= UNSEEN_PROBABILITY else 0

    seen = {each["id"]: each for one in log for each in one["ads"]}
    reference = Reference(list(seen.values()), [one["query"] for one in log], translate)
    rows = corpus.extract(requests).rows
    assert np.isfinite(rows).all()
    for one, row in zip(requests, rows, strict=True):
        expected = dict.fromkeys(PAPER_NAMES, 0) | reference.features(one)
        assert dict(zip(PAPER_NAMES, row.tolist(), strict=False)) == approx(expected, abs=2e-4, rel=2e-4)


def test_a_request_has_the_same_features_alone_and_in_any_batch():
    log, requests = random_case(random.Random(9))
    corpus = Corpus().feed(log, clicked=True)
    together = corpus.extract(requests).rows
    corpus.featurizer = Corpus(Recipe()).featurizer
    assert np.array_equal(together, [corpus.extract([one]).rows[0] for one in requests[::-1]][::-1])


def test_threads_change_no_bit(monkeypatch):
    monkeypatch.setattr(parts, "PART", 7)
    log, requests = random_case(random.Random(5))
    alone, shared = (Corpus(Recipe()).feed(log, clicked=True) for _ in range(2))
    with ThreadPoolExecutor(3) as shared.featurizer.extractor.pool:
        results = zip(alone.extract(requests * 30), shared.extract(requests * 30), strict=True)
    assert all(one.tobytes() == other.tobytes() for one, other in results)


@pytest.mark.parametrize("number", [1e308, -1e308, 1e-320, float("inf"), float("nan")])
def test_no_score_or_bid_gives_a_nan(number):
    ads = [ad("a", score=number, bid=number, title="ski"), ad("b", score=-number, bid=number), ad("c", score=number)]
    extracted = Corpus().extract([impression(query="ski", ads=ads)])
    assert np.isfinite(extracted.rows).all() and np.isfinite(extracted.pairs).all()


def test_the_largest_request_fits():
    def text(number, count):
        return " ".join(f"{number * 400 + word}" for word in range(count))

    ads = [
        ad(str(n), title=text(n, 70), bid_phrase=text(n + 1000, 40), description=text(n + 2000, 300))
        for n in range(1000)
    ]
    features = Corpus(Recipe()).features(impression(page=text(0, 5000), ads=ads))
    assert features["overlap_pct.max@1"] == 0
    assert features["entropy_description@100"] == approx(log2(100 * 250), abs=0.03)  # 1% of 25,000 terms share a hash


def test_a_placeholder_is_not_a_match():
    ads = [ad("a", title="Buy {KeyWord:Ski Wax}"), ad("b", title="Buy {query}")]
    pairs = pair_features(Corpus(), impression(query="keyword query wax", ads=ads))
    assert pairs["overlap_whole"].tolist() == approx([1 / 3, 0])
    assert pairs["dynamic"].tolist() == [1, 1]


def test_a_typo_still_matches():
    pairs = pair_features(
        Corpus(), impression(query="refrigerater", ads=[ad("a", title="refrigerator"), ad("b", title="tent")])
    )
    assert pairs["typo_overlap"][0] > 0.6
    assert pairs["typo_overlap"][1] == 0


def test_selected_features_keep_their_values():
    log, requests = random_case(random.Random(3))
    only = ("cos_title.wmean@5", "entropy_class@10", "chi2.mean@5")
    whole, selected = (Corpus(recipe).feed(log).extract(requests).rows for recipe in (None, Recipe(only=only)))
    columns = [NAMES.index(name) for name in only]
    assert np.array_equal(whole[:, columns], selected[:, columns])
    assert not selected[:, NAMES.index("trans_prop.max@100")].any()


def test_a_mistyped_feature_is_named():
    with pytest.raises(FeatureError, match=r"Did you mean 'cos_title\.max@5'"):
        Corpus(Recipe(only=("cos_titel.max@5",)))
