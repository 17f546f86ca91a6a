"""Where each of our fields is in their records: by the mapping, by our own name, or by UBI's."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeAlias, TypeVar

from pydantic_core import from_json

from stream.inputs.names import find_name, name_key
from stream.settings.inputs import FieldNames, MappingSettings

Columns: TypeAlias = dict[str, Sequence[Any]]
"""Some records, field by field."""
OUR_NAMES = (*FieldNames.model_fields, "id")
UBI_NAMES = {
    "type": ("action_name",),
    "request_id": ("query_id",),
    "ts": ("timestamp", "@timestamp"),
    "query": ("user_query",),
    "user_id": ("client_id", "user_id"),
    "ads": ("query_response_hit_ids", "query_response_object_ids", "query_response_objects_ids"),
    "ad_id": ("event_attributes.object.object_id", "object_id"),
    "title": ("event_attributes.object.title", "event_attributes.object.name"),
    "description": ("event_attributes.object.description",),
    "position": ("event_attributes.position.ordinal",),
}
TIMES = ("ts", "click_ts")
TIME_OF_DAY = re.compile(r"\s*\d\d?:\d\d")
_FLATTENED = ("context", "decision")
_Key = TypeVar("_Key")


class Spot(NamedTuple):
    """A column or top-level field, and the way from there to the value."""

    column: int
    steps: tuple[str, ...] = ()
    label: str = ""
    """The entry of `context` or `decision` that the value is, if it is not the whole of one."""

    def inside(self, values: Sequence[Any]) -> Sequence[Any]:
        for step in self.steps:
            values = [each[step] if type(each) is dict and step in each else _child(each, step) for each in values]
        return values


@dataclass(frozen=True)
class Layout:
    """The spots of our fields in records that have these names."""

    names: tuple[str, ...]
    spots: dict[str, list[Spot]]
    is_ubi: bool

    @cached_property
    def fields(self) -> frozenset[str]:
        return frozenset(self.spots)

    def pick(self, columns: Sequence[Sequence[Any]], clean: Callable[[Any], Any] | None = None) -> Columns:
        """Our fields from their columns. `clean` turns a blank cell into None."""
        picked: Columns = {}
        for field, spots in self.spots.items():
            if len(spots) == 1 and not spots[0].label:
                picked[field] = spots[0].inside(columns[spots[0].column])
            else:
                found = [spot.inside(columns[spot.column]) for spot in spots]
                cleaned = [list(map(clean, values)) for values in found] if clean else found
                picked[field] = [_gather(field, spots, values) for values in zip(*cleaned, strict=True)]
        return picked

    def pick_from(self, records: Sequence[dict[str, Any]]) -> Columns:
        return self.pick(list(zip(*map(dict.values, records), strict=True)))

    def narrowed(self) -> tuple[list[int], "Layout"]:
        """The columns that are used, at least one, and the layout of a table of those alone."""
        used = sorted({spot.column for spots in self.spots.values() for spot in spots}) or [0]
        moved = {
            field: [spot._replace(column=used.index(spot.column)) for spot in spots]
            for field, spots in self.spots.items()
        }
        return used, Layout(tuple(self.names[column] for column in used), moved, self.is_ubi)


def taken(columns: Columns, rows: Sequence[int]) -> Columns:
    return {field: list(map(cells.__getitem__, rows)) for field, cells in columns.items()}


def given(columns: Columns, row: int) -> dict[str, Any]:
    """One record, without its blanks."""
    return {field: cells[row] for field, cells in columns.items() if cells[row] is not None}


def grouped(keys: Iterable[_Key]) -> dict[_Key, list[int]]:
    """The indices at which each key stands."""
    groups = defaultdict(list)
    for index, key in enumerate(keys):
        groups[key].append(index)
    return groups


def _gather(field: str, spots: list[Spot], values: Sequence[Any]) -> Any:
    """The first value that is there, or all of them for a field that has entries. A date takes a time after it."""
    present = [(spot, value) for spot, value in zip(spots, values, strict=True) if value is not None and value != ""]
    if field in _FLATTENED and any(spot.label for spot, _ in present):
        entries: dict[str, Any] = {}
        for spot, value in present:
            entries |= value if isinstance(value, dict) else {spot.label or field: value}
        return entries
    if field in TIMES and len(present) > 1 and TIME_OF_DAY.match(str(present[1][1])) and ":" not in str(present[0][1]):
        return f"{present[0][1]} {present[1][1]}"
    return present[0][1] if present else None


class FieldFinder:
    def __init__(self, mapping: MappingSettings) -> None:
        self.mapped: dict[str, tuple[str, ...]] = {
            field: paths for field in FieldNames.model_fields if (paths := getattr(mapping, field)) is not None
        }
        self._taken = {name_key(path) for field, paths in self.mapped.items() if field != "context" for path in paths}
        self._taken -= {"id", "name", "value"}  # each means another thing in another kind of record
        self.layout = lru_cache(256)(self._layout)

    def known_names(self) -> list[str]:
        return [*OUR_NAMES, *(path for paths in (*self.mapped.values(), *UBI_NAMES.values()) for path in paths)]

    def _layout(self, names: tuple[str, ...], in_list: bool = False) -> Layout:
        """`in_list` is for the fields of an ad in a record's list, whose paths may start with the list's."""
        is_ubi = not in_list and self.is_ubi(names)
        spots = {}
        for field in OUR_NAMES:
            paths = self.mapped.get(field)
            found = list(_spots(field, self._within_list(paths or ()) if in_list else paths or (), names))
            if is_ubi and not found:
                found = list(_spots(field, UBI_NAMES.get(field, ()), names))
            elif not found and paths != () and name_key(field) not in self._taken:
                found = list(_own_spots(field, names))
            if found:
                spots[field] = found
        return Layout(names, spots, is_ubi)

    def is_ubi(self, names: tuple[str, ...]) -> bool:
        keys = set(map(name_key, names))
        if "request_id" in self.mapped or keys & {"requestid", "adid"}:
            return False
        telling = keys & {"actionname", "userquery", "queryresponsehitids"}
        return bool(telling and keys & {"timestamp", "@timestamp"} and keys & {"queryid", "actionname"})

    def _within_list(self, paths: tuple[str, ...]) -> list[str]:
        lists = self.mapped.get("ads") or ("ads",)
        return list(dict.fromkeys(path.removeprefix(f"{name}.") for path in paths for name in lists))


def _spots(field: str, paths: Sequence[str], names: tuple[str, ...]) -> Iterator[Spot]:
    for path in paths:
        steps = path.split(".")
        for cut in range(len(steps), 0, -1):  # a flattened column may have dots in its name
            if (column := find_name(".".join(steps[:cut]), names)) is not None:
                yield Spot(column, tuple(steps[cut:]), steps[-1] if field == "context" else "")
                break


def _own_spots(field: str, names: tuple[str, ...]) -> Iterator[Spot]:
    if (column := find_name(field, names)) is not None and not (field == "id" and names[column] == "_id"):
        yield Spot(column)
    if field in _FLATTENED:
        for column, name in enumerate(names):
            parent, _, label = name.partition(".")
            if label and name_key(parent) == field:
                yield Spot(column, (), label)


def _child(parent: Any, name: str) -> Any:
    if isinstance(parent, str):  # JSON in a table's cell
        try:
            parent = from_json(parent)
        except ValueError:
            return None
    if isinstance(parent, list):
        return parent[int(name)] if name.isdecimal() and int(name) < len(parent) else None
    if not isinstance(parent, dict):
        return None
    if name in parent:
        return parent[name]
    key = name_key(name)
    return next((value for other, value in parent.items() if name_key(str(other)) == key), None)
