"""The pipeline that river's documentation leads to: dict features, one request at a time."""

import json
from collections import defaultdict
from math import log2, sqrt
from operator import mul
from pathlib import Path

from river import linear_model, optim, preprocessing

from benchmarks.peers.backtest import START_LOG_ODDS, Backtest, Result, shown_ids
from benchmarks.peers.corpus import Ad, Corpus, Query
from benchmarks.peers.names import DEPTHS, MIN_WEIGHT, NAMES


def replay(path: Path, window_s: float = 600) -> Result:
    return Backtest(PlainRiver(), window_s).run(path, json.loads)


class PlainRiver:
    def __init__(self) -> None:
        self.corpus = Corpus()
        regression = linear_model.LogisticRegression(
            optim.SGD(0.0004), intercept_init=START_LOG_ODDS, intercept_lr=0.002
        )
        self._model = preprocessing.StandardScaler() | regression

    def decide(self, request: dict) -> float:
        """One live decision: the click probability of an impression. Call it after a `Backtest` has trained this."""
        return self.score(request, *self.corpus.read(request))[1]

    def score(self, request: dict, query: Query, ads: list[Ad]) -> tuple[dict[str, float], float]:
        features = dict(zip(NAMES, set_features(self.corpus, query, ads, request["ads"]), strict=False))
        features[f"placement={request.get('placement')}"] = 1
        features["shown"] = len(shown_ids(request))
        return features, self._model.predict_proba_one(features)[True]

    def learn(self, features: dict[str, float], clicked: bool) -> None:
        self._model.learn_one(features, clicked)


def set_features(corpus: Corpus, query: Query, ads: list[Ad], candidates: list[dict]) -> list[float]:
    """The values of `NAMES`; none without ads. Depths past the last ad are computed once."""
    ads, candidates = ads[: DEPTHS[-1]], candidates[: DEPTHS[-1]]
    weights = [max(each.get("score") or 0, MIN_WEIGHT) for each in candidates]
    rows = [_ad_features(corpus, query, ad, each.get("bid") or 0) for ad, each in zip(ads, candidates, strict=True)]
    masses: list[dict] = [defaultdict(float) for _ in corpus.log_background]
    values, latest, done = [], [], 0
    for depth in DEPTHS:
        if done < len(ads):
            for ad, weight in zip(ads[done:depth], weights[done:depth], strict=True):
                for mass, model in zip(masses, ad.models, strict=True):
                    for item, share in model.items():
                        mass[item] += weight * share
            latest = _aggregates(rows[:depth], weights[:depth]) + _cohesion(corpus, masses, weights[:depth])
            done = depth
        values += latest
    return values


def _ad_features(corpus: Corpus, query: Query, ad: Ad, bid: float) -> tuple[float, ...]:
    shared = query.terms & ad.terms
    in_bid = len(shared & ad.bid_terms)
    whole, bid_size = (len(ad.terms), len(ad.bid_terms)) if query.is_page else (len(query.terms),) * 2
    cosines = [0.0] * 4
    if shared:
        cosines = [sum([query.vector[term] * vector.get(term, 0) for term in shared]) for vector in corpus.vectors[ad]]

    translation, sources = 0.0, 0
    for term in query.translations.keys() & ad.copy_terms:
        probability, bits = query.translations[term]
        translation, sources = translation + probability, sources | bits
    pmi, pmi_max, chi_squared = 0.0, 0.0, 0
    for term in ad.bid_terms:
        total, highest, significant = query.association[term]
        pmi, pmi_max, chi_squared = pmi + total, max(pmi_max, highest), chi_squared + significant

    keys = len(query.key_terms) or 1
    return (
        len(shared) / (whole or 1),
        float(0 < in_bid == bid_size),
        float(in_bid > 0),
        float(in_bid == 0),
        in_bid / (bid_size or 1),
        *cosines,
        translation / (keys * len(ad.copy_terms) or 1),
        sources.bit_count() / keys,
        pmi / (keys * len(ad.bid_terms) or 1),
        pmi_max,
        chi_squared,
        bid,
        sum([query.topics[node] * ad.topics[node] for node in query.topics.keys() & ad.topics.keys()]),
    )


def _aggregates(rows: list[tuple[float, ...]], weights: list[float]) -> list[float]:
    columns, total = list(zip(*rows, strict=True)), sum(weights)
    return [
        *map(min, columns),
        *map(max, columns),
        *[sum(column) / len(rows) for column in columns],
        *[sum(map(mul, column, weights)) / total for column in columns],
    ]


def _cohesion(corpus: Corpus, masses: list[dict], weights: list[float]) -> list[float]:
    total = sum(weights)
    entropies, clarities = [], []
    for mass, log_background in zip(masses, corpus.log_background, strict=True):
        shares = [weight / total for weight in mass.values()]
        entropies.append(-sum(map(mul, shares, map(log2, shares))))
        clarities.append(-entropies[-1] - sum(map(mul, shares, map(log_background.__getitem__, mass))))
    spread = sqrt(max(0, len(weights) * sum(map(mul, weights, weights)) / total**2 - 1))
    return [spread, *entropies, *clarities]
