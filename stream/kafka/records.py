"""What the roles send each other."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from features.jit import Array
from stream.counts import Counts
from stream.events.blocks import Impressions
from stream.examples import Examples
from stream.kafka.watermarks import Mark
from stream.pipeline.summary import Summary

BLOCK_ROWS = 1024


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
    block: Impressions, encode: Callable[[Impressions, int], bytes], limit_bytes: int, first_slot: int = 0
) -> Iterator[tuple[Impressions, bytes]]:
    """Halve a block until each part's encoding fits. `encode` also gets where the part's slots start in the block."""
    value = encode(block, first_slot)
    if len(value) <= limit_bytes or len(block) == 1:
        yield block, value
        return
    for half in block.split((len(block) + 1) // 2):
        yield from fitted(half, encode, limit_bytes, first_slot)
        first_slot += len(half.slots)
