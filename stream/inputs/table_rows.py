"""A table's rows to events, a chunk at a time."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import chain

from stream.errors import SwingError
from stream.inputs.delimited import Cells
from stream.inputs.fields import TIMES, Columns, Layout
from stream.inputs.mapped import Item, Mapper, Translator, placed
from stream.inputs.records import RecordReader, spelling_for
from stream.inputs.rejects import Reject
from stream.inputs.spelling import Ambiguous, Spelling
from stream.inputs.tables import Table, text_cell
from stream.inputs.values import NUMBERS

_SPREADSHEET_DAYS = range(36526, 55000)  # the years 2000 to 2050


@dataclass(frozen=True, slots=True)
class TableChunk:
    cells: Cells
    layout: Layout
    """Of the columns in `cells`."""
    spelling: Spelling
    hint: str | None

    def parse(self, reader: RecordReader) -> tuple[list[Item], list[Reject]]:
        """What is ambiguous is so throughout a table: going on would leave out a biased share of its rows."""
        mapper = Mapper(reader.settings.mapping, self.spelling, reader.finder)
        translator = Translator(mapper, self.layout, None, self.hint, text_cell)
        found = list(translator.read(self.fields(self.layout.spots), range(len(self.cells.numbers))))
        if doubts := {row: each for row, each in found if isinstance(each, Ambiguous)}:
            raise SwingError(f"{self.cells.place(min(doubts))}: {doubts[min(doubts)]}")
        items, rejects = placed(found, self.cells.place, self._text)
        return items, self.cells.rejects + rejects

    def fields(self, names: Collection[str]) -> Columns:
        layout = replace(self.layout, spots={name: spots for name, spots in self.layout.spots.items() if name in names})
        return layout.pick(self.cells.columns, text_cell)

    def cells_of(self, *names: str) -> Iterator[object]:
        return chain.from_iterable(self.fields(names).values())

    def _text(self, row: int) -> str:
        named = zip(self.layout.names, self.cells.columns, strict=True)
        return ", ".join(f"{name}={column[row]!s:.200}" for name, column in named)


def table_chunks(table: Table, reader: RecordReader, hint: str | None) -> Iterator[TableChunk]:
    try:
        wanted, layout = reader.finder.layout(tuple(table.columns)).narrowed()
    except Ambiguous as error:
        raise SwingError(f"{table.name}: {error}") from None
    spelling = spelling_for(reader.settings, dots_may_group=table.spelling.dots_may_group)
    for count, cells in enumerate(table.read(wanted)):
        chunk = TableChunk(cells, layout, spelling, hint)
        if not count:
            _refuse_day_numbers(chunk)
            layout = _without_foreign_type(chunk, reader)
        if table.format != "Parquet":
            spelling = spelling.seeing(chunk.cells_of(*NUMBERS), chunk.cells_of(*TIMES))
        yield replace(chunk, layout=layout, spelling=spelling)


def _without_foreign_type(chunk: TableChunk, reader: RecordReader) -> Layout:
    """A column that only happens to be called `type`, such as the ad's format, does not tell events apart."""
    layout, mapper = chunk.layout, Mapper(reader.settings.mapping, chunk.spelling, reader.finder)
    if layout.is_ubi or "type" in reader.finder.mapped or any(map(mapper.is_type, chunk.cells_of("type"))):
        return layout
    return replace(layout, spots={field: spots for field, spots in layout.spots.items() if field != "type"})


def _refuse_day_numbers(chunk: TableChunk) -> None:
    times = list(chunk.cells_of("ts"))
    days = (str(cell).replace(",", ".").partition(".")[0] for cell in times)
    if times and all(len(day) == 5 and day.isdecimal() and int(day) in _SPREADSHEET_DAYS for day in days):
        raise SwingError(f"{chunk.cells.place(0)}: ts is a spreadsheet's day number: format it as a date and time")
