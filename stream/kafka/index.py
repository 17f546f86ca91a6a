"""A joiner's index of the blocks in one partition: where each is, what time it spans, and what has become of it.

The blocks themselves stay in Kafka until their time comes, so a backlog of any length takes little memory.
"""

from base64 import b64decode, b64encode
from dataclasses import dataclass

import numpy as np

from features.jit import Array
from features.ragged import grown, picked
from stream import codec

NEW, LOADED, CLOSED, SEALED, DROPPED = range(5)
"""A block is loaded into the join, then closed: its impressions matched, or its clicks judged. A sealed one takes no
more late clicks, but a restore still needs it. A dropped one stays only until all before it in the log are dropped."""

HEADERS, CLICKS, OUTCOMES = range(3)

ENTRY = np.dtype(
    [
        ("offset", "i8"),
        ("impressions_at", "i8"),
        ("first_us", "i8"),
        ("last_us", "i8"),
        ("arrived_s", "f8"),
        ("rows", "i8"),
        ("kind", "u1"),
        ("state", "u1"),
    ]
)


@dataclass(frozen=True, slots=True)
class Note:
    """Goes with the committed offset, and tells the partition's next owner how to rebuild the index."""

    restore_from: int
    states: bytes
    """In order of kind and time, where they form long runs that compress to almost nothing."""
    closed_us: int
    """All that there is to go by if some of the blocks have expired."""

    def text(self) -> str:
        return b64encode(codec.dumps(self)).decode()

    @classmethod
    def read(cls, text: str) -> "Note":
        return codec.loads(b64decode(text), cls, "the joiners' committed offset")


class Index:
    def __init__(self) -> None:
        self._rows, self._size = np.zeros(64, ENTRY), 0

    @property
    def entries(self) -> Array:
        return self._rows[: self._size]

    def add(self, kind: int, offset: int, arrived_s: float, times_us: Array, impressions_at: int = 0) -> None:
        self._rows = grown(self._rows, self._size + 1)
        span = (times_us.min(), times_us.max())
        self._rows[self._size] = (offset, impressions_at, *span, arrived_s, len(times_us), kind, NEW)
        self._size += 1

    def open(self, kind: int) -> Array:
        return (self.entries["state"] < CLOSED) & (self.entries["kind"] == kind)

    def closed_us(self) -> int:
        """The latest time in any closed block."""
        return int(self.entries["last_us"][self.entries["state"] >= CLOSED].max(initial=-1))

    def retire(self, kept_rows: int, kept_blocks: int, arrived_before_s: float, retention_us: int) -> int:
        """Seal the oldest closed blocks beyond the limits. Return the time before which the join may forget."""
        entries, states = self.entries, self.entries["state"]
        done = picked(entries, (states == CLOSED) | (states == SEALED))
        done = picked(done, np.argsort(-done["last_us"]))
        surplus = (np.cumsum(done["rows"]) > kept_rows) | (np.arange(len(done)) >= kept_blocks)
        before_us = done["last_us"][surplus | (done["arrived_s"] < arrived_before_s)].max(initial=-1)
        before_us = entries["first_us"][states < CLOSED].min(initial=before_us)
        states[(states == CLOSED) & (entries["first_us"] < before_us)] = SEALED
        needless = (entries["last_us"] < before_us - retention_us) & (states >= CLOSED)
        states[needless | ((states >= CLOSED) & (entries["arrived_s"] < arrived_before_s))] = DROPPED
        first = int(np.argmax(np.append(states, NEW) != DROPPED))
        self._rows, self._size = self._rows[first:], self._size - first
        return int(before_us)

    def note(self, position: int) -> Note:
        restore_from = int(self.entries["offset"][0]) if self._size else position
        return Note(restore_from, self.entries["state"][self._order()].tobytes(), self.closed_us())

    def restore(self, note: Note) -> None:
        """Call it when the index has been filled from `note.restore_from` up to the committed offset."""
        if len(note.states) == self._size:
            self.entries["state"][self._order()] = np.frombuffer(note.states, np.uint8)
        else:
            self.entries["state"] = np.where(self.entries["last_us"] <= note.closed_us, SEALED, NEW)

    def _order(self) -> Array:
        return np.lexsort((self.entries["last_us"], self.entries["kind"]))
