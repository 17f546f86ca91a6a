"""A table's rows to events. Cells are converted a column at a time, and a request's rows are validated together."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, partial
from itertools import groupby
from typing import Any

from stream.errors import BadRecord, SwingError
from stream.inputs.fields import Layout, gather
from stream.inputs.mapped import REQUEST_FIELDS, Item, Mapper, kind_by_fields, row_fields
from stream.inputs.records import RecordReader, spelling_for
from stream.inputs.rejects import Reject
from stream.inputs.slates import Part
from stream.inputs.spelling import Ambiguous, Spelling
from stream.inputs.tables import Cells, Table, text_cell
from stream.inputs.values import NUMBERS, TIMES

_SPREADSHEET_DAYS = range(36526, 55000)  # the years 2000 to 2050


@dataclass(frozen=True, slots=True)
class TableChunk:
    cells: Cells
    layout: Layout
    """Of the columns in `cells`."""
    spelling: Spelling
    is_text: bool
    hint: str | None

    def parse(self, reader: RecordReader) -> tuple[list[Item], list[Reject]]:
        parser = _ChunkParser(self, Mapper(reader.settings.mapping, self.spelling, reader.finder))
        parser.parse()
        return parser.items, parser.rejects

    def column(self, field: str) -> Sequence[Any]:
        spots = self.layout.spots.get(field, [])
        columns = [self.cells.columns[spot.column] for spot in spots]
        if field in self.layout.plain_columns:
            return columns[0]
        inner = [map(text_cell, map(spot.inside, cells)) for spot, cells in zip(spots, columns, strict=True)]
        return [gather(field, spots, values) for values in zip(*inner, strict=True)]


def table_chunks(table: Table, reader: RecordReader, hint: str | None) -> Iterator[TableChunk]:
    try:
        wanted, layout = reader.finder.layout(tuple(table.columns)).narrowed()
    except Ambiguous as error:
        raise SwingError(f"{table.name}: {error}") from None
    spelling = spelling_for(reader.settings, dots_may_group=table.spelling.dots_may_group)
    for count, cells in enumerate(table.read(wanted)):
        chunk = TableChunk(cells, layout, spelling, table.format != "Parquet", hint)
        if not count:
            _refuse_day_numbers(chunk)
            layout = _without_foreign_type(chunk, reader)
        if chunk.is_text:
            spelling = spelling.seeing(_all_of(chunk, NUMBERS), _all_of(chunk, TIMES))
        yield replace(chunk, layout=layout, spelling=spelling)


def _all_of(chunk: TableChunk, fields: Collection[str]) -> Iterator[object]:
    return (cell for field in fields for cell in chunk.column(field))


def _without_foreign_type(chunk: TableChunk, reader: RecordReader) -> Layout:
    """A column that only happens to be called `type`, such as the ad's format, does not tell events apart."""
    layout, mapper = chunk.layout, Mapper(reader.settings.mapping, chunk.spelling, reader.finder)
    if layout.is_ubi or "type" in reader.finder.mapped or any(map(mapper.is_type, chunk.column("type"))):
        return layout
    return replace(layout, spots={field: spots for field, spots in layout.spots.items() if field != "type"})


def _refuse_day_numbers(chunk: TableChunk) -> None:
    days = (str(cell).replace(",", ".").partition(".")[0] for cell in chunk.column("ts"))
    if chunk.column("ts") and all(len(day) == 5 and day.isdecimal() and int(day) in _SPREADSHEET_DAYS for day in days):
        raise SwingError(f"{chunk.cells.place(0)}: ts is a spreadsheet's day number: format it as a date and time")


