"""A taxonomy's names and keywords as an index of phrases, for the classifier's kernels."""

import re
from typing import NamedTuple

import numpy as np

from features.categories.given import pack_lineages
from features.categories.graph import Category, Taxonomy
from features.categories.learned import BALLOT
from features.categories.topics import LINEAGE, MAX_CATEGORIES, MAX_LINEAGE
from features.jit import Array
from features.lanes import WIDTH
from features.ragged import picked
from features.text import TERMS, Tokenizer

MAX_PHRASE_WORDS = 6
MAX_POSTINGS = 48
"""A word leads to this many phrases at most: those of which it is the largest part."""

WORD = np.dtype([("idf", "f4"), ("headness", "f4"), ("first", "i4"), ("stop", "i4")])
"""`headness` is how often the word ends a phrase, as a thing's name does. `first` and `stop` bound its postings."""
PHRASE = np.dtype(
    [("category", "u4"), ("length", "i4"), ("trust", "f4"), ("idf", "f4"), ("words", "u4", MAX_PHRASE_WORDS)]
)
"""`idf` is the sum of its words'. Those are listed from the last one back."""
CATEGORY = np.dtype([("ancestors", "u4", MAX_LINEAGE), *LINEAGE.descr])
"""`ancestors` are the lineage's places in this table. Past the lineage's end they are the category's own."""

MAX_TEXT_WORDS = 512
MAX_CANDIDATES = 2048
MAX_LETTERS = 32
_WORD_NOTE = np.dtype([("idf", "f4"), ("weight", "f4"), ("bit", "u4")])
"""`weight` is the word's in the text at hand, and `bit` its mark in a set of that text's words. Both are else 0."""
_CATEGORY_NOTE = np.dtype([("score", "f4"), ("matched", "u4")])
"""`matched` is the set of words that earned the score."""
_WORK = np.dtype(
    [
        ("word_count", "i8"),
        ("candidate_count", "i8"),
        ("known", "u4", MAX_TEXT_WORDS),
        ("words", "u4", MAX_TEXT_WORDS + 1),
        ("candidates", "u4", MAX_CANDIDATES + WIDTH),
        ("scores", "f4", MAX_CANDIDATES + WIDTH),
        ("matched", "u4", MAX_CANDIDATES + WIDTH),
        ("best", "u4", MAX_CATEGORIES),
        ("best_scores", "f8", MAX_CATEGORIES),
        ("ballot", BALLOT),
    ],
    align=True,
)
"""The known words of the text at hand, the categories that they lead to, and the best of those."""

_ALTERNATIVES = re.compile(r"[,&/()]| and | or ", re.IGNORECASE)
_GUESSED = 0.8
"""Trust in a phrase that is pieced together from a name such as "Coffee & End Tables"."""
_SINGLE_LETTER = 0.1
"""The worth of a lone letter or digit, which in a text is mostly part of a size or a model number."""


class Lexicon(NamedTuple):
    """Word 0 stands for every unknown word. Words are sorted by length, and `spellings` are their tokens' bigrams."""

    word_of_term: Array
    words: Array
    spellings: Array
    first_of_length: Array
    postings: Array
    """Each word's phrases."""
    categories: Array
    depth: int
    """Of the longest lineage."""


class Notes(NamedTuple):
    """One thread's working space."""

    work: Array
    words: Array
    categories: Array


def new_notes(lexicon: Lexicon) -> Notes:
    words = np.zeros(len(lexicon.words), _WORD_NOTE)
    words["idf"] = lexicon.words["idf"]
    return Notes(np.zeros(1, _WORK), words, np.zeros(len(lexicon.categories), _CATEGORY_NOTE))


