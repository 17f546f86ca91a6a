"""JSON Lines, a JSON array, or indented objects one after another, cut into chunks of records."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from stream.errors import BadRecord, SwingError
from stream.events.schema import MAX_RECORD_BYTES
from stream.inputs.mapped import Item, Numbered, placed
from stream.inputs.records import RecordReader
from stream.inputs.rejects import Reject
from stream.inputs.sources import Source

JSON_LINES, JSON_DOCUMENT = "JSON Lines", "JSON"
_CHUNK_BYTES = 1 << 21
_BLANK = b"\xef\xbb\xbf \t\r\n\x1a"
_DOCUMENT_START = re.compile(rb"\[\s*[{\]]|\{[ \t]*[\r\n]+\s*\"")
_BETWEEN_RECORDS = re.compile(r"[\s,\[\]]*")
_skip_value = json.JSONDecoder(parse_float=len, parse_int=len, strict=False).raw_decode


@dataclass(frozen=True, slots=True)
class JsonChunk:
    """Some records of a file: lines still in one piece, or records that have been cut out."""

    place_prefix: str
    first_number: int
    content: bytes | list[bytes]
    hint: str | None

    def records(self) -> Sequence[bytes]:
        return io.BytesIO(self.content).readlines() if isinstance(self.content, bytes) else self.content

    def parse(self, reader: RecordReader) -> tuple[list[Item], list[Reject]]:
        items: list[Any] = []
        others: list[Numbered] = []
        foreign, records, read = {}, self.records(), reader.read_json
        left = np.ones(len(records), bool)
        if reader.in_blocks:
            block, rows = reader.read_usual(records)
            items, left[rows] = [block], False
        for row in np.flatnonzero(left).tolist():
            try:
                found = read(records[row])
            except BadRecord as error:
                if records[row].strip(_BLANK):
                    others.append((row, error.with_traceback(None)))
                continue
            if isinstance(found, dict):
                foreign[row] = found
            else:
                items += found
        others += reader.translate(foreign, None, self.hint)
        translated, rejects = placed(others, self._place, records.__getitem__)
        return items + translated, rejects

    def _place(self, row: int) -> str:
        return f"{self.place_prefix}{self.first_number + row}"


def json_format(source: Source) -> str | None:
    """None for what is not JSON. A damaged first line does not hide JSON Lines."""
    head = source.head.lstrip(_BLANK)
    if _DOCUMENT_START.match(head):
        return JSON_DOCUMENT
    starts = [line.lstrip()[:1] for line in head.splitlines()[:20] if line.strip()]
    named = {".jsonl", ".ndjson", ".json"}.intersection(Path(source.name.lower()).suffixes)
    return JSON_LINES if named or head[:2] == b'{"' or 2 * starts.count(b"{") >= len(starts) else None


def line_chunks(source: Source, hint: str | None) -> Iterator[JsonChunk]:
    """A line is kept only up to the size limit, so that an endless one costs no memory."""
    ends_with_cr = b"\n" not in source.head and b"\r" in source.head
    number, rest = 1, b""
    while data := source.read(_CHUNK_BYTES):
        if ends_with_cr:
            data = data.replace(b"\r", b"\n")
        end = data.rfind(b"\n") + 1
        if end:
            content, rest = b"".join((rest, memoryview(data)[:end])), data[end:]
            yield JsonChunk(f"{source.name}:", number, content, hint)
            number += int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n")))
        elif len(rest) <= MAX_RECORD_BYTES:
            rest += data
    if rest:
        yield JsonChunk(f"{source.name}:", number, rest, hint)


def document_chunks(source: Source, hint: str | None) -> Iterator[JsonChunk]:
    """Broken syntax ends the reading here: unlike lines, an array has no place to start again."""
    stream = io.TextIOWrapper(source, "utf-8-sig", "surrogateescape", newline="")
    number, rest, last_mark = 1, "", ""
    while data := stream.read(_CHUNK_BYTES):
        records, rest = _cut_records(rest + data)
        last_mark = data.rstrip()[-1:] or last_mark
        yield JsonChunk(f"{source.name} record ", number, records, hint)
        number += len(records)
        if len(rest) > MAX_RECORD_BYTES:
            break
    if rest or (source.head.lstrip(_BLANK).startswith(b"[") and last_mark != "]"):
        raise SwingError(
            f"{source.name} record {number}: cut short, not valid JSON, nested too deep or larger than"
            f" {MAX_RECORD_BYTES} bytes: {rest[:60]!r}"
        )


def _cut_records(text: str) -> tuple[list[bytes], str]:
    """The whole values at the start of `text`, and what is left."""
    records: list[bytes] = []
    end = 0
    while True:
        start = _BETWEEN_RECORDS.match(text, end).end()  # type: ignore[union-attr]
        try:
            _, end = _skip_value(text, start)
        except (ValueError, RecursionError):
            return records, text[start:]
        records.append(text[start:end].encode(errors="surrogateescape"))
