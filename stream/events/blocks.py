"""Many events as a few arrays. Ids are 64-bit hashes in the arrays, and stay readable beside them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from xxhash import xxh3_64_intdigest

from features.jit import Array
from features.ragged import bounds_of, picked, span_indices, stacked
from stream.events.schema import Ad

NO_PRICE, NOT_CLICKED = -1, -2
NO_ARM, TREATMENT, HOLDOUT = 0, 1, 2
ARMS = {"treatment": TREATMENT, "holdout": HOLDOUT}

REQUEST = np.dtype(
    [
        ("ts_us", "i8"),
        ("request", "u8"),
        ("placement", "u8"),
        ("user", "u8"),  # the request's hash where there is no user_id
        ("digest", "u8"),  # of the content, whatever format it came in
        ("p_show", "f4"),  # the chance that the planned slate was shown whole
        ("ads", "u2"),
        ("planned", "u2"),
        ("shown", "u2"),
        ("arm", "u1"),  # as logged
        ("is_page", "?"),
        ("has_user", "?"),
    ]
)
SLOT = np.dtype(
    [
        ("ad", "u8"),
        ("score", "f8"),  # NaN where missing
        ("bid", "f8"),
        ("planned", "u2"),  # position in the slate before any gate, from 1; 0 for a mere candidate
        ("shown", "u2"),  # position as displayed
    ]
)
CLICK = np.dtype(
    [
        ("ts_us", "i8"),
        ("request", "u8"),
        ("ad", "u8"),
        ("price_nanos", "i8"),
        ("billable", "?"),
    ]
)
OUTCOME = np.dtype([("ts_us", "i8"), ("user", "u8"), ("name", "S64"), ("value", "f8")])


def key(text: str) -> int:
    """The stable hash that stands for an id."""
    return xxh3_64_intdigest(text.encode())


@dataclass(frozen=True, slots=True)
class Impressions:
    """A block of impressions. `slots` and `ads` hold the candidates of all requests, end to end, in rank order."""

    requests: Array
    """Of `REQUEST`."""
    request_ids: Array
    placements: Array
    texts: Array
    """Each request's query or page."""
    extras: Array
    """Each request's `Extras` as MessagePack, or empty."""
    slots: Array
    """Of `SLOT`."""
    ads: Array
    """Each candidate's id and inline fields as MessagePack. Equal ads have equal bytes, which makes a cache key."""

    def __len__(self) -> int:
        return len(self.requests)

    def bounds(self) -> Array:
        """Request `i` owns `slots[bounds[i]:bounds[i + 1]]`."""
        return bounds_of(self.requests["ads"])

    def slice(self, start: int, stop: int) -> Self:
        """Requests `start` to `stop`, without a copy."""
        counts = self.requests["ads"]
        first = int(counts[:start].sum())
        return self._select(np.s_[start:stop], np.s_[first : first + int(counts[start:stop].sum())])

    def split(self, size: int) -> Iterator[Self]:
        """Blocks of at most `size` requests, without a copy."""
        bounds = self.bounds()
        for start in range(0, len(self), size):
            stop = min(start + size, len(self))
            yield self._select(np.s_[start:stop], np.s_[bounds[start] : bounds[stop]])

    def take(self, rows: Array) -> Self:
        """The requests at the indices `rows`, in that order."""
        return self._select(rows, span_indices(self.bounds()[rows], self.requests["ads"][rows]))

    def order(self) -> Array:
        """The indices that sort by time, with ties broken by content, so that input order never matters."""
        return np.lexsort((self.requests["digest"], self.requests["ts_us"]))

    @classmethod
    def concatenate(cls, blocks: Sequence[Self]) -> Self:
        if len(blocks) == 1:
            return blocks[0]
        return cls(*(stacked([getattr(block, column.name) for block in blocks]) for column in fields(cls)))

    def _select(self, rows: object, slots: object) -> Self:
        by_request = (self.requests, self.request_ids, self.placements, self.texts, self.extras)
        return type(self)(
            *(picked(array, rows) for array in by_request), picked(self.slots, slots), picked(self.ads, slots)
        )


@dataclass(frozen=True, slots=True)
class Batch:
    """Validated events of all kinds."""

    impressions: Impressions
    clicks: Array
    """Of `CLICK`."""
    outcomes: Array
    """Of `OUTCOME`."""
    ads: list[Ad]
