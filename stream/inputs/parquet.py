"""Parquet, a batch of rows at a time, as plain Python values."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from stream.errors import SwingError
from stream.inputs.arrow import cells
from stream.inputs.delimited import Cells

_CHUNK_BYTES = 1 << 20


class Parquet:
    def __init__(self, name: str, file: IO[bytes]) -> None:
        self._name = name
        with self._explained():
            schema = pq.read_schema(file)
            self.columns: list[str] = schema.names
            texts = [field.name for field in schema if field.type in (pa.string(), pa.large_string())]
            self._file = pq.ParquetFile(file, read_dictionary=texts, pre_buffer=False, buffer_size=_CHUNK_BYTES)

    def first_rows(self, count: int) -> list[tuple[Any, ...]]:
        try:
            return list(zip(*next(self._batches(self.columns, count), []), strict=True))
        except SwingError:  # perhaps in a column that nothing needs
            return []

    def chunks(self, wanted: Sequence[int]) -> Iterator[Cells]:
        about = self._file.metadata
        stored = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
        rows = min(max(about.num_rows * _CHUNK_BYTES // max(stored, 1), 16), 4096)
        first = 1
        for columns in _pooled(self._batches([self.columns[index] for index in wanted], rows), rows):
            yield Cells(f"{self._name} row ", range(first, first + len(columns[0])), columns, [])
            first += len(columns[0])

    def _batches(self, names: list[str], rows: int) -> Iterator[list[list[Any]]]:
        with self._explained():
            for batch in self._file.iter_batches(rows, columns=names, use_threads=False):
                yield [cells(batch.column(batch.schema.names.index(name))) for name in names]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, ValueError, OverflowError, KeyError) as error:
            raise SwingError(f"{self._name}: cannot be read as Parquet: {error}") from error


def _pooled(batches: Iterator[list[list[Any]]], rows: int) -> Iterator[list[list[Any]]]:
    """A batch ends with its row group, and writers that flush often make tiny ones."""
    for pool in batches:
        while len(pool[0]) < rows and (more := next(batches, None)):
            for column, rest in zip(pool, more, strict=True):
                column += rest
        yield pool
