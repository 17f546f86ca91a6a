"""Many events as a few arrays. Ids are 64-bit hashes in the arrays, and stay readable beside them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import msgspec
import numpy as np

from features.jit import Array
from features.ragged import bounds_of, picked, span_indices, stacked
from stream.events.scan import keys
from stream.events.schema import Ad

NO_PRICE, NOT_CLICKED = -1, -2
NO_ARM, TREATMENT, HOLDOUT = 0, 1, 2
NO_JSON = np.array(b"", object)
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
        ("score", "f8"),  # NaN where missing
        ("bid", "f4"),
        ("origin", "u4"),  # of the other inline fields: advertiser and source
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


class InlineAd(msgspec.Struct, gc=False):
    """What an impression says of a candidate, apart from its score and bid."""

    id: str | int
    title: str | None = None
    description: str | None = None
    bid_phrase: str | None = None
    categories: dict[str, float] | None = None
    advertiser_id: str | int | None = None
    source: str | None = None


_read_inline = msgspec.json.Decoder(InlineAd).decode
_cut_list = msgspec.json.Decoder(list[msgspec.Raw]).decode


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
    """Each request's candidates as JSON, or empty if all that are needed are in `shared_ads`."""
    slots: Array
    """Of `SLOT`."""
    shared_ads: dict[int, bytes] | None = field(default=None, kw_only=True)
    """Candidates as JSON, by `inline_keys`. All blocks of a log have the same table."""

    def __len__(self) -> int:
        return len(self.requests)

    def bounds(self) -> Array:
        """Request `i` owns `slots[bounds[i]:bounds[i + 1]]`."""
        return bounds_of(self.requests["ads"])

    def owners(self, slots: Array) -> Array:
        """The request of each of the indices `slots`."""
        return np.searchsorted(self.bounds(), slots, "right") - 1

    def has_text(self, slots: Array | slice) -> Array:
        """Whether these candidates have any inline field that features read."""
        return self.slots["text"][slots] != self.slots["ad"][slots]

    def for_scoring(self) -> Self:
        """Without what only reports read: request ids, and the JSON of requests whose candidates have no text."""
        texts = np.diff(bounds_of(self.has_text(np.s_[:]))[self.bounds()])
        packed_ads = np.where(texts > 0, self.packed_ads, NO_JSON)
        return replace(self, request_ids=np.full(len(self), "", object), packed_ads=packed_ads)

    def inline_keys(self, slots: Array | slice) -> Array:
        """Equal for candidates whose id and inline fields are."""
        return self.slots["text"][slots] + self.slots["origin"][slots]

    def candidates(self, slots: Array) -> list[InlineAd]:
        """The ads at the indices `slots`."""
        return list(map(_read_inline, self.candidates_json(slots)))

    def candidates_json(self, slots: Array) -> list[bytes | msgspec.Raw]:
        bounds, owners, shared = self.bounds(), self.owners(slots), self.shared_ads or {}
        lists = {owner: _cut_list(packed) for owner in set(owners.tolist()) if (packed := self.packed_ads[owner])}
        places = zip(owners.tolist(), (slots - bounds[owners]).tolist(), self.inline_keys(slots).tolist(), strict=True)
        return [lists[owner][rank] if owner in lists else shared[key] for owner, rank, key in places]

    def shared_ads_used(self) -> dict[int, bytes]:
        left_out = self.inline_keys(np.repeat(self.packed_ads == b"", self.requests["ads"]))
        return {key: (self.shared_ads or {})[key] for key in np.unique(left_out).tolist()}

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
        arrays = map(stacked, zip(*(block.arrays() for block in blocks), strict=True))
        return cls(*arrays, shared_ads=blocks[0].shared_ads)

    def arrays(self) -> tuple[Array, ...]:
        return self.requests, self.request_ids, self.placements, self.texts, self.extras, self.packed_ads, self.slots

    def _select(self, rows: object, slots: object) -> Self:
        arrays = [*(picked(array, rows) for array in self.arrays()[:-1]), picked(self.slots, slots)]
        return type(self)(*arrays, shared_ads=self.shared_ads)


@dataclass(frozen=True, slots=True)
class Batch:
    """Validated events of all kinds."""

    impressions: Impressions
    clicks: Array
    """Of `CLICK`."""
    outcomes: Array
    """Of `OUTCOME`."""
    ads: list[Ad]
