"""Graded query and ad pairs, read from a file."""

import io
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from features.jit import Array
from stream.errors import SwingError, did_you_mean

_TYPES = {"query": pa.string(), "title": pa.string(), "grade": pa.float64()}


@dataclass(frozen=True, slots=True)
class Judgments:
    """One entry per judged pair, in the file's order, which may leak the grade. A higher grade is better."""

    queries: list[str]
    titles: list[str]
    grades: Array


def read_judgments(path: Path, columns: Mapping[str, str] | None = None, encoding: str = "utf-8") -> Judgments:
    """Read a CSV file, or a zip of one. `columns` maps `query`, `title` or `grade` to the file's name for it."""
    for name in columns or {}:
        if name not in _TYPES:
            raise SwingError(f"judgments have no column {name!r}.{did_you_mean(name, _TYPES)}")
    names = {name: (columns or {}).get(name, name) for name in _TYPES}
    types = csv.ConvertOptions(column_types={names[name]: kind for name, kind in _TYPES.items()})
    try:
        table = csv.read_csv(_source(path), csv.ReadOptions(encoding=encoding), convert_options=types)
    except (pa.ArrowInvalid, LookupError, UnicodeError, zipfile.BadZipFile) as error:
        raise SwingError(f"{path}: not CSV in the encoding {encoding}: {error}") from error
    for name, column in names.items():
        if column not in table.column_names:
            raise SwingError(f"{path}: no column {column!r} for the {name}; it has {', '.join(table.column_names)}")
    grades = table[names["grade"]].to_numpy()
    if not np.isfinite(grades).all():
        raise SwingError(f"{path}: data row {np.isfinite(grades).argmin() + 1} has no grade")
    return Judgments(table[names["query"]].to_pylist(), table[names["title"]].to_pylist(), grades)


def _source(path: Path) -> Path | io.BytesIO:
    if path.suffix.lower() != ".zip":
        return path
    with zipfile.ZipFile(path) as archive:
        members = archive.namelist()
        if len(members) != 1:
            raise SwingError(f"{path}: should hold one file, not {len(members)}")
        return io.BytesIO(archive.read(members[0]))
