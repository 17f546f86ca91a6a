"""Rows that can be found by request: a chained hash table in two arrays."""

import numpy as np

from features.jit import Array, kernel
from features.ragged import grown, picked

END = -1
_CHUNK = 1 << 18


class Chains:
    """`rows[:size]` are in use. Each has a `request` hash, and the `next` row of its chain."""

    def __init__(self, row: np.dtype) -> None:
        self.rows = np.zeros(1024, row)
        self.heads = np.full(1024, END, np.int32)
        self.size = 0

    @property
    def used(self) -> Array:
        return self.rows[: self.size]

    def has_room(self, more: int) -> bool:
        return self.size + more <= len(self.rows)

    def reserve(self, more: int) -> None:
        self.rows = grown(self.rows, self.size + more)
        if len(self.heads) * 2 < len(self.rows):
            self.heads = np.empty(1 << len(self.rows).bit_length() - 1, np.int32)
            self._relink()

    def keep(self, wanted: Array) -> None:
        """Drop the other rows, in place and a chunk at a time, since there may be millions."""
        used, self.size = self.used, 0
        for start in range(0, len(used), _CHUNK):
            rows = picked(used[start : start + _CHUNK], wanted[start : start + _CHUNK])
            self.rows[self.size : self.size + len(rows)].view(np.uint8)[:] = rows.view(np.uint8)
            self.size += len(rows)
        self._relink()

    def link_new(self, more: int) -> None:
        """Take into use the rows that were written after `size`."""
        link(self.rows, self.heads, self.size, self.size + more)
        self.size += more

    def _relink(self) -> None:
        self.heads[:] = END
        link(self.rows, self.heads, 0, self.size)


@kernel
def bucket(heads: Array, request: np.uint64) -> np.int64:
    return np.int64(request & np.uint64(len(heads) - 1))


@kernel
def link(rows: Array, heads: Array, start: int, stop: int) -> None:
    for at in range(start, stop):
        rows[at].next = heads[bucket(heads, rows[at].request)]
        heads[bucket(heads, rows[at].request)] = at
