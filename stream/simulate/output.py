"""Simulated traffic to a file."""

import gzip
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from stream.files import whole_file
from stream.simulate.records import Record, encode_lines


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """A file to write bytes to: standard output for `-`, and compressed for a name that ends in `.gz`."""
    if str(path) == "-":
        yield sys.stdout.buffer
    elif path.suffix.lower() == ".gz":
        with whole_file(path) as file, gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as compressed:
            yield compressed
    else:
        with whole_file(path) as file:
            yield file


def write_log(blocks: Iterable[list[Record]], path: Path) -> None:
    """Write a simulator's blocks as JSON Lines."""
    with opened(path) as file:
        for block in blocks:
            file.write(encode_lines(block))
            file.flush()
