"""The categories whose embeddings lie nearest to a text's."""

import numpy as np

from features.categories.graph import Taxonomy
from features.jit import Array
from features.semantic import Embedder

NEIGHBOUR = np.dtype([("category", "i4"), ("score", "f4"), ("similarity", "f4")])
_NEIGHBOURS = 16
_MAX_KEYWORDS = 16
_FAMILY_WEIGHT = 0.3
"""How far a label's vector is drawn to its parent's name and to its children's, which say in what sense it is meant."""
_CENTRING = 0.5
"""The share of the labels' mean vector that is taken from each: what all have in common tells none apart."""
_MIN_SIMILARITY = 0.2
_BACKGROUND = 0.9
"""A category scores by how far its similarity exceeds this share of the last neighbour's."""
_WEIGHT = 4.0
"""Puts a similarity on the scale of a phrase's score."""
_GRID = 2048
"""Vectors are rounded to integers, at this length. Their products are then exact in float32, whatever the batch."""
_TEXTS_PER_STEP = 256


class Neighbours:
    """Embeds every label, which is a category's name or one of its keywords. A category is as near as its nearest."""

    def __init__(self, taxonomy: Taxonomy, embedder: Embedder) -> None:
        labels = [[category.name, *category.keywords[:_MAX_KEYWORDS]] for category in taxonomy.categories]
        counts = np.array([len(each) for each in labels])
        self._firsts = counts.cumsum() - counts
        own = embedder.embed([label for each in labels for label in each])
        vectors = _unit(own + _FAMILY_WEIGHT * _families(taxonomy, own[self._firsts]).repeat(counts, axis=0))
        self._vectors = np.rint(_GRID * _unit(vectors - _CENTRING * vectors.mean(axis=0)))

    def nearest(self, vectors: Array) -> Array:
        """A row of `NEIGHBOUR` for each unit vector."""
        count = min(_NEIGHBOURS, len(self._firsts))
        found = np.zeros((len(vectors), count), NEIGHBOUR)
        for start in range(0, len(vectors), _TEXTS_PER_STEP):
            step = slice(start, start + _TEXTS_PER_STEP)
            products = np.rint(_GRID * vectors[step]) @ self._vectors.T
            if len(self._vectors) > len(self._firsts):
                products = np.maximum.reduceat(products, self._firsts, axis=1)
            nearest = found["category"][step] = np.argpartition(products, -count)[:, -count:]
            found["similarity"][step] = np.take_along_axis(products, nearest, axis=1) / _GRID**2
        background = _BACKGROUND * found["similarity"].min(axis=1, keepdims=True) * (count == _NEIGHBOURS)
        found["score"] = _WEIGHT * (found["similarity"] - np.maximum(background, _MIN_SIMILARITY))
        return found


def _families(taxonomy: Taxonomy, names: Array) -> Array:
    """For each category, the direction of its parents' names plus that of its children's."""
    place = {category: at for at, category in enumerate(taxonomy.categories)}
    above, below = np.zeros_like(names), np.zeros_like(names)
    for category, at in place.items():
        for parent in category.parents:
            above[at] += names[place[parent]]
            below[place[parent]] += names[at]
    return _unit(above) + _unit(below)


def _unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
