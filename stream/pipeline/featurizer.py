"""Impressions in, features out: finds each candidate's text, and hands the block to `features`."""

import struct
from functools import lru_cache
from itertools import repeat
from typing import NamedTuple

import msgspec
import numpy as np

from features.ads import AdText
from features.extractor import CONTEXT_ENTRIES, Extractor, Recipe, Requests
from features.jit import Array, kernel
from features.ragged import grown
from stream.events.blocks import Impressions, key
from stream.events.catalogue import REVISION_CELLS, Catalogue
from stream.events.pack import read_extras
from stream.events.schema import Ad

_VALIDITY = np.dtype([("from_us", "i8"), ("until_us", "i8"), ("revision", "u4")])
_UNKNOWN = -1
_pack_context = struct.Struct(f"={CONTEXT_ENTRIES}Q").pack


class Details(NamedTuple):
    context: bytes
    categories: dict[str, float] | None
    model_version: str | None


@lru_cache(maxsize=10_000)
def details(extras: bytes) -> Details:
    if not extras:
        return Details(bytes(8 * CONTEXT_ENTRIES), None, None)
    read = read_extras(extras)
    keys = [key("context " + entry) for entry in read.context[:CONTEXT_ENTRIES]]
    return Details(
        _pack_context(*keys, *repeat(0, CONTEXT_ENTRIES - len(keys))), read.query_categories, read.model_version
    )


def ad_text(ad: Ad) -> AdText:
    return AdText(
        ad["id"],
        ad.get("title") or "",
        ad.get("bid_phrase") or "",
        ad.get("description") or "",
        ad.get("landing_page") or "",
        ad.get("categories"),
    )


class Featurizer:
    """Remembers which prepared ad each candidate stands for, and for how long."""

    def __init__(self, recipe: Recipe, catalogue: Catalogue) -> None:
        self.extractor = Extractor(recipe)
        self._catalogue = catalogue
        self._rows: dict[bytes, int] = {}
        self._validity = np.zeros(256, _VALIDITY)

    def prepare(self, block: Impressions) -> Requests:
        """The block as `extractor.extract` takes it. It holds until the next call."""
        if self.extractor.ads.full:
            self.extractor.ads.clear()
            self._rows.clear()
        rows = np.fromiter(map(self._rows.get, block.ads.tolist(), repeat(_UNKNOWN)), np.int64, len(block.ads))
        if _void_stale(block.requests, block.slots, self._validity, self._catalogue.revisions, rows):
            self._look_up(block, rows)
        each = list(map(details, block.extras.tolist()))
        contexts = np.frombuffer(bytearray().join([one.context for one in each]), np.uint64)
        categories = [one.categories for one in each]
        return Requests(
            block.requests, block.texts.tolist(), categories, contexts.reshape(-1, CONTEXT_ENTRIES), block.slots, rows
        )

    def _look_up(self, block: Impressions, rows: Array) -> None:
        """Prepare the ads that have no row. A candidate's own fields win over the catalogue's."""
        slots = np.flatnonzero(rows == _UNKNOWN)
        times_us = np.repeat(block.requests["ts_us"], block.requests["ads"])[slots]
        revisions = self._catalogue.revisions[block.slots["ad"][slots] % REVISION_CELLS]  # read before the text is
        first = self.extractor.ads.size
        texts: list[AdText] = []
        validity: list[tuple[int, int, int]] = []
        found = []
        for packed, ts_us, revision in zip(
            block.ads[slots].tolist(), times_us.tolist(), revisions.tolist(), strict=True
        ):
            new = self._rows.get(packed, _UNKNOWN) - first
            if new < 0 or not validity[new][0] <= ts_us < validity[new][1]:
                inline = msgspec.msgpack.decode(packed)
                listing = self._catalogue.at(inline["id"], ts_us)
                new = len(texts)
                self._rows[packed] = first + new
                texts.append(ad_text(listing.fields | inline))
                validity.append((listing.from_us, listing.until_us, revision))
            found.append(first + new)
        try:
            self.extractor.ads.add(texts)
        except BaseException:
            self.extractor.ads.clear()  # or the next request would find rows that were never filled
            self._rows.clear()
            raise
        self._validity = grown(self._validity, first + len(texts))
        self._validity[first : first + len(texts)] = validity
        rows[slots] = found


@kernel
def _void_stale(requests: Array, slots: Array, validity: Array, revisions: Array, rows: Array) -> bool:
    """Mark the rows whose text is not the ad's at the time of the request. Return whether any row is unknown."""
    any_unknown, at = False, 0
    for index in range(len(requests)):
        for _ in range(requests[index].ads):
            if rows[at] != _UNKNOWN:
                valid = validity[rows[at]]
                unchanged = valid.revision == revisions[slots[at].ad & np.uint64(REVISION_CELLS - 1)]
                if not (unchanged and valid.from_us <= requests[index].ts_us < valid.until_us):
                    rows[at] = _UNKNOWN
            any_unknown |= rows[at] == _UNKNOWN
            at += 1
    return any_unknown
