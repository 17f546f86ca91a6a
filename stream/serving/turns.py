"""Scores the requests that arrive in one turn of the event loop together, which costs far less for each."""

import asyncio
from typing import Any

from stream.serving.answers import Answer
from stream.serving.gate import Gate


class Turns:
    """No request waits for another to arrive: a lone one is answered at the next turn."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._waiting: list[tuple[Any, asyncio.Future[Answer]]] = []

    def decide(self, impression: Any) -> asyncio.Future[Answer]:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._answer)
        future = loop.create_future()
        self._waiting.append((impression, future))
        return future

    def _answer(self) -> None:
        waiting, self._waiting = self._waiting, []
        try:
            answers = self._gate.decide_many([impression for impression, _ in waiting])
            for (_, future), answer in zip(waiting, answers, strict=True):
                if not future.cancelled():
                    future.set_result(answer)
        finally:
            for _, future in waiting:
                future.cancel()  # whatever has happened, no caller is left waiting
