"""Files to batches of events."""

import io
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TypeAlias

from stream.errors import BadRecord
from stream.events.blocks import Batch
from stream.events.pack import pack
from stream.inputs.records import parse_record
from stream.inputs.rejects import Reject
from stream.inputs.sources import find_files, open_source, total_bytes
from stream.settings import Settings

Progress: TypeAlias = Callable[[int, int | None], None]


def read_batches(
    paths: Sequence[str | Path], settings: Settings, reject: Callable[[Reject], None], on_progress: Progress | None
) -> Iterator[Batch]:
    files = find_files(paths)
    done, total = 0, total_bytes(files)
    for file in files:
        with open_source(file) as source:
            lines = enumerate(io.BufferedReader(source, 1 << 18), 1)
            while chunk := list(islice(lines, 1000)):
                events = []
                for number, line in chunk:
                    try:
                        events.append(parse_record(line))
                    except BadRecord as error:
                        if line.strip():
                            reject(Reject.of(f"{source.name}:{number}", error, line))
                yield pack(events)
                if on_progress:
                    on_progress(done + source.bytes_done, total)
            done += source.bytes_done
