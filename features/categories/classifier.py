"""Text to categories: from the log where it gives them, and otherwise by the taxonomy's words."""

import threading
from collections.abc import Mapping, Sequence

import numpy as np

from features.categories.given import GivenCategories
from features.categories.learned import BALLOT, Learned, classify_learned
from features.categories.lexicon import Lexicon, build_lexicon
from features.categories.matching import read_words, settle
from features.categories.taxonomy import parse_taxonomy, starter_text
from features.categories.topics import QUERY_TOPICS, TOPICS
from features.jit import Array, Row, kernel
from features.text import TERMS, Tokenizer, Tokens

Given = Sequence[Mapping[str, float] | None]

_FIELD_WEIGHTS = (1.0, 1.0, 0.4)
"""Title, bid phrase, description."""


class Classifier:
    """Gives each text up to five categories with confidences. `taxonomy_text` of None is the starter taxonomy."""

    def __init__(self, taxonomy_text: str | None, tokenizer: Tokenizer, embedder: object = None) -> None:
        self.taxonomy = parse_taxonomy(starter_text() if taxonomy_text is None else taxonomy_text)
        self._lexicon = build_lexicon(self.taxonomy, tokenizer)
        self._given = GivenCategories(self.taxonomy, chosen=taxonomy_text is not None)
        self._paths = {category.node % TERMS: category.path for category in self.taxonomy.categories}
        self._ballot = np.zeros(1, BALLOT)
        self._lock = threading.Lock()

    def classify_ads(self, tokens: Tokens, given: Given, vectors: Array | None = None) -> Array:
        """One `TOPICS` row for each ad. `tokens` has three texts for each: title, bid phrase and description."""
        rows = np.zeros(len(given), TOPICS)
        with self._lock:
            for at, categories in enumerate(given):
                if categories:
                    rows[at] = self._given.row(categories)
            _classify_ads(self._lexicon, tokens.tokens, tokens.bounds, rows)
        return rows

    def classify_queries(self, tokens: Tokens, given: Given, learned: Learned, vectors: Array | None = None) -> Array:
        """One `QUERY_TOPICS` row for each query or page."""
        rows = np.zeros(len(given), QUERY_TOPICS)
        with self._lock:
            for at, categories in enumerate(given):
                if categories:
                    rows[at] = _as_query(self._given.row(categories))
            _classify_queries(self._lexicon, *learned, self._ballot, tokens.tokens, tokens.bounds, rows)
        return rows

    def names(self, row: Row) -> dict[str, float]:
        """A row's category paths with their confidences, most confident first."""
        listed = zip(row["classes"][: row["count"]].tolist(), row["confidences"].tolist(), strict=False)
        return {self._name(category): round(confidence, 4) for category, confidence in listed}

    def _name(self, category: int) -> str:
        return self._given.paths.get(category) or self._paths.get(category, f"category {category} of the log")


def _as_query(row: Row) -> tuple[object, ...]:
    expansion = row["nodes"], row["weights"]
    listed = row["count"], row["given"], row["classes"], row["confidences"]
    return *listed, *(expansion if row["in_taxonomy"] else (0, 0)), *expansion


@kernel
def _classify_ads(lexicon: Lexicon, tokens: Array, bounds: Array, rows: Array) -> None:
    for ad in range(len(rows)):
        if rows[ad].given:
            continue
        for field, weight in enumerate(_FIELD_WEIGHTS):
            text = 3 * ad + field
            read_words(lexicon, tokens[bounds[text] : bounds[text + 1]], weight, bounds[text] - bounds[3 * ad] + field)
        settle(lexicon, rows[ad])
        rows[ad].in_taxonomy = rows[ad]["count"] > 0


@kernel
def _classify_queries(
    lexicon: Lexicon, words: Array, categories: Array, ballot: Array, tokens: Array, bounds: Array, rows: Array
) -> None:
    for query in range(len(rows)):
        if rows[query].given:
            continue
        text = tokens[bounds[query] : bounds[query + 1]]
        read_words(lexicon, text, 1.0, 0)
        settle(lexicon, rows[query])
        classify_learned(words, categories, text, ballot[0], rows[query])
