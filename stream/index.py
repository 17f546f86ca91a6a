"""Statistics of ads and queries, built ahead of time, so that a learner's features are sound from the first request."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np

from features.extractor import Requests
from stream.events.blocks import Impressions
from stream.events.catalogue import FOREVER_US, Catalogue
from stream.events.schema import Ad
from stream.lift.ledger import Ledger
from stream.pipeline.bare import bare_requests
from stream.pipeline.featurizer import Featurizer, ad_text
from stream.pipeline.knowledge import Knowledge, ModelFile, recipe_of
from stream.pipeline.learner import Learner, LearnerState, first_state
from stream.settings import Settings

BATCH = 4096
_Item = TypeVar("_Item")


class Indexer:
    """Adds text to `knowledge.statistics`. It learns nothing from clicks. Give it the catalogue first."""

    def __init__(self, knowledge: Knowledge) -> None:
        self._statistics, self._catalogue = knowledge.statistics, Catalogue(bounded=False)
        self._featurizer = Featurizer(knowledge.recipe, self._catalogue)
        self._extractor = self._featurizer.extractor

    @property
    def ads(self) -> int:
        return round(self._statistics.corpus.totals["ads"][0])

    @property
    def queries(self) -> int:
        return round(self._statistics.query_log.totals["queries"][0])

    def add_catalogue(self, ads: Iterable[Ad]) -> None:
        """Each ad counts as it last was."""
        self._catalogue.add(ads)
        cache = self._extractor.ads
        for keys in _batches(sorted(self._catalogue)):
            cache.add([ad_text(self._catalogue.at(key, FOREVER_US - 1).fields) for key in keys])
            self._statistics.add_ads(self._extractor.new_ads(np.arange(len(keys))))
            cache.clear()

    def add_impressions(self, block: Impressions) -> None:
        """Their queries, and the ads whose text they hold."""
        for part in block.split(BATCH):
            self._add(self._featurizer.prepare(part))

    def add_queries(self, queries: Iterable[str]) -> None:
        for texts in _batches(queries):
            self._add(bare_requests(texts))

    def _add(self, batch: Requests) -> None:
        extracted = self._extractor.extract(batch, self._statistics)
        no_clicks = np.zeros(len(extracted.slate_slots), bool)
        self._statistics.add(self._extractor.observe(batch, extracted, self._statistics, no_clicks))


def new_knowledge(settings: Settings, index: Path | None = None) -> Knowledge:
    """It knows nothing, or only the statistics in the model file `index`."""
    knowledge = Knowledge.new(recipe_of(settings.features))
    if index:
        starting = settings.model_copy(update={"learning": settings.learning.model_copy(update={"start_from": index})})
        knowledge.statistics = first_state(starting, knowledge.recipe).knowledge.statistics
    return knowledge


def model_file(knowledge: Knowledge, settings: Settings) -> ModelFile:
    """Its version has learned from no click, so it shows every ad."""
    return ModelFile(Learner(settings, LearnerState(knowledge, Ledger())).publish(with_statistics=True), knowledge)


def _batches(items: Iterable[_Item]) -> Iterator[list[_Item]]:
    rest = iter(items)
    return iter(lambda: list(islice(rest, BATCH)), [])
