"""A block of impressions and a version in; features, scores and examples out."""

from collections.abc import Iterator
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from features.extractor import Recipe, Requests
from features.jit import Array
from features.kernels.extract import Extracted
from stream.events.blocks import NOT_CLICKED, Impressions
from stream.events.catalogue import Catalogue
from stream.events.schema import NANOS
from stream.examples import EXAMPLE, SLATE_AD, Examples, distinct
from stream.join import Joined
from stream.pipeline.featurizer import Featurizer, details
from stream.policy.arms import training_draws
from stream.policy.scoring import MAX_SLATE, SCORES, VERDICT, score
from stream.version import Version, Versions

SETTLED_CLICKS = 1000
MIN_P_SHOW = 1e-3
"""A logged chance below this counts as this, so that no one request outweighs a thousand."""


class Scored(NamedTuple):
    requests: Requests
    features: Extracted
    scores: Array
    verdicts: Array


class Scorer:
    """Holds only caches. It is not safe for two threads at once, but may run beside a learner.

    The threads of `pool` share in computing features, which changes no result.
    """

    def __init__(self, catalogue: Catalogue, pool: Executor | None = None) -> None:
        self._catalogue, self._pool = catalogue, pool
        self._featurizer: Featurizer | None = None
        self._recipe: Recipe | None = None
        self._keep = np.zeros(MAX_SLATE, bool)

    def featurizer(self, recipe: Recipe) -> Featurizer:
        if self._featurizer is None or (recipe is not self._recipe and recipe != self._recipe):
            self._featurizer = Featurizer(recipe, self._catalogue)
            self._featurizer.extractor.pool = self._pool
        self._recipe = recipe
        return self._featurizer

    def score(self, block: Impressions, version: Version) -> Scored:
        """The one place where a request gets its features, its probability and each policy's answer."""
        featurizer = self.featurizer(version.model.recipe)
        requests = featurizer.prepare(block)
        features = featurizer.extractor.extract(requests, version.statistics)
        scores, verdicts = np.zeros(len(block), SCORES), np.empty(len(features.pairs), VERDICT)
        score(version.model.decider, block.requests, block.slots, *features[:4], self._keep, scores, verdicts)
        return Scored(requests, features, scores, verdicts)

    def examples(self, joined: Joined, version: Version) -> Examples:
        """Score impressions that are in time order, and put their labels beside the scores."""
        block, model = joined.impressions, version.model
        scored = self.score(block, version)
        ads = _slate_ads(joined, scored.features.slate_slots)
        placements, placement_of = distinct(block.placements.tolist())
        extras, extras_of = distinct(block.extras.tolist())
        comparisons, comparison_of = distinct(
            [(details(each).model_version or "").partition(":")[2] for each in extras]
        )

        requests = _labelled(block.requests, ads)
        requests["query"], requests["context"] = scored.features.queries["key"], scored.requests.contexts
        requests["placement"], requests["comparison"] = placement_of, comparison_of[extras_of]
        shares = np.where(requests["clicks"] > 0, model.train_clicked, model.train_unclicked)
        requests["draw"] = training_draws(block.requests["request"])
        sampled = np.flatnonzero((requests["draw"] < shares) & (requests["label_weight"] > 0))
        extractor = self.featurizer(model.recipe).extractor
        rows = scored.features.rows[sampled]
        return Examples(
            version=model.number,
            phase=int(model.decider["phase"][0]),
            settled=model.clicks >= SETTLED_CLICKS,
            placements=placements,
            comparisons=comparisons,
            requests=requests,
            scores=scored.scores,
            ads=ads,
            verdicts=scored.verdicts,
            sampled=sampled,
            rows=rows[:, extractor.columns] if model.recipe.only else rows,
            row_weights=requests["label_weight"][sampled] * model.train_clicked / shares[sampled],
            observations=extractor.observe(scored.requests, scored.features, version.statistics, ads["clicked"]),
        )


def by_version(joined: Joined, versions: Versions) -> Iterator[tuple[Joined, Version]]:
    """Split impressions that are in time order into runs, each with the version that it may use."""
    block, start = joined.impressions, 0
    times_us, bounds = block.requests["ts_us"], block.bounds()
    while start < len(block):
        change_us = versions.next_change_us(int(times_us[start]))
        stop = len(block) if change_us is None else int(np.searchsorted(times_us, change_us))
        prices = joined.prices_nanos[bounds[start] : bounds[stop]]
        yield Joined(block.slice(start, stop), prices), versions.at(int(times_us[start]))
        start = stop


def _slate_ads(joined: Joined, slots: Array) -> Array:
    ads, prices = np.empty(len(slots), SLATE_AD), joined.prices_nanos[slots]
    ads["ad"], ads["shown"] = joined.impressions.slots["ad"][slots], joined.impressions.slots["shown"][slots]
    ads["clicked"], ads["price"] = prices != NOT_CLICKED, np.where(prices >= 0, prices / NANOS, np.nan)
    return ads


def _labelled(logged: Array, ads: Array) -> Array:
    requests = np.zeros(len(logged), EXAMPLE)
    for column in ("ts_us", "user", "p_show", "planned", "shown", "arm", "has_user"):
        requests[column] = logged[column]
    clicked = np.repeat(np.arange(len(logged)), logged["planned"])[ads["clicked"]]
    requests["clicks"] = np.bincount(clicked, minlength=len(logged))
    requests["revenue"] = np.bincount(clicked, np.nan_to_num(ads["price"][ads["clicked"]]), len(logged))
    whole, p_show = logged["shown"] == logged["planned"], logged["p_show"]
    requests["label_weight"] = (logged["shown"] > 0) / np.where(whole & (p_show > 0), np.maximum(p_show, MIN_P_SHOW), 1)
    requests["weight"] = requests["label_weight"] * whole
    return requests
