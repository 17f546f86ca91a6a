"""The first step of classifying a text: which of the taxonomy's words it has, and how much each of them counts."""

import numpy as np

from features.categories.lexicon import MAX_LETTERS, MAX_TEXT_WORDS, Lexicon
from features.jit import Array, Row, kernel

MAX_NAME_TOKENS = 32
"""A longer text is read as prose."""
PROSE_WEIGHT = 0.3
_TYPO_WEIGHT = 0.7
_MIN_TYPO_LETTERS = 6
_MAX_TYPO_BITS = 3
"""A letter too many or too few changes three pairs of adjacent letters."""


@kernel
def read_name(lexicon: Lexicon, tokens: Array, fade: float, typed: np.bool_) -> int:
    """Read a query or a title, and return its number of unknown words. A `typed` text may have typos.

    The last name of a thing is the head: "table lamp" is a lamp. So the words before such a name count `fade` less.
    """
    if len(tokens) > MAX_NAME_TOKENS:
        return read_prose(lexicon, tokens)
    weight, unknown = 1.0, 0
    for at in range(len(tokens) - 1, -1, -1):
        word, trust = lexicon.word_of_term[tokens[at].term], 1.0
        if word == 0 and typed:
            word, trust = _nearest_spelling(lexicon, tokens[at]), _TYPO_WEIGHT
        if word:
            _note(lexicon, word, trust * weight)
            weight *= 1 - fade * lexicon.words[word].headness
        else:
            unknown += tokens[at].letters > 2
    return unknown


@kernel
def read_prose(lexicon: Lexicon, tokens: Array) -> int:
    """Read a page or a description, where a word counts by repetition. Returns the number of unknown words."""
    unknown = 0
    for at in range(len(tokens)):
        word = lexicon.word_of_term[tokens[at].term]
        if word:
            _note(lexicon, word, PROSE_WEIGHT)
        else:
            unknown += 1
    return unknown


@kernel
def _note(lexicon: Lexicon, index: int, weight: float) -> None:
    work, word = lexicon.work[0], lexicon.words[index]
    if word.weight == 0:
        if work.word_count == MAX_TEXT_WORDS:
            return
        word.bit = 1 << (work.word_count & 31)
        work.words[work.word_count] = index
        work.word_count += 1
    word.weight += (1 - word.weight) * weight


@kernel
def _nearest_spelling(lexicon: Lexicon, token: Row) -> int:
    """The known word that `token` is one slip away from, or 0."""
    letters = np.int64(token.letters)
    if not _MIN_TYPO_LETTERS <= letters <= MAX_LETTERS:
        return 0
    first = lexicon.first_of_length[letters - 1]
    spellings = lexicon.spellings[first : lexicon.first_of_length[letters + 2]]
    best = (_MAX_TYPO_BITS + 1) << 32
    for at in range(len(spellings)):
        best = min(best, bit_count(spellings[at] ^ token.bigrams) << 32 | at)
    return first + (best & 0xFFFFFFFF) if best >> 32 <= _MAX_TYPO_BITS else 0


@kernel
def bit_count(bits: np.uint64) -> int:
    """LLVM turns this loop into one instruction."""
    count = 0
    while bits:
        bits &= bits - np.uint64(1)
        count += 1
    return count
