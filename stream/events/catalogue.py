"""The text of ads that impressions name by id alone, as it was at any time."""

from bisect import bisect_right
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import NamedTuple

import msgspec
import numpy as np

from stream.events.scan import keys
from stream.events.schema import Ad

MAX_ADS = 1_000_000
MAX_EDITS = 16
MAX_LANDING_PAGE = 1_000
"""The characters of a landing page that are kept."""
REVISION_CELLS = 1 << 18
FOREVER_US = 1 << 62

_Edit = tuple[int, bytes]
"""From when it holds, and its fields."""
_from_us = itemgetter(0)


class ListedAd(msgspec.Struct, gc=False, omit_defaults=True):
    id: str = ""
    title: str | None = None
    description: str | None = None
    bid_phrase: str | None = None
    categories: dict[str, float] | None = None
    advertiser_id: str | None = None
    landing_page: str | None = None


_decode, _encode = msgspec.msgpack.Decoder(ListedAd).decode, msgspec.msgpack.Encoder().encode


class Listing(NamedTuple):
    fields: ListedAd
    from_us: int
    until_us: int


class Catalogue:
    """Each `ad` event replaces the ad's fields from its `ts` on. Of two with the same `ts` the later one read holds.

    A `bounded` catalogue, for a process that runs for ever, keeps the `MAX_ADS` most recently written or used ads
    and the last `MAX_EDITS` edits of each. One thread may add while another looks up.
    """

    def __init__(self, bounded: bool = True) -> None:
        self._bounded = bounded
        self._edits: OrderedDict[int, tuple[_Edit, ...]] = OrderedDict()
        self.revisions = np.zeros(REVISION_CELLS, np.uint32)
        """By the low bits of an id's hash. It changes with the ad, which tells a cache to look again."""

    def __len__(self) -> int:
        return len(self._edits)

    def __iter__(self) -> Iterator[int]:
        return iter(list(self._edits))

    def add(self, ads: Iterable[Ad]) -> None:
        ads, news = list(ads), defaultdict(list)
        hashes = keys([ad["id"] for ad in ads])
        for key, ad in zip(hashes.tolist(), ads, strict=True):
            news[key].append((-FOREVER_US if (ts := ad.get("ts")) is None else ts, _encoded(ad)))
        for key, edits in news.items():
            if (known := self._edits.get(key, ())) or len(edits) > 1:
                edits[:] = sorted(dict([*known, *edits]).items())[-MAX_EDITS if self._bounded else 0 :]
            self._edits[key] = tuple(edits)
            self._edits.move_to_end(key)
            if self._bounded and len(self._edits) > MAX_ADS:
                self._edits.popitem(last=False)
        self.revisions[hashes % REVISION_CELLS] += 1

    def at(self, key: int, ts_us: int) -> Listing:
        """The fields at a time of the ad whose id has this hash, and the span over which they hold."""
        edits = self._edits.get(key, ())
        later = bisect_right(edits, ts_us, key=_from_us)
        if edits and self._bounded:
            self._edits.move_to_end(key)
        until_us = edits[later][0] if later < len(edits) else FOREVER_US
        if not later:
            return Listing(ListedAd(), -FOREVER_US, until_us)
        return Listing(_decode(edits[later - 1][1]), edits[later - 1][0], until_us)


def _encoded(ad: Ad) -> bytes:
    fields = ListedAd() if ad.get("deleted") else msgspec.convert(ad, ListedAd)
    fields.landing_page = fields.landing_page and fields.landing_page[:MAX_LANDING_PAGE]
    return _encode(fields)
