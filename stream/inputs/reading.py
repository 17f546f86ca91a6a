"""Files of any format to validated events, in no particular order."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from stream import cores
from stream.inputs.json_files import JSON_LINES, document_chunks, json_format, line_chunks
from stream.inputs.mapped import Item
from stream.inputs.records import RecordReader, has_mapping
from stream.inputs.rejects import Reject
from stream.inputs.slates import Assembler, PartStore
from stream.inputs.sorter import Rows
from stream.inputs.sources import Source, find_files, open_source, total_bytes
from stream.inputs.survey import Survey
from stream.inputs.table_rows import TableChunk, table_chunks
from stream.inputs.tables import open_table
from stream.inputs.valid import Valid
from stream.inputs.workers import Chunk, Packed, Parsed, Workers, collector_paused
from stream.settings import Settings

Progress: TypeAlias = Callable[[int, int | None], None]
"""Takes the bytes done and the bytes in all, which a pipe does not know."""
WORTH_WORKERS_BYTES = 64 << 20
_PARQUET_SHRINKS = 8
_KIND_IN_NAME = {"click": "clicks?", "impression": "impressions?"}


def read_events(
    paths: Sequence[str | Path],
    settings: Settings,
    pack: Callable[[list[Valid]], Packed],
    reject: Callable[[Reject], None],
    on_progress: Progress | None = None,
    survey: Survey | None = None,
    *,
    in_blocks: bool = False,
    meanwhile: Callable[[], object] | None = None,
) -> Iterator[Packed]:
    """Each chunk's events go through `pack`, perhaps in another process. Impressions that came in parts come last.

    `in_blocks` says that `pack` also takes a block of impressions as one event. `meanwhile` is for `Workers`.
    """
    reader = RecordReader(settings, in_blocks=in_blocks)
    survey = survey or (Survey(settings.mapping) if has_mapping(settings) else None)
    with collector_paused(), Workers(reader, pack, meanwhile) as workers, closing(PartStore(settings)) as parts:

        def taken(results: Iterator[Parsed[Packed]]) -> Iterator[Packed]:
            for parsed in results:
                for each in parsed.rejects:
                    reject(each)
                parts.add(parsed.parts)
                yield parsed.events

        for chunk in _chunks(find_files(paths), reader, survey, on_progress, workers.start):
            yield from taken(workers.parse(chunk))
        yield from taken(workers.results())
        if survey:
            survey.refuse_mistyped_mapping()
        assembler = parts.assembler()
        for rows in parts.requests():
            yield from taken(workers.parse(_PartsChunk(rows, assembler)))
        yield from taken(workers.results())


@dataclass(frozen=True, slots=True)
class _PartsChunk:
    rows: Rows
    assembler: Assembler

    def parse(self, reader: RecordReader) -> tuple[list[Item], list[Reject]]:
        found = list(self.assembler.assemble(self.rows))
        rejects = [each for each in found if isinstance(each, Reject)]
        return [each for each in found if not isinstance(each, Reject)], rejects


def _chunks(
    files: list[Path],
    reader: RecordReader,
    survey: Survey | None,
    on_progress: Progress | None,
    on_large: Callable[[], None],
) -> Iterator[Chunk]:
    """Calls `on_large` once the input that is slow to parse looks set to pass `WORTH_WORKERS_BYTES`.

    The contract's own JSON is too quick to wait for new processes, so it counts only with forks, or if asked for.
    """
    stored_before, slow_bytes, total = 0, 0, total_bytes(files)
    for file in files:
        with open_source(file, reader.settings.input) as source:
            done = plain = 0
            for chunk in _chunks_of(source, reader, survey, _kind_in_name(file)):
                translated_before, plain_before = reader.translated, plain
                yield chunk
                done = max(done, source.bytes_done)
                plain = done * _PARQUET_SHRINKS if source.is_parquet else source.bytes_read
                if (
                    isinstance(chunk, TableChunk)
                    or reader.translated > translated_before
                    or reader.settings.input.workers
                    or cores.may_fork()
                ):
                    slow_bytes += plain - plain_before
                share_done = (stored_before + done) / total if total else 1
                if slow_bytes > WORTH_WORKERS_BYTES * max(share_done, 0.1):
                    on_large()
                if on_progress:
                    on_progress(stored_before + done, total)
            stored_before += file.stat().st_size if total else done
    if on_progress:
        on_progress(stored_before, total)


def _chunks_of(source: Source, reader: RecordReader, survey: Survey | None, hint: str | None) -> Iterator[Chunk]:
    if not source.is_parquet and (name := json_format(source)):
        if survey:
            survey.see_file(source.name, name)
        for count, chunk in enumerate((line_chunks if name == JSON_LINES else document_chunks)(source, hint)):
            if survey:
                survey.see_json(chunk.records()[:: 97 if count else 1])
            yield chunk
        return
    with open_table(source, reader.finder.known_names(), reader.settings.input) as table:
        if survey:
            survey.see_file(source.name, table.format)
            for row in table.examples or [[None] * len(table.columns)]:
                survey.see_record(dict(zip(table.columns, row, strict=True)))
        for rows in table_chunks(table, reader, hint):
            if survey:
                survey.see_types(rows.cells_of("type"))
            yield rows


def _kind_in_name(file: Path) -> str | None:
    """From a word in the file's name, as in `ad_clicks-01.csv`, or from a folder that is called by that word."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", file.name)
    for names in (words, *([folder.name] for folder in file.parents)):
        kinds = [kind for kind, word in _KIND_IN_NAME.items() if any(re.fullmatch(word, n.lower()) for n in names)]
        if len(kinds) == 1:
            return kinds[0]
    return None
