"""Parquet, a batch of rows at a time, as plain Python values."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from stream.errors import SwingError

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

    def chunks(self, columns: Sequence[int]) -> Iterator[list[list[Any]]]:
        """The cells of these columns, column by column."""
        about = self._file.metadata
        stored = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
        rows = min(max(about.num_rows * _CHUNK_BYTES // max(stored, 1), 16), 4096)
        return self._batches([self.columns[index] for index in columns], rows)

    def _batches(self, names: list[str], rows: int) -> Iterator[list[list[Any]]]:
        with self._explained():
            for batch in self._file.iter_batches(rows, columns=names, use_threads=False):
                yield [_cells(batch.column(batch.schema.names.index(name))) for name in names]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, ValueError, OverflowError, KeyError) as error:
            raise SwingError(f"{self._name}: cannot be read as Parquet: {error}") from error


def _cells(column: pa.Array) -> list[Any]:
    if pa.types.is_dictionary(column.type):  # a long text that is on every row is made once
        used = column.indices.dictionary_encode(null_encoding="encode")
        return list(map(_cells(column.dictionary.take(used.dictionary)).__getitem__, used.indices.to_numpy().tolist()))
    plain = _plain(column.type)
    column = column if plain == column.type else column.cast(plain, safe=False)
    return column.to_pylist(maps_as_pydicts="strict" if "map<" in str(plain) else None)  # the option slows any column


def _plain(kind: pa.DataType) -> pa.DataType:
    """A type that Python holds exactly. As text, a 32-bit price of 0.42 stays 0.42."""
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", "UTC" if kind.tz else None)
    if pa.types.is_float32(kind) or pa.types.is_decimal(kind):
        return pa.string()
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_plain(field.type)) for field in kind])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.large_list(_plain(kind.value_type))
    return kind
