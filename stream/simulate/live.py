"""A simulator against running services: paced by the wall clock, and gated over HTTP."""

import time
from collections.abc import Callable, Iterator
from http.client import HTTPException
from threading import Event
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import msgspec

from stream.errors import SwingError
from stream.simulate.records import Record, encode
from stream.simulate.simulator import Simulator

_TICK_S = 0.25
_REQUESTS_PER_CALL = 256
_TIMEOUT_S = 30


def paced(simulator: Simulator, stop: Event, now_s: Callable[[], float] = time.time) -> Iterator[list[Record]]:
    """The simulator's blocks, each when it is due, until `stop` is set. Traffic from the past comes at full speed.

    At the end, the records that are still on their way come at once, so that the log has all that the truth counts.
    """

    def behind_s() -> float:
        return now_s() - simulator.start_ms / 1000 - simulator.elapsed_s

    def size() -> int:
        due = int(simulator.traffic.rate * max(_TICK_S, behind_s()))
        return 0 if stop.is_set() else max(1, min(simulator.traffic.block, due))

    for block in simulator.blocks(size):
        stop.wait(max(0, -behind_s()))
        yield block


class _Answer(msgspec.Struct):
    shown: list[str]
    decision: dict[str, Any] | None = None


class _Answers(msgspec.Struct):
    answers: list[_Answer]


class HttpGate:
    """A `Decide` that asks `swing serve`.

    Like an ad server, it shows its slate and logs no decision while the gate cannot be reached, and calls `warn`
    when that begins. An answer that means a mistake in the set-up, such as 401 or 404, stops the run.
    """

    def __init__(self, url: str, token: str | None, warn: Callable[[str], object]) -> None:
        if urlsplit(url).scheme not in ("http", "https"):
            raise SwingError(f"the gate's address should look like http://localhost:8080, not {url!r}")
        self._url, self._warn = f"{url.rstrip('/')}/v1/decide/batch", warn
        self._headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        self._reachable = True

    def __call__(self, impressions: list[dict[str, Any]]) -> list[dict[str, Any] | None]:
        answers: list[dict[str, Any] | None] = []
        try:
            for first in range(0, len(impressions), _REQUESTS_PER_CALL):
                answers += self._post(impressions[first : first + _REQUESTS_PER_CALL])
            self._reachable = True
        except (OSError, HTTPException) as error:
            if isinstance(error, HTTPError) and error.code < 500:
                raise SwingError(f"{self._url}: {error}") from error
            if self._reachable:
                self._warn(f"{self._url}: {error}. Showing every slate until it answers.")
            self._reachable = False
            answers += [None] * (len(impressions) - len(answers))
        return answers

    def _post(self, impressions: list[dict[str, Any]]) -> list[dict[str, Any]]:
        request = Request(self._url, encode({"requests": impressions}), self._headers)
        with urlopen(request, timeout=_TIMEOUT_S) as response:
            body = response.read()
        try:
            return msgspec.to_builtins(msgspec.json.decode(body, type=_Answers).answers)
        except msgspec.DecodeError as error:
            raise SwingError(f"{self._url}: not the answer of `swing serve`: {error}") from error
