"""A query log: one query a line, or a table with a column of them."""

import io
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from stream.errors import SwingError
from stream.events.schema import MAX_TEXT_LENGTH
from stream.inputs.json_files import json_format
from stream.inputs.names import find_name, name_key
from stream.inputs.sources import Source, open_source, wrong_encoding
from stream.inputs.tables import open_table, text_cell
from stream.settings.inputs import InputSettings

_HEADER_WITHIN_LINES = 10
_TABLE_SUFFIXES = {".csv", ".tsv"}


def read_queries(path: Path, column: str | None, settings: InputSettings) -> Iterator[str]:
    """Each line or row is one use of its query. Blank ones are passed over."""
    name = column or "query"
    with open_source(path, settings) as source:
        if source.head.strip() and not source.is_parquet and json_format(source):
            raise SwingError(f"{source.name}: this is JSON. Give a log of impressions as a FILE, not as --queries")
        head = source.head.decode("utf-8-sig", "replace").splitlines()[:_HEADER_WITHIN_LINES]
        rows = [[name_key(cell.strip('" ')) for cell in re.split("[,;|\t]", line)] for line in head if line.strip()]
        has_header = any(len(cells) > 1 and name_key(name) in cells for cells in rows)
        is_wide = bool(rows) and len(rows[0]) > 1 and (column or _TABLE_SUFFIXES & set(map(str.lower, path.suffixes)))
        if source.is_parquet or has_header or is_wide:
            yield from _column(source, name, settings)
            return
        lines = _lines(source)
        if rows[:1] == [[name_key(name)]]:
            next(lines)
        yield from lines


def _column(source: Source, name: str, settings: InputSettings) -> Iterator[str]:
    with open_table(source, [name], settings) as table:
        if (index := find_name(name, table.columns)) is None:
            columns = ", ".join(table.columns)
            raise SwingError(f"{source.name}: there is no column {name!r} among {columns:.300}: give --query-column")
        for chunk in table.read([index]):
            for reject in chunk.rejects:
                raise SwingError(f"{reject.place}: {reject.message}")
            for row, cell in enumerate(map(text_cell, chunk.columns[0])):
                if cell is not None:
                    yield _within_limit(str(cell), chunk.place(row))


def _lines(source: Source) -> Iterator[str]:
    text = io.TextIOWrapper(io.BufferedReader(source), "utf-8-sig")
    try:
        for number, line in enumerate(iter(partial(text.readline, MAX_TEXT_LENGTH + 1), ""), 1):
            if query := _within_limit(line.removesuffix("\n"), f"{source.name}:{number}").strip():
                yield query
    except UnicodeDecodeError as error:
        raise wrong_encoding(source.name, "UTF-8", error.reason) from error


def _within_limit(query: str, place: str) -> str:
    if len(query) > MAX_TEXT_LENGTH:
        raise SwingError(f"{place}: the query is longer than {MAX_TEXT_LENGTH} characters")
    return query
