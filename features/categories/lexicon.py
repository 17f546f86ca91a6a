"""A taxonomy's names and keywords as an index of phrases, for the classifier's kernels."""

import re
from typing import NamedTuple

import numpy as np

from features.categories.given import pack_lineages
from features.categories.graph import Category, Taxonomy
from features.categories.topics import LINEAGE, MAX_CATEGORIES, MAX_LINEAGE
from features.jit import Array
from features.text import TERMS, Tokenizer

MAX_PHRASE_WORDS = 6
MAX_POSTINGS = 48
"""A word leads to this many phrases at most: those of which it is the largest part."""

WORD = np.dtype(
    [("idf", "f4"), ("first", "i4"), ("stop", "i4"), ("letters", "i4"), ("weight", "f4"), ("position", "i4")]
)
"""`first` and `stop` bound the word's postings. `weight` and `position` describe it in the text at hand."""
PHRASE = np.dtype(
    [("category", "i4"), ("size", "i4"), ("words", "i4", MAX_PHRASE_WORDS), ("trust", "f4"), ("visit", "i8")]
)
CATEGORY = np.dtype([("score", "f4"), ("ancestors", "i4", MAX_LINEAGE), *LINEAGE.descr])
"""`ancestors` are the lineage's places in the table of categories."""
MAX_TEXT_WORDS = 512
MAX_CANDIDATES = 1024
WORK = np.dtype(
    [
        ("visit", "i8"),
        ("word_count", "i8"),
        ("candidate_count", "i8"),
        ("words", "i4", MAX_TEXT_WORDS),
        ("candidates", "i4", MAX_CANDIDATES),
        ("best", "i4", MAX_CATEGORIES),
        ("scores", "f8", MAX_CATEGORIES),
    ]
)
"""The known words of the text at hand, the categories that they lead to, and the best of those."""

_ALTERNATIVES = re.compile(r"[,&/()]| and | or ", re.IGNORECASE)
_GUESSED = 0.8
"""Trust in a phrase that is pieced together from a name such as "Coffee & End Tables"."""


class Lexicon(NamedTuple):
    """Word 0 stands for every unknown word. Words are sorted by length, and `spellings` are their `bigrams`."""

    word_of_term: Array
    words: Array
    spellings: Array
    postings: Array
    phrases: Array
    categories: Array
    work: Array


def build_lexicon(taxonomy: Taxonomy, tokenizer: Tokenizer) -> Lexicon:
    owners, texts, trusts = [], [], []
    for owner, category in enumerate(taxonomy.categories):
        for text, trust in _phrases(category).items():
            owners.append(owner)
            texts.append(text)
            trusts.append(trust)
    tokens, bounds = tokenizer.tokenize(texts)
    vocabulary = tokens[np.unique(tokens["term"], return_index=True)[1]]
    vocabulary = np.concatenate([np.zeros(1, tokens.dtype), vocabulary[vocabulary["letters"].argsort(kind="stable")]])
    word_of_term = np.zeros(TERMS, np.int32)
    word_of_term[vocabulary["term"][1:]] = np.arange(1, len(vocabulary))

    phrases = np.zeros(len(texts), PHRASE)
    phrases["category"], phrases["trust"] = owners, trusts
    phrases["size"] = np.minimum(np.diff(bounds), MAX_PHRASE_WORDS)
    phrase, place = np.nonzero(np.arange(MAX_PHRASE_WORDS) < phrases["size"][:, None])
    phrases["words"][phrase, place] = word_of_term[tokens["term"][bounds[phrase + 1] - phrases["size"][phrase] + place]]

    words = np.zeros(len(vocabulary), WORD)
    words["letters"] = vocabulary["letters"]
    words["idf"] = _idf(phrases, len(words))
    postings = _post(words, phrases, phrase, place)
    categories = _category_table(taxonomy)
    return Lexicon(word_of_term, words, vocabulary["bigrams"].copy(), postings, phrases, categories, np.zeros(1, WORK))


def _phrases(category: Category) -> dict[str, float]:
    """The keywords and the alternatives in a name. "Coffee & End Tables" also stands for "Coffee Tables"."""
    phrases: dict[str, float] = {}
    parts = [words for part in _ALTERNATIVES.split(category.name.lower()) if (words := part.split())]
    for at, words in enumerate(parts):
        doubtful = False
        if len(words) == 1 and len(parts[-1]) > 1:
            phrases[" ".join([*words, *parts[-1][1:]])] = 1.0
            doubtful = not words[0].endswith("s")
        elif len(words) == 1 and at > 0 and len(parts[0]) > 1:
            phrases[" ".join([*parts[0][:-1], *words])] = 1.0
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


def _post(words: Array, phrases: Array, phrase: Array, place: Array) -> Array:
    """List each word's phrases, and note in `words` where each list lies."""
    word = phrases["words"][phrase, place]
    is_head = place == phrases["size"][phrase] - 1
    order = np.lexsort((~is_head, phrases["size"][phrase], word))
    counts = np.bincount(word, minlength=len(words))
    words["first"] = counts.cumsum() - counts
    words["stop"] = words["first"] + np.minimum(counts, MAX_POSTINGS)
    return phrase[order].astype(np.int32)


def _category_table(taxonomy: Taxonomy) -> Array:
    lineages = pack_lineages(category.lineage for category in taxonomy.categories)
    table = np.zeros(len(lineages), CATEGORY)
    table["nodes"], table["steps"] = lineages["nodes"], lineages["steps"]
    order = lineages["nodes"][:, 0].argsort(kind="stable")
    table["ancestors"] = order[np.searchsorted(lineages["nodes"][order, 0], lineages["nodes"])]
    return table
