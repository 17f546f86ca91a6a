"""Parsing chunks, here or in worker processes, with the same result in the same order."""

import gc
import signal
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Generic, Protocol, Self, TypeVar

from stream.errors import SwingError
from stream.inputs.mapped import Item
from stream.inputs.records import RecordReader
from stream.inputs.rejects import Reject
from stream.inputs.slates import Part, Parts
from stream.inputs.valid import Valid
from stream.settings import Settings

_MOST_WORKERS = 4
"""Beyond this the process that reads and sorts is the limit."""
Packed = TypeVar("Packed")


class Chunk(Protocol):
    def parse(self, reader: RecordReader) -> tuple[list[Item], list[Reject]]: ...


@dataclass(frozen=True, slots=True)
class Parsed(Generic[Packed]):
    events: Packed
    parts: Parts
    rejects: list[Reject]


class Workers(Generic[Packed]):
    """Parses in this process until `start` is called and a worker is ready. `pack` is a module's function."""

    def __init__(self, reader: RecordReader, pack: Callable[[list[Valid]], Packed]) -> None:
        self._reader = reader
        self._pack = pack
        self._count = 0
        self._pool: Any = None
        self._ready: Future[Packed] = Future()
        self._pending: deque[Future[Parsed[Packed]]] = deque()

    def start(self) -> None:
        if self._count:
            return
        import loky  # unlike multiprocessing, it neither forks our threads nor runs the caller's script again

        self._count = self._reader.settings.input.workers or min(loky.cpu_count(), _MOST_WORKERS)
        if self._count > 1:
            self._pool = loky.ProcessPoolExecutor(self._count, initializer=_ignore_interrupts)
            self._ready = self._pool.submit(self._pack, [])

    def parse(self, chunk: Chunk) -> Iterator[Parsed[Packed]]:
        """Take one chunk, and give the results that are due."""
        gc.collect(0)
        if not self._ready.done():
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


_reader_for = lru_cache(1)(RecordReader)


def _parse_in_worker(
    chunk: Chunk, settings: Settings, in_blocks: bool, pack: Callable[[list[Valid]], Packed]
) -> Parsed[Packed]:
    with collector_paused():
        return _parse(chunk, _reader_for(settings, in_blocks=in_blocks), pack)


def _ignore_interrupts() -> None:
    """Ctrl-C reaches the whole process group. The parent ends the workers."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except BrokenExecutor as error:
        raise SwingError("a parsing process died, perhaps for lack of memory: try --set input.workers=1") from error
