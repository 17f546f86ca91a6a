"""The loop that the pipeline peers share: parse, join, predict, and learn once the window has closed."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from math import log
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from river.stats import RollingQuantile

from benchmarks.peers.corpus import Ad, Corpus, Query

START_LOG_ODDS = -3.0
"""Models start at a click rate of about 5%."""
_CLOCK_SKEW_S = 60


class Pipeline(Protocol):
    corpus: Corpus

    def score(self, request: dict, query: Query, ads: list[Ad]) -> tuple[Any, float]:
        """The request's features, in the form that `learn` takes, and its click probability."""

    def learn(self, features: Any, clicked: bool) -> None: ...


@dataclass
class Result:
    requests: int = 0
    clicks: int = 0
    revenue: Decimal = Decimal(0)
    rejected: int = 0
    """Records that could not be read."""
    labelled: int = 0
    """Requests with an ad shown."""
    loss: float = 0
    covered: int = 0
    covered_clicks: int = 0

    @property
    def log_loss(self) -> float:
        return self.loss / self.labelled

    @property
    def coverage(self) -> float:
        return self.covered / self.labelled

    @property
    def clicks_kept(self) -> float:
        return self.covered_clicks / self.clicks


class _Open(NamedTuple):
    """A scored request that waits for its clicks."""

    at_s: float
    key: tuple[str, str | None]
    query: Query
    shown: dict[str, Ad]
    features: Any
    p_click: float
    swing: bool


def shown_ids(request: dict) -> list[str]:
    return request["shown"] if "shown" in request else [ad["id"] for ad in request["ads"]]


class Backtest:
    """Replays a log that is in time order to within `grace_s`, with ISO times and string ids."""

    def __init__(self, pipeline: Pipeline, window_s: float = 600, grace_s: float = 60, coverage: float = 0.6) -> None:
        self._pipeline, self._corpus = pipeline, pipeline.corpus
        self._window_s, self._wait_s = window_s, window_s + grace_s
        self._cutoff = RollingQuantile(1 - coverage, 2000)
        self._open: deque[_Open] = deque()
        self._open_keys: set[tuple[str, str | None]] = set()
        self._clicks: dict[str, list[tuple[float, str, float]]] = {}
        self._result = Result()

    def run(self, path: Path, loads: Callable[[bytes], dict]) -> Result:
        handlers = {"impression": self._impression, "click": self._click, "ad": self._corpus.add_to_catalogue}
        with Path(path).open("rb") as file:
            for line in file:
                try:
                    event = loads(line)
                    if event["type"] != "outcome":
                        handlers[event["type"]](event)
                except (ValueError, KeyError, TypeError):
                    self._result.rejected += 1
        while self._open:
            self._close(self._open.popleft())
        return self._result

    def _click(self, click: dict) -> None:
        if click.get("billable", True):
            entry = (datetime.fromisoformat(click["ts"]).timestamp(), click["ad_id"], click.get("price", 0))
            self._clicks.setdefault(click["request_id"], []).append(entry)

    def _impression(self, request: dict) -> None:
        at_s, key = datetime.fromisoformat(request["ts"]).timestamp(), (request["request_id"], request.get("placement"))
        if key in self._open_keys:
            return
        while self._open and self._open[0].at_s + self._wait_s < at_s:
            self._close(self._open.popleft())
        query, ads = self._corpus.read(request)
        features, p_click = self._pipeline.score(request, query, ads)
        self._cutoff.update(p_click)
        slate = shown_ids(request)
        shown = {each["id"]: ad for each, ad in zip(request["ads"], ads, strict=True) if each["id"] in slate}
        self._open.append(_Open(at_s, key, query, shown, features, p_click, p_click >= self._cutoff.get()))
        self._open_keys.add(key)

    def _close(self, request: _Open) -> None:
        self._open_keys.remove(request.key)
        prices: dict[str, float] = {}
        for at_s, ad_id, price in sorted(self._clicks.pop(request.key[0], ())):
            if ad_id in request.shown and -_CLOCK_SKEW_S <= at_s - request.at_s <= self._window_s:
                prices.setdefault(ad_id, price)
        self._corpus.observe(request.query, [request.shown[ad_id] for ad_id in prices])
        result = self._result
        result.requests += 1
        if request.shown:
            self._pipeline.learn(request.features, bool(prices))
            result.labelled += 1
            result.clicks += len(prices)
            result.revenue += sum(Decimal(repr(price)) for price in prices.values())
            result.loss -= log(max(1e-6, request.p_click if prices else 1 - request.p_click))
            result.covered += request.swing
            result.covered_clicks += request.swing * len(prices)
