"""Asks the processor for data well before it is read. Waiting for memory would take most of the kernels' time."""

from features.ads import Prepared
from features.jit import Array, Row, inline
from features.kernels.workspace import Tables
from features.machine import prefetch
from features.statistics.corpus import prefetch_counts
from features.statistics.query_log import prefetch_queries
from features.statistics.translation import prefetch_row


@inline
def prefetch_lines(array: Array, index: int, lines: int) -> None:
    for line in range(lines):
        prefetch(array, index, line)


@inline
def prefetch_term(tables: Tables, term: int) -> None:
    prefetch_counts(tables.corpus, term)
    prefetch_queries(tables.query_log, term)


@inline
def prefetch_translations(query: Row, translations: Array) -> None:
    for key in range(query.keys):
        prefetch_row(translations, query.key_terms[key])


@inline
def prefetch_details(prepared: Prepared, row: int, with_spellings: bool) -> None:
    """What only the features beyond the paper's read."""
    prefetch_lines(prepared.topics, row, 5)
    if with_spellings:
        prefetch_lines(prepared.spellings, prepared.ads[row].start, 3)
