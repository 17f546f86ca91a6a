"""Graded query and ad pairs, read from a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import isfinite, nan
from pathlib import Path

import numpy as np

from features.jit import Array
from stream.errors import BadRecord, SwingError, did_you_mean
from stream.events.schema import MAX_TEXT_LENGTH
from stream.inputs.names import name_key
from stream.inputs.spelling import Spelling
from stream.inputs.tables import read_columns
from stream.settings.inputs import InputSettings

REQUIRED = ("query", "title", "grade")
OPTIONAL = ("description", "bid_phrase", "bid", "score")
MAX_MAGNITUDE = 1e12

NAMED_SCALES: tuple[Mapping[str, float], ...] = (
    {"Bad": 0, "Fair": 2, "Good": 5, "Excellent": 7, "Perfect": 10},
    {"Spam": 0, "BadLink": 0, "Aggregator": 0, "Disjoint": 0, "Overlap": 1, "Subset": 2, "Superset": 2, "Same": 3},
    {"Irrelevant": 0, "Partial": 1, "Exact": 2},
    {"Irrelevant": 0, "Complement": 1, "Substitute": 2, "Exact": 3},
    {"Irrelevant": 0, "NotRelevant": 0, "Relevant": 1},
)
"""The first has the CMS paper's numbers. The paper does not order the second, so those numbers are ours."""
UNSURE = "unsure"


@dataclass(frozen=True, slots=True)
class Scale:
    """How to read the grade column."""

    lower_is_better: bool = False
    numbers: Mapping[str, float] = field(default_factory=dict)
    """The grade of each named judgment, beyond those of `NAMED_SCALES`."""

    @property
    def sign(self) -> int:
        """Multiplying by this turns the file's grades into rising ones, and back."""
        return -1 if self.lower_is_better else 1


@dataclass(frozen=True, slots=True)
class Judgments:
    """One entry per judgment, in the file's order, which may leak the grade. A higher grade is better."""

    queries: list[str]
    titles: list[str]
    descriptions: list[str]
    bid_phrases: list[str]
    bids: Array
    scores: Array
    """NaN where there is none, like `bids`."""
    grades: Array
    names: list[str]
    """Each judgment's name, or empty text for a number."""
    unsure: int
    """How many rows were left out for being judged `Unsure`."""
    sign: int
    """Multiplying `grades` by this gives the file's."""


def read_judgments(
    path: Path,
    columns: Mapping[str, str] | None = None,
    settings: InputSettings | None = None,
    scale: Scale | None = None,
) -> Judgments:
    """Read CSV, TSV or Parquet, compressed or not. `columns` maps our name for a column to the file's."""
    columns, settings, scale = columns or {}, settings or InputSettings.model_validate({}), scale or Scale()
    for name in columns.keys() - {*REQUIRED, *OPTIONAL}:
        raise SwingError(f"judgments have no column {name!r}.{did_you_mean(name, REQUIRED + OPTIONAL)}")
    taken = set(map(name_key, columns.values()))  # their `score` may be our grade
    names = {name: name for name in (*REQUIRED, *OPTIONAL) if name in REQUIRED or name_key(name) not in taken}
    names |= columns
    if "score" in names and name_key(names["score"]) == name_key(names["grade"]):
        raise SwingError(f"{path}: the column {names['score']!r} cannot be both the grade and the ranker's score")
    table = read_columns(path, names, settings, optional=set(OPTIONAL) - columns.keys(), numbers=("bid", "score"))
    _check_cells(table, names)

    sure = [row for row, grade in enumerate(table["grade"]) if name_key(grade) != UNSURE]
    if not sure:
        raise SwingError(f"{path}: it holds no judgments")

    def cells(column: str, blank: object) -> list:
        values = table.get(column)
        return [blank if values is None or values[row] is None else values[row] for row in sure]

    def texts(column: str) -> list[str]:
        return [text.replace("\N{NO-BREAK SPACE}", " ") for text in cells(column, "")]

    grades, grade_names = _grades(cells("grade", ""), cells("place", ""), scale, Spelling(settings.decimal))
    return Judgments(
        queries=texts("query"),
        titles=texts("title"),
        descriptions=texts("description"),
        bid_phrases=texts("bid_phrase"),
        bids=np.array(cells("bid", nan)),
        scores=np.array(cells("score", nan)),
        grades=scale.sign * grades,
        names=grade_names,
        unsure=len(table["grade"]) - len(sure),
        sign=scale.sign,
    )


def _check_cells(table: Mapping[str, list], names: Mapping[str, str]) -> None:
    for row, place in enumerate(table["place"]):
        if table["query"][row] is None or table["grade"][row] is None:
            raise SwingError(f"{place}: {names['query' if table['query'][row] is None else 'grade']} is blank")
        if not any(table[column][row] for column in ("title", "description", "bid_phrase") if column in table):
            raise SwingError(f"{place}: {names['title']} is blank")
    for column in names.keys() & table.keys():
        for place, cell in zip(table["place"], table[column], strict=True):
            if isinstance(cell, str) and len(cell) > MAX_TEXT_LENGTH:
                raise SwingError(f"{place}: {names[column]} is longer than {MAX_TEXT_LENGTH} characters")
            if isinstance(cell, float) and abs(cell) > MAX_MAGNITUDE:
                raise SwingError(f"{place}: {names[column]} is beyond ±{MAX_MAGNITUDE:g}")


def _grades(cells: Sequence[str], places: Sequence[str], scale: Scale, spelling: Spelling) -> tuple[Array, list[str]]:
    used = set(map(name_key, cells))
    known = max(NAMED_SCALES, key=lambda names: len(used.intersection(map(name_key, names))))
    named = {} if scale.lower_is_better else {name_key(name): (float(grade), name) for name, grade in known.items()}
    named |= {name_key(name): (grade, name) for name, grade in scale.numbers.items()}
    spelling = spelling.seeing(cells)
    read: dict[str, tuple[float, str]] = {}
    for cell, place in zip(cells, places, strict=True):
        if cell not in read:
            read[cell] = named.get(name_key(cell)) or (_number(cell, place, spelling), "")
    return np.array([read[cell][0] for cell in cells]), [read[cell][1] for cell in cells]


def _number(cell: str, place: str, spelling: Spelling) -> float:
    try:
        grade = spelling.number(cell)
    except BadRecord as error:
        hint = (
            "" if any(map(str.isdigit, cell)) else f". If it is a name, give it a grade: --grade '{cell[:40]}=NUMBER'"
        )
        raise SwingError(f"{place}: grade: {error}{hint}") from None
    if grade is None or not isfinite(grade) or abs(grade) > MAX_MAGNITUDE:
        raise SwingError(f"{place}: grade: should be a number within ±{MAX_MAGNITUDE:g}, not {cell[:40]!r}")
    return grade
