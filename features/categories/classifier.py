"""Text to categories: from the log where it gives them, and otherwise by the taxonomy's words and embeddings."""

import re
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from functools import partial

import numpy as np

from features.categories.agreement import count_agreement, no_agreement, taxonomies_differ
from features.categories.given import GivenCategories
from features.categories.learned import Learned, classify_learned
from features.categories.lexicon import Lexicon, Notes, build_lexicon, new_notes
from features.categories.matching import DOUBT, query_doubt, settle
from features.categories.neighbours import NEIGHBOUR, Neighbours
from features.categories.reading import read_name, read_prose
from features.categories.taxonomy import parse_taxonomy, starter_text
from features.categories.topics import QUERY_TOPICS, TOPICS
from features.jit import Array, Row, inline, kernel
from features.machine import prefetch
from features.parts import Part, Workspaces, in_parts
from features.ragged import bounds_of
from features.semantic import Embedder
from features.text import TERMS, Tokenizer, Tokens

Given = Sequence[Mapping[str, float] | None]

_QUERY_FADE = 0.4
_TITLE_FADE = 0.2
"""Titles often go on after the head, with a colour or a size."""
_ASIDE = re.compile(r"\s(?:with|for|w/)\s|\(", re.IGNORECASE)
"""In "Drill with Battery" and "Case for Phones", the head comes before this."""
_TOKENS_AHEAD = 12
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
        self._notes = Workspaces(partial(new_notes, self._lexicon))
        self._lock = threading.Lock()

    def classify_ads(
        self, tokens: Tokens, given: Given, vectors: Array | None = None, titles: Sequence[str] = ()
    ) -> Array:
        """One `TOPICS` row for each ad. `tokens` has three texts for each: title, bid phrase and description.

        Tokens lack the small words that show where a title's head is. `titles` supplies them.
        """
        rows, neighbours = np.zeros(len(given), TOPICS), self._nearest(vectors)
        main_lengths = np.diff(tokens.bounds)[::3].copy()
        asides = {at: aside.start() for at, title in enumerate(titles) if (aside := _ASIDE.search(title, 1))}
        if asides:
            mains = self._tokenizer.tokenize([titles[at][:start] for at, start in asides.items()])
            main_lengths[list(asides)] = np.diff(mains.bounds)
        for at, row in self._given_rows(given):
            rows[at] = row
        self._notes.run(_classify_ads, self._lexicon, tokens, main_lengths, neighbours, rows)
        return rows

    def classify_queries(
        self, tokens: Tokens, given: Given, learned: Learned, vectors: Array | None = None, pool: Executor | None = None
    ) -> Array:
        """One `QUERY_TOPICS` row for each query or page."""
        rows, neighbours = np.zeros(len(given), QUERY_TOPICS), self._nearest(vectors)
        for at, row in self._given_rows(given):
            rows[at] = _as_query(row, like_ads=not taxonomies_differ(learned.agreement))
        work = partial(self._notes.run, _classify_queries, self._lexicon, learned, tokens, neighbours, rows)
        in_parts(work, len(rows), pool)
        return rows

    def agreement(self, given: Given, candidates: Array, ad_rows: Array, ads: Array) -> Array:
        """What some requests add to `Learned.agreement`. Each has its number of `candidates`, as rows of `ads`."""
        counts = no_agreement()
        if any(given):
            queries = np.zeros(len(given), TOPICS)
            for at, row in self._given_rows(given):
                queries[at] = row
            count_agreement(queries, bounds_of(candidates), ad_rows, ads, counts)
        return counts

    def names(self, row: Row) -> dict[str, float]:
        """A row's category paths with their confidences, most confident first."""
        listed = zip(row["classes"][: row["count"]].tolist(), row["confidences"].tolist(), strict=False)
        return {self._name(category): round(confidence, 4) for category, confidence in listed}

    def _given_rows(self, given: Given) -> list[tuple[int, Row]]:
        if not any(given):
            return []
        with self._lock:
            return [(at, self._given.row(categories)) for at, categories in enumerate(given) if categories]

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


@inline
def _prefetch_words(lexicon: Lexicon, texts: Tokens, text: int) -> None:
    for token in texts.tokens[texts.bounds[text] : texts.bounds[text] + _TOKENS_AHEAD]:
        prefetch(lexicon.word_of_term, token.term, 0)


@kernel
def _classify_ads(
    notes: Notes, lexicon: Lexicon, texts: Tokens, main_lengths: Array, neighbours: Array, rows: Array
) -> None:
    for ad in range(len(rows)):
        _prefetch_words(lexicon, texts, 3 * ad + 3)
        if rows[ad].given:
            continue
        title, phrase, description = texts.bounds[3 * ad], texts.bounds[3 * ad + 1], texts.bounds[3 * ad + 2]
        aside = min(title + main_lengths[ad], phrase)
        read_name(lexicon, notes, texts.tokens[title:aside], _TITLE_FADE, np.bool_(False))
        read_prose(lexicon, notes, texts.tokens[aside:phrase])
        read_name(lexicon, notes, texts.tokens[phrase:description], _QUERY_FADE, np.bool_(False))
        read_prose(lexicon, notes, texts.tokens[description : texts.bounds[3 * ad + 3]])
        settle(lexicon, notes, neighbours[ad % len(neighbours)], DOUBT, rows[ad])
        rows[ad].in_taxonomy = rows[ad]["count"] > 0


@kernel
def _classify_queries(
    notes: Notes, lexicon: Lexicon, learned: Learned, texts: Tokens, neighbours: Array, rows: Array, part: Part
) -> None:
    for query in range(part[0], part[1]):
        _prefetch_words(lexicon, texts, query + 1)
        if rows[query].given:
            continue
        tokens = texts.tokens[texts.bounds[query] : texts.bounds[query + 1]]
        unknown = read_name(lexicon, notes, tokens, _QUERY_FADE, np.bool_(True))
        near = neighbours[query % len(neighbours)]
        settle(lexicon, notes, near, query_doubt(unknown, near), rows[query])
        classify_learned(learned.words, learned.categories, tokens, notes.work[0].ballot, rows[query])
