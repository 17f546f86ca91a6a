"""Remembers the tokens of each run of non-space bytes, so that known text is tokenised without touching Python."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from features.jit import Array, as_int, inline, kernel, mix
from features.ragged import bounds_of, grown

MAX_WORDS, MAX_TOKENS = 500_000, 2_000_000
END_OF_TEXT = 0xFF
"""A byte that UTF-8 never has."""

_WORD = np.dtype([("hash", "u8"), ("start", "i4"), ("stop", "i4")])
"""Its tokens' place in the pool; or, from when it is first met until it is defined, its place in the text."""
_FIRST_CELLS = 1 << 15
_FULL = -1


class _Table(NamedTuple):
    cells: Array
    """Open addressing: each is a word's number, or 0."""
    words: Array
    size: Array


class WordTable:
    def __init__(self, define: Callable[[str], bytes], token: np.dtype) -> None:
        """`define` gives the packed tokens of a word."""
        self._define, self._token = define, token
        self._clear()

    def _clear(self) -> None:
        self._table = _Table(
            np.zeros(_FIRST_CELLS, np.int32), np.zeros(_FIRST_CELLS // 2, _WORD), np.zeros(1, np.int64)
        )
        self._pool, self._pooled, self._defined = np.zeros(0, self._token), 0, 0
        _rehash(self._table)  # nothing to do yet, but it is then compiled before a live request needs it

    def tokenize(self, data: bytes, texts: int) -> tuple[Array, Array]:
        """The tokens and their bounds, of texts that each end in `END_OF_TEXT`."""
        if self._defined > MAX_WORDS or self._pooled > MAX_TOKENS:
            self._clear()
        numbers, bounds = np.empty(len(data) // 2 + 1, np.int32), np.empty(texts + 1, np.int64)
        try:
            while (count := _number(self._table, data, numbers, bounds)) == _FULL or self._table.size[
                0
            ] > self._defined:
                self._define_new(data)
                if count == _FULL:
                    self._enlarge()
        except BaseException:
            self._clear()  # or words would stay undefined
            raise
        tokens = np.empty(count, self._token)
        _expand(self._table.words, self._pool, numbers, bounds, tokens)
        return tokens, bounds

    def _define_new(self, data: bytes) -> None:
        new = self._table.words[self._defined + 1 : self._table.size[0] + 1]
        packed = [self._define(data[start:stop].decode(errors="replace")) for _, start, stop in new.tolist()]
        bounds = self._pooled + bounds_of(np.fromiter(map(len, packed), np.int64)) // self._token.itemsize
        self._pool = grown(self._pool, bounds[-1])
        self._pool[self._pooled : bounds[-1]].view(np.uint8)[:] = np.frombuffer(b"".join(packed), np.uint8)
        new["start"], new["stop"] = bounds[:-1], bounds[1:]
        self._pooled, self._defined = int(bounds[-1]), self._defined + len(new)

    def _enlarge(self) -> None:
        cells = np.zeros(4 * len(self._table.cells), np.int32)
        self._table = _Table(cells, grown(self._table.words, len(cells) // 2), self._table.size)
        _rehash(self._table)


@inline
def _cell(table: _Table, word_hash: np.uint64) -> int:
    cell = as_int(word_hash >> np.uint64(32)) & len(table.cells) - 1
    while table.cells[cell] and table.words[table.cells[cell]].hash != word_hash:
        cell = cell + 1 & len(table.cells) - 1
    return cell


@kernel
def _rehash(table: _Table) -> None:
    for number in range(1, table.size[0] + 1):
        table.cells[_cell(table, table.words[number].hash)] = number


@kernel
def _number(table: _Table, data: bytes, numbers: Array, bounds: Array) -> int:
    """Write each word's number, entering new ones, and each text's bounds among them. Return the tokens in all."""
    found = tokens = start = text = bounds[0] = 0
    running = np.uint64(0)
    for at in range(len(data)):
        byte = data[at]
        if 32 < byte < END_OF_TEXT:
            running = (running << np.uint64(8) | running >> np.uint64(56)) + np.uint64(byte)
            if (at - start) & 7 == 7:
                running = mix(running, np.uint64(at - start))
            continue
        if at > start:
            word_hash = mix(running, np.uint64(at - start))
            cell = _cell(table, word_hash)
            if table.cells[cell] == 0:
                if table.size[0] + 1 == len(table.words):
                    return _FULL
                table.size[0] += 1
                table.cells[cell], word = table.size[0], table.words[table.size[0]]
                word.hash, word.start, word.stop = word_hash, start, at
            numbers[found] = table.cells[cell]
            tokens += table.words[numbers[found]].stop - table.words[numbers[found]].start
            found += 1
        start, running = at + 1, np.uint64(0)
        if byte == END_OF_TEXT:
            text += 1
            bounds[text] = found
    return tokens


@kernel
def _expand(words: Array, pool: Array, numbers: Array, bounds: Array, tokens: Array) -> None:
    """Copy the words' tokens, and turn `bounds` from words into tokens."""
    first = end = 0
    for text in range(1, len(bounds)):
        for at in range(first, bounds[text]):
            for pooled in range(words[numbers[at]].start, words[numbers[at]].stop):
                tokens[end] = pool[pooled]
                end += 1
        first, bounds[text] = bounds[text], end
