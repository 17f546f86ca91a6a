"""A Bloom filter of the query log's pairs, which spares most look-ups of two terms that never met.

All partners of a term are in one cache line, so a page's key terms are tested against it at the cost of one read.
It is made from a snapshot where features are computed, and never stored.
"""

from typing import Any

import numpy as np

from features.jit import Array, inline, kernel
from features.machine import LINE_BYTES, clear, prefetch
from features.ragged import aligned_zeros
from features.statistics.query_log import QueryLog, prefetch_queries, terms_of

_LINES, _WORDS = 1 << 14, LINE_BYTES // 8


def no_partners() -> Array:
    return aligned_zeros((_LINES * _WORDS,), np.dtype(np.uint64))


@kernel
def find_partners(log: QueryLog, partners: Array) -> None:
    clear(partners, len(partners))
    for cell in log.pairs:
        if cell:
            one, other = terms_of(cell)
            partners[_word(one, other)] |= _bit(other)
            partners[_word(other, one)] |= _bit(one)


@inline
def may_have_met(partners: Array, term: int, other: int) -> bool:
    return partners[_word(term, other)] & _bit(other) != 0


@inline
def prefetch_partners(partners: Array, log: QueryLog, term: int) -> None:
    prefetch(partners, _word(term, term), 0)
    prefetch_queries(log, term)


@inline
def _word(term: int, other: int) -> Any:
    return (term & _LINES - 1) * _WORDS + (other >> 6 & _WORDS - 1)


@inline
def _bit(other: int) -> Any:
    return np.uint64(1) << np.uint64(other & 63)
