"""Arrow's columns as plain Python values, and its CSV reader for the text that leaves no room for doubt."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from features.jit import Array
from stream.events.schema import MAX_RECORD_BYTES


def plain_columns(block: bytes, delimiter: str, width: int, wanted: Sequence[int]) -> list[list[str]] | None:
    """None unless each line is a row of `width` cells."""
    has_quotes = b'"' in block
    if len(block) > MAX_RECORD_BYTES or (has_quotes and not _quotes_are_sound(block, delimiter)):
        return None
    names = {str(index): pa.dictionary(pa.int32(), pa.string()) for index in wanted}
    try:
        table = csv.read_csv(
            pa.BufferReader(block),
            csv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=list(map(str, range(width)))),
            csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False),
            csv.ConvertOptions(check_utf8=False, column_types=names, include_columns=list(names)),
        )
    except pa.ArrowInvalid:
        return None
    if has_quotes and table.num_rows != len(block.splitlines()):
        return None
    columns = {name: cells(table[name].combine_chunks()) for name in names}
    return [columns[str(index)] for index in wanted]


def _quotes_are_sound(block: bytes, delimiter: str) -> bool:
    """Whether each pair of quotes has a cell's edge on both sides, or another pair, as a doubled quote does."""
    text = np.frombuffer(b"\n" + block + b"\n", np.uint8)
    quotes = np.flatnonzero(text == ord('"'))
    neighbours = text[quotes[::2] - 1].tobytes() + text[quotes[1::2] + 1].tobytes()
    return len(quotes) % 2 == 0 and not neighbours.translate(None, f'"\r\n{delimiter}'.encode())


def cells(column: pa.Array) -> list[Any]:
    if pa.types.is_dictionary(column.type):  # a long text that is on every row is made once
        values, codes = column.dictionary, column.indices
        if codes.null_count or len(values) > len(codes):
            used = codes.dictionary_encode(null_encoding="encode")
            values, codes = values.take(used.dictionary), used.indices
        indices: Array = np.from_dlpack(codes)  # `to_numpy` would import pandas
        return np.fromiter(cells(values), object, len(values))[indices].tolist()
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
