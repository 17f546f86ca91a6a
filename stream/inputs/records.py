"""One Kafka record or JSON line, in any dialect, to events."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, cast

from pydantic_core import from_json

from features.jit import Array
from stream.errors import BadRecord
from stream.events.blocks import Impressions
from stream.events.pack import pack_usual
from stream.events.parse import KINDS
from stream.events.quick import Impression, read_impression
from stream.events.schema import MAX_RECORD_BYTES
from stream.inputs.fields import FieldFinder, grouped
from stream.inputs.mapped import Item, Mapper, Numbered, Translator
from stream.inputs.metarank import AdUpdates, is_metarank, parse_metarank
from stream.inputs.rejects import IGNORED
from stream.inputs.slates import Part, has_marks, with_ads
from stream.inputs.spelling import Spelling
from stream.inputs.valid import Valid, validated
from stream.settings import Settings

ALREADY_MAPPED = b'{"mapped":true,'
"""The start of a record that `swing send` has converted, so that a worker does not apply the mapping again."""
_BOM = b"\xef\xbb\xbf"
_BULK_ACTIONS = {"index", "create", "update", "delete"}


def has_mapping(settings: Settings) -> bool:
    return bool(settings.mapping.model_dump(exclude_defaults=True))


def spelling_for(settings: Settings, *, dots_may_group: bool = False) -> Spelling:
    order = settings.mapping.date_order
    return Spelling(settings.input.decimal, order == "day-first" if order else None, dots_may_group)


class RecordReader:
    """Tells a record's dialect from the record alone, so that neither order nor chunking changes what it means."""

    def __init__(self, settings: Settings, *, in_blocks: bool = False) -> None:
        self.settings, self.in_blocks = settings, in_blocks
        self.finder = FieldFinder(settings.mapping)
        self._mapper = Mapper(settings.mapping, spelling_for(settings), self.finder)
        self._has_mapping = has_mapping(settings)
        self.translated = 0
        """The records that were not in the contract's own form."""

    def read_usual(self, records: Sequence[bytes], kind: str | None = None) -> tuple[Impressions, Array]:
        """The quick way, for most impressions in the contract's form: their block, and their indices."""
        if self._has_mapping:
            records = [record if record.startswith(ALREADY_MAPPED) else b"" for record in records]
        return pack_usual(records, kind)

    def read_json(self, text: bytes, kind: str | None = None) -> list[Item] | dict[str, Any]:
        """The events, or a record for `translate`. `kind` is the type of a record that names none."""
        as_it_is = not self._has_mapping or text.startswith(ALREADY_MAPPED)
        if as_it_is and b'"ads"' in text and (event := read_impression(text, kind)):
            return [event]
        return self.read_object(decode_json(text))

    def read_object(self, record: object) -> list[Item] | dict[str, Any]:
        if not isinstance(record, dict):
            raise BadRecord("invalid_field", f"a record should be an object, not {type(record).__name__}")
        record = document(record)
        if is_metarank(record):
            self.translated += 1
            return [parse_metarank(record)]
        as_it_is = not self._has_mapping or record.get("mapped") is True
        if as_it_is and isinstance(named := record.get("type"), str) and named in KINDS:
            with suppress(BadRecord):
                return [validated(record, named)]
        return [] if is_bulk_action(record) else record

    def translate(self, records: dict[int, dict[str, Any]], kind: str | None, hint: str | None) -> Iterator[Numbered]:
        """Numbered records. Those with the same names are read together."""
        numbers, objects = list(records), list(records.values())
        for names, rows in grouped(map(tuple, objects)).items():
            own = [numbers[row] for row in rows]
            try:
                layout = self.finder.layout(names)
            except BadRecord as error:
                yield from zip(own, [error] * len(own), strict=True)
                continue
            fields = layout.pick_from([objects[row] for row in rows])
            for number, found in Translator(self._mapper, layout, kind, hint).read(fields, own):
                self.translated += isinstance(found, Part | Impression)
                yield number, found


def decode_json(text: bytes) -> Any:
    if len(text) > MAX_RECORD_BYTES:
        raise BadRecord("over_limit", f"the record is larger than {MAX_RECORD_BYTES} bytes")
    try:
        return from_json(text.removeprefix(_BOM))
    except ValueError as error:
        if "recursion limit" in str(error):
            raise BadRecord("over_limit", "the record is nested more than 200 deep") from None
        advice = ". If the text is not UTF-8, set input.encoding" if "unicode code point" in str(error) else ""
        raise BadRecord("invalid_json", f"not valid JSON: {error}{advice}") from None


def document(record: dict[str, Any]) -> dict[str, Any]:
    """The record itself, where it is a hit in an export from OpenSearch."""
    source = record.get("_source")
    return source if isinstance(source, dict) else record


def is_bulk_action(record: dict[str, Any]) -> bool:
    return len(record) == 1 and any(name in _BULK_ACTIONS and isinstance(record[name], dict) for name in record)


def record_parser(settings: Settings) -> Callable[[bytes, str | None], list[Valid]]:
    """A function from a record, and the type of one that names none, to its events. It raises `BadRecord`.

    Any other `SwingError`, such as a schema registry that does not answer, is no fault of the record.
    """
    reader, updates, decode_avro = RecordReader(settings), AdUpdates(), _avro_decoder(settings)

    def parse(value: bytes, kind: str | None = None) -> list[Valid]:
        found = reader.read_object(decode_avro(value)) if value[:1] == b"\0" else reader.read_json(value, kind)
        items = [item for _, item in reader.translate({0: found}, kind, None)] if isinstance(found, dict) else [*found]
        if not items:
            raise BadRecord(IGNORED, "a bulk action line")
        first = items[0]  # any others are clicks
        if isinstance(first, BadRecord):
            raise first
        if isinstance(first, Part):
            items[0] = _alone(first)
        elif isinstance(first, dict) and first["type"] == "ad":
            items[0] = updates.complete(first)
        return cast(list[Valid], items)

    return parse


def _alone(part: Part) -> Valid:
    """The impression of a record that has to stand for its whole request."""
    if part.is_ubi and has_marks(part.entries):
        raise BadRecord(IGNORED, "on Kafka, the shown items come from a query's hit ids")
    if not part.is_ubi and any(entry.position is not None or entry.rank is not None for entry in part.entries):
        raise BadRecord(
            "missing_field", "ads: on Kafka, one record holds a whole request. `swing send` joins rows into requests"
        )
    return with_ads(part.request, part.entries, None, marked=False)


def _avro_decoder(settings: Settings) -> Callable[[bytes], object]:
    if settings.input.schema_registry:
        from stream.inputs.avro import AvroDecoder

        return AvroDecoder(settings.input).decode

    def refuse(_: bytes) -> object:
        raise BadRecord("invalid_json", "not JSON. If it is Avro, set input.schema_registry")

    return refuse
