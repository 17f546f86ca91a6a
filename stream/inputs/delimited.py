"""CSV and TSV: finding the header and the delimiter, and setting a bad row aside without losing its neighbours."""

import csv
import io
from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from stream.errors import BadRecord, SwingError
from stream.events.schema import MAX_RECORD_BYTES
from stream.inputs.names import name_key
from stream.inputs.sources import Source, wrong_encoding

MAX_COLUMNS = 2_000
_DELIMITERS = ",\t;|"
_HEADER_WITHIN_LINES = 100


class Header(NamedTuple):
    line: int
    delimiter: str
    columns: list[str]


class Row(NamedTuple):
    line: int
    text: str
    cells: list[str] | BadRecord


def find_header(source: Source, known_names: Collection[str]) -> Header:
    """The line that has the most known names, or else the first that is as wide as most."""
    text = io.StringIO(source.head.decode("utf-8-sig", "replace"), newline="")
    lines = text.readlines()[:_HEADER_WITHIN_LINES]
    known = set(map(name_key, known_names))
    rows = [
        Header(number, delimiter, [cell.strip() for cell in _split(line, delimiter)])
        for number, line in enumerate(lines, 1)
        for delimiter in _DELIMITERS
    ]
    rows = [row for row in rows if sum(map(bool, row.columns)) > 1 and len(row.columns) <= MAX_COLUMNS]
    if not rows:
        raise SwingError(f"{source.name}: not JSON, Parquet, or a table of 2 to {MAX_COLUMNS} named columns")
    widths = Counter((row.delimiter, len(row.columns)) for row in rows)

    def fit(row: Header) -> tuple[int, int, bool]:
        matches = len(known.intersection(map(name_key, row.columns)))
        named = sum(map(bool, row.columns)) * 2 > len(row.columns)
        return matches if matches > 1 else 0, widths[row.delimiter, len(row.columns)], named

    header = max(rows, key=fit)
    while not header.columns[-1]:
        header.columns.pop()
    return header


def read_rows(source: Source, header: Header) -> Iterator[Row]:
    """The rows below the header. Blank rows and repeats of the header are not rows."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
    lines = _Lines(source)
    for _ in range(header.line):
        next(lines)
    width, first_name = len(header.columns), header.columns[0]
    reader = csv.reader(lines, delimiter=header.delimiter, strict=True, skipinitialspace=True)
    while True:
        taken = lines.start_row()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            cells = []
        first_line, text = lines.number - len(taken) + 1, "".join(taken)
        if len(cells) == width and cells[0].strip() and not cells[0].endswith(first_name):
            yield Row(first_line, text, cells)
        elif len(cells) >= width and not any(cells[width:]):
            yield from _checked(Row(first_line, text, cells), cells, header)
        else:  # a stray quote may have swallowed the lines after it, so each is read again alone
            for number, line in enumerate(taken, first_line):
                cells = _split(line, header.delimiter) if len(line) <= MAX_RECORD_BYTES else []
                yield from _checked(Row(number, line, cells), cells, header)


def _checked(row: Row, cells: list[str], header: Header) -> Iterator[Row]:
    width, bare = len(header.columns), [cell.strip("\ufeff \t\r\n") for cell in cells]
    if len(row.text) > MAX_RECORD_BYTES:
        yield row._replace(cells=BadRecord("over_limit", f"the row is larger than {MAX_RECORD_BYTES} bytes"))
    elif not any(bare) or bare[:width] == header.columns:
        return
    elif len(cells) < width or any(bare[width:]):
        yield row._replace(cells=BadRecord("invalid_row", f"{len(cells)} cells, where the header has {width}"))
    else:
        yield row._replace(cells=cells[:width])


def _split(line: str, delimiter: str) -> list[str]:
    """One line's cells. Among tabs, quotes that do not pair up are text, as in a database's dump."""
    try:
        return next(csv.reader([line], delimiter=delimiter, strict=True, skipinitialspace=True), [])
    except csv.Error:
        if delimiter == "\t" or line.count('"') % 2:
            return line.rstrip("\r\n").split(delimiter)
        return next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), [])


class _Lines:
    """Hands lines to `csv.reader`, remembers those of the current row, and stops a row that passes the size limit."""

    def __init__(self, source: Source) -> None:
        self._name = source.name
        self._readline = io.TextIOWrapper(io.BufferedReader(source, 1 << 16), "utf-8-sig", newline="").readline
        self._taken: list[str] = []
        self._size = 0
        self.number = 0

    def start_row(self) -> list[str]:
        self._taken, self._size = [], 0
        return self._taken

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        line = self._read()
        if not line:
            raise StopIteration
        self.number += 1
        self._taken.append(line)
        self._size += len(line)
        if self._size > MAX_RECORD_BYTES:
            while line and not line.endswith(("\n", "\r")):
                line = self._read()
            raise csv.Error
        return line

    def _read(self) -> str:
        try:
            return self._readline(MAX_RECORD_BYTES + 1)
        except UnicodeDecodeError as error:
            line = self.number + 1 + error.object.count(b"\n", 0, error.start)
            raise wrong_encoding(f"{self._name}:{line}", "UTF-8", error.reason) from error
