"""Metarank's `ranking`, `interaction` and `item` events."""

from typing import Any, cast

from stream.errors import BadRecord
from stream.events.schema import Ad
from stream.inputs.valid import Valid, validated

_AD_FIELDS = {
    "title": ("title", "name"),
    "description": ("description",),
    "bid_phrase": ("bid_phrase", "keywords", "tags"),
    "advertiser_id": ("advertiser_id", "brand"),
}
_UPDATE = "update"


def is_metarank(record: dict[str, Any]) -> bool:
    return record.get("event") in ("ranking", "interaction", "item", "user") and "timestamp" in record


def parse_metarank(record: dict[str, Any]) -> Valid:
    fields, ts = _fields(record), record["timestamp"]
    if record["event"] == "ranking":
        items = record.get("items")
        request = {"request_id": record.get("id"), "ts": ts, "user_id": record.get("user") or record.get("session")}
        ads = [_candidate(item) for item in items] if isinstance(items, list) else items
        return validated(request | {"query": _text(fields.get("query")), "ads": ads}, "impression")
    if record["event"] == "item":
        ad = validated({"id": record.get("item"), "ts": ts, **_ad_fields(fields)}, "ad")
        return cast(Ad, {**cast(Ad, ad), _UPDATE: True})
    if record["event"] == "interaction" and record.get("type") == "click":
        click = {"request_id": record.get("ranking"), "ad_id": record.get("item"), "ts": ts}
        return validated(click | {"price": fields.get("price")}, "click")
    raise BadRecord("ignored", "only rankings, items and clicks are used")


class AdUpdates:
    """An `item` event may give only some fields, while an `ad` event replaces the ad. This fills in the rest."""

    def __init__(self) -> None:
        self._latest: dict[str, Ad] = {}

    def complete(self, ad: Ad) -> Ad:
        if _UPDATE not in ad:
            return ad
        whole = {name: value for name, value in {**self._latest.get(ad["id"], {}), **ad}.items() if name != _UPDATE}
        self._latest[ad["id"]] = cast(Ad, whole)
        return cast(Ad, whole.copy())


def _candidate(item: object) -> object:
    if not isinstance(item, dict):
        return item
    fields = _fields(item)
    ad = {"id": item.get("id"), "score": fields.pop("relevancy", item.get("relevancy")), "bid": fields.get("bid")}
    return ad | _ad_fields(fields) if fields else ad


def _fields(record: dict[str, Any]) -> dict[str, Any]:
    try:
        return {field["name"]: field["value"] for field in record.get("fields") or ()}
    except (TypeError, KeyError):
        raise BadRecord("invalid_field", "fields: should be a list of objects with a name and a value") from None


def _ad_fields(fields: dict[str, Any]) -> dict[str, object]:
    """Where several of their fields could fill one of ours, the one listed first wins."""
    return {ours: _text(fields[name]) for ours, names in _AD_FIELDS.items() for name in names[::-1] if name in fields}


def _text(value: object) -> object:
    return ", ".join(map(str, value)) if isinstance(value, list) else value
