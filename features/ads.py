"""Everything about an ad that depends on its text alone, worked out once and kept in arrays."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from features.categories.classifier import Classifier
from features.categories.topics import MAX_CATEGORIES, TOPICS
from features.jit import Array, Row, as_int, inline, kernel
from features.lanes import WIDTH
from features.numbering import NUMBERING, begin, enter
from features.ragged import grown
from features.text import Tokenizer, Tokens

if TYPE_CHECKING:
    from features.semantic import Embedder

MAX_ADS = 500_000
MAX_ENTRIES = 8_000_000
MAX_EMBEDDED_ADS = 100_000

ROLES = 8
TITLE, BID_PHRASE, DESCRIPTION, WHOLE, BIDDED, PMI, CHI2, TRANSLATED = range(ROLES)
"""The sums over an ad's terms that pair features are made of.

A term counts towards a field as often as it is there, and towards `WHOLE` once. It counts once towards the next three
if the ad bids on it, and towards `TRANSLATED` if it is in the title or the description.
"""
MAX_TOKENS = (64, 32, 250)
"""How much of the title, the bid phrase and the description counts."""
MAX_LANDING_TERMS = 32

ENTRY = np.dtype([("term", "u4"), ("counts", "u1", ROLES)])
"""One distinct term of an ad. Title terms come first, in their order."""
AD = np.dtype(
    [
        ("fingerprint", "u8"),
        ("start", "i8"),
        ("landing_start", "i8"),
        ("terms", "i2"),
        ("landing_terms", "i2"),
        ("text_terms", "i2"),  # that count towards `TRANSLATED`
        ("bids", "i2"),
        ("lengths", "i2", 3),
        ("dynamic", "i2"),
        ("weighed_by", "i8"),  # the rest is set whenever it is weighed by new statistics
        ("norms", "f4", 4),
        ("background", "f4", 3),  # the mean log2 background probability of its title, description and classes
        ("bm25_weights", "f4", 3),
        ("classes", "u4", MAX_CATEGORIES),
        ("shares", "f4", MAX_CATEGORIES),  # P(class | ad)
    ]
)
"""Two cache lines."""

_PLACEHOLDER = re.compile(r"\{\s*(?:query|keyword)\s*(?::([^{}]*))?\}", re.IGNORECASE)


class AdText(NamedTuple):
    id: str
    title: str = ""
    bid_phrase: str = ""
    description: str = ""
    landing_page: str = ""
    categories: Mapping[str, float] | None = None


class Prepared(NamedTuple):
    """The cache, as kernels take it."""

    ads: Array
    topics: Array
    entries: Array
    spellings: Array
    """The `bigrams` of each of `entries`."""


@inline
def span(ad: Row) -> slice:
    """Where an ad's entries and spellings are."""
    return slice(ad.start, ad.start + ad.terms)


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
        self._numbering = np.zeros(1, NUMBERING)
        self.clear()

    def clear(self) -> None:
        self.size = self._entries_used = self._landing_used = 0
        self.ads = np.zeros(256, AD)
        self.topics = np.zeros(256, TOPICS)
        self.entries, self._spellings = np.zeros(4096, ENTRY), np.zeros(4096, np.uint64)
        self.landing_terms = np.zeros(4096, np.uint32)
        self.vectors = np.zeros((0, 0), np.float32)

    @property
    def full(self) -> bool:
        most = MAX_EMBEDDED_ADS if self._embedder else MAX_ADS
        return self.size >= most or self._entries_used + self._landing_used >= MAX_ENTRIES

    @property
    def prepared(self) -> Prepared:
        return Prepared(self.ads, self.topics, self.entries, self._spellings)

    def add(self, texts: Sequence[AdText]) -> int:
        """Prepare ads and return the row of the first. The others follow it."""
        first, self.size = self.size, self.size + len(texts)
        written = [field for ad in texts for field in (ad.title, ad.bid_phrase, ad.description)]
        plain = list(map(without_placeholders, written))
        tokens = self._tokenizer.tokenize(plain)
        landing = self._tokenizer.tokenize([ad.landing_page for ad in texts])

        self.ads, self.topics = grown(self.ads, self.size), grown(self.topics, self.size)
        room = self._entries_used + len(tokens.tokens) + WIDTH
        self.entries, self._spellings = grown(self.entries, room), grown(self._spellings, room)
        self.landing_terms = grown(self.landing_terms, self._landing_used + len(landing.tokens))
        ads = self.ads[first : self.size]
        ads["fingerprint"] = [xxh3_64_intdigest("\0".join(ad[:4]).encode()) for ad in texts]
        if plain != written:
            ads["dynamic"] = np.reshape(list(map(str.__ne__, plain, written)), (-1, 3)).any(axis=1)
        self._entries_used = _index(tokens, ads, self.entries, self._spellings, self._entries_used, self._numbering)
        self._landing_used = _index_landing(landing, ads, self.landing_terms, self._landing_used, self._numbering)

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
def _index(fields: Tokens, ads: Array, entries: Array, spellings: Array, end: int, numberings: Array) -> int:
    """Count each ad's distinct terms into `entries` from `end` on, and return the new end."""
    numbering, (tokens, bounds) = numberings[0], fields
    for row in range(len(ads)):
        ad = ads[row]
        begin(numbering, bounds[3 * row + 3] - bounds[3 * row])
        for field in range(3):
            own = tokens[bounds[3 * row + field] : bounds[3 * row + field + 1]][: MAX_TOKENS[field]]
            ad.lengths[field] = len(own)
            for token in own:
                at = end + as_int(enter(numbering, token.term)) - 1
                entries[at].term, spellings[at] = token.term, token.bigrams
                entries[at].counts[field] += 1
        ad.start, ad.terms = end, numbering.numbered
        end += ad.terms
        _give_roles(ad, entries[ad.start : end])
    return end


@inline
def _give_roles(ad: Row, entries: Array) -> None:
    bid = BID_PHRASE if ad.lengths[BID_PHRASE] else TITLE  # a product ad has no bid phrase, and bids on its title
    for entry in entries:
        counts = entry.counts
        counts[WHOLE], counts[TRANSLATED] = 1, counts[TITLE] | counts[DESCRIPTION] > 0
        counts[BIDDED] = counts[PMI] = counts[CHI2] = counts[bid] > 0
        ad.bids += counts[BIDDED]
        ad.text_terms += counts[TRANSLATED]


@kernel
def _index_landing(pages: Tokens, ads: Array, terms: Array, end: int, numberings: Array) -> int:
    """List the first distinct terms of each landing page in `terms` from `end` on, and return the new end."""
    numbering = numberings[0]
    for row in range(len(ads)):
        begin(numbering, as_int(MAX_LANDING_TERMS))
        for token in pages.tokens[pages.bounds[row] : pages.bounds[row + 1]]:
            if numbering.numbered < MAX_LANDING_TERMS:
                terms[end + as_int(enter(numbering, token.term)) - 1] = token.term
        ads[row].landing_start, ads[row].landing_terms = end, numbering.numbered
        end += ads[row].landing_terms
    return end
