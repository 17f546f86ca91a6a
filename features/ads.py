"""Everything about an ad that depends on its text alone, worked out once and kept in arrays."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from features.categories.classifier import Classifier
from features.categories.topics import TOPICS
from features.jit import Array, inline, kernel
from features.ragged import grown
from features.text import TERMS, Tokenizer, Tokens

if TYPE_CHECKING:
    from features.semantic import Embedder

MAX_ADS = 500_000
MAX_ENTRIES = 8_000_000
MAX_EMBEDDED_ADS = 100_000

TITLE, BID_PHRASE, DESCRIPTION, WHOLE = range(4)
MAX_TOKENS = (64, 32, 250)
"""How much of the title, the bid phrase and the description counts."""
MAX_LANDING_TERMS = 32

ENTRY = np.dtype(
    [
        ("bigrams", "u8"),
        ("term", "u4"),
        ("idf", "f4"),  # this and the next are under the statistics that the ad was last weighed by
        ("bm25f", "f4"),  # what it adds to the score of a query that has it
        ("counts", "u1", 3),  # in each field
        ("letters", "u1"),
    ]
)
"""One distinct term of an ad. Title terms come first, in their order."""
AD = np.dtype(
    [
        ("fingerprint", "u8"),
        ("start", "i8"),
        ("terms", "i4"),
        ("landing_terms", "i4"),  # these entries follow the ad's own
        ("lengths", "i4", 3),
        ("distinct", "i4", 3),
        ("dynamic", "i4"),
        ("weighed_by", "i4"),  # the rest follows the statistics
        ("norms", "f4", 4),
        ("background", "f4", 3),  # the mean log2 background probability of its title, description and classes
    ],
    align=True,
)

_PLACEHOLDER = re.compile(r"\{\s*(?:query|keyword)\s*(?::([^{}]*))?\}", re.IGNORECASE)


class AdText(NamedTuple):
    id: str
    title: str = ""
    bid_phrase: str = ""
    description: str = ""
    landing_page: str = ""
    categories: Mapping[str, float] | None = None


def without_placeholders(text: str) -> str:
    """What the advertiser wrote. The inserted query would match every query, and says nothing about the ad.

    >>> without_placeholders("Buy {KeyWord:Ski Wax} {query}")
    'Buy Ski Wax '
    """
    return _PLACEHOLDER.sub(r"\1", text) if "{" in text else text


class AdCache:
    """Rows of prepared ads. The owner calls `clear` when it is `full`, which voids all row numbers."""

    def __init__(self, tokenizer: Tokenizer, classifier: Classifier, embedder: "Embedder | None") -> None:
        self._tokenizer, self._classifier, self._embedder = tokenizer, classifier, embedder
        self._entry_of = np.zeros(TERMS, np.int32)
        self.clear()

    def clear(self) -> None:
        self.size = self._entries_used = 0
        self.ads = np.zeros(256, AD)
        self.topics = np.zeros(256, TOPICS)
        self.entries = np.zeros(4096, ENTRY)
        self.vectors = np.zeros((0, 0), np.float32)

    @property
    def full(self) -> bool:
        return self.size >= (MAX_EMBEDDED_ADS if self._embedder else MAX_ADS) or self._entries_used >= MAX_ENTRIES

    def add(self, texts: Sequence[AdText]) -> int:
        """Prepare ads and return the row of the first. The others follow it."""
        first, self.size = self.size, self.size + len(texts)
        written = [field for ad in texts for field in (ad.title, ad.bid_phrase, ad.description)]
        plain = list(map(without_placeholders, written))
        tokens = self._tokenizer.tokenize(plain)
        landing = self._tokenizer.tokenize([ad.landing_page for ad in texts])

        self.ads, self.topics = grown(self.ads, self.size), grown(self.topics, self.size)
        self.entries = grown(self.entries, self._entries_used + len(tokens.tokens) + len(texts) * MAX_LANDING_TERMS)
        ads = self.ads[first : self.size]
        ads["fingerprint"] = [xxh3_64_intdigest("\0".join(ad[:4]).encode()) for ad in texts]
        if plain != written:
            ads["dynamic"] = np.reshape(list(map(str.__ne__, plain, written)), (-1, 3)).any(axis=1)
        self._entries_used = _index(tokens, landing, ads, self.entries, self._entries_used, self._entry_of)

        given = [ad.categories for ad in texts]
        if self._embedder is None:
            self.topics[first : self.size] = self._classifier.classify_ads(tokens, given, titles=plain[::3])
            return first
        vectors = self._embedder.embed([plain[i] or plain[i + 1] or plain[i + 2] for i in range(0, len(plain), 3)])
        self.vectors = grown(self.vectors if first else vectors[:0], self.size)
        self.vectors[first : self.size] = vectors
        self.topics[first : self.size] = self._classifier.classify_ads(tokens, given, vectors, plain[::3])
        return first


@kernel
def _index(fields: Tokens, landing: Tokens, ads: Array, entries: Array, end: int, entry_of: Array) -> int:
    """Count each ad's distinct terms into `entries` from `end` on, and return the new end."""
    for row in range(len(ads)):
        ad = ads[row]
        ad.start = end
        for field in range(3):
            first = fields.bounds[3 * row + field]
            ad.lengths[field] = min(fields.bounds[3 * row + field + 1] - first, MAX_TOKENS[field])
            for at in range(first, first + ad.lengths[field]):
                end = _enter(fields.tokens, at, entries, ad.start, end, entry_of)
                counts = entries[entry_of[fields.tokens[at].term]].counts
                ad.distinct[field] += counts[field] == 0
                counts[field] += 1
        ad.terms = end - ad.start
        for at in range(landing.bounds[row], landing.bounds[row + 1]):
            if end - ad.start - ad.terms < MAX_LANDING_TERMS:
                end = _enter(landing.tokens, at, entries, ad.start + ad.terms, end, entry_of)
        ad.landing_terms = end - ad.start - ad.terms
    return end


@inline
def _enter(tokens: Array, at: int, entries: Array, start: int, end: int, entry_of: Array) -> int:
    """Give a token an entry unless `entries[start:end]` has one, and return the new end."""
    token = tokens[at]
    known = entry_of[token.term]
    if start <= known < end and entries[known].term == token.term:
        return end
    entry = entries[end]
    entry.term, entry.bigrams, entry.letters = token.term, token.bigrams, min(token.letters, 255)
    entry_of[token.term] = end
    return end + 1
