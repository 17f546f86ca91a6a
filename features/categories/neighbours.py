"""The categories whose embeddings lie nearest to a text's."""

import numpy as np

from features.categories.graph import Taxonomy
from features.jit import Array
from features.semantic import Embedder

NEIGHBOUR = np.dtype([("category", "i4"), ("score", "f4")])
_NEIGHBOURS = 16
_KEYWORDS = 8
_PARENT_WEIGHT = 0.3
_CENTRING = 0.5
"""The share of the categories' mean vector that is taken from each: what all have in common tells none apart."""
_MIN_SIMILARITY = 0.2
_WEIGHT = 4.0
"""Puts a similarity on the scale of a phrase's score."""
_GRID = 2048
"""Vectors are rounded to integers of this length. Their products are exact in float32, whatever the batch."""
_TEXTS_PER_STEP = 256


class Neighbours:
    def __init__(self, taxonomy: Taxonomy, embedder: Embedder) -> None:
        categories = taxonomy.categories
        own = embedder.embed([", ".join([each.name, *each.keywords[:_KEYWORDS]]) for each in categories])
        place = {category: at for at, category in enumerate(categories)}
        parents = own[[place[(category.parents or [category])[0]] for category in categories]]
        vectors = _unit(own + _PARENT_WEIGHT * parents)
        self._vectors = np.rint(_GRID * _unit(vectors - _CENTRING * vectors.mean(axis=0)))

    def nearest(self, vectors: Array) -> Array:
        """A row of `NEIGHBOUR` for each unit vector. A category scores by how far it stands out from the next ones."""
        count = min(_NEIGHBOURS, len(self._vectors))
        found = np.zeros((len(vectors), count), NEIGHBOUR)
        for start in range(0, len(vectors), _TEXTS_PER_STEP):
            step = slice(start, start + _TEXTS_PER_STEP)
            products = np.rint(_GRID * vectors[step]) @ self._vectors.T
            nearest = np.argpartition(products, -count)[:, -count:]
            similarity = np.take_along_axis(products, nearest, axis=1) / _GRID**2
            background = 0.9 * similarity.min(axis=1, keepdims=True) * (count == _NEIGHBOURS)
            found["category"][step] = nearest
            found["score"][step] = _WEIGHT * (similarity - np.maximum(background, _MIN_SIMILARITY))
        return found


def _unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
