"""The text of ads that impressions name by id alone, as it was at any time."""

from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Any, NamedTuple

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

_FIELDS = ("title", "description", "bid_phrase", "categories", "advertiser_id")
_Edit = tuple[int, bytes]
"""From when it holds, and its fields."""
_from_us = itemgetter(0)


class Listing(NamedTuple):
    fields: Ad
    from_us: int
    until_us: int


class Catalogue:
    """Each `ad` event replaces the ad's fields from its `ts` on. Of two with the same `ts` the later one read holds.

    A `bounded` catalogue, for a process that runs for ever, keeps the `MAX_ADS` most recently written or used ads
    and the last `MAX_EDITS` edits of each. One thread may add while another looks up.
    """

    def __init__(self, bounded: bool = True) -> None:
        self._bounded = bounded
        self._edits: OrderedDict[str, tuple[_Edit, ...]] = OrderedDict()
        self.revisions = np.zeros(REVISION_CELLS, np.uint32)
        """By the low bits of an id's hash. It changes with the ad, which tells a cache to look again."""

    def __len__(self) -> int:
        return len(self._edits)

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._edits))

    def add(self, ads: Iterable[Ad]) -> None:
        news: dict[str, list[_Edit]] = {}
        for ad in ads:
            news.setdefault(ad["id"], []).append((-FOREVER_US if (ts := ad.get("ts")) is None else ts, _encoded(ad)))
        for ad_id, edits in news.items():
            if (known := self._edits.get(ad_id, ())) or len(edits) > 1:
                edits[:] = sorted(dict([*known, *edits]).items())[-MAX_EDITS if self._bounded else 0 :]
            self._edits[ad_id] = tuple(edits)
            self._edits.move_to_end(ad_id)
            if self._bounded and len(self._edits) > MAX_ADS:
                self._edits.popitem(last=False)
        self.revisions[keys(list(news)) % REVISION_CELLS] += 1

    def at(self, ad_id: str, ts_us: int) -> Listing:
        """An ad's fields at a time, and the span over which they hold. An unknown ad has only its id."""
        edits = self._edits.get(ad_id, ())
        later = bisect_right(edits, ts_us, key=_from_us)
        fields: Any = msgspec.msgpack.decode(edits[later - 1][1]) if later else {}
        fields["id"] = ad_id
        if edits and self._bounded:
            self._edits.move_to_end(ad_id)
        return Listing(
            fields, edits[later - 1][0] if later else -FOREVER_US, edits[later][0] if later < len(edits) else FOREVER_US
        )


def _encoded(ad: Ad) -> bytes:
    fields = {} if ad.get("deleted") else {name: value for name in _FIELDS if (value := ad.get(name))}
    if fields and (landing_page := ad.get("landing_page")):
        fields["landing_page"] = landing_page[:MAX_LANDING_PAGE]
    return msgspec.msgpack.encode(fields)
