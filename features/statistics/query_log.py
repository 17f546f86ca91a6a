"""Which terms occur together in queries: the counts behind PMI and χ²."""

from typing import Any, NamedTuple

import numpy as np

from features.jit import Array, kernel, mix
from features.ragged import Ragged
from features.statistics.corpus import TERM_CELLS

PAIR_CELLS = 1 << 19
WAYS = 4
MAX_QUERIES = 4_000_000
"""At this many, all counts halve."""
CHI2_QUANTILE = 0.95
_CHI2_SAMPLE = 1 << 16

_PAIR = np.dtype([("low", "u4"), ("high", "u4"), ("count", "f4")])
_TOTALS = np.dtype([("queries", "f8"), ("high_chi2", "f8")])


class QueryLog(NamedTuple):
    terms: Array
    pairs: Array
    totals: Array


def empty_query_log() -> QueryLog:
    return QueryLog(np.zeros(TERM_CELLS, np.float32), np.zeros(PAIR_CELLS, _PAIR), np.zeros(1, _TOTALS))


@kernel
def queries_with(log: QueryLog, term: int) -> float:
    return float(log.terms[term & (TERM_CELLS - 1)])


@kernel
def queries_with_both(log: QueryLog, one: int, other: int) -> float:
    if one == other:
        return queries_with(log, one)
    pair = log.pairs[_cell(log, min(one, other), max(one, other))]
    return float(pair.count) if pair.low == min(one, other) and pair.high == max(one, other) else 0.0


def chi_squared(both: Any, one: Any, other: Any, queries: float) -> Any:
    """χ² of the two-by-two table of queries with and without each term. A term that is in every query gives 0."""
    spread = one * other * (queries - one) * (queries - other)
    return (spread > 0) * queries * (both * queries - one * other) ** 2 / (abs(spread) + 1e-30)


chi_squared_of_pair = kernel(chi_squared)


def add_queries(log: QueryLog, queries: Ragged) -> None:
    """Count queries, each given as its distinct terms."""
    if log.totals["queries"][0] >= MAX_QUERIES:
        for counts in (log.terms, log.pairs["count"], log.totals["queries"]):
            counts *= 0.5
    _add_queries(log, queries)


def find_high_chi2(log: QueryLog) -> None:
    """Set the χ² that 95% of the pairs do not exceed. Cells are in hash order, so the first ones are a fair sample."""
    cells = np.flatnonzero(log.pairs["count"] > 0)[:_CHI2_SAMPLE]
    if len(cells):
        one, other = (log.terms[log.pairs[end][cells] % TERM_CELLS].astype(float) for end in ("low", "high"))
        values = chi_squared(log.pairs["count"][cells].astype(float), one, other, log.totals["queries"][0])
        log.totals["high_chi2"] = np.quantile(values, CHI2_QUANTILE)


@kernel
def _add_queries(log: QueryLog, queries: Ragged) -> None:
    for query in range(len(queries.bounds) - 1):
        start, end = queries.bounds[query], queries.bounds[query + 1]
        log.totals[0].queries += end > start
        for at in range(start, end):
            one = queries.values[at]
            log.terms[one & (TERM_CELLS - 1)] += 1
            for later in range(at + 1, end):
                low, high = min(one, queries.values[later]), max(one, queries.values[later])
                pair = log.pairs[_cell(log, low, high)]
                if pair.low == low and pair.high == high:
                    pair.count += 1
                elif pair.count > 1:  # a full bucket wears its rarest pair down before it gives the cell away
                    pair.count -= 1
                else:
                    pair.low, pair.high, pair.count = low, high, 1.0


@kernel
def _cell(log: QueryLog, low: int, high: int) -> int:
    """The pair's cell, or else that of the rarest pair in its bucket."""
    first = np.int64(mix(low, high) & np.uint64(PAIR_CELLS - WAYS))
    rarest = first
    for cell in range(first, first + WAYS):
        pair = log.pairs[cell]
        if pair.low == low and pair.high == high:
            return cell
        if pair.count < log.pairs[rarest].count:
            rarest = cell
    return rarest  # type: ignore[return-value]
