"""Calls in other processes, with their results in order."""

import gc
import mmap
import multiprocessing
import os
import pickle
import signal
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from itertools import cycle
from threading import Thread
from typing import Any, Generic, TypeVar

from stream import cores
from stream.errors import SwingError

_CALLS_EACH = 3
_TRAY_BYTES = 8 << 20
_Result = TypeVar("_Result")
_Ticket = bytes | int


class _Trays:
    """Memory that forks share with their parent, a tray for each call. A pipe would cost as much as the parsing."""

    def __init__(self, count: int) -> None:
        self._memory = [mmap.mmap(-1, _TRAY_BYTES) for _ in range(count)]

    def put(self, tray: int, value: object) -> _Ticket:
        data = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        if not self._memory or len(data) > _TRAY_BYTES:
            return data
        self._memory[tray][: len(data)] = data
        return len(data)

    def take(self, tray: int, ticket: _Ticket) -> Any:
        """Only what `put` wrote, in this process or in its own workers, is ever unpickled."""
        return pickle.loads(ticket if isinstance(ticket, bytes) else memoryview(self._memory[tray])[:ticket])


_trays = _Trays(0)
"""A worker's."""


class Processes(Generic[_Result]):
    def __init__(self, count: int, warm_up: Callable[[], object]) -> None:
        self._most = _CALLS_EACH * count
        self._trays, self._turns = _Trays(self._most * cores.may_fork()), cycle(range(self._most))
        self._pending: deque[tuple[int, Future[_Ticket]]] = deque()
        if cores.may_fork():
            forking = multiprocessing.get_context("fork")
            self._pool: Executor = ProcessPoolExecutor(count, forking, _follow_parent, (self._trays,))
        else:
            import loky  # unlike multiprocessing, it neither forks the caller's threads nor runs its script again

            self._pool = loky.ProcessPoolExecutor(count, initializer=_follow_parent, initargs=(self._trays,))
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # forks beside the progress thread
            self.ready = self._pool.submit(warm_up)

    def call(self, work: Callable[[], _Result]) -> Iterator[_Result]:
        """Hand `work` over, and give the results that are due."""
        tray = next(self._turns)
        with _explained():
            self._pending.append((tray, self._pool.submit(_work, tray, self._trays.put(tray, work))))
        yield from self.results(leave=self._most - 1)

    def results(self, leave: int = 0) -> Iterator[_Result]:
        while len(self._pending) > leave:
            tray, future = self._pending.popleft()
            with _explained():
                ticket = future.result()
            yield self._trays.take(tray, ticket)

    def close(self) -> None:
        self._pool.shutdown()


def _work(tray: int, ticket: _Ticket) -> _Ticket:
    return _trays.put(tray, _trays.take(tray, ticket)())


def _follow_parent(trays: _Trays) -> None:
    """Ctrl-C reaches the whole process group, and the parent ends the workers. If it is killed, they end themselves."""
    global _trays
    _trays = trays
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    gc.freeze()  # or looking for cycles would copy every page of a fork
    Thread(target=_exit_without, args=[os.getppid()], daemon=True).start()


def _exit_without(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except BrokenExecutor as error:
        raise SwingError("a parsing process died, perhaps for lack of memory: try --set input.workers=1") from error
