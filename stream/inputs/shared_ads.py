"""A log names the same ads again and again, often with their text. This keeps each once."""

from dataclasses import replace

import numpy as np

from features.jit import Array, as_int, kernel
from features.machine import prefetch
from stream.events.blocks import NO_JSON, Impressions

MAX_ADS, MAX_BYTES = 200_000, 64 << 20
"""Once the table is this large, a request with an ad that is not in it keeps its own."""
_CELLS, _AHEAD = 1 << 19, 16


class SharedAds:
    """Knows which ads it has given out. Whoever takes its blocks collects their `shared_ads` in one table."""

    def __init__(self) -> None:
        self._ads = self._bytes = 0
        self._cells = np.zeros(_CELLS, np.uint64)

    def taken_from(self, block: Impressions) -> Impressions:
        """`block` without the candidates that the table has. Its `shared_ads` are those that the table has gained."""
        keeping, room = block.packed_ads.astype(bool), MAX_ADS - self._ads if self._bytes < MAX_BYTES else 0
        new = np.empty(min(room, len(block.slots)), np.int64)
        new = new[: _sift(block.requests, block.slots, self._cells, keeping, new)]
        gained: dict[int, bytes] = {}
        if len(new):
            gained = dict(zip(block.inline_keys(new).tolist(), map(bytes, block.candidates_json(new)), strict=True))
            self._ads, self._bytes = self._ads + len(new), self._bytes + sum(map(len, gained.values()))
        return replace(block, packed_ads=np.where(keeping, block.packed_ads, NO_JSON), shared_ads=gained)


@kernel
def _sift(requests: Array, slots: Array, cells: Array, keeping: Array, new: Array) -> int:
    """Put new ads in `cells`, and their slots in `new`, while that has room. Clear `keeping` where all are in."""
    count = stop = 0
    for index in range(len(requests)):
        start, stop, all_in = stop, stop + requests[index].ads, True
        for at in range(start, stop if keeping[index] else start):
            key, later = slots[at].text + slots[at].origin, slots[min(at + _AHEAD, len(slots) - 1)]
            prefetch(cells, (later.text + later.origin) % np.uint64(_CELLS), 0)
            cell = as_int(key % np.uint64(_CELLS))
            while cells[cell] and cells[cell] != key:
                cell = (cell + 1) % _CELLS
            if not cells[cell] and key and count < len(new):
                cells[cell], new[count], count = key, at, count + 1
            all_in &= cells[cell] != 0
        keeping[index] = not all_in
    return count
