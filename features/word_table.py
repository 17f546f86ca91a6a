"""Remembers the tokens of each run of non-space bytes, so that known text is tokenised without touching Python."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from features.jit import Array, Row, as_int, inline, kernel, mix
from features.lanes import WIDTH, Lanes, as_bits, bit_count, load, loader, view, where
from features.machine import lowest_bit, prefetch
from features.ragged import Ragged, grown

MAX_WORDS, MAX_TOKENS = 500_000, 2_000_000

_END_OF_TEXT = 0xFF
"""A byte that UTF-8 never has."""
_END = bytes([_END_OF_TEXT])
_STRIDE = 64
_PADDING = bytes(_STRIDE + WIDTH)
_load_stride = loader(_STRIDE)
_BYTE_INDICES = np.arange(WIDTH, dtype=np.uint8)
_ONE = np.uint64(1)

_WORD = np.dtype([("hash", "u8"), ("start", "u4"), ("length", "u4")])
"""Its tokens' place in the pool; or, from when it is first met until it is defined, its place in the text."""
_FIRST_WORDS, _CELLS_PER_WORD = 1 << 13, 4
_WAITING, _AHEAD = 128, 16
_FULL = -1


class _Table(NamedTuple):
    cells: Array
    """Open addressing: each is a word's number, or 0."""
    words: Array
    size: Array
    waiting: Array
    """Words of the text that are looked up together, so that their waits for memory overlap."""


class WordTable:
    def __init__(self, define: Callable[[list[str]], Ragged], token: np.dtype) -> None:
        """`define` gives the tokens of each of some words."""
        self._define, self._token = define, token
        self._clear()

    def _clear(self) -> None:
        self._pool, self._pooled, self._defined = np.zeros(1, self._token), 0, 0
        self._index(np.zeros(_FIRST_WORDS, _WORD), np.zeros(1, np.int64))

    def _index(self, words: Array, size: Array) -> None:
        cells = np.zeros(_CELLS_PER_WORD * len(words), np.uint32)
        self._table = _Table(cells, words, size, np.zeros(_WAITING + _STRIDE, _WORD))
        _rehash(self._table)

    def tokenize(self, texts: list[bytes]) -> tuple[Array, Array]:
        """The tokens and their bounds, of texts in UTF-8."""
        if self._defined > MAX_WORDS or self._pooled > MAX_TOKENS:
            self._clear()
        data = _END.join([*texts, _PADDING])
        numbers, bounds = np.empty(len(data) // 2, np.uint32), np.empty(len(texts) + 1, np.int64)
        try:
            while (count := _number(self._table, data, numbers, bounds)) == _FULL:
                self._index(grown(self._table.words, 2 * len(self._table.words)), self._table.size)
            if self._table.size[0] > self._defined:
                self._define_new(data)
                count = _count_tokens(self._table.words, numbers, bounds)
        except BaseException:
            self._clear()  # or words would stay undefined
            raise
        tokens = np.empty(count + 1, self._token)
        _expand(self._table.words, self._pool, numbers, bounds, tokens)
        return tokens[:count], bounds

    def _define_new(self, data: bytes) -> None:
        new = self._table.words[self._defined + 1 : self._table.size[0] + 1]
        tokens, bounds = self._define([data[at : at + size].decode(errors="replace") for _, at, size in new.tolist()])
        end = self._pooled + len(tokens)
        self._pool = grown(self._pool, end + 1)
        self._pool[self._pooled : end] = tokens
        new["start"], new["length"] = self._pooled + bounds[:-1], bounds[1:] - bounds[:-1]
        self._pooled, self._defined = end, self._defined + len(new)


@inline
def _first_cell(table: _Table, word_hash: np.uint64) -> Any:
    return word_hash & np.uint64(len(table.cells) - 1)


@inline
def _cell(table: _Table, word_hash: np.uint64) -> Any:
    cell = _first_cell(table, word_hash)
    while table.cells[cell] and table.words[table.cells[cell]].hash != word_hash:
        cell = _first_cell(table, cell + _ONE)
    return cell


@kernel
def _rehash(table: _Table) -> None:
    for number in range(1, table.size[0] + 1):
        table.cells[_cell(table, table.words[number].hash)] = number


@kernel
def _number(table: _Table, data: bytes, numbers: Array, bounds: Array) -> int:
    """Write each word's number, entering new ones, and each text's bounds among them. Return the tokens in all."""
    found = waiting = text = bounds[0] = 0
    end, in_word = len(data) - len(_PADDING), np.uint64(0)
    for first in range(0, end, _STRIDE):
        stride = _load_stride(data, first)
        letters, ends = _letters(stride), as_bits(stride == _END_OF_TEXT)
        starts, in_word = letters & ~(letters << _ONE | in_word), letters >> np.uint64(_STRIDE - 1)
        while ends:
            text += 1
            bounds[text] = found + waiting + bit_count(starts & (ends ^ ends - _ONE))
            ends &= ends - _ONE
        while starts:
            _read_word(data, first + lowest_bit(starts), table.waiting[waiting])
            prefetch(table.cells, _first_cell(table, table.waiting[waiting].hash), 0)
            waiting += 1
            starts &= starts - _ONE
        if waiting >= _WAITING or first + _STRIDE >= end:
            if table.size[0] + waiting >= len(table.words):
                return _FULL
            _look_up(table, numbers[found : found + waiting])
            found, waiting = found + waiting, 0
    return _count_tokens(table.words, numbers, bounds)


@inline
def _letters(characters: Lanes) -> np.uint64:
    """A bit for each byte that is part of a word."""
    return as_bits((characters > 32) & (characters < _END_OF_TEXT))


@inline
def _read_word(data: bytes, start: int, word: Row) -> None:
    word_hash, stop, length = np.uint64(0), start, WIDTH
    while length == WIDTH:
        characters = load(data, stop)
        length = lowest_bit(~_letters(characters))
        halves = view(where(load(_BYTE_INDICES, 0) < length, characters, 0), np.uint64)
        word_hash, stop = mix(mix(word_hash, halves[0]), halves[1]), stop + length
    word.hash, word.start, word.length = word_hash, start, stop - start


@inline
def _look_up(table: _Table, numbers: Array) -> None:
    for at in range(len(numbers)):
        prefetch(table.words, table.cells[_first_cell(table, table.waiting[at].hash)], 0)
    for at in range(len(numbers)):
        cell = _cell(table, table.waiting[at].hash)
        if table.cells[cell] == 0:
            table.size[0] += 1
            table.cells[cell], table.words[table.size[0]] = table.size[0], table.waiting[at]
        numbers[at] = table.cells[cell]


@kernel
def _count_tokens(words: Array, numbers: Array, bounds: Array) -> int:
    count = 0
    for at in range(bounds[-1]):
        count += as_int(words[numbers[at]].length)
    return count


@kernel
def _expand(words: Array, pool: Array, numbers: Array, bounds: Array, tokens: Array) -> None:
    """Copy the words' tokens, and turn `bounds` from words into tokens."""
    first, end, last = np.uint64(0), np.uint64(0), np.uint64(bounds[-1] - 1)
    for text in range(1, len(bounds)):
        for at in range(first, np.uint64(bounds[text])):
            prefetch(pool, words[numbers[min(at + np.uint64(_AHEAD), last)]].start, 0)
            start, length = words[numbers[at]].start, words[numbers[at]].length
            tokens[end] = pool[start]  # even if it has none, since that needs no branch
            for more in range(_ONE, length):
                tokens[end + more] = pool[start + more]
            end += length
        first, bounds[text] = np.uint64(bounds[text]), end
