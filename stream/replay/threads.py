"""The threads that a backtest has beside its own."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import NamedTuple

from stream import cores
from stream.settings.inputs import InputSettings

WORTH_THREADS_REQUESTS = 20_000


class Threads(NamedTuple):
    learning: Executor | None
    """It does its tasks in order."""
    scoring: Executor | None
    """It takes parts of a block's features."""


NO_THREADS = Threads(None, None)


def import_models() -> None:
    """river and pandas take half a second."""
    import_module("stream.learning.models")


@contextmanager
def threads_for(requests: int, settings: InputSettings) -> Iterator[Threads]:
    """With two cores, the learner's thread helps to score when it has nothing to learn."""
    count = cores.usable(settings) if requests >= WORTH_THREADS_REQUESTS else 1
    if count == 1:
        yield NO_THREADS
        return
    import_models()  # two threads that import scipy at once can each find a half-made module
    with ExitStack() as stack:
        learning = stack.enter_context(ThreadPoolExecutor(1, "learner"))
        scoring = stack.enter_context(ThreadPoolExecutor(count - 2, "scorer")) if count > 2 else learning
        yield Threads(learning, scoring)
