"""Gives distinct terms the numbers 1, 2, 3 in the order that they come, so that dense columns can describe them.

Its hash table is as small as the text at hand allows, and so stays in the processor's nearest cache.
"""

from typing import Any

import numpy as np

from features.jit import Row, inline
from features.lanes import where
from features.machine import clear

MAX_NUMBER = 35_000
_MAX_CELLS, _CELLS_PER_TERM = 1 << 16, 8

NUMBERING = np.dtype(
    [("numbered", "u8"), ("mask", "u8"), ("terms", "u4", MAX_NUMBER + 2), ("cells", "u2", _MAX_CELLS)], align=True
)
"""`terms` are by number. Each of `cells` is a number, or 0."""


@inline
def begin(numbering: Row, most: int) -> None:
    """Start afresh, for up to `most` terms."""
    size = 256
    while size < min(_CELLS_PER_TERM * most, _MAX_CELLS):
        size *= 2
    clear(numbering.cells, size)
    numbering.numbered, numbering.mask = 0, size - 1


@inline
def find(numbering: Row, term: int) -> Any:
    """A term's number, or 0."""
    return numbering.cells[_cell(numbering, term)]


@inline
def enter(numbering: Row, term: int) -> Any:
    """A term's number, which it gets on first use."""
    cell = _cell(numbering, term)
    known = np.uint64(numbering.cells[cell])
    count = numbering.numbered + np.uint64(known == 0)
    number = where(known == 0, count, known)
    numbering.numbered, numbering.cells[cell], numbering.terms[number] = count, number, term
    return number


@inline
def _cell(numbering: Row, term: int) -> Any:
    numbering.terms[0] = term  # so that one test finds either the term or an empty cell
    cell = np.uint64(term) & numbering.mask
    while numbering.terms[numbering.cells[cell]] != term:
        cell = cell + np.uint64(1) & numbering.mask
    return cell
