"""One pass over a log, through the same join as a replay, that measures what a user should know of it."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from features.categories.learned import empty_learned
from features.extractor import Extractor
from stream.check.delays import DelayMeter, Delays
from stream.counts import Counts
from stream.events.blocks import Impressions
from stream.events.catalogue import Catalogue
from stream.inputs.log import Log
from stream.join import Join
from stream.join.steps import joined_steps
from stream.pipeline.featurizer import details, look_up
from stream.pipeline.knowledge import recipe_of
from stream.settings import Settings

LONGEST_LIKELY_SLATE = 20
SAMPLE_REQUESTS = 5_000


@dataclass(slots=True)
class Share:
    count: int = 0
    of: int = 0

    def add(self, marks: "np.typing.ArrayLike") -> None:
        self.count += int(np.count_nonzero(marks))
        self.of += int(np.size(marks))

    @property
    def share(self) -> float | None:
        return self.count / self.of if self.of else None


@dataclass(slots=True)
class Facts:
    counts: Counts
    clicks_read: int = 0
    first_us: int | None = None
    last_us: int | None = None
    delays: Delays | None = None
    ads_shown: int = 0
    longest_slate: int = 0
    with_slate: Share = field(default_factory=Share)
    long_slates: Share = field(default_factory=Share)
    without_query: Share = field(default_factory=Share)
    without_score: Share = field(default_factory=Share)
    without_text: Share = field(default_factory=Share)
    """Of the shown ads, in a sample of requests."""
    classified: Share = field(default_factory=Share)
    """Of the queries and pages in that sample."""


def measure(log: Log, settings: Settings, on_progress: Callable[[int], None]) -> Facts:
    facts, ads = Facts(Counts(rejected=dict(log.rejected))), log.ads
    facts.counts.use("ad", len(ads))
    facts.counts.use("outcome", sum(map(len, log.outcomes())))
    facts.clicks_read = sum(map(len, log.clicks()))
    catalogue, join, meter = Catalogue(bounded=False), Join(settings.join), DelayMeter(log.clicks())
    catalogue.add(ads)
    texts = _Texts(settings, catalogue) if log.requests else None
    one_in = max(log.requests // SAMPLE_REQUESTS, 1)
    for block, _ in joined_steps(join, log.impressions(), log.clicks()):
        _count_slates(facts, block)
        meter.see(block.requests)
        if texts and len(sampled := np.flatnonzero(block.requests["request"] % one_in == 0)):
            texts.count(facts, block.take(sampled))
        on_progress(len(block))
    facts.counts.add(join.take_counts())
    facts.delays = meter.result(settings.join.window)
    return facts


def _count_slates(facts: Facts, block: Impressions) -> None:
    times_us, shown = block.requests["ts_us"], block.requests["shown"]
    facts.first_us = int(times_us[0]) if facts.first_us is None else facts.first_us
    facts.last_us = int(times_us[-1])
    facts.ads_shown += int(shown.sum())
    facts.longest_slate = max(facts.longest_slate, int(shown.max()))
    facts.with_slate.add(shown > 0)
    facts.long_slates.add(shown[shown > 0] > LONGEST_LIKELY_SLATE)
    facts.without_query.add(block.texts == "")
    facts.without_score.add(np.isnan(block.slots["score"]))


class _Texts:
    def __init__(self, settings: Settings, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._extractor = Extractor(recipe_of(settings.features))
        self._learned = empty_learned()

    def count(self, facts: Facts, block: Impressions) -> None:
        texts, _ = look_up(self._catalogue, block, np.flatnonzero(block.slots["shown"]))
        facts.without_text.add([not (text.title or text.description or text.bid_phrase) for text in texts])
        asked = np.flatnonzero(block.texts != "")
        if len(asked):
            tokens = self._extractor.tokenizer.tokenize(block.texts[asked].tolist())
            given = [details(extras).categories for extras in block.extras[asked]]
            facts.classified.add(self._extractor.classifier.classify_queries(tokens, given, self._learned)["count"])
