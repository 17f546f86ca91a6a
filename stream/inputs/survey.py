"""What some files hold, judged by a sample: their formats, their dialects, and the fields that nothing reads."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from stream.errors import BadRecord, SwingError
from stream.inputs.fields import OUR_NAMES, FieldFinder
from stream.inputs.metarank import is_metarank
from stream.inputs.names import name_key
from stream.inputs.records import decode_json, document, is_bulk_action
from stream.settings.inputs import MappingSettings

_MAX_PATHS = 500
_MAX_DEPTH = 4
_MAX_EXAMPLES = 8


@dataclass(slots=True)
class SurveyedFile:
    name: str
    format: str
    dialects: set[str] = field(default_factory=set)
    paths: set[str] = field(default_factory=set)


class Survey:
    def __init__(self, mapping: MappingSettings) -> None:
        self.files: list[SurveyedFile] = []
        self.examples: dict[str, list[Any]] = {}
        """Some values of each dotted path, outside Metarank and UBI. A list of objects has the value `[]`."""
        self.types: set[str] = set()
        """Values of a table's `type`, from all its rows: a kind of event may first come far down."""
        self._finder = FieldFinder(mapping)

    def see_file(self, name: str, file_format: str) -> None:
        self.files.append(SurveyedFile(name, file_format))

    def see_json(self, records: Iterable[bytes]) -> None:
        for text in records:
            with suppress(BadRecord):
                if isinstance(record := decode_json(text), dict) and not is_bulk_action(record):
                    self.see_record(document(record))

    def see_record(self, record: dict[str, Any]) -> None:
        if is_metarank(record):
            self.files[-1].dialects.add("Metarank")
        elif self._finder.is_ubi(tuple(record)):
            self.files[-1].dialects.add("UBI")
        else:
            self.files[-1].dialects.add("mapped fields" if self._finder.mapped else "swing's names")
            for path, value in _flattened(record):
                if path in self.examples or len(self.examples) < _MAX_PATHS:
                    self.files[-1].paths.add(path)
                    examples = self.examples.setdefault(path, [])
                    if value not in (None, "", *examples) and len(examples) < _MAX_EXAMPLES:
                        examples.append(value)

    def see_types(self, cells: Iterable[object]) -> None:
        if len(self.types) < _MAX_PATHS:
            self.types.update(str(cell) for cell in cells if cell)

    def meaning(self, path: str) -> str | None:
        """The field of ours that reads `path`."""
        keys = self._keys(path)
        mapped = (field for field, names in self._finder.mapped.items() if keys & set(map(name_key, names)))
        own = (name for name in OUR_NAMES if name_key(name) in keys and self._finder.mapped.get(name) != ())
        return next(mapped, None) or next(own, None)

    def unknown_paths(self) -> list[str]:
        return [path for path in self.examples if not self.meaning(path)]

    def unmatched_fields(self) -> list[str]:
        """The mapping's fields for which the sample has nothing."""
        keys = {key for path in self.examples for key in self._keys(path)}
        return [
            field
            for field, names in self._finder.mapped.items()
            if names and keys and keys.isdisjoint(map(name_key, names))
        ]

    def refuse_mistyped_mapping(self) -> None:
        """A name that the files lack may belong to another file, unless it is a slip away from an unread one."""
        unknown = self.unknown_paths()
        for field_name in self.unmatched_fields():
            for name in self._finder.mapped[field_name]:
                for nearest in get_close_matches(name, unknown, n=1, cutoff=0.85):
                    raise SwingError(f"mapping.{field_name}: the log has no {name!r}. Did you mean {nearest!r}?")

    def _keys(self, path: str) -> set[str]:
        """The names that stand for `path` or for an object that it is in. Within the list of ads they start anew."""
        for name in (*(self._finder.mapped.get("ads") or ()), "ads"):
            if path.casefold().startswith(f"{name.casefold()}."):
                inner = path[len(name) + 1 :]
                return {name_key(each + rest) for rest in _prefixes(inner) for each in ("", name)}
        return set(map(name_key, _prefixes(path)))


def _prefixes(path: str) -> list[str]:
    steps = path.split(".")
    return [".".join(steps[:count]) for count in range(1, len(steps) + 1)]


def _flattened(record: dict[str, Any], prefix: str = "", depth: int = 1) -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        path = f"{prefix}{name}"
        if isinstance(value, str) and value.startswith(("{", "[")):
            with suppress(BadRecord):
                value = decode_json(value.encode())
        if isinstance(value, list) and value and isinstance(value[0], dict):
            yield path, []
            value = value[0]
        if isinstance(value, dict) and depth < _MAX_DEPTH:
            yield from _flattened(value, f"{path}.", depth + 1)
        elif value != []:
            yield path, value
