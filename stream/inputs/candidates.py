"""Many ads, from rows or from records' lists, to candidates with their places and their clicks."""

from collections.abc import Collection, Sequence
from itertools import compress, count, pairwise
from typing import Any, NamedTuple, Self

from stream.events.schema import MAX_ADS
from stream.inputs.fields import Columns, FieldFinder, given, grouped
from stream.inputs.slates import Entry
from stream.inputs.valid import valid_candidates
from stream.inputs.values import Values

AD_TEXT = ("title", "description", "bid_phrase", "categories", "advertiser_id")
CANDIDATE_FIELDS = ("ad_id", *AD_TEXT, "source", "score", "bid", "rank", "position", "shown")
_CLICK_ON_ROW = ("clicked", "click_ts", "price", "billable")


def row_fields(present: Collection[str]) -> tuple[str, ...]:
    """The fields of one ad's row. Without a sign of clicks, a `price` is that of the goods."""
    return CANDIDATE_FIELDS + _CLICK_ON_ROW if "clicked" in present or "click_ts" in present else CANDIDATE_FIELDS


class Candidates(NamedTuple):
    entries: list[Entry]
    clicks: dict[int, dict[str, Any]]
    """The fields of the entries that were clicked, by index."""

    @classmethod
    def of(cls, ads: Columns, indices: Sequence[int]) -> Self:
        """From converted columns. A blank in a column that marks the shown ads means not shown."""
        blanks = [None] * len(indices)
        ids = ads.get("ad_id") or ads.get("id", blanks)
        if "id" in ads and None in ids:
            ids = [own if ad_id is None else ad_id for ad_id, own in zip(ids, ads["id"], strict=True)]
        valid = valid_candidates(ads | {"id": ids}, indices)
        if set(map(type, ids)) != {str}:
            for ad in valid:
                ad.id = str(ad.id)
        positions, shown = ads.get("position", blanks), ads.get("shown", blanks)
        if "shown" not in ads and "position" in ads:
            shown = [False if position is None else None for position in positions]
        entries = list(map(Entry, valid, ads.get("rank", blanks), positions, shown))
        if "shown" in ads and set(map(type, shown)) != {bool}:
            for entry, mark in zip(entries, shown, strict=True):
                _mark(entry, mark)
        clicked = compress(count(), ads.get("clicked") or ads.get("click_ts", ()))
        return cls(entries, {indices[row]: given(ads, row) | {"ad_id": valid[row].id} for row in clicked})

    def split(self, bounds: Sequence[int]) -> list[list[Entry]]:
        return [self.entries[start:stop] for start, stop in pairwise(bounds)]


def listed_candidates(ads: list[Any], finder: FieldFinder, values: Values) -> Candidates:
    """An ad is an object or a bare id. Those with the same names are read together."""
    entries = ads.copy()
    clicks: dict[int, dict[str, Any]] = {}
    for names, indices in grouped([tuple(ad) if isinstance(ad, dict) else None for ad in ads]).items():
        alike = list(map(ads.__getitem__, indices))
        columns: Columns = {"id": alike}
        if names is not None:
            fields = finder.layout(tuple(map(str, names)), True).pick_from(alike)
            columns = values.converted(fields, ("id", *row_fields(fields)))
        found = Candidates.of(columns, indices)
        clicks |= found.clicks
        for index, entry in zip(indices, found.entries, strict=True):
            entries[index] = entry
    return Candidates(entries, clicks)


def _mark(entry: Entry, shown: object) -> None:
    """`shown` is yes, no, blank, or the ids of the request's slate."""
    if isinstance(shown, list):
        ids: list[object] = list(map(str, shown[:MAX_ADS]))
        shown = entry.ad.id in ids
        entry.position = ids.index(entry.ad.id) + 1.0 if shown else None
    entry.shown = bool(shown)
