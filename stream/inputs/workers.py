"""Parsing chunks, here or in worker processes, with the same result in the same order."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from threading import Thread
from typing import Generic, Protocol, Self, TypeVar, cast

from stream import cores
from stream.events.blocks import Batch
from stream.inputs.mapped import Item
from stream.inputs.processes import Processes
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
        self._started = False
        self._processes: Processes[Parsed[Packed]] | None = None

    def start(self) -> None:
        if not self._started and (count := cores.usable(self._reader.settings.input)) > 1:
            self._processes = Processes(count, partial(self._pack, []))
            self._meanwhile.start()
        self._started = True

    def parse(self, chunk: Chunk) -> Iterator[Parsed[Packed]]:
        """Take one chunk, and give the results that are due."""
        gc.collect(0)
        reader = self._reader
        if self._processes and self._processes.ready.done():
            yield from self._processes.call(
                partial(_parse_in_worker, chunk, reader.settings, reader.in_blocks, self._pack)
            )
        else:
            yield _parse(chunk, reader, self._pack)

    def results(self) -> Iterator[Parsed[Packed]]:
        return self._processes.results() if self._processes else iter(())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._processes:
            self._processes.close()
            self._meanwhile.join()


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
    if isinstance(batch := parsed.events, Batch):  # so that each ad is handed over once
        return replace(
            parsed, events=cast(Packed, replace(batch, impressions=_sharing().taken_from(batch.impressions)))
        )
    return parsed
