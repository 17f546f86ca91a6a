"""Categories that come with the log."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

import numpy as np

from features.categories.graph import Lineage, Taxonomy, split_path
from features.categories.topics import LINEAGE, MAX_CATEGORIES, MAX_LINEAGE, TOPICS, expand, list_category
from features.jit import Array, Row, kernel
from features.text import TERMS

MAX_CACHED = 50_000
MAX_PATH_LENGTH = 1_000
"""Characters of a logged path past this are ignored."""


def pack_lineages(lineages: Iterable[Lineage]) -> Array:
    padding = [0] * MAX_LINEAGE
    rows = [([*each, *padding][:MAX_LINEAGE], [*each.values(), *padding][:MAX_LINEAGE]) for each in lineages]
    return np.array(rows, LINEAGE)


class GivenCategories:
    """Turns `{"A > B": confidence}` into a `TOPICS` row.

    A path extends a taxonomy that the user chose if its root is there. The starter taxonomy shares roots such as
    "Electronics" with many others by chance, so a path counts as one of its own only if the whole of it is there.
    """

    def __init__(self, taxonomy: Taxonomy, chosen: bool) -> None:
        self._taxonomy = taxonomy
        self._chosen = chosen
        self._row = lru_cache(MAX_CACHED)(self._build)
        self.paths: dict[int, str] = {}
        """The paths seen lately, by class id. They serve explanations only."""

    def row(self, categories: Mapping[str, float]) -> Row:
        """The row of the five most confident categories. A confidence of 0 is listed only where none is higher."""
        ranked = sorted((-confidence, path[:MAX_PATH_LENGTH]) for path, confidence in categories.items())
        return self._row(tuple(ranked[:MAX_CATEGORIES]))

    def _build(self, ranked: tuple[tuple[float, str], ...]) -> Row:
        lineages: list[Lineage] = []
        confidences, in_taxonomy = [], True
        for negated, path in ranked:
            lineage, known = self._resolve(split_path(path))
            if (negated < 0 or not lineages) and lineage and lineage not in lineages:
                lineages.append(lineage)
                confidences.append(-negated)
                in_taxonomy &= known
        rows = np.zeros(1, TOPICS)
        if lineages:
            packed = pack_lineages(lineages)
            _fill(rows, packed, np.array(confidences, float))
            rows["given"], rows["in_taxonomy"], rows["top_steps"] = True, in_taxonomy, packed["steps"][0]
        return rows[0]

    def _resolve(self, names: list[str]) -> tuple[Lineage, bool]:
        """A path's lineage, and whether it belongs to the taxonomy."""
        lineage, found = self._taxonomy.follow(names)
        if self._chosen and len(names) == 1 and not found and (category := self._taxonomy.find(names[0])):
            return category.lineage, True
        if found < len(names):
            if len(self.paths) >= MAX_CACHED:
                del self.paths[next(iter(self.paths))]
            self.paths[next(iter(lineage)) % TERMS] = " > ".join(names)
        return lineage, found > 0 if self._chosen else found == len(names) > 1


@kernel
def _fill(rows: Array, lineages: Array, confidences: Array) -> None:
    for at in range(len(lineages)):
        list_category(rows[0], lineages[at], confidences[at])
        expand(rows[0].nodes, rows[0].weights, lineages[at], confidences[at])
