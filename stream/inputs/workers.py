"""Parsing chunks, here or in worker processes, with the same result in the same order."""

import gc
import multiprocessing
import os
import signal
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from threading import Thread
from typing import Generic, Protocol, Self, TypeVar, cast

from stream import cores
from stream.errors import SwingError
from stream.events.blocks import Batch
from stream.inputs.mapped import Item
from stream.inputs.records import RecordReader
from stream.inputs.rejects import Reject
from stream.inputs.shared_ads import SharedAds
from stream.inputs.slates import Part, Parts
from stream.inputs.valid import Valid
from stream.settings import Settings

Packed = TypeVar("Packed")


class Chunk(Protocol):
    def parse(self, reader: RecordReader) -> tuple[list[Item], list[Reject]]: ...


@dataclass(frozen=True, slots=True)
class Parsed(Generic[Packed]):
    events: Packed
    parts: Parts
    rejects: list[Reject]


class Workers(Generic[Packed]):
    """Parses in this process until `start` is called and a worker is ready. `pack` is a module's function.

    `meanwhile` is work for a thread of this process once there are workers, as it then has time to spare.
    """

    def __init__(
        self, reader: RecordReader, pack: Callable[[list[Valid]], Packed], meanwhile: Callable[[], object] | None
    ) -> None:
        self._reader = reader
        self._pack = pack
        self._meanwhile = Thread(target=meanwhile, daemon=True)
        self._count = 0
        self._pool: Executor | None = None
        self._ready: Future[Packed] = Future()
        self._pending: deque[Future[Parsed[Packed]]] = deque()

    def start(self) -> None:
        if self._count:
            return
        self._count = cores.usable(self._reader.settings.input)
        if self._count > 1:
            self._pool = _new_pool(self._count)
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of the progress thread
                self._ready = self._pool.submit(self._pack, [])
            self._meanwhile.start()

    def parse(self, chunk: Chunk) -> Iterator[Parsed[Packed]]:
        """Take one chunk, and give the results that are due."""
        gc.collect(0)
        if not (self._pool and self._ready.done()):
            yield _parse(chunk, self._reader, self._pack)
            return
        with _explained():
            self._pending.append(
                self._pool.submit(_parse_in_worker, chunk, self._reader.settings, self._reader.in_blocks, self._pack)
            )
        yield from self.results(leave=3 * self._count)

    def results(self, leave: int = 0) -> Iterator[Parsed[Packed]]:
        while len(self._pending) > leave:
            with _explained():
                parsed = self._pending.popleft().result()
            yield parsed

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown()
        if self._meanwhile.is_alive():
            self._meanwhile.join()


def _new_pool(count: int) -> Executor:
    if cores.may_fork():
        return ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _follow_parent)
    import loky  # unlike multiprocessing, it neither forks the caller's threads nor runs its script again

    return loky.ProcessPoolExecutor(count, initializer=_follow_parent)


@contextmanager
def collector_paused() -> Iterator[None]:
    """A chunk's many small objects all die with it. Looking for cycles once after each chunk is enough."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


def _parse(chunk: Chunk, reader: RecordReader, pack: Callable[[list[Valid]], Packed]) -> Parsed[Packed]:
    items, rejects = chunk.parse(reader)
    parts = [item for item in items if isinstance(item, Part)]
    return Parsed(pack([item for item in items if not isinstance(item, Part)]), Parts.of(parts), rejects)


_reader_for, _sharing = lru_cache(1)(RecordReader), cache(SharedAds)


def _parse_in_worker(
    chunk: Chunk, settings: Settings, in_blocks: bool, pack: Callable[[list[Valid]], Packed]
) -> Parsed[Packed]:
    with collector_paused():
        parsed = _parse(chunk, _reader_for(settings, in_blocks=in_blocks), pack)
    if isinstance(batch := parsed.events, Batch):  # so that each ad goes through the pipe once
        return replace(
            parsed, events=cast(Packed, replace(batch, impressions=_sharing().taken_from(batch.impressions)))
        )
    return parsed


def _follow_parent() -> None:
    """Ctrl-C reaches the whole process group, and the parent ends the workers. If it is killed, they end themselves."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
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
