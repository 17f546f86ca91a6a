"""The layouts of a taxonomy file: one path a line (Shopify, Google, plain), or a table with parent ids (IAB)."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass

from features.categories.graph import Category, fold, split_path

MAX_CATEGORIES = 100_000
MAX_KEYWORDS = 500_000
MAX_DEPTH = 32
MAX_PARENTS = 32
MAX_LINE_LENGTH = 10_000
MAX_NAME_LENGTH = 200
_HEADER_SEARCH_LINES = 50

_NUMBERED = re.compile(r"(gid://\S+)\s*:\s*(.*)|(\d+)\s+[-–]\s+(.*)", re.IGNORECASE)
_NUMBERED_CELLS = re.compile(r'"?\d+"?([\t,;])')
_LIST_SEPARATOR = re.compile("[,;，、]")
_COLUMNS = {
    **dict.fromkeys(("id", "uniqueid", "categoryid"), "id"),
    **dict.fromkeys(("parent", "parents", "parentid", "parentids"), "parent"),
    **dict.fromkeys(("name", "category", "categoryname", "path"), "name"),
    **dict.fromkeys(("keyword", "keywords"), "keywords"),
}

Parsed = tuple[list[Category], dict[str, Category]]
"""The categories, and those that have an id by their id."""


@dataclass
class LineError(Exception):
    line: int
    cause: str


def read_categories(lines: list[str]) -> Parsed:
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_LINE_LENGTH:
            raise LineError(number, f"longer than {MAX_LINE_LENGTH:,} characters; expected one category a line")
        if "\0" in line:
            raise LineError(number, "holds a NUL character, so the file is not text in this encoding")
    for start, line in enumerate(lines[:_HEADER_SEARCH_LINES]):
        for delimiter in "\t,;":
            columns = [_COLUMNS.get(re.sub(r"[\W_]", "", fold(cell)), "") for cell in line.split(delimiter)]
            if "name" in columns and len(set(columns) - {""}) > 1 and not line.startswith("#") and "|" not in line:
                return _read_table(lines, start + 1, columns, delimiter)
    return _read_paths(lines)


class _Builder:
    """Collects categories, and links them to parents that the file may define further down."""

    def __init__(self) -> None:
        self.categories: list[Category] = []
        self.ids: dict[str, Category] = {}
        self._children: dict[tuple[Category | None, str], Category] = {}
        self._links: list[tuple[Category, str, int]] = []
        self._keywords = 0

    def new(self, name: str, line: int) -> Category:
        if len(self.categories) == MAX_CATEGORIES:
            raise LineError(line, f"more than {MAX_CATEGORIES:,} categories")
        if len(name) > MAX_NAME_LENGTH:
            raise LineError(line, f"a name is longer than {MAX_NAME_LENGTH} characters")
        self.categories.append(Category(name, line))
        return self.categories[-1]

    def path(self, text: str, line: int, parent: Category | None = None) -> Category:
        """The category at the end of a path. Those on the way are made as needed."""
        for name in _names(text, line):
            key = (parent, fold(name))
            if key not in self._children:
                self._children[key] = self.new(name, line)
                self._children[key].parents += [parent] if parent else []
            parent = self._children[key]
        assert parent
        return parent

    def identify(self, category: Category, label: str, line: int) -> None:
        if (first := self.ids.setdefault(fold(label), category)) is not category:
            raise LineError(line, f"the id {label!r} already belongs to {first.name!r} on line {first.line}")

    def describe(self, category: Category, keywords: str, parents: str, line: int) -> None:
        listed = [keyword for part in _LIST_SEPARATOR.split(keywords) if (keyword := part.strip())]
        self._keywords += len(listed)
        if self._keywords > MAX_KEYWORDS:
            raise LineError(line, f"more than {MAX_KEYWORDS:,} keywords")
        category.keywords += listed
        self._links += [(category, label, line) for part in parents.split(";") if (label := part.strip())]

    def finish(self) -> Parsed:
        named: dict[str, list[Category]] = {}
        for category in self.categories:
            named.setdefault(fold(category.name), []).append(category)
        for category, label, line in self._links:
            parent = self.ids.get(fold(label)) or self._find(label, named, line)
            if parent is not category and parent not in category.parents:
                category.parents.append(parent)
            if len(category.parents) > MAX_PARENTS:
                raise LineError(line, f"{category.name!r} has more than {MAX_PARENTS} parents")
        return self.categories, self.ids

    def _find(self, label: str, named: dict[str, list[Category]], line: int) -> Category:
        names = [fold(name) for name in _names(label, line)]
        found = None
        for name in names:
            if not (found := self._children.get((found, name))):
                break
        matches = [found] if found else named.get(" > ".join(names), [])
        if not matches:
            raise LineError(line, f"the parent {label!r} is not in the file")
        if len(matches) > 1:
            raise LineError(line, f"{len(matches)} categories are called {label!r}; name the parent by path or id")
        return matches[0]


def _names(path: str, line: int) -> list[str]:
    names = split_path(path)
    if len(names) != path.count(">") + 1:
        raise LineError(line, "a category has no name")
    return names


def _rows(lines: list[str], start: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The line number and cells of each row that is neither blank nor a comment."""
    reader = csv.reader((f"{line}\n" for line in lines[start:]), delimiter=delimiter, skipinitialspace=True)
    line = start + 1
    try:
        for row in reader:
            if row and row[-1].endswith("\n") and start + reader.line_num == len(lines):
                raise csv.Error("a cell runs to the end of the file")
            cells = [" ".join(cell.split()) for cell in row]
            if any(cells) and not cells[0].startswith("#"):
                yield line, cells
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise LineError(line, f"{error}; is a quote left open?") from None


