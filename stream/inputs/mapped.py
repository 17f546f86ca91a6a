"""A record whose fields have been found and converted, to events or to a part of an impression."""

from collections.abc import Collection
from functools import lru_cache
from typing import Any, TypeAlias

from msgspec.structs import replace

from stream.errors import BadRecord
from stream.events.parse import KINDS
from stream.events.quick import Candidate
from stream.events.schema import MAX_ADS
from stream.inputs.fields import FieldFinder, Layout
from stream.inputs.rejects import IGNORED
from stream.inputs.slates import Entry, Part, has_marks, impression
from stream.inputs.spelling import Ambiguous, Spelling
from stream.inputs.valid import Valid, valid_impression, validated
from stream.inputs.values import Values
from stream.settings.inputs import MappingSettings

Item: TypeAlias = Valid | Part
Fields: TypeAlias = dict[str, Any]

_AD_TEXT = ("title", "description", "bid_phrase", "categories", "advertiser_id")
REQUEST_FIELDS = (
    "request_id",
    "ts",
    "query",
    "page",
    "user_id",
    "placement",
    "context",
    "query_categories",
    "decision",
)
_CANDIDATE_FIELDS = ("ad_id", *_AD_TEXT, "source", "score", "bid", "rank", "position", "shown")
_CLICK_ON_ROW = ("clicked", "click_ts", "price", "billable")
FIELDS_OF = {
    "impression": (*REQUEST_FIELDS, "ads", "shown"),
    "click": ("request_id", "ad_id", "ts", "click_ts", "price", "billable"),
    "ad": ("ad_id", "id", *_AD_TEXT, "ts", "landing_page", "deleted"),
    "outcome": ("user_id", "ts", "name", "value"),
}


def row_fields(present: Collection[str]) -> tuple[str, ...]:
    """The fields of one ad's row. Without a sign of clicks, a `price` is that of the goods."""
    return _CANDIDATE_FIELDS + _CLICK_ON_ROW if "clicked" in present or "click_ts" in present else _CANDIDATE_FIELDS


@lru_cache(256)
def kind_by_fields(present: frozenset[str], hint: str | None) -> str:
    """What a record without a type is. `hint` comes from its file's name."""

    def has(*fields: str) -> bool:
        return any(field in present for field in fields)

    if has("ads"):
        return "impression"
    if has("request_id") and has("ts", "click_ts") and has("ad_id"):
        if has("clicked", "shown"):
            return "impression"
        if hint or has("score", "rank"):
            return hint or "impression"
        of_request = has("position", "query", "page", "title") or (has("ts") and has("click_ts"))
        if of_request and has("price", "billable", "click_ts"):
            raise Ambiguous("these rows could be impressions or clicks: put one of those words in the file's name")
        return "impression" if of_request else "click"
    if has("ad_id", "id") and has(*_AD_TEXT, "landing_page", "deleted") and not has("query", "position", "clicked"):
        return "ad"
    if has("user_id") and has("ts") and has("name", "value") and not has("request_id", "ad_id"):
        return "outcome"
    missing = " or ".join(field for field in ("request_id", "ts", "ad_id") if field not in present)
    raise BadRecord("missing_field", f"no field is known as {missing}: `swing check` prints a mapping to start from")


