"""Text to tokens: normalised, stemmed and hashed, with the work for each distinct word done once."""

import threading
import unicodedata
from collections.abc import Iterable
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import regex
import Stemmer
from xxhash import xxh3_64_intdigest

from features.jit import Array, as_int, kernel
from features.ragged import Ragged, bounds_of
from features.word_table import WordTable

TERMS = 1 << 20
"""Terms are hashed into this many ids."""

TOKEN = np.dtype([("term", "u4"), ("letters", "u4"), ("bigrams", "u8")])
"""`letters` is the stem's length. `bigrams` has one bit for each pair of adjacent letters, for spotting typos."""
NUMBER = np.uint64(1 << 63)
"""This bit of `bigrams` is set in numbers only."""

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
_WORD = regex.compile(rf"({_UNSPACED}+)|(\d+(?:[./]\d+)*|[[\p{{L}}\p{{M}}]--{_UNSPACED}]+|\p{{So}})", regex.V1)
_NOT_SPELLING = regex.compile(r"(?<=\p{Latin})\p{Mn}+|['’®™©°]")
_ENGLISH_STOP_WORDS = frozenset(
    {"a", "an", "and", "at", "by", "for", "in", "is", "of", "on", "or", "the", "to", "with"}
)


class Tokens(NamedTuple):
    """The tokens of several texts, end to end. Text `i` is `tokens[bounds[i]:bounds[i + 1]]`."""

    tokens: Array
    bounds: Array


def languages() -> list[str]:
    """The values that `Tokenizer` takes."""
    return [*Stemmer.algorithms(), "none"]


def term_id(word: str) -> int:
    return xxh3_64_intdigest(word.encode()) % TERMS


class Tokenizer:
    """Splits text into stems.

    >>> Tokenizer("english").words("Ski-Goggles for the Café, 2x4")
    ['ski', 'goggl', 'cafe', '2', 'x', '4']
    >>> Tokenizer("none").words("滑雪镜")
    ['滑雪', '雪镜']
    """

    def __init__(self, language: str = "english") -> None:
        self.language = language
        self._stem = str if language == "none" else Stemmer.Stemmer(language, 0).stemWord
        self._stop_words = _ENGLISH_STOP_WORDS if language == "english" else frozenset()
        self._table, self._lock = WordTable(self._define, TOKEN), threading.Lock()

    def words(self, text: str) -> list[str]:
        """The stems of `text`. Scripts that are written without spaces give overlapping pairs of characters."""
        if text.isascii() and text.isalpha():  # most are, and need none of what follows
            return [] if (word := text.lower()) in self._stop_words else [self._stem(word)]
        words: list[str] = []
        for unspaced, word in _WORD.findall(_folded(text)):
            if unspaced:
                words += [first + second for first, second in pairwise(unspaced)] or [unspaced]
            elif word not in self._stop_words:
                words.append(self._stem(word))
        return words

    def tokenize(self, texts: Iterable[str]) -> Tokens:
        encoded = [text.encode(errors="replace") for text in texts]
        with self._lock:
            return Tokens(*self._table.tokenize(encoded))

    def _define(self, chunks: list[str]) -> Ragged:
        each = list(map(self.words, chunks))
        stems = list(chain.from_iterable(each))
        tokens = np.empty(len(stems), TOKEN)
        tokens["term"], tokens["letters"] = list(map(term_id, stems)), list(map(len, stems))
        tokens["bigrams"] = np.array([stem[:1].isdigit() for stem in stems], bool) * NUMBER
        _mark_bigrams(np.frombuffer("".join(stems).encode("utf-32-le"), "<u4"), tokens)
        return Ragged(tokens, bounds_of(np.fromiter(map(len, each), np.int64)))


def _folded(text: str) -> str:
    if text.isascii():
        return text.replace("'", "").lower()
    return unicodedata.normalize("NFKC", _NOT_SPELLING.sub("", unicodedata.normalize("NFD", text))).casefold()


@kernel
def _mark_bigrams(letters: Array, tokens: Array) -> None:
    """`letters` are the tokens' stems, end to end. A stem's start and end count as the letter 0."""
    start = 0
    for token in tokens:
        first = 0
        for at in range(token.letters + 1):
            second = as_int(letters[start + at]) if at < token.letters else 0
            pair_hash = np.uint64(first * 40503 + second) * np.uint64(2654435761) >> np.uint64(20)
            token.bigrams |= np.uint64(1) << pair_hash % np.uint64(63)
            first = second
        start += token.letters
