"""Paths, folders, globs and standard input, opened as streams of plain bytes whatever their compression."""

import glob
import gzip
import io
import sys
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from stream.errors import SwingError, did_you_mean

STANDARD_INPUT = Path("-")
HEAD_BYTES = 1 << 18
_NOT_DATA = {".md", ".toml", ".html", ".crc", ".partial"}
_DAMAGE = (EOFError, OSError, zlib.error, zipfile.BadZipFile)


def find_files(paths: Sequence[str | Path]) -> list[Path]:
    """The files that `paths` stand for, each once."""
    found = [file for path in paths for file in _expand(Path(path))]
    return list({file.resolve(): file for file in found}.values())


def _expand(path: Path) -> list[Path]:
    if path.is_dir():
        files = [file for file in sorted(path.rglob("*")) if file.is_file() and _is_data(file.relative_to(path))]
        if not files:
            raise SwingError(f"{path}: the folder holds no log files")
        return files
    if path == STANDARD_INPUT or path.exists():
        return [path]
    matches = sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207 (Path.glob takes no absolute pattern)
    if not matches:
        neighbours = map(str, path.parent.iterdir()) if path.parent.is_dir() else ()
        raise SwingError(f"{path}: no such file.{did_you_mean(str(path), neighbours)}")
    return [file for match in matches for file in _expand(Path(match))]


def _is_data(relative: Path) -> bool:
    """Not hidden, not a marker such as `_SUCCESS`, and not a note or a settings file."""
    return relative.suffix.lower() not in _NOT_DATA and not any(part.startswith((".", "_")) for part in relative.parts)


def total_bytes(files: Sequence[Path]) -> int | None:
    """None if one of them is a pipe."""
    return sum(file.stat().st_size for file in files) if all(file.is_file() for file in files) else None


class Source(io.RawIOBase):
    """A stream whose first bytes can be looked at before it is read, and whose damage is a `SwingError`."""

    def __init__(self, name: str, stream: IO[bytes], stored: "Source | None" = None) -> None:
        self.name = name
        self.stream = stream
        self._stored = stored
        self._bytes_read = 0
        self.head = self._unread = self._fetch(HEAD_BYTES)

    @property
    def bytes_done(self) -> int:
        """How far into the file as it is stored."""
        return self._stored.bytes_done if self._stored else self._bytes_read

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1, /) -> bytes:
        if size < 0:
            return self.readall()
        if not self._unread:
            return self._fetch(size)
        data, self._unread = self._unread[:size], self._unread[size:]
        return data + self._fetch(size - len(data))

    def readinto(self, buffer: Any, /) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def _fetch(self, size: int) -> bytes:
        try:
            data = self.stream.read(size)
        except _DAMAGE as error:
            raise SwingError(f"{self.name}: cut short or damaged after {self.bytes_done:,} bytes: {error}") from error
        self._bytes_read += len(data)
        return data


@contextmanager
def open_source(path: Path) -> Iterator[Source]:
    """Open a file. Its first bytes, not its name, say how it is compressed."""
    with ExitStack() as stack:
        if path == STANDARD_INPUT:
            stored = Source("standard input", sys.stdin.buffer)
        else:
            stored = Source(str(path), stack.enter_context(path.open("rb")))
        if stored.head.startswith(b"\x1f\x8b"):
            yield Source(stored.name, gzip.GzipFile(fileobj=stored), stored)  # type: ignore[arg-type]
        else:
            yield stored
