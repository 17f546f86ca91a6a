"""Keeps looking at one source, on a thread of its own."""

import os
import threading
from collections.abc import Callable
from weakref import WeakMethod, WeakSet

from features.errors import FeatureError
from stream import logs
from stream.errors import SwingError
from stream.serving.sources import News, Source

_STOP_TIMEOUT_S = 2
_MAX_RETRY_S = 5


class Follower:
    """Hands a source's news to the method `take`, until it is stopped or that method's object is gone."""

    def __init__(self, source: Source, take: Callable[[News], None], interval_s: float) -> None:
        self._source, self._take, self._interval_s = source, WeakMethod(take), interval_s
        self._throttle = logs.Throttle()
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None
        self.has_looked = False
        self.problem = ""

    def look(self, strict: bool = False) -> None:
        """Raises only if `strict`. Otherwise what was taken before stays in use."""
        try:
            for news in self._source.news():
                if take := self._take():
                    take(news)
            self.problem = ""
        except Exception as error:
            if strict:
                raise
            expected = isinstance(error, SwingError | FeatureError | OSError)
            self.problem = str(error) if expected else repr(error)
            if self._throttle.allows("problem"):
                logs.error("source_failed", f"{self.problem}. Trying again.", None if expected else error)
        self.has_looked = True

    def start(self) -> None:
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="swing-follower", daemon=True)
        self._thread.start()
        _running.add(self)

    def stop(self) -> None:
        _running.discard(self)
        self._stopping.set()
        if self._thread:
            self._thread.join(_STOP_TIMEOUT_S)

    def _run(self) -> None:
        while self._take() and not self._stopping.wait(self._pause_s()):
            self.look()
        self._source.close()

    def _pause_s(self) -> float:
        return min(5 * self._interval_s, _MAX_RETRY_S) if self.problem else self._interval_s * self.has_looked


_running: WeakSet[Follower] = WeakSet()
swapping = threading.Lock()
"""Held while a gate takes news. A fork waits for it, or the child would inherit the compiler's lock, held."""


def _follow_in_child() -> None:
    """A server that forks its workers, as gunicorn does, copies the gate but not its threads."""
    swapping.release()
    for follower in list(_running):
        follower.start()


os.register_at_fork(before=swapping.acquire, after_in_parent=swapping.release, after_in_child=_follow_in_child)
