"""A taxonomy in memory: categories with any number of parents, found by path, id or name."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

from xxhash import xxh32_intdigest

from features.categories.topics import MAX_LINEAGE

Lineage = dict[int, int]
"""Node id to step: 1 for the category itself, 2 for its parents, and so on, nearest first."""


@dataclass(slots=True, eq=False)
class Category:
    name: str
    line: int
    parents: list["Category"] = field(default_factory=list)
    keywords: list[str] = field(default_factory=list)
    path: str = ""
    """The path through each category's first parent."""
    node: int = 0
    lineage: Lineage = field(default_factory=dict)


def split_path(path: str) -> list[str]:
    return [name for part in path.split(">") if (name := " ".join(part.split()))]


def fold(name: str) -> str:
    """The form in which names are compared."""
    return unicodedata.normalize("NFKC", name).casefold()


def node_id(parent: int, name: str) -> int:
    """A hash of the path, so that every process gives a category the same id. A root's `parent` is 0."""
    return xxh32_intdigest(fold(name).encode(errors="replace"), parent) or 1


def lineage_below(node: int, parents: Sequence[Lineage]) -> Lineage:
    """The nearest ancestors of a node, each once, by its shortest way up."""
    above = [entry for parent in parents for entry in parent.items()]
    if len(parents) > 1:
        above.sort(key=lambda entry: entry[1])
    lineage = {node: 1}
    for ancestor, step in above:
        if len(lineage) == MAX_LINEAGE:
            break
        lineage.setdefault(ancestor, step + 1)
    return lineage


class Taxonomy:
    """`categories` come parents first. `ids` are the file's own ids, by which a log may name a category too."""

    def __init__(self, categories: list[Category], ids: dict[str, Category]) -> None:
        self.categories = categories
        self._ids = ids
        self._children: dict[int, Category] = {}
        self._named: dict[str, Category | None] = {}
        for category in categories:
            self._add(category)

    def _add(self, category: Category) -> None:
        parents, name = category.parents, category.name
        nodes = [node_id(parent.node, name) for parent in parents] or [node_id(0, name)]
        category.node = nodes[0]
        category.path = f"{parents[0].path} > {name}" if parents else name
        category.lineage = lineage_below(category.node, [parent.lineage for parent in parents])
        for node in nodes:
            self._children.setdefault(node, category)
        self._named[fold(name)] = None if fold(name) in self._named else category

    def find(self, label: str) -> Category | None:
        """The category with this id, or the only one with this name."""
        return self._ids.get(fold(label)) or self._named.get(fold(label))

    def follow(self, names: Sequence[str]) -> tuple[Lineage, int]:
        """The lineage of a path, which may run on past the taxonomy's end, and how many of its names were found."""
        node, found = 0, 0
        lineage: Lineage = {}
        for name in names:
            node = node_id(node, name)
            if category := self._children.get(node):
                node, lineage, found = category.node, category.lineage, found + 1
            else:
                lineage = lineage_below(node, [lineage])
        return lineage, found
