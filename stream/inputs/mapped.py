"""Records whose fields have been found, to events or to parts of impressions, a column at a time."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import accumulate, chain, compress, count, pairwise
from operator import itemgetter, ne, sub
from typing import Any, TypeAlias

from stream.errors import BadRecord
from stream.events.parse import KINDS
from stream.events.schema import MAX_ADS
from stream.inputs.candidates import AD_TEXT, CANDIDATE_FIELDS, Candidates, listed_candidates, row_fields
from stream.inputs.fields import Columns, FieldFinder, Layout, given, grouped, taken
from stream.inputs.rejects import IGNORED, Reject
from stream.inputs.slates import Part, has_marks, with_ads
from stream.inputs.spelling import Ambiguous, Spelling
from stream.inputs.valid import Valid, valid_impression, valid_requests, validated
from stream.inputs.values import Values
from stream.settings.inputs import MappingSettings

Item: TypeAlias = Valid | Part
Numbered: TypeAlias = tuple[int, Item | BadRecord]
"""What came of the record with this number."""

_REQUEST = ("request_id", "ts", "query", "page", "user_id", "placement", "context", "query_categories", "decision")
_FIELDS_OF = {
    "click": ("request_id", "ad_id", "ts", "click_ts", "price", "billable"),
    "ad": ("ad_id", "id", *AD_TEXT, "ts", "landing_page", "deleted"),
    "outcome": ("user_id", "ts", "name", "value"),
}
_RETRY_PIECES = 8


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
    if has("ad_id", "id") and has(*AD_TEXT, "landing_page", "deleted") and not has("query", "position", "clicked"):
        return "ad"
    if has("user_id") and has("ts") and has("name", "value") and not has("request_id", "ad_id"):
        return "outcome"
    missing = " or ".join(field for field in ("request_id", "ts", "ad_id") if field not in present)
    raise BadRecord("missing_field", f"no field is known as {missing}: `swing check` prints a mapping to start from")


class Mapper:
    def __init__(self, mapping: MappingSettings, spelling: Spelling, finder: FieldFinder) -> None:
        self.values = Values(mapping, spelling)
        self.first_position = mapping.first_position
        self.finder = finder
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
        if layout.is_ubi or "type" in self.finder.mapped:
            raise BadRecord(IGNORED, f"the mapping has no use for the type {value!r:.60}")
        raise BadRecord("unknown_type", f"type should be one of {', '.join(KINDS)}, not {value!r:.60}")


@dataclass(slots=True)
class Translator:
    """Reads records that have one layout."""

    mapper: Mapper
    layout: Layout
    kind: str | None
    """The type of a record that names none. `hint` only settles what its fields leave open."""
    hint: str | None
    clean: Callable[[Any], Any] | None = None

    def read(self, fields: Columns, numbers: Sequence[int]) -> Iterator[Numbered]:
        for (named, is_row), rows in self._alike(fields, len(numbers)).items() if numbers else ():
            own = numbers if len(rows) == len(numbers) else [numbers[row] for row in rows]
            try:
                kind = self.mapper.kind_by_type(named, self.layout) or self.kind
                kind = kind or kind_by_fields(self.layout.fields, self.hint)
            except BadRecord as error:
                yield from zip(own, [error] * len(own), strict=True)
                continue
            is_row = bool(named) if self.layout.is_ubi else is_row
            yield from self._sifted(fields if own is numbers else taken(fields, rows), own, kind, is_row)

    def _alike(self, fields: Columns, size: int) -> Mapping[tuple[str, bool], Sequence[int]]:
        """The records by their type, and by whether they are one ad's row."""
        if "type" not in fields and not ("ads" in fields and "ad_id" in fields):
            return {("", "ad_id" in fields): range(size)}
        types, lists = fields.get("type", [None] * size), fields.get("ads", [None] * size)
        if self.clean:
            types, lists = list(map(self.clean, types)), [self.clean(ads) or None for ads in lists]
        names = ["" if named is None else str(named) for named in types]
        return grouped(zip(names, [ads is None and "ad_id" in fields for ads in lists], strict=True))

    def _sifted(self, fields: Columns, numbers: Sequence[int], kind: str, is_row: bool) -> list[Numbered]:
        """One bad record fails all, so they are tried again in ever smaller pieces until it stands alone."""
        try:
            if kind != "impression":
                events = self._converted(fields, _FIELDS_OF[kind])
                return [(number, _plain_event(given(events, row), kind)) for row, number in enumerate(numbers)]
            if self.layout.is_ubi:
                return list(self._ubi_parts(fields, numbers, is_row))
            return list(self._parts(fields, numbers) if is_row else self._impressions(fields, numbers))
        except BadRecord as error:
            if len(numbers) == 1:
                return [(numbers[0], error.with_traceback(None))]
        size, found = -(-len(numbers) // _RETRY_PIECES), []
        for piece in (slice(start, start + size) for start in range(0, len(numbers), size)):
            found += self._sifted(
                {field: cells[piece] for field, cells in fields.items()}, numbers[piece], kind, is_row
            )
        return found

    def _parts(self, fields: Columns, numbers: Sequence[int]) -> Iterator[Numbered]:
        """A row with nothing but the request stands for a request without ads."""
        own = {field: fields[field] for field in _REQUEST if field in fields}
        starts = _run_starts(list(zip(map(sub, numbers, count()), *own.values(), strict=False)))
        requests = self._converted(taken(own, starts), _REQUEST)
        ads, bounds = self._converted(fields, row_fields(fields)), [*starts, len(numbers)]
        if None in ads["ad_id"]:
            rows = [row for row, ad in enumerate(ads["ad_id"]) if ad is not None or any(given(ads, row).values())]
            ads, bounds = taken(ads, rows), [bisect_left(rows, bound) for bound in bounds]
        valid, candidates = valid_requests(requests, len(starts)), Candidates.of(ads, range(bounds[-1]))
        firsts = [numbers[start] for start in starts]
        yield from zip(firsts, map(Part, valid, candidates.split(bounds)), strict=True)
        yield from _clicks(candidates, bounds, requests, firsts)

    def _impressions(self, fields: Columns, numbers: Sequence[int]) -> Iterator[Numbered]:
        requests = self._converted(fields, (*_REQUEST, "ads", "shown"))
        lists = _within_limit(requests.get("ads") or [None] * len(numbers), requests)
        candidates = listed_candidates(list(chain.from_iterable(lists)), self.mapper.finder, self.mapper.values)
        bounds, has_positions = [0, *accumulate(map(len, lists))], bool(self.mapper.finder.mapped.get("position"))
        valid = valid_requests(requests, len(numbers))
        for number, request, entries in zip(numbers, valid, candidates.split(bounds), strict=True):
            if request.shown is None:
                with_ads(request, entries, self.mapper.first_position, marked=has_positions or has_marks(entries))
            else:
                request.ads = [entry.ad for entry in entries]
            yield number, request
        yield from _clicks(candidates, bounds, requests, numbers)

    def _ubi_parts(self, fields: Columns, numbers: Sequence[int], are_events: bool) -> Iterator[Numbered]:
        """A query gives the candidates. An `impression` event says that one of them was seen."""
        requests, blanks = self._converted(fields, _REQUEST), [None] * len(numbers)
        if are_events:
            ads = self._converted(fields, CANDIDATE_FIELDS) | {"shown": [True] * len(numbers)}
            if None in ads.get("ad_id", blanks):
                raise BadRecord(IGNORED, "an impression event that names no object")
            bounds = list(range(len(numbers) + 1))
        else:
            hits = (each or [] for each in self._converted(fields, ["ads"]).get("ads", blanks))
            lists = _within_limit([each if isinstance(each, list) else [each] for each in hits], requests)
            ranks = [float(rank) for each in lists for rank in range(len(each))]
            ads, bounds = {"id": list(chain.from_iterable(lists)), "rank": ranks}, [0, *accumulate(map(len, lists))]
        valid, entries = valid_requests(requests, len(numbers)), Candidates.of(ads, range(bounds[-1])).split(bounds)
        return zip(numbers, map(partial(Part, is_ubi=True), valid, entries), strict=True)

    def _converted(self, fields: Columns, names: Sequence[str]) -> Columns:
        return self.mapper.values.converted(fields, names, self.clean)


def placed(
    found: list[Numbered], place: Callable[[int], str], text: Callable[[int], object]
) -> tuple[list[Item], list[Reject]]:
    """In the order of the records, with the place of each part and of each bad record."""
    items, rejects = [], []
    for number, each in sorted(found, key=itemgetter(0)):
        if isinstance(each, BadRecord):
            rejects.append(Reject.of(place(number), each, text(number)))
            continue
        if isinstance(each, Part):
            each.place = place(number)
        items.append(each)
    return items, rejects


def _run_starts(rows: list[Any]) -> list[int]:
    """Where a row differs from the one before. A run too long for one request is left as single rows."""
    bounds = [0, *compress(count(1), map(ne, rows, rows[1:])), len(rows)]
    return [
        row for start, stop in pairwise(bounds) for row in (range(start, stop) if stop - start > MAX_ADS else [start])
    ]


def _within_limit(lists: Sequence[Any], requests: Columns) -> Sequence[list[Any]]:
    for row, ads in enumerate(lists):
        if not isinstance(ads, list) or len(ads) > MAX_ADS:
            stand_in = [{"id": 0}] * len(ads) if isinstance(ads, list) else ads
            valid_impression(given(requests | {"ads": [stand_in] * len(lists)}, row))  # which says what is wrong
    return lists


def _clicks(ads: Candidates, bounds: list[int], requests: Columns, numbers: Sequence[int]) -> Iterator[Numbered]:
    for index, click in ads.clicks.items():
        row = bisect_right(bounds, index) - 1
        yield numbers[row], _plain_event(given(requests, row) | click, "click")


def _plain_event(fields: dict[str, Any], kind: str) -> Valid:
    if "click_ts" in fields:
        fields["ts"] = fields["click_ts"]
    if kind == "ad" and "ad_id" in fields:
        fields["id"] = fields["ad_id"]
    return validated(fields, kind)
