"""Valid requests and one version in; answers out."""

import threading
from collections.abc import Sequence
from itertools import compress
from math import inf
from typing import Any, cast

import numpy as np

from stream import logs
from stream.events.catalogue import Catalogue
from stream.events.pack import pack_impressions
from stream.pipeline.scorer import Scorer
from stream.serving.answers import REASONS, Answer, LiveDecision, State
from stream.serving.asking import Question, question
from stream.serving.ruling import COLUMNS, KEPT, rule
from stream.serving.sources import Served
from stream.settings.serving import ServeSettings

_WARM_UP = {"request_id": "warm-up", "query": "ski", "ads": [{"id": "warm-up", "title": "Ski"}]}
_STALE = "Slates are shown whole because the model is past serve.stale_after or serve.file_stale_after."
_throttle = logs.Throttle()


class Judge:
    """Once it is made, its kernels are compiled. With the same recipe as `before`, it shares that one's caches."""

    def __init__(self, served: Served, catalogue: Catalogue, serve: ServeSettings, before: "Judge | None") -> None:
        self.served, model = served, served.version.model
        self._name, self._deciding, terms = model.name, model.deciding, model.terms
        self._shares = float(terms.holdout), float(terms.explore), float(terms.rollout)
        self._p_bypass = round(1 - (1 - terms.holdout) * (1 - terms.explore) * terms.rollout, 12)
        self._limit_s = serve.stale_after if served.written_s is None else serve.file_stale_after
        self._limit_s = inf if served.pinned else self._limit_s
        self._needs_text = serve.require_text and bool(served.version.statistics.corpus.totals["ads"][0])
        heir = before if before and before.served.version.model.recipe == model.recipe else None
        self._scorer: Scorer = heir._scorer if heir else Scorer(catalogue)
        self._lock: threading.Lock = heir._lock if heir else threading.Lock()
        self._ads = self._scorer.featurizer(model.recipe).extractor.ads
        self.answer([cast(Question, question(_WARM_UP, 0))], 0)

    def state(self, now_s: float, ts_us: float) -> State:
        if not self._deciding:
            return "warming_up"
        return "stale" if self.served.age_s(now_s, ts_us) > self._limit_s else "deciding"

    def answer(self, questions: Sequence[Question], now_s: float) -> list[Answer]:
        block, rulings = pack_impressions([asked.event for asked in questions]), np.empty((len(questions), COLUMNS))
        with self._lock:
            requests, _, scores, verdicts = self._scorer.score(block, self.served.version)
            rule(
                block.requests,
                block.slots,
                scores,
                verdicts,
                requests.ad_rows,
                self._ads.ads,
                self._ads.topics,
                self._shares,
                self._needs_text,
                rulings,
            )
        answers: list[Answer] = []
        start = 0.0
        for asked, (held_out, code, p_click, alters, end) in zip(questions, rulings.tolist(), strict=True):
            reason, state, shown = REASONS[int(code)], self.state(now_s, asked.event.ts), asked.planned.copy()
            if state != "deciding" and shown:
                reason, alters = state, False
                if state == "stale" and _throttle.allows(state):
                    logs.warning(state, _STALE)
            elif reason == "withheld":
                shown = []
            elif reason == "filtered":
                shown = _only(asked, [bits & KEPT for bits in verdicts["kept"][int(start) : int(end)].tolist()])
            elif reason == "unknown_ad" and _throttle.allows(reason):
                logs.warning(reason, "Slates are shown whole because their ads have no text. Is the catalogue loaded?")
            decision: LiveDecision = {
                "arm": "holdout" if held_out else "treatment",
                "swing": bool(shown),
                "reason": reason,
                "p_click": p_click if asked.planned else None,
                "p_show": self._p_bypass if alters else 1.0,
                "model_version": self._name,
                "planned": asked.planned,
            }
            answers.append({"shown": shown, "decision": decision})
            start = end
        return answers


def _only(asked: Question, kept: list[int]) -> list[Any]:
    if len(kept) == len(asked.planned):
        return list(compress(asked.planned, kept))
    ids = [str(ad_id) for ad_id in asked.event.shown or [ad.id for ad in asked.event.ads]]
    keeps = dict(zip(dict.fromkeys(ids), kept, strict=True))  # an id that stands twice has one verdict
    return list(compress(asked.planned, map(keeps.get, ids)))
