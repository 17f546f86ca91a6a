"""The first step of classifying a text: which of the taxonomy's words it has, and how much each of them counts."""

import numpy as np

from features.categories.lexicon import MAX_LETTERS, MAX_TEXT_WORDS, Lexicon, Notes
from features.jit import Array, Row, as_int, inline, kernel
from features.lanes import WIDTH, as_bits, bit_count, load, where
from features.machine import lowest_bit

MAX_NAME_TOKENS = 32
"""A longer text is read as prose."""
PROSE_WEIGHT = 0.3
_TYPO_WEIGHT = 0.7
_MIN_TYPO_LETTERS = 6
_MAX_TYPO_BITS = 3
"""A letter too many or too few changes three pairs of adjacent letters."""


@kernel
def read_name(lexicon: Lexicon, notes: Notes, tokens: Array, fade: float, typed: np.bool_) -> int:
    """Read a query or a title, and return its number of unknown words. A `typed` text may have typos.

    The last name of a thing is the head: "table lamp" is a lamp. So the words before such a name count `fade` less.
    """
    if len(tokens) > MAX_NAME_TOKENS:
        return read_prose(lexicon, notes, tokens)
    weight, unknown = 1.0, 0
    for at in range(len(tokens) - 1, -1, -1):
        word, trust = as_int(lexicon.word_of_term[tokens[at].term]), 1.0
        if word == 0 and typed:
            word, trust = _nearest_spelling(lexicon, tokens[at]), _TYPO_WEIGHT
        if word:
            _note(notes, np.uint32(word), trust * weight)
            weight *= 1 - fade * lexicon.words[word].headness
        else:
            unknown += tokens[at].letters > 2
    return unknown


@kernel
def read_prose(lexicon: Lexicon, notes: Notes, tokens: Array) -> int:
    """Read a page or a description, where a word counts by repetition. Returns the number of unknown words."""
    known, unknown = notes.work[0].known, len(tokens)
    for first in range(0, len(tokens), len(known)):
        count = np.uint64(0)
        for token in tokens[first : first + len(known)]:
            known[count] = word = lexicon.word_of_term[token.term]
            count += np.uint64(word != 0)
        for at in range(count):
            _note(notes, known[at], PROSE_WEIGHT)
        unknown -= as_int(count)
    return unknown


@inline
def _note(notes: Notes, index: np.uint32, weight: float) -> None:
    work, word = notes.work[0], notes.words[index]
    count, is_new = work.word_count, word.weight == 0
    if count < MAX_TEXT_WORDS or not is_new:
        word.bit = where(is_new, 1 << (count & 31), word.bit)
        work.words[count], work.word_count = index, count + is_new
        word.weight += (1 - word.weight) * weight


@inline
def _nearest_spelling(lexicon: Lexicon, token: Row) -> int:
    """The known word that `token` is one slip away from, or 0."""
    letters = as_int(token.letters)
    if not _MIN_TYPO_LETTERS <= letters <= MAX_LETTERS:
        return 0
    best, fewest, stop = 0, _MAX_TYPO_BITS + 1, lexicon.first_of_length[letters + 2]
    for first in range(lexicon.first_of_length[letters - 1], stop, WIDTH):
        changes = bit_count(load(lexicon.spellings, first) ^ token.bigrams)
        nearer = as_bits(changes < fewest)
        while nearer and first + lowest_bit(nearer) < stop:
            best, fewest = first + lowest_bit(nearer), changes[lowest_bit(nearer)]
            nearer = as_bits(changes < fewest)
    return best
