"""Which terms occur together in queries: the counts behind PMI and χ²."""

from typing import Any, NamedTuple

import numpy as np

from features.jit import Array, as_int, inline, kernel
from features.lanes import loader, total, where
from features.machine import prefetch
from features.ragged import Ragged
from features.statistics.corpus import TERM_CELLS
from features.text import TERMS

BUCKET_BITS, WAYS = 17, 4
MAX_QUERIES = 4_000_000
"""At this many, all counts halve."""
CHI2_QUANTILE = 0.95
_CHI2_SAMPLE = 1 << 16

_COUNT_BITS = 23
_COUNT = (1 << _COUNT_BITS) - 1
_TOTALS = np.dtype([("queries", "f8"), ("high_chi2", "f8")])
_load_bucket = loader(WAYS)


class QueryLog(NamedTuple):
    terms: Array
    pairs: Array
    """Each is the lower term, the higher term and their count, in one integer."""
    totals: Array


def empty_query_log() -> QueryLog:
    return QueryLog(np.zeros(TERM_CELLS, np.float32), np.zeros(WAYS << BUCKET_BITS, np.int64), np.zeros(1, _TOTALS))


@inline
def queries_with(log: QueryLog, term: int) -> float:
    return np.float64(log.terms[term & (TERM_CELLS - 1)])


@inline
def queries_with_both(log: QueryLog, one: int, other: int) -> float:
    """For two different terms."""
    key = _key(one, other)
    cells = _load_bucket(log.pairs, _bucket(key))
    return np.float64(total(where(cells >> _COUNT_BITS == key, cells & _COUNT, 0)))


@inline
def prefetch_queries(log: QueryLog, term: int) -> None:
    prefetch(log.terms, term & (TERM_CELLS - 1), 0)


@inline
def prefetch_pair(log: QueryLog, one: int, other: int) -> None:
    for way in (0, WAYS - 1):
        prefetch(log.pairs, _bucket(_key(one, other)) + way, 0)


@inline
def terms_of(cells: Any) -> tuple[Any, Any]:
    return (cells >> _COUNT_BITS) // TERMS, (cells >> _COUNT_BITS) % TERMS


@inline
def chi_squared(both: Any, one: Any, other: Any, queries: float) -> Any:
    """χ² of the two-by-two table of queries with and without each term. A term that is in every query gives 0."""
    spread, surplus = one * other * (queries - one) * (queries - other), both * queries - one * other
    return (spread > 0) * queries * surplus * surplus / (abs(spread) + 1e-30)


def add_queries(log: QueryLog, queries: Ragged) -> None:
    """Count queries, each given as its distinct terms."""
    if log.totals["queries"][0] >= MAX_QUERIES:
        log.pairs[:] -= ((log.pairs & _COUNT) + 1) // 2
        log.terms[:] *= 0.5
        log.totals["queries"] *= 0.5
    _add_queries(log, queries)


def find_high_chi2(log: QueryLog) -> None:
    """Set the χ² that 95% of the pairs do not exceed. Cells are in hash order, so the first ones are a fair sample."""
    cells = log.pairs[log.pairs != 0][:_CHI2_SAMPLE]
    cells = cells[cells & _COUNT > 0]
    if len(cells):
        one, other = (log.terms[terms % TERM_CELLS].astype(float) for terms in terms_of(cells))
        values = chi_squared((cells & _COUNT).astype(float), one, other, log.totals["queries"][0])
        log.totals["high_chi2"] = np.quantile(values, CHI2_QUANTILE)


@kernel
def _add_queries(log: QueryLog, queries: Ragged) -> None:
    for query in range(len(queries.bounds) - 1):
        start, end = queries.bounds[query], queries.bounds[query + 1]
        log.totals[0].queries += end > start
        for at in range(start, end):
            log.terms[queries.values[at] & (TERM_CELLS - 1)] += 1
            for later in range(at + 1, end):
                _add_pair(log.pairs, _key(queries.values[at], queries.values[later]))


@inline
def _add_pair(pairs: Array, key: int) -> None:
    """A full bucket wears its rarest pair down before it gives the cell away."""
    rarest = _bucket(key)
    for cell in range(rarest, rarest + WAYS):
        if pairs[cell] >> _COUNT_BITS == key:
            pairs[cell] += pairs[cell] & _COUNT < _COUNT
            return
        if pairs[cell] & _COUNT < pairs[rarest] & _COUNT:
            rarest = cell
    pairs[rarest] = pairs[rarest] - 1 if pairs[rarest] & _COUNT > 1 else key << _COUNT_BITS | 1


@inline
def _key(one: int, other: int) -> Any:
    return as_int(min(one, other)) * TERMS + as_int(max(one, other))


@inline
def _bucket(key: int) -> Any:
    return as_int(np.uint64(key) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - BUCKET_BITS)) * WAYS