def _read_table(lines: list[str], start: int, columns: list[str], delimiter: str) -> Parsed:
    builder = _Builder()
    for line, cells in _rows(lines, start, delimiter):
        if any(cells[len(columns) :]):
            raise LineError(line, f"more cells than the header has; quote a cell that holds {delimiter!r}")
        row = dict(reversed(list(zip(columns, cells, strict=False))))
        name, label = row.get("name", ""), row.get("id", "")
        if not name:
            raise LineError(line, "a category has no name")
        category = builder.ids.get(fold(label))
        if not category or fold(category.name) != fold(name):
            category = builder.new(name, line) if label and "parent" in columns else builder.path(name, line)
        if label:
            builder.identify(category, label, line)
        builder.describe(category, row.get("keywords", ""), row.get("parent", ""), line)
    return builder.finish()


def _read_paths(lines: list[str]) -> Parsed:
    content = [(number, line) for number, line in enumerate(lines, 1) if _has_content(line)]
    if content and content[0][1].lstrip()[0] in "{[<":
        raise LineError(content[0][0], "JSON and XML are not read; use the taxonomy's text or TSV edition")
    if 2 * sum(bool(_NUMBERED.match(_unquoted(line))) for _, line in content) > len(content):
        return _read_numbered(content)
    cells = [match for _, line in content if (match := _NUMBERED_CELLS.match(line))]
    if 2 * len(cells) > len(content):
        return _read_levels(lines, cells[0][1])
    _refuse_unknown_table(content)
    return _read_plain(content)


def _refuse_unknown_table(content: list[tuple[int, str]]) -> None:
    """Levels that are parted by anything but `>` would otherwise pass for a flat list of names."""
    if any(">" in text or "|" in text or text[0].isspace() for _, text in content):
        return
    for mark in ",;/":
        marked = [line for line, text in content if mark in _unquoted(text)]
        if len(marked) > max(1, len(content) // 2):
            raise LineError(marked[0], f"part levels by '>', not {mark!r}, or add a header with id, parent and name")


def _has_content(line: str) -> bool:
    return line.strip().strip(',;"\t ')[:1] not in ("", "#")


def _unquoted(line: str) -> str:
    """A line without the quotes and empty cells that a spreadsheet adds."""
    text = line.strip().rstrip(",;\t")
    return text[1:-1].replace('""', '"') if text[0] == text[-1] == '"' else text


def _read_numbered(content: list[tuple[int, str]]) -> Parsed:
    """Shopify's `gid://... : A > B` and Google's `7 - A > B`. Lines above the first of them are a title."""
    builder = _Builder()
    for line, text in content:
        if match := _NUMBERED.match(_unquoted(text)):
            builder.identify(builder.path(match[2] or match[4] or "", line), match[1] or match[3], line)
        elif builder.categories:
            raise LineError(line, "expected an id and a path, as on the lines above")
    return builder.finish()


def _read_levels(lines: list[str], delimiter: str) -> Parsed:
    """Google's spreadsheet: an id, then one cell for each level, and no header."""
    builder = _Builder()
    for line, (label, *levels) in _rows(lines, 0, delimiter):
        if label.isdecimal() and not any(level.isdecimal() for level in levels[:1]):
            builder.identify(builder.path(">".join(filter(None, levels)), line), label, line)
        elif builder.categories or label.isdecimal():
            raise LineError(line, "expected an id and the levels of a path, or a header with id, parent and name")
    return builder.finish()


def _read_plain(content: list[tuple[int, str]]) -> Parsed:
    """`path | keywords | more parents`. An indented name is a child of the nearest line above that is indented less."""
    builder = _Builder()
    above: list[tuple[int, Category]] = []
    for line, text in content:
        path, keywords, parents, *extra = [*_unquoted(text).split("|"), "", ""]
        if "".join(extra).strip() or "\t" in path.strip():
            raise LineError(line, "expected `path | keywords | more parents`, or a header with id, parent and name")
        indent = len(text.expandtabs()) - len(text.expandtabs().lstrip())
        while above and above[-1][0] >= indent:
            above.pop()
        category = builder.path(path, line, above[-1][1] if above and ">" not in path else None)
        builder.describe(category, keywords, parents, line)
        above.append((indent, category))
    return builder.finish()