def build_lexicon(taxonomy: Taxonomy, tokenizer: Tokenizer) -> Lexicon:
    written = [_phrases(category) for category in taxonomy.categories]
    tokens = tokenizer.tokenize(text for texts in written for text in texts)
    vocabulary = _vocabulary(tokens.tokens)
    word_of_term = np.zeros(TERMS, np.uint32)
    word_of_term[vocabulary["term"][1:]] = np.arange(1, len(vocabulary))

    phrases = _phrase_table(word_of_term[tokens.tokens["term"]], tokens.bounds)
    phrases["category"] = np.repeat(np.arange(len(written)), [len(texts) for texts in written])
    phrases["trust"] = [trust for texts in written for trust in texts.values()]

    words = np.zeros(len(vocabulary), WORD)
    words["idf"] = _idf(phrases, len(words)) * np.where(vocabulary["letters"] > 1, 1, _SINGLE_LETTER)
    words["idf"][0] = 0
    phrases["idf"] = words["idf"][phrases["words"]].sum(axis=1, dtype=float)
    postings, categories = _post(words, phrases), _category_table(taxonomy)
    return Lexicon(
        word_of_term=word_of_term,
        words=words,
        spellings=np.append(vocabulary["bigrams"], np.zeros(WIDTH, np.uint64)),
        first_of_length=np.searchsorted(vocabulary["letters"], np.arange(MAX_LETTERS + 3)),
        postings=picked(phrases, postings),
        categories=categories,
        depth=int(np.count_nonzero(categories["steps"].any(axis=0))),
    )


def _vocabulary(tokens: Array) -> Array:
    distinct = tokens[np.unique(tokens["term"], return_index=True)[1]]
    return np.concatenate([np.zeros(1, tokens.dtype), distinct[distinct["letters"].argsort(kind="stable")]])


def _phrase_table(words: Array, bounds: Array) -> Array:
    """A long phrase keeps its last words."""
    phrases = np.zeros(len(bounds) - 1, PHRASE)
    lengths = phrases["length"] = np.minimum(np.diff(bounds), MAX_PHRASE_WORDS)
    phrase, place = np.nonzero(np.arange(MAX_PHRASE_WORDS) < lengths[:, None])
    phrases["words"][phrase, place] = words[bounds[phrase + 1] - 1 - place]
    return phrases


def _phrases(category: Category) -> dict[str, float]:
    """The keywords and the alternatives in a name. "Coffee & End Tables" also stands for "Coffee Tables"."""
    phrases: dict[str, float] = {}
    parts = [words for part in _ALTERNATIVES.split(category.name.lower()) if (words := part.split())]
    for at, words in enumerate(parts):
        doubtful = False
        if len(words) == 1 and len(parts[-1]) > 1:
            phrases[" ".join([*words, *parts[-1][1:]])] = _GUESSED
            doubtful = not words[0].endswith("s")
        elif len(words) == 1 and at > 0 and len(parts[0]) > 1:
            phrases[" ".join([*parts[0][:-1], *words])] = _GUESSED
            doubtful = True
        if not doubtful:
            phrases[" ".join(words)] = 1.0 if len(parts) == 1 else _GUESSED
    return phrases | dict.fromkeys(category.keywords, 1.0)


def _idf(phrases: Array, words: int) -> Array:
    """Between 0 and 1: how few categories use each word."""
    pairs = np.unique(phrases["category"].astype(np.int64)[:, None] * words + phrases["words"])
    users = np.maximum(np.bincount(pairs % words, minlength=words), 1)
    categories = max(1 + phrases["category"].max(initial=0), 100)
    return np.log1p(categories / users) / np.log1p(categories)


def _post(words: Array, phrases: Array) -> Array:
    """List each word's phrases. Note in `words` where each list lies, and how often the word is the head."""
    phrase, place = np.nonzero(phrases["words"])
    word = phrases["words"][phrase, place]
    is_head = place == 0
    order = np.lexsort((~is_head, phrases["length"][phrase], word))
    counts = np.bincount(word, minlength=len(words))
    words["headness"] = np.bincount(word, is_head, len(words)) / (counts + 0.3)
    words["first"] = counts.cumsum() - counts
    words["stop"] = words["first"] + np.minimum(counts, MAX_POSTINGS)
    return phrase[order]


def _category_table(taxonomy: Taxonomy) -> Array:
    lineages = pack_lineages(category.lineage for category in taxonomy.categories)
    table = np.zeros(len(lineages), CATEGORY)
    table["nodes"], table["steps"] = lineages["nodes"], lineages["steps"]
    order = lineages["nodes"][:, 0].argsort(kind="stable")
    places = order[np.searchsorted(lineages["nodes"][order, 0], lineages["nodes"])]
    table["ancestors"] = np.where(lineages["steps"] > 0, places, np.arange(len(table))[:, None])
    return table
