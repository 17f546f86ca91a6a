"""Valid requests and one version in; answers out."""

import threading
from collections.abc import Sequence
from itertools import compress
from math import inf
from typing import Any, cast

from stream import logs
from stream.events.blocks import Impressions
from stream.events.catalogue import Catalogue
from stream.events.pack import pack_impressions
from stream.pipeline.scorer import Scored, Scorer
from stream.policy.arms import bypass_draws, in_holdout
from stream.policy.decider import GATE
from stream.serving.answers import Answer, Reason, State, whole_slate
from stream.serving.asking import Question, question
from stream.serving.sources import Served
from stream.settings.serving import ServeSettings
from stream.version import Terms

_KEPT = 1 << GATE
_WARM_UP = {"request_id": "warm-up", "query": "ski", "ads": [{"id": "warm-up", "title": "Ski"}]}
_throttle = logs.Throttle()


class Judge:
    """Once it is made, its kernels are compiled. With the same recipe as `before`, it shares that one's caches."""

    def __init__(self, served: Served, catalogue: Catalogue, serve: ServeSettings, before: "Judge | None") -> None:
        self.served, model = served, served.version.model
        self._name, self._deciding, self._terms = model.name, model.deciding, model.terms
        self._p_bypass = bypass_chance(model.terms)
        self._limit_s = serve.stale_after if served.written_s is None else serve.file_stale_after
        self._limit_s = inf if served.pinned else self._limit_s
        self._needs_text = serve.require_text and bool(served.version.statistics.corpus.totals["ads"][0])
        heir = before if before and before.served.version.model.recipe == model.recipe else None
        self._scorer: Scorer = heir._scorer if heir else Scorer(catalogue)
        self._lock: threading.Lock = heir._lock if heir else threading.Lock()
        self.answer([cast(Question, question(_WARM_UP, 0))], 0)

    def state(self, now_s: float, ts_us: float) -> State:
        if not self._deciding:
            return "warming_up"
        return "stale" if self.served.age_s(now_s, ts_us) > self._limit_s else "deciding"

    def answer(self, questions: Sequence[Question], now_s: float) -> list[Answer]:
        block = pack_impressions([asked.event for asked in questions])
        with self._lock:
            scored = self._scorer.score(block, self.served.version)
            kept = [bool(bits & _KEPT) for bits in scored.verdicts["kept"].tolist()]
            blind = self._blind(block, scored) if not all(kept) else None
        held_out = in_holdout(block.requests["user"], self._terms.holdout).tolist()
        draws = bypass_draws(block.requests["request"]).tolist() if blind else []
        p_clicks, lengths = scored.scores["p_click"].tolist(), block.requests["planned"].tolist()

        answers, end = [], 0
        for at, asked in enumerate(questions):
            own, end = kept[end : end + lengths[at]], end + lengths[at]
            answer = whole_slate(asked.planned, "holdout" if held_out[at] else "treatment", "empty", self._name)
            answers.append(answer)
            if not own:
                continue
            decision = answer["decision"]
            decision["p_click"] = p_clicks[at]
            if (state := self.state(now_s, asked.event.ts)) != "deciding":
                decision["reason"] = state
            elif all(own):
                decision["reason"] = "holdout" if held_out[at] else "relevant"
            elif blind and blind[at]:
                decision["reason"] = "unknown_ad"
                if _throttle.allows("text"):
                    logs.warning(
                        "unknown_ad", "Slates are shown whole, as their ads have no text. Is the catalogue in?"
                    )
            elif bypass := _bypass(self._terms, held_out[at], draws[at]):
                decision["reason"], decision["p_show"] = bypass, self._p_bypass
            else:
                answer["shown"], decision["swing"] = _only(asked, own), any(own)
                decision["reason"], decision["p_show"] = "filtered" if any(own) else "withheld", self._p_bypass
        return answers

    def _blind(self, block: Impressions, scored: Scored) -> list[bool]:
        """Which requests lack the text that the model is used to: for an ad of the slate, or for most candidates."""
        blind = [False] * len(block)
        if not self._needs_text:
            return blind
        ads, rows = self._scorer.featurizer(self.served.version.model.recipe).extractor.ads, scored.requests.ad_rows
        if not all(known := (ads.ads["terms"][rows] | ads.topics["count"][rows]).tolist()):
            planned, end = block.slots["planned"].tolist(), 0
            for at, count in enumerate(block.requests["ads"].tolist()):
                missing = [slot for slot in range(end, end + count) if not known[slot]]
                blind[at], end = 2 * len(missing) > count or any(planned[slot] for slot in missing), end + count
        return blind


def bypass_chance(terms: Terms) -> float:
    """The chance that a slate which the gate would alter is shown whole all the same."""
    return round(1 - (1 - terms.holdout) * (1 - terms.explore) * terms.rollout, 12)


def _bypass(terms: Terms, held_out: bool, draw: float) -> Reason | None:
    """A larger rollout acts on every request that a smaller one did."""
    if held_out:
        return "holdout"
    if draw < terms.explore:
        return "explore"
    return "rollout" if draw - terms.explore >= (1 - terms.explore) * terms.rollout else None


def _only(asked: Question, kept: list[bool]) -> list[Any]:
    if len(kept) == len(asked.planned):
        return list(compress(asked.planned, kept))
    ids = [str(ad_id) for ad_id in asked.event.shown or [ad.id for ad in asked.event.ads]]
    keeps = dict(zip(dict.fromkeys(ids), kept, strict=True))  # an id that stands twice has one verdict
    return list(compress(asked.planned, map(keeps.get, ids)))
