"""Values of any size in a compacted topic, as chunks that are named by their content."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from xxhash import xxh3_128_hexdigest

from stream.errors import SwingError

CHUNK_BYTES = 768 << 10


class Write(NamedTuple):
    key: str
    value: bytes | None
    """None deletes the key."""


def split(value: bytes, prefix: str) -> list[Write]:
    """The chunks, in order. Each key ends in its chunk's checksum."""
    parts = (value[start : start + CHUNK_BYTES] for start in range(0, len(value), CHUNK_BYTES))
    return [Write(prefix + xxh3_128_hexdigest(part), part) for part in parts]


def apply(table: dict[str, bytes], key: str, value: bytes | None) -> None:
    """Keep `table` equal to what compaction leaves."""
    if value is None:
        table.pop(key, None)
    else:
        table[key] = value


def assemble(keys: Iterable[str], table: Mapping[str, bytes], origin: str) -> bytes:
    parts = [(key, table.get(key, b"")) for key in keys]
    if damaged := [key for key, part in parts if not key.endswith(xxh3_128_hexdigest(part))]:
        raise SwingError(f"{origin}: {damaged[0]} is missing or damaged")
    return b"".join(part for _, part in parts)
