"""The second step of classifying a text: from its words, and any nearby embeddings, to categories with confidences."""

import numpy as np

from features.categories.lexicon import MAX_CANDIDATES, Lexicon, Notes
from features.categories.topics import MAX_CATEGORIES, MAX_EXPANDED, expand, list_category
from features.jit import Array, Row, inline, kernel, larger
from features.lanes import INDICES, WIDTH, ZEROS, highest, load, store, where

_HEADLESS = 0.7
"""What is left of a phrase's score if the text lacks its last word."""
_CONTEXT = 0.15
"""How much of an ancestor's score supports a category, if other words earned it."""
_REPEATED = 0.7
"""What is left of a category's score each time that a chosen one explains the same words."""
DOUBT = 0.1
"""The score of "none of these". It grows with a query's unknown words, and its embedding's distance from all."""
_DOUBT_PER_UNKNOWN = 0.3
_MAX_UNKNOWN = 3
_NEAR = 0.7
_DOUBT_PER_DISTANCE = 3.0
_MIN_EVIDENCE = 0.5
"""A text is classified only if its best category scores this many times the doubt."""
_MIN_SHARE = 0.1
"""A category is listed only if it scores this share of the best."""
_SHORT_PHRASE = 3
"""A shorter one is read to this length, on into word 0, so that the processor can guess when the loop ends."""


@inline
def query_doubt(unknown: int, neighbours: Array) -> float:
    distance = _NEAR if len(neighbours) else 0.0
    for at in range(len(neighbours)):
        distance = min(distance, _NEAR - neighbours[at].similarity)
    return DOUBT + _DOUBT_PER_UNKNOWN * min(unknown, _MAX_UNKNOWN) + _DOUBT_PER_DISTANCE * max(distance, 0.0)


@inline
def settle(lexicon: Lexicon, notes: Notes, neighbours: Array, doubt: float, row: Row) -> None:
    """Classify the words that were read into `row`."""
    _rank_categories(lexicon, notes, neighbours)
    if notes.work[0].best_scores[0] >= _MIN_EVIDENCE * doubt:
        _write(lexicon, notes.work[0], doubt, row)


@kernel
def _rank_categories(lexicon: Lexicon, notes: Notes, neighbours: Array) -> None:
    """Find the `best`, and clear the other notes for the next text."""
    work = notes.work[0]
    _match_phrases(lexicon, notes)
    for at in range(len(neighbours)):
        category = np.uint32(neighbours[at].category)
        if neighbours[at].score > 0 and _enlist(notes, category):
            notes.categories[category].score += neighbours[at].score
    _add_context(lexicon, notes)
    _choose(work)
    for at in range(work.word_count):
        notes.words[work.words[at]].weight = notes.words[work.words[at]].bit = 0
    for at in range(work.candidate_count):
        notes.categories[work.candidates[at]].score = notes.categories[work.candidates[at]].matched = 0
    work.word_count = work.candidate_count = 0


@inline
def _match_phrases(lexicon: Lexicon, notes: Notes) -> None:
    """Give each category the score of its best phrase."""
    work = notes.work[0]
    for at in range(work.word_count):
        word = lexicon.words[work.words[at]]
        for phrase in lexicon.postings[word.first : word.stop]:
            score, matched = _score_phrase(notes.words, phrase)
            if _enlist(notes, phrase.category):
                entry = notes.categories[phrase.category]
                entry.matched = where(score > entry.score, matched, entry.matched)
                entry.score = larger(score, entry.score)


@inline
def _score_phrase(words: Array, phrase: Row) -> tuple[np.float32, np.uint32]:
    """The IDF of the phrase's words in the text, less for a phrase that is only partly there; and those words."""
    weighted, found, matched = 0.0, 0.0, np.uint32(0)
    for place in range(max(phrase.length, _SHORT_PHRASE)):
        word = words[phrase.words[place]]
        weighted += word.idf * word.weight
        found += where(word.bit, word.idf, np.float32(0))
        matched |= word.bit
    head = where(words[phrase.words[0]].bit, 1.0, _HEADLESS)
    return np.float32(phrase.trust * head * weighted * np.sqrt(np.float32(found) / phrase.idf)), np.uint32(matched)


@inline
def _enlist(notes: Notes, category: np.uint32) -> bool:
    """Make a category a candidate, if there is room. The caller must then give it a score."""
    work, is_new = notes.work[0], notes.categories[category].score == 0
    if work.candidate_count == MAX_CANDIDATES:
        return not is_new
    work.candidates[work.candidate_count] = category
    work.candidate_count += is_new
    return True


@inline
def _add_context(lexicon: Lexicon, notes: Notes) -> None:
    """In "dog food", the "Food" under "Dogs" beats the one under "Cats"."""
    work = notes.work[0]
    for at in range(work.candidate_count):
        entry, context = notes.categories[work.candidates[at]], np.float32(0)
        for step in range(1, lexicon.depth if work.word_count > 1 else 0):
            ancestor = notes.categories[lexicon.categories[work.candidates[at]].ancestors[step]]
            context = larger(context, where(ancestor.matched & ~entry.matched, ancestor.score, np.float32(0)))
        work.scores[at], work.matched[at] = entry.score + _CONTEXT * context, entry.matched


@inline
def _choose(work: Row) -> None:
    """Pick the best categories one by one, so that five readings of one word do not crowd out the other words."""
    explained, chosen = np.uint32(0), -1
    for rank in range(MAX_CATEGORIES):
        best_scores, best = load(ZEROS, 0), load(INDICES, 0)
        for first in range(0, work.candidate_count, WIDTH):
            scores, matched, indices = load(work.scores, first), load(work.matched, first), load(INDICES, 0) + first
            scores = where((matched > 0) & (matched & ~explained == 0), scores * _REPEATED, scores)
            scores = where((indices == chosen) | (indices >= work.candidate_count), 0, scores)
            store(work.scores, first, scores, WIDTH)
            best, best_scores = where(scores > best_scores, indices, best), larger(scores, best_scores)
        best_score = highest(best_scores)
        chosen = -highest(where(best_scores == best_score, 0 - best, -MAX_CANDIDATES))  # the earliest of equals
        work.best[rank], work.best_scores[rank], explained = work.candidates[chosen], best_score, work.matched[chosen]


@inline
def _write(lexicon: Lexicon, work: Row, doubt: float, row: Row) -> None:
    """Confidences are the scores, scaled so that the summed expansion's length is the certainty, which is below 1."""
    evidence = 0.0
    for rank in range(MAX_CATEGORIES):
        score = work.best_scores[rank]
        if score >= _MIN_SHARE * work.best_scores[0]:
            list_category(row, lexicon.categories[work.best[rank]], score)
            expand(row.nodes, row.weights, lexicon.categories[work.best[rank]], score)
            evidence += score
    square = 0.0
    for at in range(MAX_EXPANDED):
        square += row.weights[at] ** 2
    scale = evidence / (evidence + doubt) / np.sqrt(square)
    for at in range(MAX_EXPANDED):
        row.weights[at] *= scale
    for rank in range(MAX_CATEGORIES):
        row.confidences[rank] *= scale
