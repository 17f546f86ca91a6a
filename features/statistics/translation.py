"""IBM Model 1, learned by incremental EM: how likely each word of a query or page is to turn into a word of an ad."""

import numpy as np

from features.counting import count_item
from features.jit import Array, Row, inline, kernel, larger
from features.lanes import as_bits, load_whole, where
from features.machine import lowest_bit, prefetch
from features.ragged import Ragged

SOURCES = 1 << 15
TARGETS = 16
"""The translations kept for each word."""
UNSEEN_PROBABILITY = 0.01
"""What EM assumes for a pair that is not in the table, and for the empty word that every sentence has."""
MAX_TOTAL = 10_000.0
"""A word's counts halve here, so that the table follows change."""

_ROW = np.dtype(
    [("source", "u4"), ("claim", "f4"), ("total", "f4"), ("targets", "u4", TARGETS), ("counts", "f4", TARGETS)]
)


def empty_translations() -> Array:
    return np.zeros(SOURCES, _ROW)


@inline
def row_of(table: Array, source: int) -> Row:
    """The row that `source` maps to. It holds this word's translations only if its `source` says so."""
    return table[source & (SOURCES - 1)]


def add_pairs(table: Array, sources: Ragged, targets: Ragged) -> None:
    """Learn from parallel sentences, each given as its distinct terms."""
    longest = int(np.diff(sources.bounds).max(initial=0))
    if longest:
        _add_pairs(table, sources, targets, np.zeros((longest, int(np.diff(targets.bounds).max()))))


@kernel
def _add_pairs(table: Array, sources: Ragged, targets: Ragged, alignment: Array) -> None:
    for pair in range(len(sources.bounds) - 1):
        source = sources.values[sources.bounds[pair] : sources.bounds[pair + 1]]
        target = targets.values[targets.bounds[pair] : targets.bounds[pair + 1]]
        for ahead in sources.values[sources.bounds[pair + 1] : sources.bounds[min(pair + 2, len(sources.bounds) - 1)]]:
            prefetch_row(table, ahead)
        for j in range(len(target)):  # E step: share each target word among the source words
            total = UNSEEN_PROBABILITY
            for i in range(len(source)):
                alignment[i, j] = larger(
                    _probability(row_of(table, source[i]), source[i], target[j]), UNSEEN_PROBABILITY
                )
                total += alignment[i, j]
            for i in range(len(source)):
                alignment[i, j] /= total
        for i in range(len(source)):
            _claim(row_of(table, source[i]), source[i])
        for j in range(len(target)):  # M step, with the rows innermost so that none waits for its last change
            for i in range(len(source)):
                row = row_of(table, source[i])
                if row.source == source[i]:
                    row.total += alignment[i, j]
                    count_item(row.targets, row.counts, target[j], alignment[i, j])


@inline
def prefetch_row(table: Array, source: int) -> None:
    for line in range(3):
        prefetch(table, source & (SOURCES - 1), line)


@inline
def _probability(row: Row, source: int, target: int) -> float:
    found = as_bits(load_whole(row.targets, 0) == target)
    count = row.counts[lowest_bit(found) % TARGETS]
    return where((found != 0) & (row.source == source) & (row.total > 0), count / row.total, 0.0)


@inline
def _claim(row: Row, source: int) -> None:
    """Words that share a row compete for it, and the more frequent one keeps it."""
    if row.source != source:
        row.claim -= 1
        if row.claim > 0:
            return
        row.source, row.claim = source, 0.0
    fade = 0.0 if row.claim == 0 else 0.5 if row.total > MAX_TOTAL else 1.0
    row.total *= fade
    for at in range(TARGETS):
        row.counts[at] *= fade
    row.claim = min(row.claim + 1, 100.0)