class _ChunkParser:
    def __init__(self, chunk: TableChunk, mapper: Mapper) -> None:
        self.items: list[Item] = []
        self.rejects = list(chunk.cells.rejects)
        self._chunk = chunk
        self._mapper = mapper
        self._columns = {field: chunk.column(field) for field in chunk.layout.spots}

    def parse(self) -> None:
        layout, ad_rows = self._chunk.layout, []
        in_rows = "ad_id" in self._columns and not layout.is_ubi
        lists = self._columns.get("ads")
        for row, kind in self._kinds():
            if kind == "impression" and in_rows and not (lists and text_cell(lists[row])):
                ad_rows.append(row)
            else:
                fields = {field: text_cell(cells[row]) for field, cells in self._columns.items()}
                self._attempt(row, partial(self._mapper.read, fields, kind, layout))
        self._read_ad_rows(ad_rows)

    def _kinds(self) -> Iterator[tuple[int, str]]:
        @cache
        def kind_of(value: str) -> str:
            named = self._mapper.kind_by_type(text_cell(value), self._chunk.layout)
            return named or kind_by_fields(self._chunk.layout.fields, self._chunk.hint)

        for row, value in enumerate(self._columns.get("type") or [""] * len(self._chunk.cells.numbers)):
            try:
                yield row, kind_of("" if value is None else str(value))
            except BadRecord as error:
                self._reject(row, error)

    def _read_ad_rows(self, rows: list[int]) -> None:
        errors: dict[int, BadRecord] = {}
        requests = self._converted(REQUEST_FIELDS, rows, errors)
        ads = self._converted(row_fields(self._columns), rows, errors)
        for row in sorted(errors):
            self._reject(row, errors[row])
        good = (row for row in rows if row not in errors)
        for request, group in groupby(good, requests.__getitem__):
            together = list(group)
            try:
                self._add(together[0], self._mapper.rows(request, [ads[row] for row in together]))
            except BadRecord:  # only the bad row is set aside, as it would be if the rows were apart
                for row in together:
                    self._attempt(row, partial(self._mapper.rows, request, [ads[row]]))

    def _converted(
        self, fields: Iterable[str], rows: list[int], errors: dict[int, BadRecord]
    ) -> dict[int, dict[str, Any]]:
        present = [field for field in fields if field in self._columns]
        columns = [self._converted_column(field, rows, errors) for field in present]
        cells = zip(*columns, strict=True) if columns else [()] * len(rows)
        return dict(zip(rows, map(dict, map(partial(zip, present), cells)), strict=True))

    def _converted_column(self, field: str, rows: list[int], errors: dict[int, BadRecord]) -> list[Any]:
        values, column = self._mapper.values, self._columns[field]
        cells = list(column) if len(rows) == len(column) else [column[row] for row in rows]
        types = set(map(type, cells)) - {type(None)}
        with suppress(BadRecord):
            if types in ({str}, {datetime}):  # a request's cells repeat on each of its rows
                distinct = list(set(cells))
                converted = values.converted_column(field, list(map(text_cell, distinct)))
                return list(map(dict(zip(distinct, converted, strict=True)).__getitem__, cells))
            if str not in types:
                return values.converted_column(field, cells)
        for index, row in enumerate(rows):
            try:
                cells[index] = values.convert(field, text_cell(cells[index]))
            except BadRecord as error:
                errors.setdefault(row, error)
        return cells

    def _attempt(self, row: int, read: Callable[[], list[Item]]) -> None:
        try:
            self._add(row, read())
        except BadRecord as error:
            self._reject(row, error)

    def _add(self, row: int, items: list[Item]) -> None:
        if isinstance(items[0], Part):
            items[0].place = self._chunk.cells.place(row)
        self.items += items

    def _reject(self, row: int, error: BadRecord) -> None:
        """What is ambiguous is so throughout a table: going on would leave out a biased share of its rows."""
        cells = self._chunk.cells
        if isinstance(error, Ambiguous):
            raise SwingError(f"{cells.place(row)}: {error}")
        text = ", ".join(
            f"{name}={column[row]!s:.200}" for name, column in zip(self._chunk.layout.names, cells.columns, strict=True)
        )
        self.rejects.append(Reject.of(cells.place(row), error, text))
