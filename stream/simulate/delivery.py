"""From the ad server to the log: records in the order of their arrival, with the faults that were asked for."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec import Raw
from msgspec.structs import replace

from features.jit import Array
from stream.simulate.records import Click, Impression, Record, Timed, encode, stamps
from stream.simulate.settings import Faults, Traffic

_YEAR_MS = 365 * 86_400_000
_DAMAGE: tuple[Callable[[bytes], bytes], ...] = (
    lambda line: line[: len(line) // 2],
    lambda line: line.replace(b'"request_id"', b'"request"', 1),
    lambda line: line.replace(b'"ts":"', b'"ts":"around ', 1),
    lambda line: line.replace(b'"impression"', b'"heartbeat"', 1),
    lambda line: b"\xff\xfe" + line[:40],
    lambda line: b"[1,2,3]",
)


class Delivery:
    def __init__(self, traffic: Traffic, faults: Faults, start_ms: int, counts: Counter[str]) -> None:
        self._faults, self._start_ms, self._counts = faults, start_ms, counts
        self._window_ms = round(traffic.window * 1000)
        self._random = np.random.default_rng([traffic.seed, 2])
        self._waiting = Timed.of(np.zeros(0, np.int64), [])
        self._future_ms = np.inf if faults.future_at is None else start_ms + faults.future_at * 1000

    def logged(self, clicks: Timed) -> Timed:
        """The clicks that no outage loses."""
        if self._faults.outage_at is None:
            return clicks
        into_outage_s = (clicks.at_ms - self._start_ms) / 1000 - self._faults.outage_at
        lost = (into_outage_s >= 0) & (into_outage_s < self._faults.outage)
        self._counts["outage"] += int(lost.sum())
        return clicks.take(~lost)

    def post(self, impressions: Timed, clicks: Timed, outcomes: Timed) -> None:
        extra = self._extra_records(impressions, clicks)
        delayed = self._pick("delayed", clicks)
        sent = Timed.together([impressions, Timed(clicks.at_ms + delayed * 2 * self._window_ms, clicks.records)])
        sent = Timed.together([sent, outcomes, *extra])
        sent.at_ms += self._random.integers(0, round(self._faults.disorder * 1000) + 1, len(sent.at_ms))
        self._waiting = Timed.together([self._waiting, sent])

    def arrived(self, until_ms: float) -> list[Record]:
        due = self._waiting.at_ms <= until_ms
        ready, self._waiting = self._waiting.take(due), self._waiting.take(~due)
        return ready.records[np.argsort(ready.at_ms, kind="stable")].tolist()

    def _extra_records(self, impressions: Timed, clicks: Timed) -> list[Timed]:
        both = Timed.together([impressions, clicks])
        shown = impressions.take(np.array([bool(each.shown) for each in impressions.records], bool))
        per_click = len(clicks.at_ms) / max(1, len(shown.at_ms))
        return [
            both.take(self._pick("duplicates", both)),
            self._derive("differing", both, 500, _resent),
            self._derive("late", shown, self._window_ms + 5000, _stray_click, per_click),
            self._derive("unbillable", shown, min(900, self._window_ms), _unbillable_click, per_click),
            self._derive("orphans", clicks, 0, lambda click, _: replace(click, request_id=f"lost-{click.request_id}")),
            self._derive("malformed", impressions, 0, self._damaged),
            self._from_the_future(impressions),
        ]

    def _pick(self, fault: str, among: Timed, scale: float = 1) -> Array:
        picked = self._random.random(len(among.at_ms)) < getattr(self._faults, fault) * scale
        if picked.any():
            self._counts[fault] += int(picked.sum())
        return picked

    def _derive(
        self, fault: str, among: Timed, after_ms: int, make: Callable[[Any, str], Record], scale: float = 1
    ) -> Timed:
        """New records, each made from one that `fault` picks and a later time."""
        picked = among.take(self._pick(fault, among, scale))
        at_ms = picked.at_ms + after_ms
        return Timed.of(at_ms, list(map(make, picked.records, stamps(at_ms))))

    def _damaged(self, impression: Impression, _: str) -> Raw:
        return Raw(_DAMAGE[self._random.integers(len(_DAMAGE))](encode(impression)))

    def _from_the_future(self, impressions: Timed) -> Timed:
        first = impressions.take(np.flatnonzero(impressions.at_ms >= self._future_ms)[:1])
        if len(first.at_ms):
            self._future_ms = np.inf
            self._counts["future"] += 1
            first.records[0] = replace(first.records[0], request_id="next-year", ts=stamps(first.at_ms + _YEAR_MS)[0])
        return first


def _resent(record: Impression | Click, ts: str) -> Record:
    if isinstance(record, Click):
        return replace(record, ts=ts, price=round(record.price + 0.01, 4))
    return replace(record, ts=ts, context={"retry": "1"})


def _stray_click(impression: Impression, ts: str) -> Click:
    return Click(impression.request_id, impression.shown[-1], ts, 0.25)


def _unbillable_click(impression: Impression, ts: str) -> Click:
    return replace(_stray_click(impression, ts), billable=False)
