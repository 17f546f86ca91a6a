"""Paths, folders, globs and standard input, opened as streams of plain bytes whatever their compression."""

import bz2
import codecs
import glob
import gzip
import io
import lzma
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from stream.errors import SwingError, did_you_mean
from stream.settings.inputs import InputSettings

STANDARD_INPUT = Path("-")
HEAD_BYTES = 1 << 18
_NOT_DATA = {".md", ".toml", ".html", ".swing", ".crc", ".partial"}
_DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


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

    def __init__(self, name: str, stream: Any, stored: "Source | None" = None) -> None:
        self.name = name
        self.stream = stream
        self.bytes_read = 0
        self._stored = stored
        self.head = self._unread = self._fetch(HEAD_BYTES)

    @property
    def bytes_done(self) -> int:
        """How far into the file as it is stored."""
        if self._stored:
            return self._stored.bytes_done
        return self.stream.tell() if self.stream.seekable() else self.bytes_read

    @property
    def is_parquet(self) -> bool:
        return self.head.startswith(b"PAR1")

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1, /) -> bytes:
        if size < 0:
            return self.readall()
        if not self._unread:
            return self._fetch(size)
        data, self._unread = self._unread[:size], self._unread[size:]
        return data + self._fetch(size - len(data)) if len(data) < size else data

    def readinto(self, buffer: Any, /) -> int:
        data = self.read(len(buffer))
        if len(data) > len(buffer):  # recoded text can grow
            data, self._unread = data[: len(buffer)], data[len(buffer) :]
        buffer[: len(data)] = data
        return len(data)

    def _fetch(self, size: int) -> bytes:
        try:
            data = self.stream.read(size)
        except _DAMAGE as error:
            raise SwingError(
                f"{self.name}: cut short or damaged after {self.bytes_done:,} bytes of the file"
                f" and at least {self.bytes_read:,} of its content: {error}"
            ) from error
        self.bytes_read += len(data)
        return data


@contextmanager
def open_source(path: Path, settings: InputSettings) -> Iterator[Source]:
    """Open a file as Parquet or UTF-8 text. Its first bytes, not its name, say how it is compressed."""
    with ExitStack() as stack:
        if path == STANDARD_INPUT:
            stored = Source("standard input", sys.stdin.buffer)
        else:
            stored = Source(str(path), stack.enter_context(path.open("rb")))
        plain = _decompressed(stored, stack, settings)
        yield _in_utf8(Source(stored.name, stack.enter_context(plain), stored) if plain else stored, settings.encoding)


@contextmanager
def seekable(source: Source, settings: InputSettings) -> Iterator[IO[bytes]]:
    """The source as a real file, for the formats that are read from their end."""
    if isinstance(source.stream, io.BufferedReader) and source.stream.seekable():
        yield source.stream
        return
    with tempfile.TemporaryFile(prefix="swing-", dir=settings.temp_dir) as copy:
        shutil.copyfileobj(source, copy)
        yield copy


def _decompressed(stored: Source, stack: ExitStack, settings: InputSettings) -> Any:
    for magic, module in ((b"\x1f\x8b", gzip), (b"BZh", bz2), (b"\xfd7zXZ", lzma)):
        if stored.head.startswith(magic):
            return module.open(stored)
    if stored.head.startswith((b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")):
        import pyarrow  # zstandard's own reader takes a file that is cut short for a whole one

        return pyarrow.CompressedInputStream(stored, "zstd")
    if stored.head.startswith(b"PK\x03\x04"):
        return _only_member(stored.name, stack.enter_context(seekable(stored, settings)))
    return None


def _only_member(name: str, file: IO[bytes]) -> IO[bytes]:
    try:
        archive = zipfile.ZipFile(file)
        members = [each for each in archive.namelist() if not each.endswith("/") and _is_data(Path(each))]
        if "[Content_Types].xml" in members:
            raise SwingError(f"{name}: this is a spreadsheet: save it as CSV")
        if len(members) != 1:
            raise SwingError(f"{name}: a zip should hold one file, not {len(members)}: unpack it and name the folder")
        return archive.open(members[0])
    except (*_DAMAGE, RuntimeError, ValueError) as error:
        raise SwingError(f"{name}: the zip is cut short, damaged or locked: {error}") from error


def _in_utf8(source: Source, encoding: str) -> Source:
    """The same text as UTF-8. Parquet is left as it is."""
    if source.is_parquet:
        return source
    if source.head[257:262] == b"ustar" and b"\0" in source.head[:257]:
        raise SwingError(f"{source.name}: this is a tar archive: unpack it and name the folder")
    if source.head[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) and source.head[2:4] != b"\0\0":
        encoding = "utf-16"
    if codecs.lookup(encoding).name not in ("utf-8", "utf-8-sig"):
        source = Source(source.name, _Recoded(source, encoding), source)
    if b"\0" in source.head[:16]:
        raise wrong_encoding(source.name, encoding, "it holds zero bytes")
    return source


class _Recoded:
    def __init__(self, source: Source, encoding: str) -> None:
        self._name = source.name
        self._text = io.TextIOWrapper(source, encoding, newline="")

    def read(self, size: int) -> bytes:
        try:
            return self._text.read(size).encode()
        except UnicodeError as error:
            raise wrong_encoding(self._name, self._text.encoding, error) from error


def wrong_encoding(place: str, encoding: str, cause: object) -> SwingError:
    return SwingError(
        f"{place}: not {encoding} text ({cause}). Give its encoding, such as --set input.encoding=cp1252 or utf-16."
    )
