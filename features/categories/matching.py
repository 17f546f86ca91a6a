"""Classification by words."""

import numpy as np

from features.categories.lexicon import MAX_CANDIDATES, MAX_TEXT_WORDS, Lexicon
from features.categories.topics import MAX_CATEGORIES, MAX_LINEAGE, expand, keep_best, list_category
from features.jit import Array, Row, kernel


@kernel
def read_words(lexicon: Lexicon, tokens: Array, weight: float, offset: int) -> None:
    work = lexicon.work[0]
    for at in range(len(tokens)):
        index = lexicon.word_of_term[tokens[at].term]
        word = lexicon.words[index]
        if index == 0 or (word.weight == 0 and work.word_count == MAX_TEXT_WORDS):
            continue
        if word.weight == 0:
            work.words[work.word_count] = index
            work.word_count += 1
        if weight >= word.weight:
            word.weight, word.position = weight, offset + at


@kernel
def propose(lexicon: Lexicon, category: int, score: float) -> None:
    work, entry = lexicon.work[0], lexicon.categories[category]
    if score <= entry.score or (entry.score == 0 and work.candidate_count == MAX_CANDIDATES):
        return
    if entry.score == 0:
        work.candidates[work.candidate_count] = category
        work.candidate_count += 1
    entry.score = score


@kernel
def settle(lexicon: Lexicon, row: Row) -> None:
    work = lexicon.work[0]
    work.visit += 1
    for at in range(work.word_count):
        word = lexicon.words[work.words[at]]
        for posting in range(word.first, word.stop):
            phrase = lexicon.phrases[lexicon.postings[posting]]
            if phrase.visit != work.visit:
                phrase.visit = work.visit
                found, whole = 0.0, 0.0
                for place in range(phrase["size"]):
                    part = lexicon.words[phrase.words[place]]
                    found += part.idf * part.weight
                    whole += part.idf
                propose(lexicon, phrase.category, phrase.trust * found * (found / whole) ** 2)
    for at in range(MAX_CATEGORIES):
        work.scores[at] = 0
    for at in range(work.candidate_count):
        entry = lexicon.categories[work.candidates[at]]
        score = entry.score
        for step in range(1, MAX_LINEAGE):
            if entry.steps[step]:
                score += 0.3 * lexicon.categories[entry.ancestors[step]].score
        keep_best(work.best, work.scores, work.candidates[at], score**3)
    total = 0.05
    for at in range(MAX_CATEGORIES):
        total += work.scores[at]
    for at in range(MAX_CATEGORIES):
        if work.scores[at] > 0.02 * total:
            list_category(row, lexicon.categories[work.best[at]], work.scores[at] / total)
            expand(row.nodes, row.weights, lexicon.categories[work.best[at]], np.float64(work.scores[at] / total))
    for at in range(work.word_count):
        lexicon.words[work.words[at]].weight = 0
    for at in range(work.candidate_count):
        lexicon.categories[work.candidates[at]].score = 0
    work.word_count = work.candidate_count = 0
