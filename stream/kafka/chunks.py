"""Values of any size in a compacted topic: chunks named by their content, and a manifest that lists them."""

from collections.abc import Iterable, Mapping

from xxhash import xxh3_128_hexdigest

from stream.errors import SwingError

CHUNK_BYTES = 768 << 10
PREFIX = "chunk/"


def split(value: bytes) -> list[tuple[str, bytes]]:
    """Each chunk's key and content, in order. The key is also its checksum."""
    parts = (value[start : start + CHUNK_BYTES] for start in range(0, len(value), CHUNK_BYTES))
    return [(_key(part), part) for part in parts]


def assemble(keys: Iterable[str], chunks: Mapping[str, bytes], origin: str) -> bytes:
    parts = [(key, chunks.get(key, b"")) for key in keys]
    if damaged := [key for key, part in parts if _key(part) != key]:
        raise SwingError(f"{origin}: {damaged[0]} is missing or damaged")
    return b"".join(part for _, part in parts)


def _key(part: bytes) -> str:
    return PREFIX + xxh3_128_hexdigest(part)
