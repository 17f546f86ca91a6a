"""What a classified text looks like, and the Category Match Score of two of them.

CMS(query, ad) is the dot product of two sums: on each side, every category's expansion times its confidence. An
expansion holds the category and its ancestors, each step up weighing `DECAY` times the one below, and has length 1.
"""

import numpy as np

from features.jit import Array, Row, inline, kernel
from features.lanes import loader, total, where
from features.text import TERMS

MAX_CATEGORIES = 5
MAX_LINEAGE = 12
MAX_EXPANDED = 24
DECAY = 0.6

LINEAGE = np.dtype([("nodes", "u4", MAX_LINEAGE), ("steps", "u1", MAX_LINEAGE)])
"""A category (step 1), its parents (step 2) and so on. Step 0 ends the list. Node ids are never 0."""

_LISTED = [("count", "u2"), ("given", "u2"), ("classes", "u4", MAX_CATEGORIES), ("confidences", "f4", MAX_CATEGORIES)]
_EXPANDED = [("nodes", "u4", MAX_EXPANDED), ("weights", "f4", MAX_EXPANDED)]

TOPICS = np.dtype([*_LISTED, *_EXPANDED, ("top_steps", "u1", MAX_LINEAGE), ("in_taxonomy", "u4")])
"""An ad's categories, most confident first, and their summed expansion. All zeros means unclassified.

`given` says that they came from the log. The first `nodes` and `top_steps` are the top category's lineage.
"""

QUERY_TOPICS = np.dtype([*_LISTED, *_EXPANDED, ("log_nodes", "u4", MAX_EXPANDED), ("log_weights", "f4", MAX_EXPANDED)])
"""A query has two expansions, since its candidates may be mixed: in the taxonomy, and in the log's own categories."""

_STEP_WEIGHTS = np.array([0.0, *DECAY ** np.arange(MAX_LINEAGE)])
_load_expansion = loader(MAX_EXPANDED)


@kernel
def category_match(query: Row, ad: Row) -> float:
    """The CMS of a `QUERY_TOPICS` row and a `TOPICS` row, or NaN if they are not classified in a common taxonomy."""
    if ad.given and query.log_nodes[0]:
        return _dot(query.log_nodes, query.log_weights, ad)
    if ad.in_taxonomy and query.nodes[0]:
        return _dot(query.nodes, query.weights, ad)
    return np.nan


@inline
def _dot(nodes: Array, weights: Array, ad: Row) -> float:
    """Compares all slots with all, empty or not, which needs no branch."""
    ad_nodes, ad_weights = _load_expansion(ad.nodes, 0), _load_expansion(ad.weights, 0)
    own_weights = ad_weights * 0
    for own in range(MAX_EXPANDED):
        own_weights = where(ad_nodes == nodes[own], weights[own], own_weights)
    return min(float(total(own_weights * ad_weights)), 1.0)


@kernel
def list_category(row: Row, lineage: Row, confidence: float) -> None:
    """Append a category to the row's list, which must have room."""
    row.classes[row["count"]] = lineage.nodes[0] % TERMS
    row.confidences[row["count"]] = confidence
    row["count"] += 1


@kernel
def expand(nodes: Array, weights: Array, lineage: Row, confidence: float) -> None:
    """Add a category's expansion to a sum. In a full sum, a heavier node replaces the lightest of the later half."""
    square = 0.0
    for at in range(MAX_LINEAGE):
        square += _STEP_WEIGHTS[lineage.steps[at]] ** 2
    scale = confidence / np.sqrt(square)
    for at in range(MAX_LINEAGE):
        if lineage.steps[at] == 0:
            break
        node, weight = lineage.nodes[at], scale * _STEP_WEIGHTS[lineage.steps[at]]
        slot = _slot(nodes, weights, node)
        if nodes[slot] == node:
            weights[slot] += weight
        elif nodes[slot] == 0 or weight > weights[slot]:
            nodes[slot], weights[slot] = node, weight


@kernel
def _slot(nodes: Array, weights: Array, node: int) -> int:
    for slot in range(MAX_EXPANDED):
        if nodes[slot] == node or nodes[slot] == 0:
            return slot
    lightest = MAX_LINEAGE
    for slot in range(MAX_LINEAGE, MAX_EXPANDED):
        if weights[slot] < weights[lightest]:
            lightest = slot
    return lightest


@kernel
def keep_best(items: Array, scores: Array, item: int, score: float) -> None:
    """Insert into a short list that is sorted by falling score, if `score` is high enough. The earlier wins a tie."""
    at = len(scores) - 1
    if score <= scores[at]:
        return
    while at > 0 and score > scores[at - 1]:
        items[at], scores[at] = items[at - 1], scores[at - 1]
        at -= 1
    items[at], scores[at] = item, score
