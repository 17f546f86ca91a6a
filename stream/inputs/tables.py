"""Tables as people save them: CSV, TSV and Parquet, compressed or not, behind one interface."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stream.errors import BadRecord, SwingError, did_you_mean
from stream.inputs.delimited import Cells, Delimited, find_header
from stream.inputs.names import find_name
from stream.inputs.sources import Source, open_source, seekable
from stream.inputs.spelling import Spelling
from stream.settings.inputs import InputSettings

_CHUNK_BYTES = 1 << 19
_EXAMPLES = 30
_FORMATS = {",": "CSV", "\t": "TSV", ";": "CSV with semicolons", "|": "CSV with bars"}
_NULLS = {"", "NULL", "\\N"}


@dataclass(frozen=True, slots=True)
class Table:
    name: str
    format: str
    columns: list[str]
    examples: Sequence[Sequence[Any]]
    """The first few rows."""
    spelling: Spelling
    read: Callable[[Sequence[int]], Iterator[Cells]]
    """Goes once through the columns at these indices."""


def text_cell(cell: object) -> object:
    """Without the spaces around it, and None where it is blank or a database's null."""
    if isinstance(cell, str):
        cell = cell.strip()
        return None if cell in _NULLS else cell
    return cell


@contextmanager
def open_table(source: Source, known_names: Collection[str], settings: InputSettings) -> Iterator[Table]:
    """`known_names` help to tell the header from a title above it."""
    if source.is_parquet:
        from stream.inputs.parquet import Parquet

        with seekable(source, settings) as file:
            parquet = Parquet(source.name, file)
            examples = parquet.first_rows(_EXAMPLES)
            yield Table(source.name, "Parquet", parquet.columns, examples, Spelling(settings.decimal), parquet.chunks)
        return
    header = find_header(source, known_names)
    text = Delimited(source, header, _CHUNK_BYTES)
    spelling = Spelling(settings.decimal, dots_may_group=header.delimiter == ";")
    examples = text.first_rows(_EXAMPLES)
    yield Table(source.name, _FORMATS[header.delimiter], header.columns, examples, spelling, text.chunks)


def read_columns(
    path: Path,
    names: Mapping[str, str],
    settings: InputSettings,
    *,
    optional: Collection[str] = (),
    numbers: Collection[str] = (),
) -> dict[str, list[Any]]:
    """Read a whole table that may have no bad row. `names` maps each key of the result to its column's name.

    Cells are text, or floats for the keys in `numbers`, and None where blank. An `optional` column that the table
    lacks is not in the result. The key `place` holds each row's file and line.
    """
    with open_source(path, settings) as source, open_table(source, names.values(), settings) as table:
        found = find_columns(table, names, optional)
        indices = sorted(set(found.values()))
        result: dict[str, list[Any]] = {key: [] for key in (*found, "place")}
        for chunk in table.read(indices):
            for reject in chunk.rejects:
                raise SwingError(f"{reject.place}: {reject.message}")
            result["place"] += map(chunk.place, range(len(chunk.numbers)))
            for key, index in found.items():
                result[key] += map(text_cell, chunk.columns[indices.index(index)])
    spelling = table.spelling.seeing(cell for key in numbers for cell in result.get(key, ()))
    for key in found:
        for row, cell in enumerate(result[key]):
            try:
                result[key][row] = cell if cell is None else spelling.number(cell) if key in numbers else str(cell)
            except BadRecord as error:
                raise SwingError(f"{result['place'][row]}: {names[key]}: {error}") from None
    return result


def find_columns(table: Table, names: Mapping[str, str], optional: Collection[str]) -> dict[str, int]:
    try:
        found = {key: find_name(name, table.columns) for key, name in names.items()}
    except BadRecord as error:
        raise SwingError(f"{table.name}: {error}") from None
    for key, name in names.items():
        if found[key] is None and key not in optional:
            raise SwingError(
                f"{table.name}: there is no column {name!r} among {', '.join(table.columns):.300}."
                + did_you_mean(name, table.columns)
            )
    return {key: index for key, index in found.items() if index is not None}