class Mapper:
    def __init__(self, mapping: MappingSettings, spelling: Spelling, finder: FieldFinder) -> None:
        self.values = Values(mapping, spelling)
        self._mapping = mapping
        self._finder = finder
        self._kinds = {kind: kind for kind in KINDS} | {
            name.casefold(): kind for kind in KINDS for name in getattr(mapping, f"{kind}_type")
        }

    def is_type(self, value: object) -> bool:
        return str(value).strip().casefold() in self._kinds

    def kind_by_type(self, value: object, layout: Layout) -> str | None:
        """None where the record names no type."""
        if value is None or value == "":
            return "impression" if layout.is_ubi else None
        if self.is_type(value):
            return self._kinds[str(value).strip().casefold()]
        if layout.is_ubi or "type" in self._finder.mapped:
            raise BadRecord(IGNORED, f"the mapping has no use for the type {value!r:.60}")
        raise BadRecord("unknown_type", f"type should be one of {', '.join(KINDS)}, not {value!r:.60}")

    def read(self, fields: Fields, kind: str, layout: Layout) -> list[Item]:
        """One record, from its fields as they were picked."""
        convert = self.values.converted
        if kind != "impression":
            return [self.plain_event(convert(fields, FIELDS_OF[kind]), kind)]
        if layout.is_ubi:
            return [self._ubi_part(convert(fields, REQUEST_FIELDS), fields)]
        if "ad_id" in fields and fields.get("ads") is None:
            return self.rows(convert(fields, REQUEST_FIELDS), [convert(fields, row_fields(fields))])
        return self._whole_impression(convert(fields, FIELDS_OF[kind]))

    def plain_event(self, fields: Fields, kind: str) -> Valid:
        fields = _given(fields)
        if "click_ts" in fields:
            fields["ts"] = fields["click_ts"]
        if kind == "ad" and "ad_id" in fields:
            fields["id"] = fields["ad_id"]
        return validated(fields, kind)

    def rows(self, request: Fields, rows: list[Fields]) -> list[Item]:
        """Rows of one request. One with nothing but the request stands for a request without ads."""
        part, clicks = self._part(request, [row for row in rows if row["ad_id"] is not None or any(row.values())])
        return [part, *clicks]

    def _part(self, request: Fields, rows: list[Fields]) -> tuple[Part, list[Valid]]:
        for row in rows:
            if row.get("ad_id") is not None:
                row["id"] = row["ad_id"]
        valid = valid_impression(_given(request) | {"ads": rows})
        entries, valid.ads = list(map(_entry, valid.ads, rows)), []
        clicked = [row for row in rows if row.get("clicked", row.get("click_ts"))]
        clicks = [self.plain_event(request | row | {"ad_id": row["id"]}, "click") for row in clicked]
        return Part(valid, entries), clicks

    def _whole_impression(self, fields: Fields) -> list[Item]:
        ads = fields.pop("ads", None)
        if not isinstance(ads, list) or len(ads) > MAX_ADS:
            return [valid_impression(_given(fields | {"ads": ads}))]  # which says what is wrong
        part, clicks = self._part(fields, [self._listed_ad(ad) for ad in ads])
        if part.request.shown is not None:
            return [replace(part.request, ads=[entry.ad for entry in part.entries]), *clicks]
        marked = has_marks(part.entries) or bool(self._finder.mapped.get("position"))
        return [impression(part.request, part.entries, self._mapping.first_position, marked=marked), *clicks]

    def _listed_ad(self, ad: object) -> Fields:
        if not isinstance(ad, dict):
            return {"id": ad}
        fields = self._finder.layout(tuple(map(str, ad)), True).pick(list(ad.values()))
        return self.values.converted(fields, ("id", *row_fields(fields)))

    def _ubi_part(self, request: Fields, fields: Fields) -> Part:
        """A query gives the candidates. An `impression` event says that one of them was seen."""
        if fields.get("type"):
            row = self.values.converted(fields, _CANDIDATE_FIELDS) | {"shown": True}
            if row.get("ad_id") is None:
                raise BadRecord(IGNORED, "an impression event that names no object")
            rows = [row]
        else:
            hits = self.values.convert("ads", fields.get("ads")) or []
            listed = hits[: MAX_ADS + 1] if isinstance(hits, list) else [hits]
            rows = [{"id": hit, "rank": float(rank)} for rank, hit in enumerate(listed)]
        part, _ = self._part(request, rows)
        part.is_ubi = True
        return part


def _entry(ad: Candidate, row: Fields) -> Entry:
    """A blank in a column that marks the shown ads means not shown."""
    ad.id, position = str(ad.id), row.get("position")
    if "shown" in row:
        if isinstance(row["shown"], list):
            return Entry(ad, row.get("rank"), *_place_in(row["shown"], ad.id))
        return Entry(ad, row.get("rank"), position, bool(row["shown"]))
    return Entry(ad, row.get("rank"), position, False if position is None and "position" in row else None)


def _place_in(shown_ids: list[object], ad_id: str) -> tuple[float | None, bool]:
    ids = list(map(str, shown_ids[:MAX_ADS]))
    return (ids.index(ad_id) + 1.0, True) if ad_id in ids else (None, False)


def _given(fields: Fields) -> Fields:
    return {name: value for name, value in fields.items() if value is not None}
