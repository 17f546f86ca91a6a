"""The second step of classifying a text: from its words, and any nearby embeddings, to categories with confidences."""

import numpy as np

from features.categories.lexicon import MAX_CANDIDATES, Lexicon
from features.categories.topics import MAX_CATEGORIES, MAX_EXPANDED, MAX_LINEAGE, expand, list_category
from features.jit import Array, Row, kernel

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


@kernel
def query_doubt(unknown: int, neighbours: Array) -> float:
    distance = _NEAR if len(neighbours) else 0.0
    for at in range(len(neighbours)):
        distance = min(distance, _NEAR - neighbours[at].similarity)
    return DOUBT + _DOUBT_PER_UNKNOWN * min(unknown, _MAX_UNKNOWN) + _DOUBT_PER_DISTANCE * max(distance, 0.0)


@kernel
def settle(lexicon: Lexicon, neighbours: Array, doubt: float, row: Row) -> None:
    """Classify the words that were read into `row`, and clear the working space for the next text."""
    work = lexicon.work[0]
    _match_phrases(lexicon)
    for at in range(len(neighbours)):
        category = neighbours[at].category
        if neighbours[at].score > 0 and _enlist(lexicon, category):
            lexicon.categories[category].score += neighbours[at].score
    _add_context(lexicon)
    _choose(work)
    if work.best_scores[0] >= _MIN_EVIDENCE * doubt:
        _write(lexicon, doubt, row)
    for at in range(work.word_count):
        lexicon.words[work.words[at]].weight = 0
    for at in range(work.candidate_count):
        entry = lexicon.categories[work.candidates[at]]
        entry.score, entry.matched = 0, 0
    work.word_count = work.candidate_count = 0


@kernel
def _match_phrases(lexicon: Lexicon) -> None:
    """Give each category the score of its best phrase."""
    work = lexicon.work[0]
    work.visit += 1
    for at in range(work.word_count):
        word = lexicon.words[work.words[at]]
        for posting in range(word.first, word.stop):
            phrase = lexicon.phrases[lexicon.postings[posting]]
            if phrase.visit == work.visit:
                continue
            phrase.visit = work.visit
            score, matched = _score_phrase(lexicon.words, phrase)
            entry = lexicon.categories[phrase.category]
            if score > entry.score and _enlist(lexicon, phrase.category):
                entry.score, entry.matched = score, matched


@kernel
def _score_phrase(words: Array, phrase: Row) -> tuple[float, int]:
    """The IDF of the phrase's words in the text, less for a phrase that is only partly there; and those words."""
    weighted, found, whole, matched = 0.0, 0.0, 0.0, 0
    for place in range(phrase.length):
        word = words[phrase.words[place]]
        weighted += word.idf * word.weight
        found += word.idf * (word.weight > 0)
        whole += word.idf
        matched |= word.bit * (word.weight > 0)
    head = 1.0 if words[phrase.words[phrase.length - 1]].weight else _HEADLESS
    return phrase.trust * head * weighted * np.sqrt(found / whole), matched


@kernel
def _enlist(lexicon: Lexicon, category: int) -> bool:
    """Make a category a candidate, if there is room. The caller must then give it a score."""
    work = lexicon.work[0]
    if lexicon.categories[category].score == 0:
        if work.candidate_count == MAX_CANDIDATES:
            return False
        work.candidates[work.candidate_count] = category
        work.candidate_count += 1
    return True


@kernel
def _add_context(lexicon: Lexicon) -> None:
    """In "dog food", the "Food" under "Dogs" beats the one under "Cats"."""
    work = lexicon.work[0]
    for at in range(work.candidate_count):
        entry, context = lexicon.categories[work.candidates[at]], np.float32(0)
        for step in range(1, MAX_LINEAGE if work.word_count > 1 else 0):
            if entry.steps[step] == 0:
                break
            ancestor = lexicon.categories[entry.ancestors[step]]
            if ancestor.matched & ~entry.matched:
                context = max(context, ancestor.score)
        work.scores[at], work.matched[at] = entry.score + _CONTEXT * context, entry.matched


@kernel
def _choose(work: Row) -> None:
    """Pick the best categories one by one, so that five readings of one word do not crowd out the other words."""
    explained = np.uint32(0)
    for rank in range(MAX_CATEGORIES):
        best, best_score = 0, np.float32(0)
        for at in range(work.candidate_count):
            repeats = (work.matched[at] != 0) & (work.matched[at] & ~explained == 0)
            work.scores[at] *= np.float32(_REPEATED if repeats else 1)
            if work.scores[at] > best_score:
                best, best_score = at, work.scores[at]
        work.best[rank], work.best_scores[rank] = work.candidates[best], best_score
        work.scores[best], explained = 0, work.matched[best]


@kernel
def _write(lexicon: Lexicon, doubt: float, row: Row) -> None:
    """Confidences are the scores, scaled so that the summed expansion's length is the certainty, which is below 1."""
    work, evidence = lexicon.work[0], 0.0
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
