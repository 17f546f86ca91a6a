"""Writing output files whole or not at all."""

import gzip
import io
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from stream.errors import SwingError


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the name `path` only once the block has ended without an error."""
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        with path.open("wb") as stream:
            yield stream
        return
    target = path.resolve()
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        file = partial.open("wb")
    except OSError as error:
        raise SwingError(f"{path}: cannot be written: {error.strerror}") from error
    try:
        with file:
            yield file
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """A file to write bytes to: standard output for `-`, and compressed for a name that ends in `.gz`."""
    if str(path) == "-":
        # Under PYTHONUNBUFFERED, standard output alone would drop the rest of a write that a signal interrupts.
        buffered = io.BufferedWriter(sys.stdout.buffer)
        try:
            yield buffered
        finally:
            buffered.detach()
    elif path.suffix.lower() == ".gz":
        with whole_file(path) as file, gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as compressed:
            yield compressed
    else:
        with whole_file(path) as file:
            yield file


def refuse_overwriting(inputs: Iterable[Path | None], outputs: Iterable[Path | None]) -> None:
    """Stop before any work if an output is an input, is named twice, or has no folder to go in."""
    taken = {path.resolve(): "an input" for path in inputs if path}
    for path in filter(None, outputs):
        target = Path("/standard output") if str(path) == "-" else path.resolve()
        if target in taken:
            raise SwingError(f"{path} is also {taken[target]}: choose another name for the output")
        if not target.parent.is_dir():
            raise SwingError(f"{path}: the folder {path.parent} does not exist")
        taken[target] = "another output"
