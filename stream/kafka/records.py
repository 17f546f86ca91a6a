"""What the roles send each other."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from features.jit import Array
from stream import codec
from stream.counts import Counts
from stream.events.blocks import Impressions
from stream.examples import Examples
from stream.kafka.watermarks import Mark
from stream.pipeline.summary import Summary

BLOCK_ROWS = 1024

_Block = TypeVar("_Block", Impressions, Examples)


@dataclass(frozen=True, slots=True)
class Report:
    """Ends each of a re-keyer's commits, in every partition."""

    marks: list[Mark]
    sources: dict[str, int]
    """Every source topic and its number of partitions, whoever holds them."""


@dataclass(frozen=True, slots=True, eq=False)
class ClickBlock:
    """A record of the click-blocks topic. It has headers, or clicks, or outcomes, or a report with counts."""

    headers: Array | None = None
    impressions_at: int = 0
    """The offset of the block that the headers describe, in the same partition of the impression-blocks topic."""
    clicks: Array | None = None
    outcomes: Array | None = None
    report: Report | None = None
    counts: Counts | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Lesson:
    """A record of the examples topic."""

    examples: Examples | None = None
    summary: Summary | None = None
    outcomes: Array | None = None
    counts: Counts | None = None
    next_us: dict[int, int | None] | None = None
    """For each of the joiner's partitions, the time of the next block that it could close, if there is one."""


def fitted(
    block: _Block, encode: Callable[[_Block], bytes], halves: Callable[[_Block], Iterable[_Block]], limit_bytes: int
) -> Iterator[tuple[_Block, bytes]]:
    """Halve a block until each part's encoding fits."""
    value = encode(block)
    if len(value) <= limit_bytes or len(block) == 1:
        yield block, value
        return
    for half in halves(block):
        yield from fitted(half, encode, halves, limit_bytes)


def encoded(record: ClickBlock | Impressions | Lesson) -> bytes:
    return codec.dumps(record, temporary=True)
