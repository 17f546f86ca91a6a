"""What the page shows beyond the ledger. It is gathered only when it is asked for, in bounded memory."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np

from features.jit import Array
from features.ragged import bounds_of
from stream.events.blocks import Impressions
from stream.events.catalogue import Catalogue
from stream.events.quick import Candidate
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
MAX_KNOWN_SOURCES = 200_000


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
        self._sources: dict[int, str] = {}
        """By the hash of a candidate's inline fields."""

    def __call__(self, joined: Joined, examples: Examples) -> None:
        details, block = self._details, joined.impressions
        slots = _slate_slots(block)
        details.history.add(len(examples), self._learner.ledger.tally)
        details.cms.add(examples, self._sources_of(block, slots))
        if examples.phase == DECIDING:
            self._add_losses(block, examples, slots)
        rows = deque([*details.recent_rows, examples.rows] if len(examples.rows) else details.recent_rows)
        while len(rows) > 1 and sum(map(len, rows)) - len(rows[0]) >= RECENT_ROWS:
            rows.popleft()
        details.recent_rows = list(rows)

    def _sources_of(self, block: Impressions, slots: Array) -> list[str]:
        if len(self._sources) > MAX_KNOWN_SOURCES:
            self._sources.clear()
        texts = block.slots["text"][slots].tolist()
        new = {text: at for at, text in enumerate(texts) if text not in self._sources}
        found = block.candidates(slots[list(new.values())])
        self._sources.update(zip(new, [ad.source or "" for ad in found], strict=True))
        return list(map(self._sources.__getitem__, texts))

    def _add_losses(self, block: Impressions, examples: Examples, slots: Array) -> None:
        requests, losses = examples.requests, self._details.losses
        losses.add_withheld(block.texts[(requests["planned"] > 0) & (examples.ads_kept(GATE) == 0)].tolist())
        clicked = np.flatnonzero(examples.ads["clicked"])
        owners = examples.owners()[clicked]
        for ad, ts_us, weight, price, kept in zip(
            block.candidates(slots[clicked]),
            requests["ts_us"][owners].tolist(),
            requests["weight"][owners].tolist(),
            np.nan_to_num(examples.ads["price"][clicked]).tolist(),
            (examples.verdicts["kept"][clicked] >> GATE & 1).tolist(),
            strict=True,
        ):
            losses.add_click(self._payer(ad, ts_us), weight, price, lost=not kept)

    def _payer(self, ad: Candidate, ts_us: int) -> Payer:
        listed = self._catalogue.at(ad.id, ts_us).fields
        if advertiser := ad.advertiser_id or listed.get("advertiser_id"):
            return Payer("advertiser", advertiser, "")
        return Payer("ad", ad.id, ad.title or listed.get("title") or "")

    def figures(self, model: Model) -> DetailFigures:
        details = self._details
        return DetailFigures(
            learning_curve=details.history.stretches(self._learner.ledger.tally),
            cms=details.cms.analysis(),
            largest_losses=details.losses.largest(),
            most_withheld=details.losses.most_withheld(),
            strongest_features=strongest(model, np.concatenate(details.recent_rows)) if details.recent_rows else [],
        )


def _slate_slots(block: Impressions) -> Array:
    """The slot of each of `Examples.ads`."""
    planned = np.flatnonzero(block.slots["planned"])
    starts = np.repeat(bounds_of(block.requests["planned"])[:-1], block.requests["planned"])
    slots = np.empty_like(planned)
    slots[starts + block.slots["planned"][planned] - 1] = planned
    return slots
