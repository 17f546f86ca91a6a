"""An external merge sort of blocks: sorted runs go to a temporary file in pieces, and are merged piece by piece."""

import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from math import inf
from pathlib import Path
from typing import IO, Generic, NamedTuple, Self, TypeVar

import numpy as np

from features.jit import Array
from features.ragged import picked, stacked
from stream import codec
from stream.errors import SwingError
from stream.events.blocks import Impressions

PIECES_PER_RUN = 128
"""A merge holds about one piece of each run, so this many runs can be merged within the memory of one."""
_BLOCK_ROWS = 4096
_OBJECT_BYTES = 56


@dataclass(frozen=True, slots=True)
class Rows:
    """Any array, with the two keys that it is sorted by."""

    major: Array
    minor: Array
    values: Array

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Array) -> Self:
        return type(self)(self.major[rows], self.minor[rows], picked(self.values, rows))

    def slice(self, start: int, stop: int) -> Self:
        return type(self)(self.major[start:stop], self.minor[start:stop], self.values[start:stop])

    def split(self, size: int) -> Iterator[Self]:
        return (self.slice(start, start + size) for start in range(0, len(self), size))

    @classmethod
    def concatenate(cls, blocks: Sequence[Self]) -> Self:
        return cls(*map(stacked, zip(*(block.arrays() for block in blocks), strict=True)))

    def arrays(self) -> tuple[Array, ...]:
        return self.major, self.minor, self.values


Block = TypeVar("Block", Impressions, Rows)


class _Piece(NamedTuple):
    first_key: tuple[int, int]
    rows: int
    load: Callable


class Sorter(Generic[Block]):
    """Takes blocks in any order and gives their rows back in the order of their keys, as often as asked."""

    def __init__(self, shape: type[Block], memory_bytes: float, temp_dir: Path | None) -> None:
        self._shape: type[Block] = shape
        self._memory_bytes = memory_bytes
        self._temp_dir = temp_dir
        self._held: list[Block] = []
        self._held_bytes = 0
        self._levels: list[list[list[_Piece]]] = [[]]  # of runs; a run on one level is many of the level below
        self._file: IO[bytes] | None = None
        self.rows = 0

    def add(self, block: Block) -> None:
        if not len(block):
            return
        self.rows += len(block)
        self._held.append(block)
        self._held_bytes += _size_bytes(block)
        if self._held_bytes > self._memory_bytes:
            self._spill()

    def __iter__(self) -> Iterator[Block]:
        self._held = list(self._in_order())
        pieces = [piece for block in self._held for piece in block.split(_BLOCK_ROWS)]
        if not self._file:
            return iter(pieces)
        last_run = [_piece(piece, partial(_itself, piece)) for piece in pieces]  # it need not go to disk
        return self._merge([*(run for level in self._levels for run in level), last_run])

    def close(self) -> None:
        self._held = []
        if self._file:
            self._file.close()

    def _spill(self) -> None:
        piece_rows = max(int(sum(map(len, self._held)) * self._memory_bytes / self._held_bytes) // PIECES_PER_RUN, 16)
        self._levels[0].append(self._write(self._in_order(), piece_rows))
        self._held_bytes = 0
        for height, runs in enumerate(self._levels):
            if len(runs) >= PIECES_PER_RUN:
                if runs is self._levels[-1]:
                    self._levels.append([])
                self._levels[height + 1].append(self._write(self._merge(runs), piece_rows))
                runs.clear()

    def _in_order(self) -> Iterator[Block]:
        """Give up the held blocks, a stretch at a time where none overlaps, so a sorted log is never held twice."""
        blocks, self._held = deque(self._held), []
        spans = [(int(major.min()), int(major.max())) for major, _ in map(_keys, blocks)]
        lowest_from = list(accumulate((low for low, _ in reversed(spans)), min, initial=inf))[::-1]
        together: list[Block] = []
        rows = 0
        for highest, lowest_after in zip(accumulate((high for _, high in spans), max), lowest_from[1:], strict=True):
            together.append(blocks.popleft())
            rows += len(together[-1])
            if not blocks or (highest < lowest_after and rows >= _BLOCK_ROWS):
                block, together, rows = self._sorted(together), [], 0
                yield block

    def _write(self, blocks: Iterable[Block], piece_rows: int) -> list[_Piece]:
        try:
            file = self._file = self._file or tempfile.TemporaryFile(prefix="swing-", dir=self._temp_dir)  # noqa: SIM115
            return [self._write_piece(file, piece) for block in blocks for piece in block.split(piece_rows)]
        except OSError as error:
            folder = self._temp_dir or tempfile.gettempdir()
            raise SwingError(f"{folder}: cannot sort there: {error.strerror}. Set input.temp_dir.") from error

    def _write_piece(self, file: IO[bytes], block: Block) -> _Piece:
        start, size = file.seek(0, 2), file.write(codec.dumps(block, temporary=True))
        file.flush()

        def load() -> Block:
            file.seek(start)
            return codec.loads(file.read(size), self._shape, "a temporary file")

        return _piece(block, load)

    def _merge(self, runs: list[list[_Piece]]) -> Iterator[Block]:
        """Load pieces in the order of their first keys. All that comes before the next piece's first key is final."""
        loaded: list[Block] = []
        left_over = fresh = 0
        for piece in sorted((piece for run in runs for piece in run), key=lambda piece: piece.first_key):
            if fresh > left_over:  # waiting for this many keeps the work of sorting the left-overs again linear
                block = self._sorted(loaded)
                final = _rows_up_to(block, piece.first_key)
                yield block.slice(0, final)  # never empty: an earlier piece starts at or before this key
                left_over, fresh = len(block) - final, 0
                loaded = [block.slice(final, len(block))] if left_over else []
            loaded.append(piece.load())
            fresh += piece.rows
        yield self._sorted(loaded)

    def _sorted(self, blocks: list[Block]) -> Block:
        block = self._shape.concatenate(blocks)
        major, minor = _keys(block)
        return block if (major[1:] > major[:-1]).all() else block.take(np.lexsort((minor, major)))


def _piece(block: Impressions | Rows, load: Callable) -> _Piece:
    major, minor = _keys(block)
    return _Piece((int(major[0]), int(minor[0])), len(block), load)


def _itself(block: Block) -> Block:
    return block


def _keys(block: Impressions | Rows) -> tuple[Array, Array]:
    if isinstance(block, Rows):
        return block.major, block.minor
    return block.requests["ts_us"], block.requests["digest"]


def _rows_up_to(block: Impressions | Rows, key: tuple[int, int]) -> int:
    major, minor = _keys(block)
    return int(np.count_nonzero((major < key[0]) | ((major == key[0]) & (minor <= key[1]))))


def _size_bytes(block: Impressions | Rows) -> int:
    arrays = block.arrays()
    objects = [array.tolist() for array in arrays if array.dtype == object]
    return sum(array.nbytes for array in arrays) + sum(
        sum(map(len, each)) + _OBJECT_BYTES * len(each) for each in objects
    )
