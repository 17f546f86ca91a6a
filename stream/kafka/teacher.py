"""A joiner's side of learning: it scores joined impressions with the learner's versions, and keeps pace with it."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import groupby
from operator import attrgetter

import numpy as np

from features.ragged import span_indices
from stream.events.blocks import Impressions
from stream.events.catalogue import Catalogue
from stream.examples import Examples
from stream.join import Joined
from stream.kafka.catalogue import CatalogueTopic
from stream.kafka.models import ModelsTopic
from stream.kafka.records import BLOCK_ROWS, Lesson, encoded, fitted
from stream.kafka.topics import MAX_MESSAGE_BYTES
from stream.pipeline.knowledge import Knowledge
from stream.pipeline.publisher import model_of
from stream.pipeline.scorer import Scorer, by_version
from stream.pipeline.summary import summarize
from stream.settings import Settings
from stream.version import Version, Versions

MAX_UNLEARNED_STEPS = 1


class Teacher:
    def __init__(self, settings: Settings, exits: ExitStack) -> None:
        self._settings, catalogue = settings, Catalogue()
        self._scorer = Scorer(catalogue)
        self._ads = exits.enter_context(closing(CatalogueTopic(settings.kafka, catalogue)))
        self._models = exits.enter_context(closing(ModelsTopic(settings.kafka)))
        self._blank: Version | None = None
        self._unlearned: deque[tuple[int, int]] = deque()
        """The last offset and the first event time of each step that the learner has not taken in."""
        self.wrote_at_s = time.monotonic()

    @property
    def summarizing(self) -> bool:
        return self._models.progress.brief is not None

    def may_go_on(self, next_us: int | None) -> bool:
        """In a backlog, a joiner that ran ahead of the learner or of the others would score with stale versions."""
        self._models.refresh()
        progress, window_us = self._models.progress, self._settings.join.window_us
        while self._unlearned and self._unlearned[0][0] < progress.learned:
            self._unlearned.popleft()
        if self._models.newest is None or next_us is None:
            return self._models.newest is not None
        if len(self._unlearned) > MAX_UNLEARNED_STEPS and next_us > self._unlearned[0][1] + window_us:
            return False
        ahead = progress.slowest_us is not None and next_us > progress.slowest_us + window_us
        return not ahead or time.monotonic() - self.wrote_at_s > self._settings.kafka.session_timeout

    def lessons(self, blocks: list[Joined]) -> Iterator[bytes]:
        """The encoded examples, in time order."""
        blocks = [block for block in blocks if len(block.impressions)]
        if not blocks:
            return
        self._ads.refresh()
        scored = self._scored(_in_time_order(blocks))
        if self.summarizing:
            scored = (Examples.concatenate(list(alike)) for _, alike in groupby(scored, attrgetter("phase", "settled")))
        for examples in scored:
            yield from (value for _, value in fitted(examples, self._encode, Examples.halves, MAX_MESSAGE_BYTES // 2))

    def wrote(self, offset: int, blocks: list[Joined]) -> None:
        self.wrote_at_s = time.monotonic()
        if times_us := [int(each.impressions.requests["ts_us"].min()) for each in blocks if len(each.impressions)]:
            self._unlearned.append((offset, min(times_us)))

    def _scored(self, joined: Joined) -> Iterator[Examples]:
        for run, version in by_version(joined, self._versions(joined.impressions)):
            for block in run.split(BLOCK_ROWS):
                yield self._scorer.examples(block, self._sampling_as_newest(version))

    def _encode(self, examples: Examples) -> bytes:
        brief = self._models.progress.brief
        return encoded(Lesson(summary=summarize(examples, brief)) if brief else Lesson(examples))

    def _sampling_as_newest(self, version: Version) -> Version:
        """The version that scores may be a window old, blank or pinned. The newest knows what the learner can take."""
        assert self._models.newest is not None
        wanted = self._models.newest.model
        model = replace(version.model, train_clicked=wanted.train_clicked, train_unclicked=wanted.train_unclicked)
        return Version(model, version.statistics)

    def _versions(self, block: Impressions) -> Versions:
        """Those that these impressions need. Others stay compressed."""
        models = self._models
        if pinned := models.control.pinned:
            models.refuse_other_features(pinned.model)
            return Versions(models.version(pinned))
        manifests = sorted(models.manifests.values(), key=lambda each: (each.model.stamp_us, each.model.number))
        needed = np.unique(
            np.searchsorted([each.model.stamp_us for each in manifests], block.requests["ts_us"], "right")
        )
        if needed[0] == 0 and self._blank is None:
            blank = Knowledge.new(manifests[-1].model.recipe)
            self._blank = Version(model_of(blank, self._settings, 0.0), blank.statistics)
        first, *later = (models.version(manifests[at - 1]) if at else self._blank for at in needed.tolist())
        assert first is not None
        versions = Versions(first)
        for version in filter(None, later):
            versions.add(version)
        return versions


def _in_time_order(blocks: list[Joined]) -> Joined:
    impressions = Impressions.concatenate([block.impressions for block in blocks])
    order = impressions.order()
    slots = span_indices(impressions.bounds()[order], impressions.requests["ads"][order])
    return Joined(impressions.take(order), np.concatenate([block.prices_nanos for block in blocks])[slots])
