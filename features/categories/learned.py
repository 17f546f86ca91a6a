"""Which words go with which of the log's categories, learned from ads in fixed memory."""

from typing import NamedTuple

import numpy as np

from features.categories.agreement import no_agreement
from features.categories.topics import LINEAGE, MAX_CATEGORIES, MAX_LINEAGE, expand, keep_best, list_category
from features.counting import count_item
from features.jit import Array, Row, kernel, mix

WORDS = 1 << 15
CATEGORIES = 1 << 13
_PER_WORD = 4
_PROBES = 8
_MAX_ADS = 4096.0
"""A word's counts are halved at this many ads, so that they follow a changing catalogue."""
_PRIOR_ADS = 0.5
_FLOOR = 0.02
"""The chance that a word has under a category that it was not seen with."""
_MIN_CONFIDENCE = 0.25

_WORD = np.dtype([("key", "u4"), ("ads", "f4"), ("nodes", "u4", _PER_WORD), ("counts", "f4", _PER_WORD)])
_CATEGORY = np.dtype([("key", "u4"), ("ads", "f4"), *LINEAGE.descr])
_MAX_VOTED = 64
BALLOT = np.dtype(
    [
        ("nodes", "u4", _MAX_VOTED),
        ("votes", "f8", _MAX_VOTED),
        ("best", "u4", MAX_CATEGORIES),
        ("shares", "f8", MAX_CATEGORIES),
    ]
)
"""Working space of `classify_learned`."""


class Learned(NamedTuple):
    """Two hash tables in which rare entries give way: words with their commonest categories, and lineages."""

    words: Array
    categories: Array
    agreement: Array
    """Whether the log's queries are categorised as its ads are."""


def empty_learned() -> Learned:
    return Learned(np.zeros(WORDS, _WORD), np.zeros(CATEGORIES, _CATEGORY), no_agreement())


def for_classifying(learned: Learned) -> Learned:
    """Without its words if it has learned none, so that no time goes on looking for them."""
    return learned if learned.words["key"].any() else learned._replace(words=learned.words[:0])


def learn(learned: Learned, terms: Array, bounds: Array, topics: Array) -> None:
    """Count, in place, each ad's distinct `terms` for its top category, if the log gave it one."""
    if topics["given"].any():
        _learn(learned.words, learned.categories, terms, bounds, topics)


@kernel
def _learn(words: Array, categories: Array, terms: Array, bounds: Array, topics: Array) -> None:
    for ad in range(len(topics)):
        row = topics[ad]
        weight = row.confidences[0]
        if not row.given or weight == 0:
            continue
        slot = _claim(categories, row.nodes[0], weight)
        if slot < 0:
            continue
        categories[slot].ads += weight
        for at in range(MAX_LINEAGE):
            categories[slot].nodes[at] = row.nodes[at] if row.top_steps[at] else 0
            categories[slot].steps[at] = row.top_steps[at]
        for at in range(bounds[ad], bounds[ad + 1]):
            slot = _claim(words, np.uint32(terms[at] + 1), weight)
            if slot >= 0:
                _count(words[slot], row.nodes[0], weight)


@kernel
def _find(table: Array, key: np.uint32) -> int:
    first = int(np.int64(mix(key, 0) >> np.uint64(32)))
    for probe in range(_PROBES):
        slot = (first + probe) & (len(table) - 1)
        if table[slot].key == key:
            return slot
        if table[slot].key == 0:
            break
    return -1


@kernel
def _claim(table: Array, key: np.uint32, weight: float) -> int:
    """The slot of `key`. A new key wears down the rarest entry in its reach, and gets -1 while that one lasts."""
    first = int(np.int64(mix(key, 0) >> np.uint64(32)))
    rarest = first & (len(table) - 1)
    for probe in range(_PROBES):
        slot = (first + probe) & (len(table) - 1)
        if table[slot].key == key:
            return slot
        if table[slot].ads < table[rarest].ads:
            rarest = slot
    if table[rarest].ads > weight:
        table[rarest].ads -= weight
        return -1
    table[rarest].key, table[rarest].ads = key, 0
    return rarest


@kernel
def _count(word: Row, node: int, weight: float) -> None:
    if word.ads == 0 or word.ads > _MAX_ADS:
        kept = 0.5 if word.ads else 0.0
        word.ads *= kept
        for at in range(_PER_WORD):
            word.counts[at] *= kept
    word.ads += weight
    count_item(word.nodes, word.counts, node, weight)


@kernel
def classify_learned(words: Array, categories: Array, tokens: Array, ballot: Row, query: Row) -> None:
    """Classify a query in the log's categories, by naive Bayes, and no surer than its most telling word allows.

    Where that succeeds, these categories are the ones that the query lists.
    """
    voted, known, focus = 0, 0, 0.0
    for at in range(len(tokens) if len(words) else 0):
        slot = _find(words, np.uint32(tokens[at].term + 1))
        if slot >= 0:
            voted = _vote(words[slot], ballot, voted)
            focus = max(focus, _focus(words[slot]))
            known += 1
    if voted == 0:
        return
    _tally(ballot, voted, known)
    certainty = focus * 2 * known / (known + len(tokens))
    if ballot.shares[0] * certainty < _MIN_CONFIDENCE:
        return
    for at in range(MAX_CATEGORIES):
        slot = _find(categories, ballot.best[at]) if ballot.shares[at] > _FLOOR else -1
        if slot < 0:
            break
        if at == 0:
            _clear_list(query)
        list_category(query, categories[slot], ballot.shares[at] * certainty)
        expand(query.log_nodes, query.log_weights, categories[slot], ballot.shares[at] * certainty)


@kernel
def _focus(word: Row) -> float:
    """The share of a word's ads that its few categories account for: high for "espresso", low for "white"."""
    counted = 0.0
    for at in range(_PER_WORD):
        counted += word.counts[at]
    return counted / (max(word.ads, counted) + _PRIOR_ADS)


@kernel
def _vote(word: Row, ballot: Row, voted: int) -> int:
    """Add a word's evidence, and return the ballot's new size. In a full ballot the weakest category gives way."""
    for at in range(_PER_WORD):
        if word.counts[at] == 0:
            continue
        place = weakest = 0
        while place < voted and ballot.nodes[place] != word.nodes[at]:
            weakest = place if ballot.votes[place] < ballot.votes[weakest] else weakest
            place += 1
        if place == voted:
            place = voted if voted < _MAX_VOTED else weakest
            voted = min(voted + 1, _MAX_VOTED)
            ballot.nodes[place], ballot.votes[place] = word.nodes[at], 0
        ballot.votes[place] += np.log1p(word.counts[at] / (word.ads + _PRIOR_ADS) / _FLOOR)
    return voted


@kernel
def _tally(ballot: Row, voted: int, known: int) -> None:
    """Turn votes into the best categories' shares. Words are not independent, so many of them count for fewer."""
    temper, top = 1 / np.sqrt(max(1.0, known / 2)), 0.0
    for at in range(voted):
        top = max(top, ballot.votes[at])
    for at in range(MAX_CATEGORIES):
        ballot.shares[at] = 0
    total = np.exp(-temper * top)
    for at in range(voted):
        odds = np.exp(temper * (ballot.votes[at] - top))
        keep_best(ballot.best, ballot.shares, ballot.nodes[at], odds)
        total += odds
    for at in range(MAX_CATEGORIES):
        ballot.shares[at] /= total


@kernel
def _clear_list(query: Row) -> None:
    query["count"] = 0
    for at in range(MAX_CATEGORIES):
        query.classes[at], query.confidences[at] = 0, 0
