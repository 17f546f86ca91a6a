"""A log names the same ads again and again, often with their text. This keeps each once."""

from dataclasses import replace
from itertools import islice

import numpy as np

from stream.events.blocks import Impressions

MAX_BYTES = 64 << 20
"""Once the table is this large, a request with an ad that is not in it keeps its own."""
_ENTRY_BYTES = 150
_CELLS = 1 << 18


class SharedAds:
    def __init__(self) -> None:
        self.table: dict[int, bytes] = {}
        self._bytes = 0
        self._recent = np.zeros(_CELLS, np.uint64)
        """Keys that are in the table, by their low bits."""

    def taken_from(self, block: Impressions) -> Impressions:
        """`block` without the candidates that the table has. Its `shared_ads` are those that the table has gained."""
        known, keys = len(self.table), block.inline_keys(np.s_[:])
        self._add(block.shared_ads or {})
        missed = np.flatnonzero(self._recent[(keys & _CELLS - 1).view(np.int64)] != keys)
        if len(missed):
            slots = dict(zip(keys[missed].tolist(), missed.tolist(), strict=True))
            new = {key: slot for key, slot in slots.items() if key not in self.table}
            if new and self._bytes < MAX_BYTES:
                texts = block.candidates_json(np.fromiter(new.values(), np.int64, len(new)))
                self._add(dict(zip(new, map(bytes, texts), strict=True)))
                new = {}
            lacking = np.isin(keys[missed], np.fromiter(new, np.uint64, len(new)))
            found, missed = keys[missed[~lacking]], missed[lacking]
            self._recent[found & _CELLS - 1] = found
        packed = np.full(len(block), b"", object)
        keeping = np.searchsorted(block.bounds(), missed, "right") - 1
        packed[keeping] = block.packed_ads[keeping]
        gained = dict(islice(reversed(self.table.items()), len(self.table) - known))
        return replace(block, packed_ads=packed, shared_ads=gained)

    def _add(self, entries: dict[int, bytes]) -> None:
        self.table |= entries
        self._bytes += sum(map(len, entries.values())) + _ENTRY_BYTES * len(entries)
