"""Text to categories: from the log where it gives them, and otherwise by the taxonomy's words and embeddings."""

import re
import threading
from collections.abc import Mapping, Sequence

import numpy as np

from features.categories.agreement import count_agreement, no_agreement, taxonomies_differ
from features.categories.given import GivenCategories
from features.categories.learned import BALLOT, Learned, classify_learned
from features.categories.lexicon import Lexicon, build_lexicon
from features.categories.matching import DOUBT, query_doubt, settle
from features.categories.neighbours import NEIGHBOUR, Neighbours
from features.categories.reading import read_name, read_prose
from features.categories.taxonomy import parse_taxonomy, starter_text
from features.categories.topics import QUERY_TOPICS, TOPICS
from features.jit import Array, Row, kernel
from features.ragged import bounds_of
from features.semantic import Embedder
from features.text import TERMS, Tokenizer, Tokens

Given = Sequence[Mapping[str, float] | None]

_QUERY_FADE = 0.4
_TITLE_FADE = 0.2
"""Titles often go on after the head, with a colour or a size."""
_ASIDE = re.compile(r"\s(?:with|for|w/)\s|\(", re.IGNORECASE)
"""In "Drill with Battery" and "Case for Phones", the head comes before this."""
_NO_NEIGHBOURS = np.zeros((1, 0), NEIGHBOUR)


class Classifier:
    """Gives each text up to five categories with confidences. A `taxonomy_text` of None is the starter taxonomy.

    With an `embedder`, the `vectors` that it made of the texts add to the evidence of their words.

    >>> from features.categories.learned import empty_learned
    >>> tokenizer = Tokenizer()
    >>> classifier = Classifier("Sports > Skiing\\nTravel > Flights | plane tickets", tokenizer)
    >>> rows = classifier.classify_queries(tokenizer.tokenize(["plane ticket"]), [None], empty_learned())
    >>> list(classifier.names(rows[0]))
    ['Travel > Flights']
    """

    def __init__(self, taxonomy_text: str | None, tokenizer: Tokenizer, embedder: Embedder | None = None) -> None:
        self.taxonomy = parse_taxonomy(starter_text() if taxonomy_text is None else taxonomy_text)
        self._tokenizer = tokenizer
        self._lexicon = build_lexicon(self.taxonomy, tokenizer)
        self._neighbours = Neighbours(self.taxonomy, embedder) if embedder else None
        self._given = GivenCategories(self.taxonomy, chosen=taxonomy_text is not None)
        self._paths = {category.node % TERMS: category.path for category in self.taxonomy.categories}
        self._ballot = np.zeros(1, BALLOT)
        self._lock = threading.Lock()

    def classify_ads(
        self, tokens: Tokens, given: Given, vectors: Array | None = None, titles: Sequence[str] | None = None
    ) -> Array:
        """One `TOPICS` row for each ad. `tokens` has three texts for each: title, bid phrase and description.

        Tokens lack the small words that show where a title's head is. `titles` supplies them.
        """
        rows, neighbours = np.zeros(len(given), TOPICS), self._nearest(vectors)
        main_lengths = np.diff(tokens.bounds)[::3].copy()
        with self._lock:
            for at, title in enumerate(titles or ()):
                if aside := _ASIDE.search(title, 1):
                    main_lengths[at] = len(self._tokenizer.tokenize([title[: aside.start()]]).tokens)
            for at, categories in enumerate(given):
                if categories:
                    rows[at] = self._given.row(categories)
            _classify_ads(self._lexicon, tokens, main_lengths, neighbours, rows)
        return rows

    def classify_queries(self, tokens: Tokens, given: Given, learned: Learned, vectors: Array | None = None) -> Array:
        """One `QUERY_TOPICS` row for each query or page."""
        rows, neighbours = np.zeros(len(given), QUERY_TOPICS), self._nearest(vectors)
        differ = taxonomies_differ(learned.agreement)
        with self._lock:
            for at, categories in enumerate(given):
                if categories:
                    rows[at] = _as_query(self._given.row(categories), like_ads=not differ)
            _classify_queries(self._lexicon, learned, self._ballot, tokens, neighbours, rows)
        return rows

    def agreement(self, given: Given, candidates: Array, ad_rows: Array, ads: Array) -> Array:
        """What some requests add to `Learned.agreement`. Each has its number of `candidates`, as rows of `ads`."""
        counts = no_agreement()
        if any(given):
            queries = np.zeros(len(given), TOPICS)
            with self._lock:
                for at, categories in enumerate(given):
                    if categories:
                        queries[at] = self._given.row(categories)
            count_agreement(queries, bounds_of(candidates), ad_rows, ads, counts)
        return counts

    def names(self, row: Row) -> dict[str, float]:
        """A row's category paths with their confidences, most confident first."""
        listed = zip(row["classes"][: row["count"]].tolist(), row["confidences"].tolist(), strict=False)
        return {self._name(category): round(confidence, 4) for category, confidence in listed}

    def _name(self, category: int) -> str:
        return self._given.paths.get(category) or self._paths.get(category, f"category {category} of the log")

    def _nearest(self, vectors: Array | None) -> Array:
        """A row of neighbours for each text, or one empty row for all."""
        return _NO_NEIGHBOURS if vectors is None or not self._neighbours else self._neighbours.nearest(vectors)


def _as_query(row: Row, like_ads: bool) -> tuple[object, ...]:
    """`like_ads` says that it may be compared with the logged categories of ads."""
    expansion = row["nodes"], row["weights"]
    listed = row["count"], row["given"], row["classes"], row["confidences"]
    return *listed, *(expansion if row["in_taxonomy"] else (0, 0)), *(expansion if like_ads else (0, 0))


@kernel
def _classify_ads(lexicon: Lexicon, texts: Tokens, main_lengths: Array, neighbours: Array, rows: Array) -> None:
    for ad in range(len(rows)):
        if rows[ad].given:
            continue
        title, phrase, description = texts.bounds[3 * ad], texts.bounds[3 * ad + 1], texts.bounds[3 * ad + 2]
        aside = min(title + main_lengths[ad], phrase)
        read_name(lexicon, texts.tokens[title:aside], _TITLE_FADE, np.bool_(False))
        read_prose(lexicon, texts.tokens[aside:phrase])
        read_name(lexicon, texts.tokens[phrase:description], _QUERY_FADE, np.bool_(False))
        read_prose(lexicon, texts.tokens[description : texts.bounds[3 * ad + 3]])
        settle(lexicon, neighbours[ad % len(neighbours)], DOUBT, rows[ad])
        rows[ad].in_taxonomy = rows[ad]["count"] > 0


@kernel
def _classify_queries(
    lexicon: Lexicon, learned: Learned, ballot: Array, texts: Tokens, neighbours: Array, rows: Array
) -> None:
    for query in range(len(rows)):
        if rows[query].given:
            continue
        tokens = texts.tokens[texts.bounds[query] : texts.bounds[query + 1]]
        unknown = read_name(lexicon, tokens, _QUERY_FADE, np.bool_(True))
        near = neighbours[query % len(neighbours)]
        settle(lexicon, near, query_doubt(unknown, near), rows[query])
        classify_learned(learned.words, learned.categories, tokens, ballot[0], rows[query])
