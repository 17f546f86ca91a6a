"""Many events as a few arrays. Ids are 64-bit hashes in the arrays, and stay readable beside them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Self

import msgspec
import numpy as np

from features.jit import Array
from features.ragged import bounds_of, picked, span_indices, stacked
from stream.events.quick import Candidate
from stream.events.scan import keys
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
        ("digest", "u8"),  # half of the request's hash, and half of the content's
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
        ("text", "u8"),  # of the id and the inline fields that features read
        ("origin", "u4"),  # of the other two: advertiser and source
        ("score", "f8"),  # NaN where missing
        ("bid", "f8"),
        ("start", "u4"),  # where it is in its request's `packed_ads`
        ("stop", "u4"),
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

_read_candidate = msgspec.msgpack.Decoder(Candidate).decode


def key(text: str) -> int:
    """The stable hash that stands for an id. `scan.keys` is quicker for many."""
    return int(keys([text])[0])


@dataclass(frozen=True, slots=True)
class Impressions:
    """A block of impressions. `slots` holds the candidates of all requests, end to end, in rank order."""

    requests: Array
    """Of `REQUEST`."""
    request_ids: Array
    placements: Array
    texts: Array
    """Each request's query or page."""
    extras: Array
    """Each request's `Extras` as JSON, or empty."""
    packed_ads: Array
    """Each request's candidates as MessagePack."""
    slots: Array
    """Of `SLOT`."""

    def __len__(self) -> int:
        return len(self.requests)

    def bounds(self) -> Array:
        """Request `i` owns `slots[bounds[i]:bounds[i + 1]]`."""
        return bounds_of(self.requests["ads"])

    def candidates(self, slots: Array) -> list[Candidate]:
        """The id and inline fields of the ads at the indices `slots`."""
        packed = self.packed_ads[np.searchsorted(self.bounds(), slots, "right") - 1].tolist()
        places = zip(packed, self.slots["start"][slots].tolist(), self.slots["stop"][slots].tolist(), strict=True)
        return [_read_candidate(ads[start:stop]) for ads, start, stop in places]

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
        by_request = (self.requests, self.request_ids, self.placements, self.texts, self.extras, self.packed_ads)
        return type(self)(*[*(picked(array, rows) for array in by_request), picked(self.slots, slots)])


@dataclass(frozen=True, slots=True)
class Batch:
    """Validated events of all kinds."""

    impressions: Impressions
    clicks: Array
    """Of `CLICK`."""
    outcomes: Array
    """Of `OUTCOME`."""
    ads: list[Ad]
