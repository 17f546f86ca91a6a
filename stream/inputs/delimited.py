"""CSV and TSV: finding the header and the delimiter, and setting a bad row aside without losing its neighbours."""

import csv
import io
from collections import Counter, deque
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from stream.errors import BadRecord, SwingError
from stream.events.schema import MAX_RECORD_BYTES
from stream.inputs.names import name_key
from stream.inputs.rejects import Reject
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


class Cells(NamedTuple):
    """Some rows of a table, column by column."""

    place_prefix: str
    numbers: Sequence[int]
    """Each row's line in a text file, or its number in Parquet."""
    columns: Sequence[Sequence[Any]]
    rejects: list[Reject]
    """The rows of this stretch that could not be split into the header's cells."""

    def place(self, row: int) -> str:
        return f"{self.place_prefix}{self.numbers[row]}"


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


class Delimited:
    """The rows below the header, a block at a time. Arrow splits the blocks in which each line is one sound row."""

    def __init__(self, source: Source, header: Header, block_bytes: int) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
        self._prefix, self._header, self._lines = f"{source.name}:", header, _Lines(source, block_bytes)
        for _ in range(header.line):
            next(self._lines)
        self._first = self._row_by_row(range(len(header.columns)))  # so a small file need not load Arrow

    def first_rows(self, count: int) -> list[tuple[Any, ...]]:
        return list(zip(*(column[:count] for column in self._first.columns), strict=True))

    def chunks(self, wanted: Sequence[int]) -> Iterator[Cells]:
        if self._first.numbers or self._first.rejects:
            yield self._first._replace(columns=[self._first.columns[index] for index in wanted])
        while block := self._lines.next_block():
            from stream.inputs.arrow import plain_columns

            columns = plain_columns(block, self._header.delimiter, len(self._header.columns), [0, *wanted])
            if columns and all(_starts_data(cell, self._header) for cell in set(columns[0])):
                numbers = range(self._lines.number + 1, self._lines.number + 1 + len(columns[0]))
                self._lines.number += len(numbers)
                yield Cells(self._prefix, numbers, columns[1:], [])
            else:
                self._lines.pending += block.splitlines(keepends=True)
                yield self._row_by_row(wanted)

    def _row_by_row(self, wanted: Sequence[int]) -> Cells:
        numbers, good, rejects = [], [], []
        for line, text, cells in _pending_rows(self._lines, self._header):
            if isinstance(cells, BadRecord):
                rejects.append(Reject.of(f"{self._prefix}{line}", cells, text))
            else:
                numbers.append(line)
                good.append(cells)
        columns = list(zip(*good, strict=True))
        return Cells(self._prefix, numbers, [columns[index] if good else () for index in wanted], rejects)


def _starts_data(cell: str, header: Header) -> bool:
    """False where the row may be blank or a repeat of the header."""
    return bool(cell.strip()) and not cell.endswith(header.columns[0])


def _pending_rows(lines: "_Lines", header: Header) -> Iterator[Row]:
    """The rows up to the end of a block. Blank rows and repeats of the header are not rows."""
    width, block = len(header.columns), lines.blocks
    reader = csv.reader(lines, delimiter=header.delimiter, strict=True, skipinitialspace=True)
    while lines.pending and lines.blocks == block:
        taken = lines.start_row()
        try:
            cells = next(reader)
        except csv.Error:
            cells = []
        first_line, text = lines.number - len(taken) + 1, "".join(taken)
        if len(cells) == width and _starts_data(cells[0], header):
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

    def __init__(self, source: Source, block_bytes: int) -> None:
        self._name, self._block_bytes = source.name, block_bytes
        self._text = io.TextIOWrapper(io.BufferedReader(source), "utf-8-sig", "surrogateescape", newline="")
        self.pending: deque[bytes] = deque()
        self.blocks = 0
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

    def next_block(self) -> bytes:
        """The pending lines or, without any, some more: whole ones, unless the last is over the size limit."""
        if self.pending:
            block, self.pending = b"".join(self.pending), deque()
            return block
        text = self._text.read(self._block_bytes) + self._text.readline(MAX_RECORD_BYTES + 1)
        block = text.encode(errors="surrogateescape")
        try:
            block.decode()
        except UnicodeDecodeError as error:
            line = self.number + 1 + block.count(b"\n", 0, error.start)
            raise wrong_encoding(f"{self._name}:{line}", "UTF-8", error.reason) from error
        self.blocks += 1
        return block

    def _read(self) -> str:
        if not self.pending:
            self.pending += self.next_block().splitlines(keepends=True)
        return self.pending.popleft().decode() if self.pending else ""
