"""Impressions in, features out: finds each candidate's text, and hands the block to `features`."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from features.ads import AdText
from features.extractor import CONTEXT_ENTRIES, Extractor, Recipe, Requests
from features.jit import Array, as_int, inline, kernel
from features.machine import prefetch
from features.ragged import grown, picked
from stream.events.blocks import Impressions, InlineAd
from stream.events.catalogue import REVISION_CELLS, Catalogue, ListedAd, Listing
from stream.events.pack import read_extras
from stream.events.scan import keys

_VALIDITY = np.dtype([("text", "u8"), ("from_us", "i8"), ("until_us", "i8"), ("revision", "u8")])
_UNKNOWN = -1
_FIRST_CELLS, _CELLS_PER_AD, _MAX_PROBES = 1 << 14, 4, 32
_AHEAD = 16
_NOTHING_INLINE = InlineAd("")


class Details(NamedTuple):
    context: bytes
    categories: dict[str, float] | None
    model_version: str | None


@lru_cache(maxsize=10_000)
def details(extras: bytes) -> Details:
    if not extras:
        return Details(bytes(8 * CONTEXT_ENTRIES), None, None)
    read = read_extras(extras)
    entries = sorted(f"context {name}={value}" for name, value in (read.context or {}).items() if value is not None)
    context = keys(entries[:CONTEXT_ENTRIES]).tobytes().ljust(8 * CONTEXT_ENTRIES, b"\0")
    return Details(context, read.query_categories, read.model_version)


def ad_text(listed: ListedAd, inline: InlineAd = _NOTHING_INLINE) -> AdText:
    """A candidate's own fields win over the catalogue's."""
    return AdText(
        listed.id or str(inline.id),
        inline.title or listed.title or "",
        inline.bid_phrase or listed.bid_phrase or "",
        inline.description or listed.description or "",
        listed.landing_page or "",
        inline.categories or listed.categories,
    )


def look_up(catalogue: Catalogue, block: Impressions, slots: Array) -> tuple[list[AdText], list[Listing]]:
    """The ads at the indices `slots`, as they were at their requests' times."""
    times_us = block.requests["ts_us"][block.owners(slots)]
    listings = list(map(catalogue.at, block.slots["ad"][slots].tolist(), times_us.tolist()))
    described = np.flatnonzero(block.has_text(slots))
    inline = dict(zip(described.tolist(), block.candidates(slots[described]), strict=True))
    return [ad_text(each.fields, inline.get(at, _NOTHING_INLINE)) for at, each in enumerate(listings)], listings


class Featurizer:
    """Remembers which prepared ad each candidate stands for, and for how long."""

    def __init__(self, recipe: Recipe, catalogue: Catalogue) -> None:
        self.extractor = Extractor(recipe)
        self._catalogue = catalogue
        self._validity = np.zeros(256, _VALIDITY)
        self._cells = np.zeros(_FIRST_CELLS, np.uint32)

    def prepare(self, block: Impressions) -> Requests:
        """The block as `extractor.extract` takes it. It holds until the next call."""
        if self.extractor.ads.full:
            self._clear()
        rows = np.empty(len(block.slots), np.int64)
        if not _find(block.requests, block.slots, self._cells, self._validity, self._catalogue.revisions, rows):
            self._add_unknown(block, rows)
        each = list(map(details, block.extras.tolist()))
        contexts = np.frombuffer(bytearray().join([one.context for one in each]), np.uint64).reshape(
            -1, CONTEXT_ENTRIES
        )
        return Requests(
            block.requests, block.texts.tolist(), [one.categories for one in each], contexts, block.slots, rows
        )

    def _add_unknown(self, block: Impressions, rows: Array) -> None:
        """Each round adds one text of each ad. There are more rounds only where an ad was edited during the block."""
        times_us = np.repeat(block.requests["ts_us"], block.requests["ads"])
        while len(unknown := np.flatnonzero(rows == _UNKNOWN)):
            _, firsts, same = np.unique(block.slots["text"][unknown], return_index=True, return_inverse=True)
            first_row = self._add(block, unknown[firsts])
            valid = picked(self._validity, first_row + same)
            holds = (valid["from_us"] <= times_us[unknown]) & (times_us[unknown] < valid["until_us"])
            rows[unknown[holds]] = first_row + same[holds]

    def _add(self, block: Impressions, slots: Array) -> int:
        """Prepare the ads in these slots."""
        validity = np.empty(len(slots), _VALIDITY)
        validity["text"] = block.slots["text"][slots]
        validity["revision"] = self._catalogue.revisions[block.slots["ad"][slots] % REVISION_CELLS]  # before the text
        texts, listings = look_up(self._catalogue, block, slots)
        _, validity["from_us"], validity["until_us"] = zip(*listings, strict=True)
        try:
            first = self.extractor.ads.add(texts)
        except BaseException:
            self._clear()  # or a later request could find a row that was never filled
            raise
        self._validity = grown(self._validity, first + len(slots))
        self._validity[first : first + len(slots)] = validity
        self._remember(first, first + len(slots))
        return first

    def _remember(self, start: int, stop: int) -> None:
        if _CELLS_PER_AD * stop > len(self._cells):
            self._cells, start = np.zeros(1 << (_CELLS_PER_AD * stop).bit_length(), np.uint32), 0
        _remember(self._cells, self._validity, start, stop)

    def _clear(self) -> None:
        self.extractor.ads.clear()
        self._cells[:] = 0


@inline
def _first_cell(cells: Array, text: np.uint64) -> Any:
    return text & np.uint64(len(cells) - 1)


@inline
def _cell(cells: Array, validity: Array, text: np.uint64) -> Any:
    """The cell that holds this text's row plus 1, or an empty one. A crowded run gives up its last cell."""
    cell = _first_cell(cells, text)
    for _ in range(_MAX_PROBES):
        if cells[cell] == 0 or validity[as_int(cells[cell]) - 1].text == text:
            break
        cell = _first_cell(cells, cell + np.uint64(1))
    return cell


@kernel
def _remember(cells: Array, validity: Array, start: int, stop: int) -> None:
    for row in range(start, stop):
        cells[_cell(cells, validity, validity[row].text)] = row + 1


@kernel
def _find(requests: Array, slots: Array, cells: Array, validity: Array, revisions: Array, rows: Array) -> bool:
    """Write each slot's row, if it has the ad's text at the time of the request. Return whether all have one."""
    all_known, at, last = True, 0, len(slots) - 1
    for index in range(len(requests)):
        for _ in range(requests[index].ads):
            slot, sooner, later = slots[at], slots[min(at + _AHEAD, last)], slots[min(at + 2 * _AHEAD, last)]
            prefetch(cells, _first_cell(cells, later.text), 0)
            prefetch(revisions, later.ad & np.uint64(REVISION_CELLS - 1), 0)
            prefetch(validity, as_int(cells[_first_cell(cells, sooner.text)]) - 1, 0)
            row = as_int(cells[_cell(cells, validity, slot.text)]) - 1
            valid = validity[max(row, 0)]
            same = valid.text == slot.text and valid.revision == revisions[slot.ad & np.uint64(REVISION_CELLS - 1)]
            rows[at] = row if same and valid.from_us <= requests[index].ts_us < valid.until_us else _UNKNOWN
            all_known &= rows[at] != _UNKNOWN
            at += 1
    return all_known
