"""What the page shows beyond the ledger. It is gathered only when it is asked for, in bounded memory."""

from dataclasses import dataclass, field

import numpy as np

from features.jit import Array
from features.ragged import bounds_of
from stream.events.blocks import Impressions, InlineAd
from stream.events.catalogue import Catalogue, ListedAd
from stream.examples import Examples
from stream.join import Joined
from stream.pipeline.learner import Learner
from stream.policy.decider import DECIDING, GATE
from stream.report.cms import CmsAnalysis, CmsSums
from stream.report.history import History, Stretch
from stream.report.losses import Loss, Losses, Payer, WithheldQuery
from stream.report.strengths import Strength, strongest
from stream.version import Model

RECENT_ROWS = 2048
CACHED_ADS = 1 << 18


@dataclass(slots=True, eq=False)
class Details:
    history: History = field(default_factory=History)
    cms: CmsSums = field(default_factory=CmsSums)
    losses: Losses = field(default_factory=Losses)
    recent_rows: list[Array] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class DetailFigures:
    learning_curve: list[Stretch]
    cms: CmsAnalysis
    largest_losses: list[Loss]
    """After warm-up, as are the queries."""
    most_withheld: list[WithheldQuery]
    strongest_features: list[Strength]


class Detailer:
    """The observer that fills `details`."""

    def __init__(self, details: Details, learner: Learner, catalogue: Catalogue) -> None:
        self._details, self._learner, self._catalogue = details, learner, catalogue
        self._cached_texts, self._cached_rows = np.zeros(CACHED_ADS, np.uint64), np.zeros(CACHED_ADS, np.int64)

    def __call__(self, joined: Joined, examples: Examples) -> None:
        details, block = self._details, joined.impressions
        slots = _slate_slots(block)
        details.history.add(len(examples), self._learner.ledger.tally)
        details.cms.add(examples, self._source_rows(block, slots))
        if examples.phase == DECIDING:
            self._add_losses(block, examples, slots)
        if len(examples.rows):
            details.recent_rows.append(examples.rows)
        while sum(map(len, details.recent_rows[1:])) >= RECENT_ROWS:
            del details.recent_rows[0]

    def _source_rows(self, block: Impressions, slots: Array) -> Array:
        """Only the ads that are not in the cache are decoded."""
        texts = block.inline_keys(slots)
        cells = texts % CACHED_ADS
        rows, missed = self._cached_rows[cells], np.flatnonzero(self._cached_texts[cells] != texts)
        rows[missed] = self._details.cms.sources.rows([ad.source or "" for ad in block.candidates(slots[missed])])
        self._cached_texts[cells[missed]], self._cached_rows[cells[missed]] = texts[missed], rows[missed]
        return rows

    def _add_losses(self, block: Impressions, examples: Examples, slots: Array) -> None:
        requests, losses = examples.requests, self._details.losses
        losses.add_withheld(block.texts[(requests["planned"] > 0) & (examples.ads_kept(GATE) == 0)].tolist())
        clicked = np.flatnonzero(examples.ads["clicked"])
        owners = examples.owners()[clicked]
        for ad, listing, weight, price, kept in zip(
            block.candidates(slots[clicked]),
            map(self._catalogue.at, examples.ads["ad"][clicked].tolist(), requests["ts_us"][owners].tolist()),
            requests["weight"][owners].tolist(),
            np.nan_to_num(examples.ads["price"][clicked]).tolist(),
            (examples.verdicts["kept"][clicked] >> GATE & 1).tolist(),
            strict=True,
        ):
            losses.add_click(_payer(ad, listing.fields), weight, price, lost=not kept)

    def figures(self, model: Model) -> DetailFigures:
        details = self._details
        return DetailFigures(
            learning_curve=details.history.stretches(self._learner.ledger.tally),
            cms=details.cms.analysis(),
            largest_losses=details.losses.largest(),
            most_withheld=details.losses.most_withheld(),
            strongest_features=strongest(model, np.concatenate(details.recent_rows)) if details.recent_rows else [],
        )


def _payer(ad: InlineAd, listed: ListedAd) -> Payer:
    if advertiser := ad.advertiser_id or listed.advertiser_id:
        return Payer("advertiser", str(advertiser), "")
    return Payer("ad", str(ad.id), ad.title or listed.title or "")


def _slate_slots(block: Impressions) -> Array:
    """The slot of each of `Examples.ads`."""
    planned = np.flatnonzero(block.slots["planned"])
    starts = np.repeat(bounds_of(block.requests["planned"])[:-1], block.requests["planned"])
    slots = np.empty_like(planned)
    slots[starts + block.slots["planned"][planned] - 1] = planned
    return slots
