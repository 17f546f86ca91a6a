"""Reading and checking a taxonomy file."""

import io
from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter
from importlib.resources import files
from pathlib import Path

from features.categories.formats import MAX_DEPTH, LineError, read_categories
from features.categories.graph import Category, Taxonomy
from features.errors import FeatureError

MAX_BYTES = 16 << 20


def read_taxonomy(path: Path | str, encoding: str = "utf-8") -> str:
    """The text of a taxonomy file, once it is known to parse."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise FeatureError(f"{path}: a taxonomy file may have at most {MAX_BYTES >> 20} MiB")
        text = content.decode(encoding)
    except OSError as error:
        raise FeatureError(f"{path}: {error.strerror}") from error
    except LookupError as error:
        raise FeatureError(f"{path}: there is no encoding called {encoding!r}") from error
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise FeatureError(f"{path}, line {line}: not {encoding} text; save it so, or name its encoding") from error
    parse_taxonomy(text, str(path))
    return text


def starter_text() -> str:
    return files("features.categories").joinpath("starter.txt").read_text("utf-8")


def parse_taxonomy(text: str, source: str = "the taxonomy") -> Taxonomy:
    """Parse any of the formats. Errors name `source` and the line.

    >>> parse_taxonomy("Sports > Ski | skiing").categories[1].path
    'Sports > Ski'
    """
    lines = [line.rstrip("\n") for line in io.StringIO(text.removeprefix("\ufeff"), newline=None)]
    try:
        categories, ids = read_categories(lines)
        ordered = _parents_first(categories)
    except LineError as error:
        raise FeatureError(f"{source}, line {error.line}: {error.cause}") from None
    if not ordered:
        raise FeatureError(f"{source}: no categories found")
    return Taxonomy(ordered, ids)


def _parents_first(categories: Iterable[Category]) -> list[Category]:
    try:
        ordered = list(TopologicalSorter({category: category.parents for category in categories}).static_order())
    except CycleError as error:
        cycle: list[Category] = error.args[1]
        names = [category.name for category in cycle]
        shown = names if len(names) <= MAX_DEPTH else [*names[:MAX_DEPTH], "...", names[-1]]
        raise LineError(max(category.line for category in cycle), f"a cycle: {' > '.join(shown)}") from None
    depths: dict[Category, int] = {}
    for category in ordered:
        depths[category] = 1 + max([depths[parent] for parent in category.parents], default=0)
        if depths[category] > MAX_DEPTH:
            raise LineError(category.line, f"{category.name!r} is more than {MAX_DEPTH} levels deep")
    return ordered
